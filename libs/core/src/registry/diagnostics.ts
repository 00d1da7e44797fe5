import {
  ConfigurationException,
  type ConfigurationProblem,
} from '../shared/errors/configuration-exception.js';
import { SchemaError } from '../schema/index.js';
import type { ToolgateLogger } from '../shared/logger.js';
import type { UnknownOption } from '../shared/option-names.js';
import { MAX_TIMER_MS } from '../shared/time.js';

/** Gathers what is wrong with a set-up, so that all of it is reported at once. */
export class Diagnostics {
  readonly problems: ConfigurationProblem[] = [];
  private readonly warnings = new Set<string>();

  problem(where: string, problem: string, remedy: string): void {
    this.problems.push({ where, problem, remedy });
  }

  unknownOptions(where: string, found: readonly UnknownOption[]): void {
    this.problems.push(...found.map((option) => ({ where, ...option })));
  }

  warn(where: string, warning: string): void {
    this.warnings.add(`${where}: ${warning}`);
  }

  /** Runs `work`, keeping the problems that it throws. */
  collect<T>(where: string, work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof SchemaError || error instanceof ConfigurationException)) throw error;
      this.problems.push(...error.problems.map((problem) => ({ where, ...problem })));
      return undefined;
    }
  }

  /** Checks that a value, if given, is a whole number that a timer can hold, or up to `max`. */
  count(where: string, name: string, value: unknown, { min = 1, max = MAX_TIMER_MS } = {}): void {
    if (value === undefined) return;
    if (Number.isInteger(value) && (value as number) >= min && (value as number) <= max) return;
    this.problem(where, `${name} is not valid.`, `Give a whole number from ${min} to ${max}.`);
  }

  /** Checks that a value, if given, is one of `allowed`. */
  oneOf(where: string, name: string, value: unknown, allowed: readonly unknown[]): void {
    if (value === undefined || allowed.includes(value)) return;
    this.problem(where, `${name} is not valid.`, `Give one of ${allowed.join(', ')}.`);
  }

  /** Checks that a value, if given, is a list of names. */
  names(where: string, name: string, value: unknown): void {
    const isName = (each: unknown) =>
      typeof each === 'string' && /^(?!toolgate:)\P{C}{1,256}$/u.test(each);
    if (value === undefined || (Array.isArray(value) && value.every(isName))) return;
    this.problem(where, `${name} is not valid.`, "Give a list of names, such as ['refund'].");
  }

  /** Throws the problems, or else logs the warnings. */
  finish(logger: ToolgateLogger): void {
    if (this.problems.length > 0) throw new ConfigurationException(this.problems);
    for (const warning of this.warnings) logger.warn(warning);
  }
}

export { suggest } from '../shared/option-names.js';

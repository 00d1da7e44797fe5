import { closest, distance } from 'fastest-levenshtein';
import type { ConfigurationProblem } from './errors/configuration-exception.js';

/** An option that nothing reads, and what to do about it. */
export type UnknownOption = Omit<ConfigurationProblem, 'where'>;

/** Finds the unknown options in a value. `outer` holds the objects around it, to stop at a cycle. */
export type OptionCheck = (given: unknown, path?: string, outer?: object[]) => UnknownOption[];

/**
 * Every option of `T`: `true`, or the check of the options inside it. The compiler refuses a list
 * that lacks one, so an option cannot be added to `T` and forgotten here.
 */
export type OptionNames<T> = { readonly [Name in keyof Required<T>]: true | OptionCheck };

/** Checks an object of options. `misplaced` has the remedy for each name that belongs elsewhere. */
export function optionCheck<T>(
  names: OptionNames<T>,
  misplaced: Readonly<Record<string, string>> = {},
): OptionCheck {
  const known = new Map<string, true | OptionCheck>(Object.entries(names));
  const remedies = new Map(Object.entries(misplaced));
  const candidates = [...known.keys(), ...remedies.keys()];
  return (given, path = '', outer = []) => {
    if (!isObject(given) || Array.isArray(given) || outer.includes(given)) return [];
    const found: UnknownOption[] = [];
    for (const name of Object.keys(given)) {
      const check = known.get(name);
      if (check === true) continue;
      const fullName = path ? `${path}.${name}` : name;
      if (check) found.push(...check(Reflect.get(given, name), fullName, [...outer, given]));
      // An instance of a class has fields of its own, so only what looks like an option counts.
      else if (isPlain(given) || candidates.some((each) => distance(name, each) <= 1)) {
        found.push({
          problem: `There is no option ${JSON.stringify(fullName)}.`,
          remedy: remedies.get(name) ?? suggest(name, candidates) ?? 'Remove it.',
        });
      }
    }
    return found;
  };
}

/** Checks each item of a list, or each value of a record. */
export function checkEach(check: OptionCheck): OptionCheck {
  return (given, path = '', outer) =>
    Object.entries(isObject(given) ? given : {}).flatMap(([key, item]) =>
      check(item, Array.isArray(given) ? `${path}[${key}]` : `${path}.${key}`, outer),
    );
}

/** "Did you mean …?" for a name that is close to a known one. */
export function suggest(name: string, known: readonly string[]): string | undefined {
  const nearest = known.length > 0 ? closest(name, known) : undefined;
  const isClose =
    nearest !== undefined && distance(name, nearest) <= Math.max(2, nearest.length / 2);
  return isClose ? `Did you mean "${nearest}"?` : undefined;
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}

/** Not by comparing with `Object.prototype`, of which each `vm` context has its own. */
function isPlain(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

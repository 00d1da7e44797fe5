import { inspect, type InspectOptions } from 'node:util';

/** A write that a run made, or may have made. */
export interface Effect {
  readonly toolName: string;
  /** Empty once the run has been pruned or erased. */
  readonly toolCallId: string;
  /** The key that the tool got in its context, for finding the write downstream. */
  readonly idempotencyKey: string;
  /** `pending` means that it has started, and that its result is still to come. */
  readonly status: 'done' | 'pending' | 'unknown';
}

/** The write that a call repeats. */
export interface EarlierWrite {
  readonly workflowRunId: string;
  readonly idempotencyKey: string;
  /** When its run was started, as an ISO time. */
  readonly requestedAt: string;
  /**
   * As it was when the repeat was noticed. While the repeat waits, `approvals.list` and
   * `approvals.get` give it as it is now, which can also be `not-made`.
   */
  readonly status: 'waiting' | 'running' | 'unknown' | 'done' | 'not-made';
  /** The write was made for a message that has since been edited or regenerated. It may differ. */
  readonly replaced?: true;
}

/**
 * What a run may still do after its caller got an exception. `continues`: it goes on by itself.
 * `unknown`: the store could not be asked what it has done, or will do.
 */
export type Outlook = 'continues' | 'unknown';

const KINDS = Symbol.for('toolgate.exception');

/** Loggers print errors with `inspect`, which would follow `cause` into text that may be secret. */
function inspectWithoutCause(this: Error, _depth: number, options: InspectOptions): string {
  const fields = Object.fromEntries(Object.entries(this));
  if (this.cause !== undefined)
    fields.cause = '(not printed, since it may hold secrets; read error.cause)';
  return `${this.stack} ${inspect(fields, options)}`;
}

/**
 * The base of every Toolgate exception. Messages never hold arguments, results, prompts or keys;
 * an underlying error, which may, is the `cause`.
 */
export class ToolgateException extends Error {
  /** The class name as a literal, which survives minification. */
  static readonly kind: string = 'ToolgateException';

  /** The run that this came from. */
  workflowRunId?: string;
  /** The writes that the run had made by then. */
  effects: readonly Effect[] = [];
  /** Absent if the run will write nothing more unless a person asks it to. */
  declare outlook?: Outlook;
  /**
   * For a run that is not over: lets its bearer fetch or resume it. It never approves. It is not
   * enumerable, so it is not logged.
   */
  declare readonly challenge?: string;

  constructor(message: string, options?: ErrorOptions) {
    super(message, options);
    const kinds: string[] = [];
    for (let type = new.target; 'kind' in type; type = Object.getPrototypeOf(type)) {
      kinds.push(type.kind);
    }
    this.name = new.target.kind;
    Object.defineProperty(this, KINDS, { value: kinds });
    Object.defineProperty(this, inspect.custom, { value: inspectWithoutCause });
  }

  /** The ESM and CommonJS builds can be loaded together, so `instanceof` goes by brand. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    if (!Object.hasOwn(this, 'kind'))
      return Function.prototype[Symbol.hasInstance].call(this, value);
    return (value as { [KINDS]?: string[] } | undefined)?.[KINDS]?.includes(this.kind) ?? false;
  }
}

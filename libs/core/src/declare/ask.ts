import { UsageException } from '../shared/errors/usage-exception.js';
import { optionCheck } from '../shared/option-names.js';
import type { Attributes, MaybePromise } from '../shared/types.js';
import type { OperationStream, RunSummary } from './stream.js';

/** The user message: text, or an object that is sent as JSON. */
export type AskInput = string | object;

/** An image or a PDF: its bytes (or base64), or a URL that the provider fetches. */
export type Attachment = {
  /** `image/png`, `image/jpeg`, `image/gif`, `image/webp` or `application/pdf`. */
  readonly mediaType: string;
  readonly filename?: string;
} & ({ readonly data: Uint8Array | string } | { readonly url: string | URL });

/** Options for one call of an operation. */
export interface AskOptions {
  /** Keeps history under this id, for this principal only. */
  readonly conversationId?: string;
  /** Stops waiting. A run that has not written stops too; recovery finishes one that has. */
  readonly signal?: AbortSignal;
  /** A model id or an alias, in place of the operation's. Policy decides on it like any other. */
  readonly model?: string;
  /** Follows the operation's system text. */
  readonly system?: string;
  /** Given to policy, guards and tools. */
  readonly attributes?: Attributes;
  /** The same principal, operation and key rejoin the same run. Other arguments are refused. */
  readonly idempotencyKey?: string;
  readonly attachments?: readonly Attachment[];
  /** Called before the answer is returned to this caller. */
  onFinish?(summary: RunSummary): unknown;
}

const unknownAskOptions = optionCheck<AskOptions>({
  conversationId: true,
  signal: true,
  model: true,
  system: true,
  attributes: true,
  idempotencyKey: true,
  attachments: true,
  onFinish: true,
});

/** Throws at an unknown option: with a misspelt `idempotencyKey`, a retry would start a new run. */
export function checkAskOptions(options: AskOptions): void {
  const found = unknownAskOptions(options);
  if (found.length === 0) return;
  const details = found.map(({ problem, remedy }) => `${problem} ${remedy}`);
  throw new UsageException(`The options of this call are not valid. ${details.join(' ')}`);
}

/** What an operation's body asks for. */
export interface AskRequest {
  readonly input: AskInput | (() => MaybePromise<AskInput>);
  readonly options: AskOptions;
  readonly streams: boolean;
}

/** A request, and what the operation was called with in order to make it. */
export interface OperationCall extends AskRequest {
  readonly args: readonly unknown[];
}

const REQUEST = Symbol.for('toolgate.ask');

function placeholder(request: AskRequest): never {
  checkAskOptions(request.options);
  return new Proxy(Object.create(null), {
    get(_, property) {
      if (property === REQUEST) return request;
      // An async body resolves its return value, which reads `then`.
      if (property === 'then') return undefined;
      throw new UsageException(
        `ask() only describes the request, so "${String(property)}" cannot be read from its value. ` +
          'Return it from the @Operation method, and use the answer in the caller.',
      );
    },
  }) as never;
}

/**
 * Ends an `@Operation` method: `return ask(input)`. It runs nothing itself; the method's caller
 * gets the model's answer.
 */
export function ask<T = string>(input: AskInput, options: AskOptions = {}): Promise<T> {
  return placeholder({ input, options, streams: false });
}

/** Like `ask`, but the caller gets a stream of events. `input` may be a function, even an async one. */
ask.stream = function stream<T = string>(
  input: AskInput | (() => MaybePromise<AskInput>),
  options: AskOptions = {},
): OperationStream<T> {
  return placeholder({ input, options, streams: true });
};

/** The request behind a value that `ask` returned. */
export function askedIn(value: unknown): AskRequest | undefined {
  return (value as { [REQUEST]?: AskRequest } | null | undefined)?.[REQUEST];
}

import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import type { MaybePromise } from '../shared/types.js';
import type { ChatObserver, ChatRequest } from './conversation.js';
import { toPrincipal, type Caller, type PrincipalLike } from './principal.js';

/** What is known about the code that is calling, without passing it by hand. */
export interface CallerScope {
  /** Called only when an operation starts, so requests that use none pay nothing. */
  readonly principal?: () => MaybePromise<PrincipalLike | null | undefined>;
  /** Gives the signal that aborts when the caller goes away. */
  readonly signal?: () => AbortSignal | undefined;
  /** Whether a client is sending its request again by itself, as an EventSource does. */
  readonly isReconnect?: () => boolean;
  /** Whether the client has stopped reading, so that what is sent to it only piles up. */
  readonly isBackedUp?: () => boolean;
  /** Set by `toolgate/chat`. */
  readonly chat?: { readonly request?: ChatRequest; readonly observer?: ChatObserver };
  /** Set while a tool's code is on the stack. */
  readonly tool?: {
    readonly name: string;
    running: boolean;
    /** Present in the handler, which alone may call an operation. */
    readonly parent?: () => ParentCall;
  };
}

/** The call inside which an operation is started. The operation runs as its caller, within its bounds. */
export interface ParentCall extends Caller {
  readonly workflowRunId: string;
  readonly call: number;
  /** 1 for an operation inside a tool of an ordinary run. */
  readonly depth: number;
  /** The call's arguments, and so the operation's message, may have been steered. */
  readonly sawUntrusted: boolean;
  signal(): AbortSignal;
  tokensLeft(): number;
  onStart(childRunId: string): void;
  /** The operation has used more tokens, and has or has not read untrusted content by now. */
  onProgress(tokens: number, sawUntrusted: boolean): void;
}

const KEY = Symbol.for('toolgate.scope');
const shared = globalThis as { [KEY]?: AsyncLocalStorage<CallerScope | undefined> };
const storage = (shared[KEY] ??= new AsyncLocalStorage());

export function currentScope(): CallerScope | undefined {
  return storage.getStore();
}

export function inScope<T>(scope: CallerScope, work: () => T): T {
  return storage.run(scope, work);
}

const atLoad = new AsyncResource('Toolgate');

/**
 * For timers, listeners and background runs, which must not inherit whichever caller happened to
 * start them: neither this scope, nor the application's own async context.
 */
export function outsideScope<T>(work: () => T): T {
  return atLoad.runInAsyncScope(() => storage.run(undefined, work));
}

/** Runs `work`, and every operation that it calls, on behalf of `principal`. */
export function runAs<T, P extends PrincipalLike>(principal: P, work: () => T): T {
  const checked = toPrincipal(principal);
  return storage.run({ ...storage.getStore(), principal: () => checked }, work);
}

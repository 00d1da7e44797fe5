import { AsyncLocalStorage } from 'node:async_hooks';
import type { MaybePromise } from '../types.js';
import { toPrincipal, type PrincipalLike } from './principal.js';

/** What is known about the code that is calling, without passing it by hand. */
export interface CallerScope {
  /** Called only when an operation starts, so requests that use none pay nothing. */
  readonly principal?: () => MaybePromise<PrincipalLike | null | undefined>;
  /** Gives the signal that aborts when the caller goes away. */
  readonly signal?: () => AbortSignal | undefined;
  /** Set while a tool's code is on the stack. */
  readonly tool?: { readonly name: string; running: boolean };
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

/** For timers and listeners, which must not inherit whichever caller happened to start them. */
export function outsideScope<T>(work: () => T): T {
  return storage.run(undefined, work);
}

/** Runs `work`, and every operation that it calls, on behalf of `principal`. */
export function runAs<T, P extends PrincipalLike>(principal: P, work: () => T): T {
  const checked = toPrincipal(principal);
  return storage.run({ ...storage.getStore(), principal: () => checked }, work);
}

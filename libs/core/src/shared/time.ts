import type { MaybePromise } from './types.js';

/** The longest delay that Node's timers can hold; beyond it they fire at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** What `within` resolves to when time runs out. */
export const TIMED_OUT = Symbol('timed out');

export function isThenable<T>(value: T | PromiseLike<T>): value is PromiseLike<T> {
  return typeof (value as PromiseLike<T> | undefined)?.then === 'function';
}

/** Stops waiting for `work` after `ms`. A plain value costs no timer. */
export function within<T>(
  ms: number,
  work: T | PromiseLike<T>,
): MaybePromise<T | typeof TIMED_OUT> {
  if (!isThenable(work)) return work;
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, ms, TIMED_OUT);
    work.then(
      (value) => {
        clearTimeout(timer);
        resolve(value);
      },
      (error: unknown) => {
        clearTimeout(timer);
        reject(error);
      },
    );
  });
}

/** An exponential delay with jitter, for the wait after attempt number `attempt`. */
export function backoff(attempt: number, firstMs: number, maxMs: number): number {
  return Math.round(Math.min(maxMs, firstMs * 2 ** (attempt - 1)) * (0.75 + Math.random() / 4));
}

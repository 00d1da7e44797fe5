import { setTimeout } from 'node:timers/promises';
import { errorCode } from '../sql/driver.js';

/** How long work waits for another process to release the database. */
export const BUSY_TIMEOUT_MS = 30_000;

export function isBusy(error: unknown): boolean {
  const code = errorCode(error);
  return code.startsWith('SQLITE_BUSY') || code === 'SQLITE_PROTOCOL';
}

/**
 * SQLite's own busy handler blocks the event loop, and its growing pauses let newcomers starve
 * whoever has waited longest. This waits on a timer, and keeps asking often.
 */
export function pause(): Promise<void> {
  return setTimeout(1 + Math.floor(Math.random() * 3));
}

export async function whenFree<Result>(attempt: () => Result): Promise<Result> {
  const deadline = performance.now() + BUSY_TIMEOUT_MS;
  for (;;) {
    try {
      return attempt();
    } catch (error) {
      if (!isBusy(error) || performance.now() > deadline) throw error;
      await pause();
    }
  }
}

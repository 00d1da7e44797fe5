import { setImmediate } from 'node:timers/promises';
import { ignore } from './errors.js';

/**
 * Runs transactions on SQLite one at a time. It has one writer, and a driver that waited for the
 * lock would block the thread that has to release it. Each starts in its own turn of the event
 * loop, so one that awaits only the database is over before any other code can meet its lock.
 */
export function takingTurns(): <T>(transaction: () => Promise<T>) => Promise<T> {
  let last: Promise<void> = Promise.resolve();
  return (transaction) => {
    const result = last.then(() => setImmediate()).then(transaction);
    last = result.then(ignore, ignore);
    return result;
  };
}

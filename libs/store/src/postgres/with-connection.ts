import { errorCode } from '../sql/driver.js';
import type { PostgresClient, PostgresPool } from './pool.js';

export type Query = PostgresClient['query'];

/** A lost connection also fails the query in flight or the next one, which is where it is handled. */
export function ignoreError(): void {}

/** Errors after which the connection is known to be sound: a conflict, a deadlock, a lock timeout. */
const ORDINARY = /^(23|40|55)...$/;

/**
 * Lends `work` a connection. The wait for it, and for each answer, is timed here, because a pool
 * that the application made may have no timeouts, and its settings are not ours to change.
 */
export async function withConnection<Result>(
  pool: PostgresPool,
  timeoutMs: number,
  work: (query: Query) => Promise<Result>,
): Promise<Result> {
  const connecting = pool.connect();
  const client = await within(timeoutMs, connecting, () => {
    connecting.then((late) => late.release(), ignoreError);
  });
  let broken = false;
  client.on('error', ignoreError);
  try {
    return await work(async (config) => {
      if (broken) throw new Error('The connection is no longer usable.');
      try {
        return await within(timeoutMs, client.query(config));
      } catch (error) {
        broken = !ORDINARY.test(errorCode(error));
        throw error;
      }
    });
  } finally {
    client.release(broken);
    client.off('error', ignoreError);
  }
}

function within<Result>(ms: number, work: Promise<Result>, onTimeout?: () => void) {
  return new Promise<Result>((resolve, reject) => {
    const timer = setTimeout(() => {
      onTimeout?.();
      reject(Object.assign(new Error(`No answer within ${ms} ms.`), { code: 'ETIMEDOUT' }));
    }, ms);
    void work.then(resolve, reject).then(() => clearTimeout(timer));
  });
}

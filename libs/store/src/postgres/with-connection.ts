import { errorCode } from '../sql/driver.js';
import { cancel } from './cancel.js';
import type { PostgresClient, PostgresPool } from './pool.js';
import { backendQuery } from './queries.js';
import { within } from './within.js';

export type Query = PostgresClient['query'];

/** A lost connection also fails the query in flight or the next one, which is where it is handled. */
export function ignoreError(): void {}

/** Errors after which the connection is known to be sound: a conflict, a deadlock, a lock timeout. */
const ORDINARY = /^(23|40|55)...$/;

const direct = new WeakMap<PostgresClient, boolean>();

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
  let cancelling: Promise<void> | undefined;
  const send: Query = async (config) => {
    if (broken) throw new Error('The connection is no longer usable.');
    try {
      return await within(timeoutMs, client.query(config), () => (cancelling = cancel(client)));
    } catch (error) {
      broken = !ORDINARY.test(errorCode(error));
      throw error;
    }
  };
  const release = () => {
    client.release(broken);
    client.off('error', ignoreError);
  };
  client.on('error', ignoreError);
  try {
    if (!direct.has(client)) direct.set(client, await isDirect(client, send));
    return await work(direct.get(client) ? send : ({ name: _name, ...config }) => send(config));
  } finally {
    // The pool must not replace a connection whose backend is still at work, and a pooler can only
    // cancel for a client that is still connected.
    if (cancelling) void cancelling.then(release);
    else release();
  }
}

/**
 * Whether a connection has a backend to itself, and so can keep prepared statements. A pooler,
 * which may use another backend for each transaction, greets its clients with a made-up process id.
 */
async function isDirect(client: PostgresClient, send: Query): Promise<boolean> {
  const [{ pid }] = (await send(backendQuery)).rows as [{ pid: number }];
  return pid === client.processID;
}

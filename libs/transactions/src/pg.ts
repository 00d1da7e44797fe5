import { UsageException, type Transactions } from '#core';
import { commitRolledBack, ignore, transactionEnded } from './errors.js';
import { isolationOf, misconfigured, type TransactionsOptions } from './options.js';

/** A `Pool` of the `pg` package. */
export interface PgPool<Client = unknown> {
  readonly totalCount: number;
  connect(): Promise<Client>;
  // Inference pairs overloads from the last, so this one has to be here too.
  connect(callback: never): void;
}

interface PoolClient {
  query(
    ...args: unknown[]
  ): Promise<{ readonly command: string; readonly rows: Record<string, unknown>[] }>;
  release(destroy: boolean): void;
  on(event: 'error', listener: () => void): void;
  off(event: 'error', listener: () => void): void;
}

export function isPgPool(value: unknown): value is PgPool {
  return typeof (value as Partial<PgPool> | undefined)?.totalCount === 'number';
}

/** Transactions on a `pg` pool. `context.transaction` is a `PoolClient`, which Toolgate releases. */
export function pgTransactions<Client>(
  pool: PgPool<Client>,
  options?: TransactionsOptions,
): Transactions<Client> {
  if (!isPgPool(pool)) {
    const remedy = 'Pass a pg.Pool, since each transaction needs a connection of its own.';
    throw misconfigured('pgTransactions', 'That is not a pool.', remedy);
  }
  const level = isolationOf('pgTransactions', options);
  const begin = level ? `begin isolation level ${level}` : 'begin';

  return {
    dialect: 'postgres',
    async transaction(work) {
      const client = (await pool.connect()) as PoolClient;
      // The pool listens only to idle clients. The next statement reports a lost connection.
      client.on('error', ignore);
      let isBroken = false;
      try {
        await client.query(begin);
        const result = await lend(client, (lent) => work(lent as Client));
        if ((await client.query('commit')).command !== 'COMMIT') throw commitRolledBack();
        return result;
      } catch (error) {
        await client.query('rollback').catch(() => (isBroken = true));
        throw error;
      } finally {
        client.release(isBroken);
        client.off('error', ignore);
      }
    },
    query: async (client, sql, parameters) =>
      (await (client as PoolClient).query(sql, parameters)).rows,
  };
}

/** Gives `work` a view of the client that takes statements only until `work` has settled. */
async function lend<T>(client: PoolClient, work: (lent: PoolClient) => Promise<T>): Promise<T> {
  let isOpen = true;
  const query = (...args: unknown[]) => (isOpen ? client.query(...args) : refuse(args.at(-1)));
  try {
    return await work(
      new Proxy(client, {
        get: (_, key): unknown =>
          key === 'query' ? query : key === 'release' ? refuseRelease : Reflect.get(client, key),
      }),
    );
  } finally {
    isOpen = false;
  }
}

function refuse(callback: unknown): Promise<never> | void {
  if (typeof callback !== 'function') return Promise.reject(transactionEnded());
  process.nextTick(callback, transactionEnded());
}

function refuseRelease(): never {
  throw new UsageException('A tool must not release context.transaction. Toolgate does that.');
}

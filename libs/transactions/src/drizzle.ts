import type { Transactions } from '#core';
import {
  isolationOf,
  misconfigured,
  type IsolationLevel,
  type TransactionsOptions,
} from './options.js';
import { isPgPool, pgTransactions, type PgPool } from './pg.js';
import { PostgresJsGuard } from './postgres-js-guard.js';
import { takingTurns } from './turns.js';

/** What Drizzle's `drizzle()` returns. */
export interface DrizzleDatabase<Tx = unknown> {
  transaction(work: (tx: Tx) => Promise<never>): unknown;
}

type Rows = Record<string, unknown>[];

interface Session {
  client: unknown;
  transaction<T>(work: (tx: Transaction) => Promise<T>, config?: object): Promise<T>;
  // Drizzle's other ways to run a statement take only what its own `sql` tag has made.
  prepareQuery(query: { sql: string; params: readonly unknown[] }): {
    execute(): Promise<Rows>;
    all(): Promise<Rows>;
  };
}

interface Transaction {
  readonly session: Session;
}

/**
 * Transactions on a Drizzle database over a `pg` pool, Postgres.js or libSQL.
 * `context.transaction` is what `db.transaction` gives.
 */
export function drizzleTransactions<Tx>(
  db: DrizzleDatabase<Tx>,
  options?: TransactionsOptions,
): Transactions<Tx> {
  const level = isolationOf('drizzleTransactions', options);
  return forDriver((db as Partial<Transaction> | undefined)?.session, level) as Transactions<Tx>;
}

function forDriver(session: Session | undefined, level: IsolationLevel): Transactions<unknown> {
  const refuse = (problem: string, remedy: string) =>
    misconfigured('drizzleTransactions', problem, remedy);
  if (!session) throw refuse('That is not a Drizzle database.', 'Pass what drizzle() returns.');
  const client = Object(session.client) as object;
  if (isPgPool(client)) return onPg(session, client, level);
  if ('begin' in client && 'unsafe' in client) return onPostgresJs(session, level);
  if ('executeMultiple' in client) return onLibsql(session);
  if ('pragma' in client) {
    throw refuse(
      'With better-sqlite3, a transaction of Drizzle is synchronous and cannot wait for a tool.',
      'Use drizzle-orm/libsql, which opens the same file.',
    );
  }
  throw refuse(
    'Its driver is not supported.',
    'Use drizzle-orm/node-postgres with a pool, drizzle-orm/postgres-js or drizzle-orm/libsql.',
  );
}

const SENDS_NOTHING = { query: async () => ({ rows: [] }) };

/**
 * Drizzle's own transaction ends the process if its connection drops, keeps the connection if BEGIN
 * fails, and ignores the reply to COMMIT. So `pg` runs it, and Drizzle only makes the object.
 */
function onPg(root: Session, pool: PgPool, level: IsolationLevel): Transactions<Transaction> {
  const plain = pgTransactions(pool, { isolationLevel: level });
  return {
    dialect: 'postgres',
    transaction: (work) =>
      plain.transaction(async (client) => {
        const session = Object.create(root) as Session;
        session.client = SENDS_NOTHING;
        const tx = await session.transaction(async (made) => made);
        session.client = client;
        return work(tx);
      }),
    query: (tx, sql, parameters) => plain.query(tx.session.client, sql, parameters),
  };
}

function onPostgresJs(root: Session, level: IsolationLevel): Transactions<Transaction> {
  const config = level && { isolationLevel: level };
  return {
    dialect: 'postgres',
    transaction(work) {
      const guard = new PostgresJsGuard();
      const inTransaction = (tx: Transaction) =>
        guard.run(tx.session.client, (client) => {
          tx.session.client = client;
          return work(tx);
        });
      return root.transaction(inTransaction, config).finally(() => guard.end());
    },
    query: async ({ session }, sql, params) => [
      ...(await session.prepareQuery({ sql, params }).execute()),
    ],
  };
}

function onLibsql(root: Session): Transactions<Transaction> {
  const inTurn = takingTurns();
  return {
    dialect: 'sqlite',
    transaction: (work) => inTurn(() => root.transaction(work)),
    query: async ({ session }, sql, params) => session.prepareQuery({ sql, params }).all(),
  };
}

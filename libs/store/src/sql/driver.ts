import { createHash } from 'node:crypto';
import { raw, statement, type Call, type Sql } from './statement.js';

/**
 * Writes of which the rest apply only if the first changes a row. No two may touch the same row,
 * so that a driver is free to send them as one statement.
 */
export type Chain = readonly [Call, ...Call[]];

/**
 * The body of a transaction. As a generator, the same code runs synchronously on SQLite, where the
 * write lock must not be held across an `await`, and asynchronously on PostgreSQL. It may be run
 * more than once. Throwing rolls it back.
 */
export type Transaction<Result> = Generator<Call | Chain, Result, unknown>;

/** An open database. Methods reject with the underlying driver's errors. */
export interface Driver {
  /** The database's time in epoch milliseconds. It does not wait. */
  now(): number;
  read<Row>(call: Call<Row>): Promise<Row[]>;
  /**
   * Applies a chain atomically, and says whether its first write changed a row. With `mayShare` it
   * can be part of one statement with others: none of them updates or deletes another's row.
   */
  write(chain: Chain, durable: boolean, mayShare?: boolean): Promise<boolean>;
  /** `contended` names what it will lock that many transactions may want at once. */
  transaction<Result>(
    body: () => Transaction<Result>,
    durable: boolean,
    contended?: readonly string[],
  ): Promise<Result>;
  isUniqueViolation(error: unknown): boolean;
  /** Clears deleted data out of the database's log, where a client can. */
  scrub?(): Promise<void>;
  close(): Promise<void>;
}

/** Runs a statement in a transaction, and returns its rows. */
export function* query<Row>(call: Call<Row>): Transaction<Row[]> {
  return (yield call) as Row[];
}

/** Applies a chain in a transaction, and says whether its first write changed a row. */
export function* write(chain: Chain): Transaction<boolean> {
  return (yield chain) as boolean;
}

const takeLocks = statement(({ dialect, arg }: Sql<{ ids: string[] }>) =>
  raw(dialect, dialect.lock(arg('ids'))),
);

/** Locks names until the transaction ends, in a fixed order so that takers cannot deadlock. */
export function* lock(names: readonly string[]): Transaction<void> {
  const ids = names.map((name) =>
    createHash('sha256').update(`toolgate:${name}`).digest().readBigInt64BE().toString(),
  );
  yield takeLocks({ ids: ids.sort() });
}

/** The code of a driver's or the system's error, such as `SQLITE_FULL`, `23505` or `EACCES`. */
export function errorCode(error: unknown): string {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === 'string' ? code : '';
}

import { setTimeout } from 'node:timers/promises';
import { UsageException, type Transactions } from '#core';
import { ignore, PROBE, transactionEnded } from './errors.js';
import { isolationOf, misconfigured, type TransactionsOptions } from './options.js';
import { takingTurns } from './turns.js';

/** A `DataSource` of TypeORM. */
export interface TypeOrmDataSource<Manager = unknown> {
  readonly options: { readonly type: string };
  readonly manager: Manager;
  createQueryRunner(): unknown;
}

interface QueryRunner {
  readonly manager: unknown;
  readonly isTransactionActive: boolean;
  query(sql: string, parameters?: unknown[], structured?: boolean): Promise<unknown>;
  startTransaction(isolationLevel?: string): Promise<void>;
  commitTransaction(): Promise<void>;
  rollbackTransaction(): Promise<void>;
  release(): Promise<void>;
}

interface Driver {
  queryRunner?: QueryRunner;
  connect(): Promise<void>;
  disconnect(): Promise<void>;
  createQueryRunner(): QueryRunner;
}

interface DataSource {
  readonly options: { readonly database?: string; readonly timeout?: number };
  readonly driver: Driver;
  createQueryRunner(): QueryRunner;
  createEntityManager(runner: QueryRunner): unknown;
}

/**
 * Transactions on a TypeORM data source of type `postgres` or `better-sqlite3`.
 * `context.transaction` is an `EntityManager`.
 */
export function typeOrmTransactions<Manager>(
  dataSource: TypeOrmDataSource<Manager>,
  options?: TransactionsOptions,
): Transactions<Manager> {
  const type = typeof dataSource?.createQueryRunner === 'function' && dataSource.options.type;
  if (type !== 'postgres' && type !== 'better-sqlite3') {
    throw misconfigured(
      'typeOrmTransactions',
      type ? `The type "${type}" is not supported.` : 'That is not a DataSource.',
      "Pass a DataSource of type 'postgres' or 'better-sqlite3'.",
    );
  }
  const level = isolationOf('typeOrmTransactions', options)?.toUpperCase();
  const source = dataSource as unknown as DataSource;
  const inTurn = takingTurns();

  return {
    dialect: type === 'postgres' ? 'postgres' : 'sqlite',
    transaction: (work) =>
      type === 'postgres'
        ? transact(source.createQueryRunner(), work, { level, commit: `${PROBE}; COMMIT` })
        : inTurn(() => onSqlite(source, (runner) => transact(runner, work, { commit: 'COMMIT' }))),
    async query(manager, sql, parameters) {
      const { queryRunner } = manager as { queryRunner: QueryRunner };
      // The plain result has another shape for each kind of statement.
      const result = await queryRunner.query(sql, [...parameters], true);
      return (result as { records: Record<string, unknown>[] }).records;
    },
  };
}

/** What `DataSource.transaction` does, but safe from a handler that is still going at the end. */
async function transact<Manager, T>(
  runner: QueryRunner,
  work: (manager: Manager) => Promise<T>,
  { level, commit }: { level?: string; commit: string },
): Promise<T> {
  const send = runner.query.bind(runner);
  let isOpen = true;
  runner.query = async (sql, ...rest) => {
    if (!isOpen) throw transactionEnded();
    if (sql !== 'COMMIT' && sql !== 'ROLLBACK') return send(sql, ...rest);
    isOpen = false;
    const reply = await send(sql === 'COMMIT' ? commit : sql, ...rest);
    // Subscribers may query after a commit, until the runner is released.
    isOpen = sql === 'COMMIT';
    return reply;
  };
  try {
    await runner.startTransaction(level);
    const result = await work(runner.manager as Manager);
    await runner.commitTransaction();
    // That has only released a savepoint.
    if (runner.isTransactionActive)
      throw new UsageException('A nested transaction was still open when the tool returned.');
    return result;
  } catch (error) {
    await runner.rollbackTransaction().catch(ignore);
    isOpen = false;
    // After a failed commit, a subscriber's error, or a rollback that stopped at a savepoint.
    if (runner.isTransactionActive) await send('ROLLBACK').catch(ignore);
    throw error;
  } finally {
    isOpen = false;
    await runner.release();
  }
}

const POLL_MS = 5;
const TYPEORM_BUSY_TIMEOUT_MS = 5000;

/**
 * TypeORM runs everything on one SQLite connection, where a rollback would take the application's
 * other writes with it, and theirs the tool's. So each transaction opens a connection of its own.
 */
async function onSqlite<T>(source: DataSource, use: (runner: QueryRunner) => Promise<T>) {
  const { database } = source.options;
  const driver = Object.create(source.driver) as Driver;
  driver.queryRunner = undefined;
  // No second connection can reach a database in memory.
  const isFile = database !== ':memory:' && database !== '';
  if (isFile) await driver.connect();
  try {
    await untilIdle(source);
    const runner = driver.createQueryRunner();
    return await use(Object.assign(runner, { manager: source.createEntityManager(runner) }));
  } finally {
    if (isFile) await driver.disconnect();
  }
}

/** SQLite would wait too, but on the thread that the other transaction needs in order to end. */
async function untilIdle(source: DataSource): Promise<void> {
  const { timeout = TYPEORM_BUSY_TIMEOUT_MS } = source.options;
  for (let waited = 0; source.driver.queryRunner?.isTransactionActive; waited += POLL_MS) {
    if (waited >= timeout) {
      const message = "Another of the application's transactions has not ended.";
      throw Object.assign(new Error(message), { code: 'SQLITE_BUSY' });
    }
    await setTimeout(POLL_MS);
  }
}

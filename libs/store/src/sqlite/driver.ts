import { closeSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Database, Statement as Prepared } from 'better-sqlite3';
import { ConfigurationException } from '#core';
import { errorCode, type Chain, type Driver, type Transaction } from '../sql/driver.js';
import { bind, compile, type Call, type Statement } from '../sql/statement.js';
import { pause, whenFree } from './busy.js';
import { sqliteDialect } from './dialect.js';
import { WriteQueue } from './write-queue.js';

export const IN_MEMORY = ':memory:';

/** About a second of trying to empty the log while other processes read it. */
const SCRUB_ATTEMPTS = 500;

const PRAGMAS = `
  pragma journal_mode = wal;
  pragma fullfsync = on;
  pragma secure_delete = on;
  pragma temp_store = memory;
  pragma wal_autocheckpoint = 4000;
`;

export async function connectSqlite(path: string): Promise<Driver> {
  const { default: Sqlite } = await import('better-sqlite3');
  if (path !== IN_MEMORY) createPrivateFile(path);
  const db = explainingNoBinary(() => new Sqlite(path, { timeout: 0 }));
  try {
    await whenFree(() => db.exec(PRAGMAS));
    return new SqliteDriver(db);
  } catch (error) {
    db.close();
    throw error;
  }
}

/** pnpm, Yarn 4 and npm 12 block the driver's install script by default. Its error has no code. */
function explainingNoBinary(open: () => Database): Database {
  try {
    return open();
  } catch (cause) {
    if (!(cause instanceof Object && 'tries' in cause)) throw cause;
    const problem = 'better-sqlite3 has no binary, since its install script did not run.';
    const remedy = 'Allow that script in your package manager, and rebuild better-sqlite3.';
    throw new ConfigurationException([{ where: 'sqliteStore', problem, remedy }], { cause });
  }
}

/**
 * SQLite gives its log files the mode of the database file. An existing file is never opened here,
 * because closing it would drop the locks that this process's other connections hold on it.
 */
function createPrivateFile(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  try {
    closeSync(openSync(path, 'wx', 0o600));
  } catch (error) {
    if (errorCode(error) !== 'EEXIST') throw error;
  }
}

/**
 * SQLite copies each page that a write changes, to undo that statement alone if it fails, unless it
 * is told `or fail`. Here any failure undoes all of its job. And it compiles a statement anew each
 * time if its limit is a bare parameter.
 */
function cheaper(text: string): string {
  return text.replace(/^(insert|update) /, '$1 or fail ').replaceAll('limit ?', 'limit +?');
}

class SqliteDriver implements Driver {
  readonly #prepared = new WeakMap<Statement, { prepared: Prepared; names: readonly string[] }>();
  readonly #queue: WriteQueue;

  constructor(private readonly db: Database) {
    this.#queue = new WriteQueue(db);
  }

  now(): number {
    return Date.now();
  }

  read<Row>(call: Call<Row>): Promise<Row[]> {
    return whenFree(() => this.#run(call) as Row[]);
  }

  write(chain: Chain, durable: boolean): Promise<boolean> {
    return this.#queue.add(() => this.#apply(chain), durable);
  }

  transaction<Result>(body: () => Transaction<Result>, durable: boolean): Promise<Result> {
    return this.#queue.add(() => {
      const steps = body();
      let step = steps.next();
      while (!step.done) {
        const { value } = step;
        step = steps.next('statement' in value ? this.#run(value) : this.#apply(value));
      }
      return step.value;
    }, durable);
  }

  isUniqueViolation(error: unknown): boolean {
    return /^SQLITE_CONSTRAINT_(UNIQUE|PRIMARYKEY)$/.test(errorCode(error));
  }

  /** Deleted bytes are zeroed in their pages, but older copies of those pages stay in the log. */
  async scrub(): Promise<void> {
    for (let attempt = 0; attempt < SCRUB_ATTEMPTS; attempt++) {
      const busy = await whenFree(() =>
        this.db.pragma('wal_checkpoint(truncate)', { simple: true }),
      );
      if (!busy) return;
      await pause();
    }
  }

  async close(): Promise<void> {
    this.db.close();
  }

  #apply(chain: Chain): boolean {
    if (this.#run(chain[0]) === 0) return false;
    for (let index = 1; index < chain.length; index++) this.#run(chain[index]!);
    return true;
  }

  /** Returns a statement's rows or, if it has none to give, how many it changed. */
  #run({ statement, args }: Call): unknown[] | number {
    let entry = this.#prepared.get(statement);
    if (!entry) {
      const { text, names } = compile(statement, sqliteDialect);
      entry = { prepared: this.db.prepare(cheaper(text)), names };
      this.#prepared.set(statement, entry);
    }
    const { prepared, names } = entry;
    const values = bind(names, args, sqliteDialect);
    return prepared.reader ? prepared.all(...values) : prepared.run(...values).changes;
  }
}

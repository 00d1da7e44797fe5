import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { postgresStore } from 'toolgate/postgres';
import { sqliteStore } from 'toolgate/sqlite';
import type { Store } from '#core';
import { CliError, type Values } from './command.js';
import { readSetting } from './files.js';

const POSTGRES_URL = /^postgres(ql)?:\/\//;
const VERSION_QUERY = 'select coalesce(max(version), 0) as version from toolgate_migrations';

export const DATABASE_OPTIONS = {
  sqlite: { value: 'path', help: 'The SQLite file. Default: .toolgate/toolgate.db' },
  'database-url-file': {
    value: 'path',
    help: 'A file with a postgres:// URL. Default: $TOOLGATE_DATABASE_URL',
  },
} as const;

export interface Database {
  /** Safe to print. */
  readonly name: string;
  readonly store: Store;
  /** Nothing if there is no store. Opening one creates or migrates it, so this looks without. */
  schemaVersion(): Promise<number | undefined>;
}

export async function locateDatabase(values: Values<typeof DATABASE_OPTIONS>): Promise<Database> {
  const { sqlite: path, 'database-url-file': urlFile } = values;
  if (path && urlFile) throw new CliError('Give --sqlite or --database-url-file, not both.');
  if (path) return sqlite(path);
  const url = await readSetting('database-url-file', urlFile, 'TOOLGATE_DATABASE_URL');
  if (url === undefined) return sqlite('.toolgate/toolgate.db');
  if (POSTGRES_URL.test(url)) return postgres(url);
  throw new CliError('The database URL must start with postgres://. For SQLite, use --sqlite.');
}

function sqlite(given: string): Database {
  if (given.includes('://')) {
    throw new CliError('--sqlite takes a path. Put a URL in TOOLGATE_DATABASE_URL.');
  }
  const path = resolve(given);
  return {
    name: path,
    store: sqliteStore({ path }),
    async schemaVersion() {
      if (!existsSync(path)) return undefined;
      const { default: Sqlite } = await import('better-sqlite3');
      const database = new Sqlite(path, { fileMustExist: true });
      try {
        const query = "select 1 from sqlite_master where name = 'toolgate_migrations'";
        if (!database.prepare(query).get()) return undefined;
        return database.prepare<[], { version: number }>(VERSION_QUERY).get()?.version;
      } finally {
        database.close();
      }
    },
  };
}

function postgres(connectionString: string): Database {
  return {
    name: 'the PostgreSQL database',
    store: postgresStore({ connectionString }),
    async schemaVersion() {
      const { default: pg } = await import('pg').catch(() => {
        throw new CliError('PostgreSQL needs the `pg` package. Run `npm install pg`.');
      });
      const client = new pg.Client({ connectionString, connectionTimeoutMillis: 30_000 });
      try {
        await client.connect();
        const query = "select 1 where to_regclass('toolgate_migrations') is not null";
        if ((await client.query(query)).rowCount === 0) return undefined;
        return (await client.query<{ version: number }>(VERSION_QUERY)).rows[0]?.version;
      } catch (error) {
        const { code, message } = error as NodeJS.ErrnoException;
        throw new CliError(`The PostgreSQL database could not be read: ${message || code}`);
      } finally {
        await client.end();
      }
    },
  };
}

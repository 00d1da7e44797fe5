import { resolve } from 'node:path';
import { ConfigurationException, type Store } from '#core';
import { sqlStore } from '../sql/sql-store.js';
import { sqliteDialect } from './dialect.js';
import { connectSqlite, IN_MEMORY } from './driver.js';

export interface SqliteStoreOptions {
  /** The database file, which is created with its folder if need be, or `':memory:'`. */
  readonly path: string;
}

const hints = {
  SQLITE_FULL: 'The disk is full.',
  SQLITE_BUSY: 'Another process has kept the database locked for too long.',
  SQLITE_READONLY: 'The database file or its folder is read-only.',
  SQLITE_CANTOPEN: 'The path is not a file that this process can open.',
  SQLITE_NOTADB: 'The file is not a SQLite database.',
  SQLITE_CORRUPT: 'The database file is damaged. Restore it from a backup.',
};

/** A store in a SQLite file, which processes on one machine can share. */
export function sqliteStore(options: SqliteStoreOptions): Store {
  const given = options?.path;
  if (typeof given !== 'string' || given.trim() === '') {
    throw new ConfigurationException([
      {
        where: 'sqliteStore',
        problem: '`path` is missing or empty.',
        remedy: "Pass { path: 'toolgate.db' }, or ':memory:' for a store that is not kept.",
      },
    ]);
  }
  // The driver trims the name, and the file made private must be the one that it opens.
  const name = given.trim();
  const path = name === IN_MEMORY ? name : resolve(name);
  return sqlStore({
    name: 'SQLite',
    dialect: sqliteDialect,
    persistent: path !== IN_MEMORY,
    hints,
    connect: () => connectSqlite(path),
  });
}

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe } from '@jest/globals';
import Sqlite from 'better-sqlite3';
import { describeWith } from '../../support/describe-with.js';
import { queryPostgres, startPostgres } from '../../support/postgres.js';
import { ON_POSTGRES, schemaFor } from './libraries.js';
import { ON_SQLITE } from './sqlite-libraries.js';

const REFS = 'select ref from payments order by ref';
const endings = [];

/** Undoes something when the test ends, the latest first. */
export const atEnd = (end) => void endings.push(end);

afterEach(async () => {
  for (const end of endings.splice(0).toReversed()) await end();
});

export function scratchFile() {
  const folder = mkdtempSync(join(tmpdir(), 'toolgate-transactions-'));
  atEnd(() => rmSync(folder, { recursive: true, force: true }));
  return join(folder, 'application.db');
}

/** A server for the enclosing `describe`. The function makes a database with the payments table. */
export function usePayments() {
  let server;
  beforeAll(
    async () => void (server = await startPostgres({ fsync: 'off', max_connections: '500' })),
    120_000,
  );
  afterAll(() => server?.stop());
  return async () => {
    const url = await server.createDatabase();
    const outside = (sql) => queryPostgres(url, sql);
    await outside(schemaFor('postgres'));
    return { url, outside, refs: async () => (await outside(REFS)).map(({ ref }) => ref) };
  };
}

/**
 * Declares tests for each library on PostgreSQL. `body` gets a function that opens a new database,
 * with `outside` and `refs`, which look at it through a connection of their own.
 */
export function onPostgres(body) {
  describeWith('postgres')('PostgreSQL', () => {
    const newDatabase = usePayments();
    describe.each(Object.keys(ON_POSTGRES))('%s', (name) => {
      body(async ({ poolSize = 10, ...options } = {}) => {
        const database = await newDatabase();
        const library = await ON_POSTGRES[name](database.url, poolSize, options);
        atEnd(library.close);
        return { ...library, ...database };
      }, name);
    });
  });
}

/** The same, on SQLite. */
export function onSqlite(body) {
  describe.each(Object.keys(ON_SQLITE))('SQLite %s', (name) => {
    body(async () => {
      const path = scratchFile();
      // Two builds of SQLite in one process do not see each other's locks, so this one never stays.
      const outside = async (sql) => {
        const db = new Sqlite(path);
        try {
          const statement = db.prepare(sql);
          return statement.reader ? statement.all() : (statement.run(), []);
        } finally {
          db.close();
        }
      };
      await outside(schemaFor('sqlite'));
      const library = await ON_SQLITE[name](path);
      atEnd(library.close);
      const refs = async () => (await outside(REFS)).map(({ ref }) => ref);
      return { ...library, outside, refs };
    }, name);
  });
}

/** A promise, and the function that resolves it. */
export function signal() {
  let give;
  const given = new Promise((resolve) => (give = resolve));
  return { give, given };
}

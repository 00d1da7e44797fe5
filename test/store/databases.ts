import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, describe } from '@jest/globals';
import Sqlite from 'better-sqlite3';
import { postgresStore } from 'toolgate/postgres';
import { sqliteStore } from 'toolgate/sqlite';
import type { Store } from '#core';
import { describeWith } from '../support/describe-with.js';
import { queryPostgres, startPostgres, type TestPostgres } from '../support/postgres.js';
import { scratchFolder } from './processes.js';

/** An empty database, renewed for each test. */
export interface TestDatabase {
  store: Store;
  location: string;
  /** Another store on the same database, with connections of its own. */
  connect(): Promise<Store>;
  /** The location of a database that has no tables yet. */
  unmigrated(): Promise<string>;
  sql(text: string): Promise<unknown>;
  count(table: string): Promise<number>;
}

interface Kind extends Pick<TestDatabase, 'unmigrated'> {
  empty(): Promise<string>;
  store(location: string): Store;
  sql(location: string, text: string): Promise<unknown[]>;
}

function use(kind: Kind): TestDatabase {
  const stores: Store[] = [];
  const db = {
    unmigrated: () => kind.unmigrated(),
    sql: (text) => kind.sql(db.location, text),
    count: async (table) => (await kind.sql(db.location, `select 1 from ${table}`)).length,
    async connect() {
      const store = kind.store(db.location);
      stores.push(store);
      await store.open();
      return store;
    },
  } as TestDatabase;
  beforeEach(async () => {
    db.location = await kind.empty();
    db.store = await db.connect();
  });
  afterEach(() => Promise.all(stores.splice(0).map((store) => store.close())));
  return db;
}

export function onBothDatabases(suite: (db: TestDatabase) => void) {
  describe('SQLite', () => {
    const empty = async () => join(scratchFolder(), 'toolgate.db');
    const sql = async (path: string, text: string) => {
      const db = new Sqlite(path);
      const rows = text.startsWith('select') ? db.prepare(text).all() : (db.exec(text), []);
      db.close();
      return rows;
    };
    suite(use({ empty, unmigrated: empty, sql, store: (path) => sqliteStore({ path }) }));
  });

  describeWith('postgres')('PostgreSQL', () => {
    let server: TestPostgres;
    let url: string;
    let schemas = 0;
    beforeAll(async () => {
      server = await startPostgres({ fsync: 'off' });
      // A locale in which 'a' sorts before 'B', as on most real servers.
      url = await server.createDatabase("template template0 locale_provider icu icu_locale 'en'");
    });
    afterAll(() => server.stop());
    const empty = async () => {
      await queryPostgres(url, `create schema s${++schemas}`);
      return `${url}?options=-c%20search_path%3Ds${schemas}`;
    };
    const store = (connectionString: string) => postgresStore({ connectionString });
    suite(use({ empty, unmigrated: empty, sql: queryPostgres, store }));
  });
}

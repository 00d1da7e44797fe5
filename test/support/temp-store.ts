import { afterAll } from '@jest/globals';
import Database from 'better-sqlite3';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sqliteStore } from 'toolgate/sqlite';
import { desk } from './desk.js';

const folder = mkdtempSync(join(tmpdir(), 'toolgate-'));
let count = 0;
afterAll(() => rmSync(folder, { recursive: true, force: true }));

/** A SQLite file that several desks can open, one after another or at once. */
export function sharedFile() {
  const path = join(folder, `${++count}.db`);
  return {
    path,
    desk: (options = {}) => desk({ store: sqliteStore({ path }), ...options }),
    sql(statement, ...parameters) {
      const database = new Database(path);
      const prepared = database.prepare(statement);
      const result = prepared.reader ? prepared.all(...parameters) : prepared.run(...parameters);
      database.close();
      return result;
    },
  };
}

/** A store whose commits pass through `intercept(commit, proceed)`. */
export function interceptedStore(intercept, path = ':memory:') {
  const store = sqliteStore({ path });
  const commit = store.commit.bind(store);
  return Object.assign(store, { commit: async (each) => intercept(each, () => commit(each)) });
}

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe } from '@jest/globals';
import Sqlite from 'better-sqlite3';
import { postgresStore } from 'toolgate/postgres';
import { sqliteStore } from 'toolgate/sqlite';
import type { Store } from '#core';
import { scratchFolder } from '../store/processes.js';
import { describeWith } from '../support/describe-with.js';
import { queryPostgres, startPostgres, type TestPostgres } from '../support/postgres.js';

const read = (name: string) => readFileSync(join('test/upgrade/0.1', name), 'utf8');

/** What `make-fixtures.mjs` left, on one kind of database. */
export interface Fixture {
  readonly kind: 'sqlite' | 'postgres';
  readonly facts: { publicKey: string; pin: string; runs: Record<string, Record<string, string>> };
  readonly exported: string;
  /** The path or the URL of the latest copy. */
  location: string;
  /** Makes a new copy of the database, as 0.1 left it. */
  restore(): Promise<void>;
  store(): Store;
}

const filesOf = (kind: Fixture['kind']) => ({
  kind,
  facts: JSON.parse(read(`${kind}.json`)),
  exported: read(`${kind}-export.jsonl`),
  location: '',
});

export function onBothFixtures(suite: (fixture: Fixture) => void) {
  describe('SQLite', () =>
    suite({
      ...filesOf('sqlite'),
      async restore() {
        this.location = join(scratchFolder(), 'toolgate.db');
        new Sqlite(this.location).exec(read('sqlite.sql')).close();
      },
      store() {
        return sqliteStore({ path: this.location });
      },
    }));

  describeWith('postgres')('PostgreSQL', () => {
    let server: TestPostgres;
    beforeAll(async () => void (server = await startPostgres({ fsync: 'off' })));
    afterAll(() => server.stop());
    suite({
      ...filesOf('postgres'),
      async restore() {
        this.location = await server.createDatabase();
        await queryPostgres(this.location, read('postgres.sql'));
      },
      store() {
        return postgresStore({ connectionString: this.location });
      },
    });
  });
}

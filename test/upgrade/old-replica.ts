import { readFileSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import pg from 'pg';
import type { Fixture } from './fixtures.js';

export type OldReplica = Awaited<ReturnType<typeof connectOldReplica>>;

/** A connection that sends 0.1's own statements, and keeps them prepared as 0.1 does. */
export async function connectOldReplica({ kind, location }: Pick<Fixture, 'kind' | 'location'>) {
  const statements = JSON.parse(readFileSync(`test/upgrade/0.1/${kind}-statements.json`, 'utf8'));
  const connection = kind === 'sqlite' ? sqlite(location) : await postgres(location);
  return {
    ...connection,
    send(name: string, given: object = {}) {
      const { text, names, args } = statements[name];
      const all = { leaseExpiredBy: null, replaces: null, ...args, ...given };
      return connection.run(
        name,
        text,
        names.map((each: string) => all[each]),
      );
    },
  };
}

function sqlite(path: string) {
  const db = new Sqlite(path);
  const prepared = new Map<string, Sqlite.Statement>();
  return {
    sql: async (text: string) => db.exec(text),
    close: async () => db.close(),
    async run(name: string, text: string, values: unknown[]) {
      if (!prepared.has(name)) prepared.set(name, db.prepare(text));
      const statement = prepared.get(name)!;
      const bound = values.map((value) => (Array.isArray(value) ? JSON.stringify(value) : value));
      if (statement.reader) return { rows: statement.all(...bound), changed: 0 };
      return { rows: [], changed: statement.run(...bound).changes };
    },
  };
}

async function postgres(connectionString: string) {
  const client = new pg.Client({ connectionString });
  await client.connect();
  return {
    sql: (text: string) => client.query(text),
    close: () => client.end(),
    async run(name: string, text: string, values: unknown[]) {
      const { rows, rowCount } = await client.query({ name, text, values });
      return { rows, changed: rowCount };
    },
  };
}

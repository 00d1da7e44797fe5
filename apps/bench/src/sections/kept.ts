import Sqlite from 'better-sqlite3';
import { queryPostgres, startPostgres } from '../../../../test/support/postgres.js';
import { fieldOf } from '../harness/race.js';
import { spawn } from '../harness/remote.js';
import { target } from '../harness/report.js';
import { scratchFile } from '../harness/scratch.js';
import { S } from '../model/synthetic.js';
import type * as Kept from '../workers/kept.js';

const RUNS = 5000;

/** What a pruned run leaves for ever: its evidence, rows and index entries, and its usage. */
export async function kept(): Promise<void> {
  const url = await fieldOf([]).server.play(S);
  const worker = spawn<typeof Kept>('workers/kept.js');
  const report = (store: string, records: number, bytes: number) =>
    target(`${store}, bytes per pruned run of ${records} records`, bytes / RUNS, { most: 2000 });

  const sqlite = scratchFile('kept.db');
  const records = await worker.makeAndPrune(url, { sqlite }, RUNS);
  const db = new Sqlite(sqlite, { readonly: true });
  const pragma = (name: string) => db.pragma(name, { simple: true }) as number;
  const pagesInUse = pragma('page_count') - pragma('freelist_count');
  report('SQLite, pages in use', records, pagesInUse * pragma('page_size'));
  db.close();

  const server = await startPostgres();
  try {
    const postgres = await server.createDatabase();
    await worker.makeAndPrune(url, { postgres }, RUNS);
    // Space that pruning has freed is used again, so it is not kept.
    await queryPostgres(postgres, 'vacuum full');
    const [{ bytes }] = await queryPostgres(
      postgres,
      'select sum(pg_total_relation_size(relid))::float8 as bytes from pg_stat_user_tables',
    );
    report('PostgreSQL, after a full vacuum', records, bytes);
  } finally {
    await server.stop();
  }
}

import Sqlite from 'better-sqlite3';
import { queryPostgres, startPostgres } from '../../../../test/support/postgres.js';
import { interleave, perOperation } from '../harness/measure.js';
import { fieldOf } from '../harness/race.js';
import { spawn } from '../harness/remote.js';
import { table, target } from '../harness/report.js';
import { scratchFile } from '../harness/scratch.js';
import { S } from '../model/synthetic.js';
import type { Variant } from '../toolgate/application.js';
import type * as StoredRuns from '../workers/stored-runs.js';

const SIZES = [1000, 1_000_000];
/** Runs that are really made, and then listed and resumed. */
const REAL = 500;

interface Database {
  readonly store: Variant;
  execute(sql: string): unknown;
}

/**
 * Making a million runs would take an hour, so SQL fills the tables with older ones: of 100
 * tenants, each with a journal record, and one in ten waiting for somebody else's approval.
 */
function filler(count: number): string {
  const each = `with recursive n(i) as (select 1 union all select i + 1 from n where i < ${count})`;
  const id = `'00000000-0000-7000-8000-' || (100000000000 + i)`;
  const tenant = `'t' || (i % 100)`;
  const waits = `i / 100 % 10 = 0`;
  const now = Date.now();
  return `
    ${each} insert into toolgate_runs (id, operation, tenant_id, principal_id, owner, status,
      version, fence, evidence_count, checkpointed_count, evidence_head, mac, created_at,
      updated_at, ended_at)
    select ${id}, 'Assistant.answer', ${tenant}, 'user' || (i % 5000), 'owner' || (i % 5000),
      case when ${waits} then 'suspended' else 'completed' end, 1, 1, 1, 1, '${'h'.repeat(43)}',
      '${'m'.repeat(43)}', ${now}, ${now}, case when ${waits} then null else ${now} end from n;
    ${each} insert into toolgate_journal (run_id, version, evidence)
    select ${id}, 1, '${'e'.repeat(300)}' from n;
    ${each} insert into toolgate_inbox (id, run_id, tenant_id, requester_id, permission)
    select ${id} || '-0', ${id}, ${tenant}, 'ann', 'other:approve' from n where ${waits};`;
}

/** Microseconds to list a page of the inbox and to approve and resume a run, at each size. */
async function measure(url: string, createDatabase: () => Database | Promise<Database>) {
  const workers = SIZES.map(() => spawn<typeof StoredRuns>('workers/stored-runs.js'));
  for (const [index, worker] of workers.entries()) {
    const database = await createDatabase();
    await worker.open(url, database.store);
    await database.execute(filler(SIZES[index]! - REAL));
    await worker.prepare(REAL);
    await worker.resume(200);
    await worker.listInbox(40);
  }
  const inbox = await interleave(workers, (worker) => worker.listInbox(10));
  const resume = await interleave(workers, (worker) => worker.resume(25));
  for (const worker of workers) await worker.close();
  return Object.entries({ 'inbox of 50': inbox, 'approve and resume': resume }).map(
    ([name, sizes]) => ({ name, times: sizes.map((samples) => perOperation(samples, 'wall')) }),
  );
}

export async function storedRuns(): Promise<void> {
  const url = await fieldOf([]).server.play(S);
  const SQLite = await measure(url, () => {
    const sqlite = scratchFile('runs.db');
    const settle = 'pragma wal_checkpoint(truncate)';
    return { store: { sqlite }, execute: (sql) => new Sqlite(sqlite).exec(sql + settle).close() };
  });
  const server = await startPostgres();
  const PostgreSQL = await measure(url, async () => {
    const postgres = await server.createDatabase();
    // What the server would have done by itself over the life of so many runs.
    const execute = async (sql: string) => {
      for (const text of [sql, 'vacuum analyze', 'checkpoint']) await queryPostgres(postgres, text);
    };
    return { store: { postgres }, execute };
  }).finally(() => server.stop());

  const rows = Object.entries({ SQLite, PostgreSQL }).flatMap(([store, measured]) =>
    measured.map(({ name, times }) => ({ label: `${store}, ${name}`, times })),
  );
  table(
    ['Elapsed µs', '1,000 runs', '1,000,000 runs'],
    rows.map(({ label, times }) => [label, ...times]),
  );
  for (const { label, times } of rows) target(label, times[1]! / times[0]!, { most: 2 });
}

import assert from 'node:assert/strict';
import Sqlite from 'better-sqlite3';
import { postgresStore } from 'toolgate/postgres';
import { sqliteStore } from 'toolgate/sqlite';
import {
  createToolgate,
  PolicyConfiguration,
  type Store,
  type UsageQuery,
} from 'toolgate/standalone';
import { queryPostgres, startPostgres } from '../../../../test/support/postgres.js';
import { interleave, perOperation, repeat, sample } from '../harness/measure.js';
import { table, target } from '../harness/report.js';
import { scratchFile } from '../harness/scratch.js';

/** Runs in a year. There is a customer for each twenty of them. */
const SIZES = [100_000, 1_000_000];
/** Runs between two rounds of adding up: ten seconds of a very busy installation. */
const SLICE = 10_000;
const MONTH = { from: '2026-06-01', to: '2026-07-01' };

const QUERIES: [string, UsageQuery][] = [
  ['one tenant, a month by day', { tenantId: 't1', ...MONTH, by: 'day' }],
  ['one tenant, a year by model', { tenantId: 't1', by: 'model' }],
  ['all tenants, a month by tenant', { ...MONTH, by: 'tenant' }],
  ['all tenants, a year by operation', { by: 'operation' }],
  ['one tenant, a month by principal', { tenantId: 't1', ...MONTH, by: 'principal' }],
];

interface Database {
  readonly store: Store;
  execute(sql: string): unknown;
  /** What the server would have done by itself in that time, to one table or to all. */
  vacuum?(table: string): Promise<unknown>;
  /** The day that is `offset` days into 2026. */
  day(offset: string): string;
  /** Of the totals, with their indexes. */
  bytes(): number | Promise<number>;
}

/**
 * SQL adds the row that each run's last commit would have, and the store then adds them up. There
 * are 20 tenants with two operations each, and a customer makes four runs on a day that they come.
 */
function changes(runs: number, first: number, database: Database): string {
  const customer = `((i / 4) % ${runs / 20})`;
  return `with recursive n(i) as (select ${first} union all select i + 1 from n where i < ${first + SLICE - 1})
    insert into toolgate_usage_changes
    select i + 1, ${database.day(`i * 365 / ${runs}`)}, 't' || (${customer} % 20), 'customer-' || ${customer},
      'Assistant.operation' || (i / 80 % 2), 'openai', 'model-' || (i / 80 % 2),
      1, 0, 2, 0, 0, 0, 3, 0, 4200, 310, 2048, 0, 0, 0, 8400000 from n`;
}

async function measure(createDatabase: () => Database | Promise<Database>) {
  const subjects = [];
  for (const runs of SIZES) {
    const database = await createDatabase();
    const { store } = database;
    await store.open();
    const compacting = [];
    for (let first = 0; first < runs; first += SLICE) {
      await database.execute(changes(runs, first, database));
      compacting.push(await sample(() => store.compactUsage().then(() => SLICE)));
      await database.vacuum?.('toolgate_usage_changes');
    }
    await database.vacuum?.('');
    const toolgate = await createToolgate({
      providers: {},
      policy: PolicyConfiguration.secure(),
      secret: 'the-secret-of-the-usage-benchmark',
      store,
    });
    assert.equal((await toolgate.usage({ by: 'tenant' })).total.runs, runs);
    subjects.push({ toolgate, compacting, bytes: (await database.bytes()) / runs });
  }
  const sums: [string, ...number[]][] = [];
  for (const [name, query] of QUERIES) {
    const samples = await interleave(subjects, ({ toolgate }) =>
      sample(() => repeat(3, () => toolgate.usage(query))),
    );
    sums.push([name, ...samples.map((each) => perOperation(each, 'wall') / 1000)]);
  }
  for (const { toolgate } of subjects) await toolgate.close();
  const costs: typeof sums = [
    ['adding up, CPU µs per run', ...subjects.map((each) => perOperation(each.compacting, 'cpu'))],
    ['bytes kept per run', ...subjects.map(({ bytes }) => bytes)],
  ];
  return { sums, costs };
}

export async function usage(): Promise<void> {
  const SQLite = await measure(() => {
    const path = scratchFile('usage.db');
    const use = <T>(work: (database: Sqlite.Database) => T) => {
      const database = new Sqlite(path);
      const result = work(database);
      database.close();
      return result;
    };
    const size = "select sum(pgsize) from dbstat where name like 'toolgate_usage%'";
    return {
      store: sqliteStore({ path }),
      execute: (sql) => use((database) => database.exec(sql)),
      day: (offset) => `date('2026-01-01', '+' || (${offset}) || ' days')`,
      bytes: () => use((database) => Number(database.prepare(size).pluck().get())),
    };
  });
  const server = await startPostgres();
  const PostgreSQL = await measure(async () => {
    const connectionString = await server.createDatabase();
    const size = `select sum(pg_total_relation_size(name)) as bytes
      from unnest(array['toolgate_usage', 'toolgate_usage_by_principal']) as name`;
    return {
      store: postgresStore({ connectionString }),
      execute: (sql) => queryPostgres(connectionString, sql),
      vacuum: (name) => queryPostgres(connectionString, `vacuum analyze ${name}`),
      day: (offset) => `(date '2026-01-01' + ${offset})::text`,
      bytes: async () => Number((await queryPostgres(connectionString, size))[0].bytes),
    };
  }).finally(() => server.stop());

  const rows = (part: 'sums' | 'costs') =>
    Object.entries({ SQLite, PostgreSQL }).flatMap(([store, measured]) =>
      measured[part].map(([name, ...figures]) => [`${store}, ${name}`, ...figures] as const),
    );
  const sizes = SIZES.map((runs) => `${runs.toLocaleString('en-US')} runs`);
  table(['Elapsed ms', ...sizes], rows('sums'));
  table(['', ...sizes], rows('costs'));
  // There are ten times as many principals, so that sum is ten times as long.
  for (const [name, usual, larger] of rows('sums'))
    target(name, larger! / usual!, { most: name.endsWith('principal') ? 12 : 2 });
}

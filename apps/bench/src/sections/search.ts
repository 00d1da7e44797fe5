import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { postgresStore } from 'toolgate/postgres';
import { sqliteStore } from 'toolgate/sqlite';
import {
  createToolgate,
  defineTool,
  PolicyConfiguration,
  runAs,
  type RunFilter,
} from 'toolgate/standalone';
import { FakeModel } from 'toolgate/testing';
import { copiesOf } from '../../../../test/support/copies.js';
import { queryPostgres, startPostgres } from '../../../../test/support/postgres.js';
import { interleave, perOperation, repeat, sample } from '../harness/measure.js';
import { table, target } from '../harness/report.js';
import { scratchFile } from '../harness/scratch.js';

/** Runs that are really made. The larger store also has a thousand older copies of each, made with SQL. */
const REAL = 1000;
const PAGE = 20;
const TOOLS = Array.from({ length: 12 }, (_, index) => `tool${index}`);
const tenantId = 't1';

interface Database {
  readonly kind: 'sqlite' | 'postgres';
  readonly store: ReturnType<typeof sqliteStore>;
  execute(sql: string): unknown;
  /** Of the table that search adds, with its indexes. */
  listingBytes(): number | Promise<number>;
}

/** Each with the number of runs that it gives. Every value in an absent combination is common. */
const searches = (rare: { id: string; to: Date }): [string, RunFilter, number][] => [
  ['no filter', {}, PAGE],
  ['requester', { principalId: 'bot' }, PAGE],
  ['tool', { toolName: 'tool1' }, PAGE],
  ['operation', { operationName: 'chat' }, PAGE],
  [
    'all four',
    { principalId: 'bot', toolName: 'tool11', operationName: 'sync', status: 'completed' },
    PAGE,
  ],
  ['rare tool, in the oldest run', { toolName: 'rare' }, 1],
  ['date of the oldest run', { to: rare.to }, 1],
  ['id', { workflowRunId: rare.id }, 1],
  ['absent: requester and tool', { principalId: 'bot', toolName: 'tool1' }, 0],
  ['absent: operation and tool', { operationName: 'chat', toolName: 'tool11' }, 0],
  ['absent: requester and status', { principalId: 'bot', status: 'interrupted' }, 0],
];

/** One tenant has every run. A service account makes a third of them, and customers the rest. */
async function fill(database: Database, copies: number) {
  const model = new FakeModel();
  const toolgate = await createToolgate({
    providers: { fake: model },
    policy: PolicyConfiguration.secure({
      allowedProviders: ['fake'],
      allowedModels: ['m'],
      allowedTools: [...TOOLS, 'rare'],
      allowedPermissions: ['read'],
    }),
    store: database.store,
    secret: 'a-secret-for-the-benchmark-of-search',
    recovery: false,
    tools: [...TOOLS, 'rare'].map((name) =>
      defineTool({
        name,
        description: name,
        inputType: { type: 'object' },
        sideEffectLevel: 'READ_ONLY',
        security: { permission: 'read', risk: 'LOW', approval: 'AUTO' },
        execute: () => 'ok',
      }),
    ),
  });
  const declare = (name: string) =>
    toolgate.operation({ name, model: 'm', tools: [...TOOLS, 'rare'] });
  const [chat, sync] = [declare('chat'), declare('sync')];
  const run = (id: string, tools: string[], fails = false) => {
    for (const name of tools) model.calls(name, {});
    if (fails) model.fails('bad-request');
    else model.says('Done');
    const asking = runAs({ id, tenantId, permissions: ['read'] }, () =>
      (id === 'bot' ? sync : chat)('Help'),
    );
    return fails ? assert.rejects(asking) : asking;
  };

  await run('eve', ['rare']);
  await sleep(5);
  const to = new Date(database.store.now());
  await sleep(5);
  let seed = 1;
  const below = (n: number) => (seed = (seed * 48271) % 2147483647) % n;
  await repeat(REAL - 1, (index) => {
    if (index % 3 === 0) return run('bot', ['tool11']);
    const tools = Array.from({ length: below(4) }, () => TOOLS[below(1 + below(11))]!);
    return run(`customer${below(200)}`, tools, below(10) === 0);
  });

  const ids: string[] = [];
  for (let cursor: string | undefined; ids.length < REAL;) {
    const page = await toolgate.runs.list({ tenantId, cursor, limit: 200 });
    ids.push(...page.items.map(({ workflowRunId }) => workflowRunId));
    cursor = page.nextCursor;
  }
  const id = ids.pop()!;
  const time = to.getTime().toString(16).padStart(12, '0').replace(/.{8}/, '$&-');
  await database.execute(
    copies > 0 ? copiesOf(ids, { count: copies, time, database: database.kind }) : 'select 1',
  );
  return { toolgate, searches: searches({ id, to }) };
}

/** Microseconds for each search at each size, and the bytes that a run pays for it. */
async function measure(createDatabase: () => Database | Promise<Database>) {
  const large = await createDatabase();
  const stores = [await fill(await createDatabase(), 0), await fill(large, REAL)];
  const rows = [];
  for (const [index, [name]] of stores[0]!.searches.entries()) {
    const sizes = await interleave(stores, ({ toolgate, searches }) =>
      sample(() =>
        repeat(5, async () => {
          const [, filter, found] = searches[index]!;
          const { items } = await toolgate.runs.list({ ...filter, tenantId, limit: PAGE });
          assert.equal(items.length, found, name);
        }),
      ),
    );
    rows.push({ name, times: sizes.map((samples) => perOperation(samples, 'wall')) });
  }
  const bytes = (await large.listingBytes()) / REAL ** 2;
  for (const { toolgate } of stores) await toolgate.close();
  return { rows, bytes };
}

export async function search(): Promise<void> {
  const SQLite = await measure(() => {
    const path = scratchFile('search.db');
    const use = <T>(work: (db: Sqlite.Database) => T) => {
      const db = new Sqlite(path);
      const result = work(db);
      db.close();
      return result;
    };
    const size = `select sum(pgsize) from dbstat where name like 'toolgate_listings%'`;
    return {
      kind: 'sqlite',
      store: sqliteStore({ path }),
      execute: (sql) =>
        use((db) =>
          db.exec(`pragma cache_size = -200000; ${sql}; pragma wal_checkpoint(truncate)`),
        ),
      listingBytes: () => use((db) => db.prepare(size).pluck().get() as number),
    };
  });
  const server = await startPostgres();
  const PostgreSQL = await measure(async () => {
    const connectionString = await server.createDatabase();
    const size = `select pg_total_relation_size('toolgate_listings') as bytes`;
    return {
      kind: 'postgres',
      store: postgresStore({ connectionString }),
      // What the server would have done by itself over the life of so many runs.
      async execute(sql) {
        for (const text of [sql, 'vacuum analyze', 'checkpoint'])
          await queryPostgres(connectionString, text);
      },
      listingBytes: async () => Number((await queryPostgres(connectionString, size))[0].bytes),
    };
  }).finally(() => server.stop());

  for (const [store, { rows, bytes }] of Object.entries({ SQLite, PostgreSQL })) {
    table(
      [`${store}, elapsed µs`, '1,000 runs', '1,000,000 runs'],
      rows.map(({ name, times }) => [name, ...times]),
    );
    const worst = Math.max(...rows.map(({ times }) => times[1]! / times[0]!));
    target(`${store}, the most that a search slows`, worst, { most: 2 });
    target(`${store}, bytes that search adds to a run`, bytes, { most: 150 });
    console.log();
  }
}

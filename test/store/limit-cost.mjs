// Measures what a cumulative limit costs as its window fills. Build first.
//
//   node test/store/limit-cost.mjs [postgres URL of a scratch database]
//
// TOOLGATE_BUILD names another checkout to measure.
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import Sqlite from 'better-sqlite3';
import pg from 'pg';

const [url] = process.argv.slice(2);
const built = resolve(process.env.TOOLGATE_BUILD ?? '.', 'dist/esm/store/src');
const load = (name) => import(pathToFileURL(join(built, name, 'index.js')).href);
const DAY = 86_400_000;

async function sqlite() {
  const folder = mkdtempSync(join(tmpdir(), 'toolgate-limit-'));
  const path = join(folder, 'toolgate.db');
  return {
    store: (await load('sqlite')).sqliteStore({ path }),
    sql: (text) => new Sqlite(path).exec(text).close(),
    remove: () => rmSync(folder, { recursive: true }),
  };
}

async function postgres() {
  const connectionString = `${url}?options=-c%20search_path%3Dlimit_cost`;
  const client = new pg.Client(connectionString);
  await client.connect();
  await client.query('create schema limit_cost');
  return {
    store: (await load('postgres')).postgresStore({ connectionString }),
    sql: (text) => client.query(`${text}; analyze toolgate_shares`),
    vacuum: () => client.query('vacuum analyze'),
    remove: () => client.query('drop schema limit_cost cascade').then(() => client.end()),
  };
}

/** What one limited write asks of the store: a forecast, then a commit that takes the share. */
async function pay(store, key) {
  const [id, now, startedAt] = [randomUUID(), Date.now(), performance.now()];
  await store.sumShares(key, now - DAY, id);
  const refusal = await store.commit({
    run: {
      id,
      operation: 'pay',
      tenantId: key,
      principalId: null,
      owner: '',
      status: 'running',
      version: 1,
      fence: 1,
      wakeAt: now,
      requestKey: null,
      conversationKey: null,
      evidenceCount: 0,
      evidenceHead: '',
      mac: '',
      createdAt: now,
      updatedAt: now,
      endedAt: null,
    },
    sealed: Buffer.alloc(200),
    evidence: '',
    durable: false,
    takeShares: {
      holder: id,
      shares: [{ key, amount: 1e6, max: 1e15, since: now - DAY, expiresAt: now + DAY }],
    },
  });
  if (refusal) throw new Error(refusal.reason);
  return performance.now() - startedAt;
}

const results = [];
for (const shares of [1, 100_000]) {
  const { store, sql, vacuum, remove } = await (url ? postgres() : sqlite());
  await store.open();
  const now = Date.now();
  await sql(`with recursive n (i) as (select 1 union all select i + 1 from n where i < ${shares})
    insert into toolgate_shares select 'h' || i, 'busy', 1000000, ${now} - i * 800, ${now + DAY} from n`);
  for (let turn = 0; turn < 200; turn++) await pay(store, `warm-up ${turn % 4}`);
  const first = await pay(store, 'busy');
  // Autovacuum would soon clear what adding all those shares at once has left.
  await vacuum?.();
  const times = [];
  for (let turn = 0; turn < 200; turn++) times.push(await pay(store, 'busy'));
  const startedAt = performance.now();
  const crowd = Promise.all(Array.from({ length: 200 }, () => pay(store, 'busy')));
  const other = await pay(store, 'quiet');
  await crowd;
  const ms = {
    first,
    median: times.sort((a, b) => a - b)[100],
    mean: times.reduce((a, b) => a + b) / times.length,
    '200 at once': performance.now() - startedAt,
    'another key meanwhile': other,
  };
  const rounded = Object.entries(ms).map(([name, value]) => [name, Number(value.toFixed(2))]);
  results.push({ shares, ...Object.fromEntries(rounded) });
  await store.close();
  await remove();
}
console.table(results);

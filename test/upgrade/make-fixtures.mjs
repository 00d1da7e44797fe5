// Fills a store with a built checkout of Toolgate 0.1, and dumps it into test/upgrade/0.1.
//
//   node test/upgrade/make-fixtures.mjs <checkout>                  needs sqlite3
//   node test/upgrade/make-fixtures.mjs <checkout> <postgres URL>   needs pg_dump; an empty database
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';
import { bob, openShop } from './shop.mjs';

const [checkout, connectionString] = process.argv.slice(2);
if (!checkout) throw new Error('Give the folder of a built checkout of Toolgate 0.1.');

// Dated in the past, so that the leases have run out wherever and whenever the tests run.
const shift = Date.parse('2025-01-01T00:00:00Z') - Date.now();
const RealDate = Date;
globalThis.Date = class extends RealDate {
  constructor(...args) {
    super(...(args.length > 0 ? args : [Date.now()]));
  }
  static now = () => RealDate.now() + shift;
};

const load = (path) => import(pathToFileURL(resolve(checkout, 'dist/esm', path, 'index.js')).href);
const library = { standalone: await load('standalone/src'), testing: await load('testing/src') };
const folder = mkdtempSync(join(tmpdir(), 'toolgate-fixtures-'));
const path = join(folder, 'toolgate.db');
const store = connectionString
  ? (await load('store/src/postgres')).postgresStore({ connectionString })
  : (await load('store/src/sqlite')).sqliteStore({ path });

let reached;
const { toolgate, paid, say, call } = await openShop(library, store, {
  hold(point, { to }) {
    if (point === 'write' && to === 'lost') throw new Error('The connection was reset.');
    if (to === `stuck in the ${point}`) return new Promise(() => reached());
  },
});
const { approvals, runs, evidence } = toolgate;

const newestRun = async () => (await runs.list({ tenantId: 't1' })).items[0].workflowRunId;
const made = {};
async function make(name, start, status) {
  const before = paid.length;
  const outcome = await start().catch((error) => error);
  const { approvalId } = outcome ?? {};
  const workflowRunId = await newestRun();
  const run = await runs.get(workflowRunId);
  if (run.status !== status) throw new Error(`${name} is ${run.status}.`, { cause: outcome });
  made[name] = {
    workflowRunId,
    approvalId,
    shown: approvalId && (await approvals.get(approvalId, { viewer: bob })).input,
    idempotencyKey: paid[before]?.idempotencyKey,
  };
}
const stuck = (name, input) => () =>
  new Promise((done) => {
    reached = done;
    void call(name, input);
  });

const [refund, payment] = [
  { orderId: 'o1', cents: 4000, reason: 'late' },
  { to: 'a', cents: 70 },
];
await make('waitingDto', () => call('refund', refund), 'suspended');
await make('waitingGenerated', () => call('transfer', payment), 'suspended');
await make('expired', () => call('advance', payment), 'suspended');
await make('approved', () => call('refund', { orderId: 'o2', cents: 500 }), 'suspended');
await approvals.approve(made.approved.approvalId, { approver: bob });
await make('unknown', () => call('payout', { to: 'lost', cents: 11 }), 'unknown');
const pinned = await evidence.checkpoint();
await make('conversation', () => say('one', { conversationId: 'chat' }), 'completed');
await say('two', { conversationId: 'chat' });
await make('limit', () => call('credit', { to: 'a', cents: 60 }), 'completed');
await make('effect', () => call('payout', { to: 'b', cents: 12 }), 'completed');
const keyed = { idempotencyKey: 'request-1' };
await make('request', () => call('credit', { to: 'c', cents: 20 }, keyed), 'completed');
await make('inReply', stuck('credit', { to: 'stuck in the reply', cents: 10 }), 'running');
await evidence.checkpoint();
await make('inWrite', stuck('payout', { to: 'stuck in the write', cents: 13 }), 'running');

const name = connectionString ? 'postgres' : 'sqlite';
const save = (suffix, content) =>
  writeFileSync(new URL(`0.1/${name}${suffix}`, import.meta.url), content);
const facts = { publicKey: await evidence.publicKey(), pin: pinned.pin, runs: made };
save('.json', `${JSON.stringify(facts, null, 2)}\n`);
save('-export.jsonl', await text(evidence.export()));
const dump = connectionString
  ? execFileSync('pg_dump', ['--inserts', '--no-owner', '--no-privileges', connectionString])
  : execFileSync('sqlite3', [path, '.dump']);
// Comments, psql's own commands and session settings differ between versions of PostgreSQL.
save('.sql', dump.toString().replace(/^(--|\\|SET |SELECT pg_catalog).*\n+/gm, ''));

// No shutdown: two runs are left running, as by a crash.
rmSync(folder, { recursive: true });
process.exit(0);

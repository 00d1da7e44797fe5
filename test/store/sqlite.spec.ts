import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, jest, test } from '@jest/globals';
import Sqlite from 'better-sqlite3';
import { sqliteStore } from 'toolgate/sqlite';
import { ConfigurationException } from '#core';
import { bob, failure, ORDER } from '../support/desk.js';
import { sharedFile } from '../support/temp-store.js';
import { CROWD_SEARCHES, storeCrowd } from './crowd.js';
import { race, scratchFolder } from './processes.js';
import { bytes, ended, numbered, step } from './records.js';

async function openFile() {
  const folder = join(scratchFolder(), 'new');
  const path = join(folder, 'toolgate.db');
  const store = sqliteStore({ path });
  await store.open();
  return { store, path, files: () => readdirSync(folder).map((name) => join(folder, name)) };
}

test('a store in memory is private and not persistent', async () => {
  const [one, two] = [1, 2].map(() => sqliteStore({ path: ':memory:' }));
  await Promise.all([one.open(), two.open()]);
  await one.commit(step('a', 1, ended(1)));
  expect([one.persistent, await one.prune(2, 2), await two.findRun('a')]).toEqual([
    false,
    1,
    undefined,
  ]);
  await Promise.all([one.close(), two.close()]);
});

test('the file and its log are readable by their owner only', async () => {
  const { store, files } = await openFile();
  expect(store.persistent).toBe(true);
  expect(files().map((file) => statSync(file).mode & 0o777)).toEqual([0o600, 0o600, 0o600]);
  await store.close();
});

test('pruning and erasing remove the bytes from the files', async () => {
  const { store, files } = await openFile();
  const holds = (text: string) => files().some((file) => readFileSync(file).includes(text));
  for (const [index, id] of numbered(60).entries()) {
    const owner = index % 2 ? 'pruned-canary' : 'erased-canary';
    const sealed = bytes(owner.toUpperCase().repeat(1 + index * 20));
    await store.commit(step(id, 1, ended(index % 2 ? 1 : 9, { owner }), { sealed }));
  }
  await store.prune(5, 5);
  expect([holds('PRUNED-CANARY'), holds('ERASED-CANARY')]).toEqual([false, true]);
  await store.erase('erased-canary');
  expect(holds('ERASED-CANARY')).toBe(false);
  await store.close();
});

test('pruning frees the pages that journals took', async () => {
  const { store, path } = await openFile();
  const sealed = Buffer.alloc(1500, 1);
  await Promise.all(numbered(400).map((id) => store.commit(step(id, 1, ended(1), { sealed }))));
  await store.prune(5, 5);
  await store.close();
  const db = new Sqlite(path, { readonly: true });
  const used = db.prepare("select sum(pgsize) from dbstat where name = 'toolgate_journal'");
  expect(used.pluck().get()).toBeLessThan((400 * sealed.length) / 10);
  db.close();
});

test('waiting for a lock blocks neither the event loop nor reads', async () => {
  const { store, path } = await openFile();
  const rival = new Sqlite(path).exec('begin immediate');
  const commit = store.commit(step('a', 1));
  await setTimeout(30);
  expect(await store.findRun('a')).toBeUndefined();
  rival.exec('commit').close();
  expect(await commit).toBeUndefined();
  await store.close();
});

test('a commit that does not fit on the disk fails alone', async () => {
  const location = join(scratchFolder(), 'toolgate.db');
  const commits = [step('a', 1), step('b', 1, {}, { sealed: Buffer.alloc(4e6) }), step('c', 1)];
  const limited = ['-c', 'ulimit -f 2000; exec "$0" "$@"', process.execPath];
  const [answer] = await race('commit', [{ location, commits, together: true }], {
    execPath: 'sh',
    execArgv: limited,
  });
  expect(answer.error).toMatch(/^StoreException: .* commit \(SQLITE_(FULL|IOERR_WRITE)\)/);
  const db = new Sqlite(location);
  expect(db.prepare('select id from toolgate_runs order by id').pluck().all()).toEqual(['a', 'c']);
  db.close();
});

test('a wrong path gets a clear error, and the file is left alone', async () => {
  expect(() => sqliteStore({ path: ' ' })).toThrow(ConfigurationException);
  const path = join(scratchFolder(), 'notes.txt');
  writeFileSync(path, 'notes '.repeat(100));
  await expect(sqliteStore({ path }).open()).rejects.toThrow(/not a SQLite database/);
  expect(readFileSync(path, 'utf8')).toBe('notes '.repeat(100));
});

/** Tells of each run or listing that a statement prepared from now on looks at. */
function onRowRead(count) {
  const counting = new WeakSet();
  const { prepare } = Sqlite.prototype;
  return jest.spyOn(Sqlite.prototype, 'prepare').mockImplementation(function (
    this: Sqlite.Database,
    text,
  ) {
    if (!counting.has(this)) this.function('seen', (_) => (count(), 1));
    counting.add(this);
    // Each row that a search looks at goes through this condition first.
    return prepare.call(
      this,
      text.replaceAll(/(toolgate_(?:runs|listings)"?(?: as "run")? where) /g, '$1 seen(id) and '),
    );
  });
}

test('finds unsettled runs without reading the cancelled ones that are settled', async () => {
  const execute = () => Promise.reject(new Error('The line went dead'));
  const { model, ask, runs, approvals } = await sharedFile().desk({
    refund: { execute, repeats: 'allow' },
  });
  const ids = [];
  for (let n = 0; n < 30; n++) {
    model.calls('refund', ORDER);
    const { workflowRunId, approvalId } = await failure(ask());
    if (n < 3) {
      await approvals.approve(approvalId, { approver: bob });
      await failure(runs.resume(workflowRunId));
    }
    if (n > 0) await runs.cancel(workflowRunId);
    ids.push(workflowRunId);
  }
  const find = async (filter) =>
    (await runs.list({ tenantId: 't1', unsettled: true, ...filter })).items.map((run) =>
      ids.indexOf(run.workflowRunId),
    );
  let rowsRead = 0;
  const spy = onRowRead(() => rowsRead++);
  const found = await find({}).finally(() => spy.mockRestore());
  expect(found).toEqual([2, 1, 0]);
  expect(rowsRead).toBeGreaterThan(0);
  expect(rowsRead).toBeLessThan(20);
  expect(await find({ status: 'unknown', limit: 1 })).toEqual([0]);
  expect(await find({ status: 'cancelled', cursor: ids[2] })).toEqual([1]);
  expect(await find({ principalId: 'bob' })).toEqual([]);
});

test('searches without reading the runs that do not match', async () => {
  const path = join(scratchFolder(), 'toolgate.db');
  const store = sqliteStore({ path });
  await store.open();
  const db = new Sqlite(path);
  await storeCrowd(store, (sql) => db.exec(sql), 'sqlite');
  let rowsRead = 0;
  const spy = onRowRead(() => rowsRead++);
  try {
    for (const [query, found] of CROWD_SEARCHES) {
      rowsRead = 0;
      expect([query, (await store.listRuns(query)).length]).toEqual([query, found]);
      expect([query, rowsRead >= found && rowsRead < 100]).toEqual([query, true]);
    }
  } finally {
    spy.mockRestore();
    db.close();
    await store.close();
  }
});

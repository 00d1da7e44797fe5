import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { postgresStore } from 'toolgate/postgres';
import { describeWith } from '../support/describe-with.js';
import { bob, desk, failure, ORDER } from '../support/desk.js';
import { queryPostgres, startPostgres } from '../support/postgres.js';
import { sharedFile } from '../support/temp-store.js';
import { codesOf, exported, lookUp, rechain, verified, zed } from './support.js';

const FORGED = '01900000-0000-7000-8000-000000000000';

function suite(newDatabase) {
  /** Three runs, each under a checkpoint of its own. */
  async function scene() {
    const db = await newDatabase();
    const shop = await db.desk();
    const [ids, pins] = [[], []];
    for (const principal of [undefined, undefined, zed]) {
      ids.push(await lookUp(shop, principal));
      pins.push((await shop.toolgate.evidence.checkpoint()).pin);
    }
    const setLines = async (id, lines) => {
      await db.sql(`update toolgate_journal set evidence = '' where run_id = ?`, id);
      const update = 'update toolgate_journal set evidence = ? where run_id = ? and version = 1';
      await db.sql(update, lines.join(''), id);
    };
    const setHead = (id, count, head) =>
      db.sql(
        'update toolgate_runs set evidence_count = ?, evidence_head = ? where id = ?',
        count,
        head,
        id,
      );
    const removeRun = async (id) => {
      await db.sql('delete from toolgate_runs where id = ?', id);
      await db.sql('delete from toolgate_journal where run_id = ?', id);
    };
    /** A new process, which remembers nothing, signs whatever it finds before it exports. */
    const audit = async (options) => {
      const next = await db.desk();
      await lookUp(next);
      await next.toolgate.evidence.checkpoint();
      return verified(next, options);
    };
    const records = await shop.evidenceOf(ids[1]);
    return { db, shop, ids, id: ids[1], pins, records, setLines, setHead, removeRun, audit };
  }

  test('untouched evidence verifies', async () => {
    const { audit, records, pins } = await scene();
    expect(await audit({ pin: pins })).toMatchObject({
      ok: true,
      runs: 4,
      records: 4 * records.length,
      checkpoints: 4,
      uncoveredRecords: 0,
    });
  });

  test.each([
    ['edited', (lines) => lines.with(2, lines[2].replace('"ann"', '"eve"')), 'record-altered'],
    ['removed', (lines) => lines.toSpliced(2, 1), 'record-altered'],
    ['reordered', (lines) => lines.toSpliced(2, 2, lines[3], lines[2]), 'record-altered'],
    ['cut off', (lines) => lines.slice(0, 2), 'record-missing'],
    ['replaced by an end line', (lines) => lines.with(2, '{"type":"end"}\n'), 'record-altered'],
  ])('a record that is %s is named', async (_, change, code) => {
    const { id, records, setLines, audit } = await scene();
    await setLines(id, change(rechain(records).lines));
    expect((await audit()).problems).toMatchObject([{ code, workflowRunId: id, sequence: 3 }]);
  });

  test('a chain that is hashed afresh is caught, with or without a matching row', async () => {
    const { id, records, setLines, setHead, audit } = await scene();
    const { lines, head } = rechain(records.toSpliced(2, 1));
    await setLines(id, lines);
    expect((await audit()).problems).toMatchObject([{ code: 'record-missing', workflowRunId: id }]);
    await setHead(id, lines.length, head);
    expect((await audit()).problems).toMatchObject([{ code: 'run-altered', workflowRunId: id }]);
  });

  test('an edit is caught before any checkpoint covers the run', async () => {
    const { shop, setLines } = await scene();
    const id = await lookUp(shop);
    const records = await shop.evidenceOf(id);
    await setLines(id, rechain(records.with(1, { ...records[1], decision: 'DENY' })).lines);
    expect((await verified(shop)).problems).toMatchObject([
      { code: 'record-altered', workflowRunId: id },
    ]);
  });

  test('a removed run is named in every export that should hold it', async () => {
    const { id, removeRun, audit } = await scene();
    await removeRun(id);
    for (const filter of [
      undefined,
      { tenantId: 't1' },
      { workflowRunId: id },
      { from: '2020-01-01' },
    ]) {
      const { problems } = await audit({ filter });
      expect(problems).toMatchObject([{ code: 'run-missing', workflowRunId: id, checkpoint: 2 }]);
    }
    expect((await audit({ filter: { tenantId: 'globex' } })).ok).toBe(true);
  });

  test('a run rolled back to a genuine earlier state is caught, even after it goes on', async () => {
    const { db, shop, audit } = await scene();
    shop.model.calls('refund', ORDER).says('Refunded').says('Not refunded');
    const { workflowRunId: id, approvalId } = await failure(shop.ask());
    await db.sql('create table earlier as select * from toolgate_runs');
    await shop.approvals.approve(approvalId, { approver: bob });
    await shop.runs.resume(id);
    await shop.toolgate.evidence.checkpoint();

    await db.sql('delete from toolgate_runs where id = ?', id);
    await db.sql('insert into toolgate_runs select * from earlier where id = ?', id);
    await db.sql(
      'delete from toolgate_journal where run_id = ? and version > (select version from earlier where id = ?)',
      id,
      id,
    );
    expect((await audit()).problems).toMatchObject([{ code: 'record-missing', workflowRunId: id }]);
    await shop.approvals.reject(approvalId, { approver: bob });
    await shop.runs.resume(id);
    expect((await audit()).problems).toMatchObject([{ workflowRunId: id, checkpoint: 4 }]);
  });

  test('a forged run is never signed, is logged once, and holds nothing up', async () => {
    const { db, shop, id, records, setLines, setHead } = await scene();
    await db.sql('create table copy as select * from toolgate_runs');
    await db.sql('update copy set id = ?, checkpointed_count = 0 where id = ?', FORGED, id);
    await db.sql('insert into toolgate_runs select * from copy where id = ?', FORGED);
    await db.sql(`insert into toolgate_journal values (?, 1, '', null)`, FORGED);
    const { lines, head } = rechain(records.map((each) => ({ ...each, workflowRunId: FORGED })));
    await setLines(FORGED, lines);
    await setHead(FORGED, lines.length, head);

    expect((await shop.toolgate.evidence.checkpoint()).sequence).toBe(3);
    await lookUp(shop);
    expect((await shop.toolgate.evidence.checkpoint()).sequence).toBe(4);
    expect(JSON.stringify(await db.sql('select * from toolgate_checkpoints'))).not.toContain(
      FORGED,
    );
    expect(shop.logs).toEqual([expect.stringContaining('runs that were edited')]);
    expect((await verified(shop)).problems).toMatchObject([
      { code: 'run-altered', workflowRunId: FORGED },
    ]);
  });

  test("a run or its records moved to another tenant are not in that tenant's export", async () => {
    const { db, shop, ids, setLines } = await scene();
    await setLines(ids[0], rechain(await shop.evidenceOf(ids[2])).lines);
    await db.sql(`update toolgate_runs set tenant_id = 't1' where id = ?`, ids[2]);
    expect((await exported(shop, { tenantId: 't1' })).join('')).not.toContain('globex');
    expect(codesOf(await verified(shop, { filter: { tenantId: 't1' } }))).toEqual([
      'record-altered',
      'run-altered',
    ]);
    expect(codesOf(await verified(shop, { filter: { tenantId: 'globex' } }))).toEqual([
      'run-missing',
    ]);
  });

  test.each([
    ['removed', 'delete from toolgate_checkpoints where sequence = 2', 'checkpoint-missing'],
    [
      'garbled',
      `update toolgate_checkpoints set text = 'null' where sequence = 2`,
      'checkpoint-altered',
    ],
    [
      'stripped of a section',
      `update toolgate_checkpoints set text = replace(text, '"sections":', '"sections":[],"x":') where sequence = 2`,
      'checkpoint-altered',
    ],
    [
      'replaced by another',
      'update toolgate_checkpoints set text = (select text from toolgate_checkpoints where sequence = 1) where sequence = 2',
      'checkpoint-altered',
    ],
  ])('a checkpoint that is %s along with its run is named', async (_, statement, code) => {
    const { db, id, removeRun, audit } = await scene();
    await removeRun(id);
    await db.sql(statement);
    for (const filter of [undefined, { tenantId: 't1' }]) {
      expect((await audit({ filter })).problems).toMatchObject([{ code, checkpoint: 2 }]);
    }
  });

  test('a forged last checkpoint is not built on, and signing goes on', async () => {
    const { db, audit } = await scene();
    await db.sql(`insert into toolgate_checkpoints values (4, '{}')`);
    const report = await audit();
    expect(report.problems).toMatchObject([{ code: 'checkpoint-altered', checkpoint: 4 }]);
    expect(report.uncoveredRecords).toBe(0);
  });

  test('cutting off the last checkpoint with its run shows only against a pin', async () => {
    const { db, ids, pins, removeRun, audit } = await scene();
    await removeRun(ids[2]);
    await db.sql('delete from toolgate_checkpoints where sequence = 3');
    expect((await audit({ pin: pins[1] })).ok).toBe(true);
    expect((await audit({ pin: pins[2] })).problems).toMatchObject([
      { code: 'pin-mismatch', checkpoint: 3 },
    ]);
  });

  test.each([0, 1, 2])(
    'a process that saw a lost checkpoint records the loss, after %i from others',
    async (others) => {
      const { db, shop, ids, removeRun, audit } = await scene();
      await removeRun(ids[2]);
      await db.sql('delete from toolgate_checkpoints where sequence = 3');
      for (let count = 0; count < others; count++) await audit();
      expect(codesOf(await verified(shop))).toEqual(['pin-mismatch']);
      await lookUp(shop);
      await shop.toolgate.evidence.checkpoint();
      expect(codesOf(await audit())).toEqual([
        ['checkpoint-missing', 'checkpoint-altered', 'pin-mismatch'][others],
      ]);
    },
  );

  test('a run hidden from the signer is reported as uncovered', async () => {
    const { db, shop, audit } = await scene();
    const records = await shop.evidenceOf(await lookUp(shop));
    await db.sql('update toolgate_runs set checkpointed_count = evidence_count');
    expect(await audit()).toMatchObject({
      uncoveredRecords: records.length,
      uncoveredSince: records[0].time,
    });
  });
}

describe('SQLite', () => suite(sharedFile));

describeWith('postgres')('PostgreSQL', () => {
  let server;
  let count = 0;
  beforeAll(async () => (server = await startPostgres({ fsync: 'off' })), 60_000);
  afterAll(() => server?.stop());

  suite(async () => {
    const schema = `case_${++count}`;
    await queryPostgres(server.url, `create schema ${schema}`);
    const url = new URL(server.url);
    url.searchParams.set('options', `-csearch_path=${schema}`);
    return {
      desk: () => desk({ store: postgresStore({ connectionString: url.href }) }),
      sql(statement, ...values) {
        let index = 0;
        return queryPostgres(
          url.href,
          statement.replaceAll('?', () => `$${++index}`),
          values,
        );
      },
    };
  });
});

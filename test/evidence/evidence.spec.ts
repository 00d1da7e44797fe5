import { describe, expect, test } from '@jest/globals';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  ConfigurationException,
  IntegrityException,
  PolicyDecisionRuntimeEvidenceExporter,
  ToolPermissionRuntimeEvidenceExporter,
  UsageException,
} from 'toolgate/standalone';
import { ann, AUTO, bob, desk, failure, ORDER, SECRET, until } from '../support/desk.js';
import { sharedFile } from '../support/temp-store.js';
import { codesOf, exported, keyPair, lookUp, verified, zed } from './support.js';

const times = (count, make) =>
  Promise.all(Array.from({ length: count }, (_, index) => make(index)));
const parsed = (lines) => lines.map((line) => JSON.parse(line));
const runsIn = (lines) => parsed(lines).flatMap((line) => (line.type === 'run' ? line.id : []));

describe('checkpoints', () => {
  test('are signed on a timer and at shutdown, and only when something changed', async () => {
    const file = sharedFile();
    const count = () => file.sql('select * from toolgate_checkpoints').length;
    const timed = await file.desk({ evidence: { checkpointIntervalMs: 5 } });
    expect(await timed.toolgate.evidence.checkpoint()).toBeUndefined();
    await lookUp(timed);
    await until(async () => (await verified(timed)).uncoveredRecords === 0);
    await timed.toolgate.close();

    const before = count();
    const shop = await file.desk();
    expect((await shop.toolgate.evidence.checkpoint()).sequence).toBe(before);
    await lookUp(shop);
    await shop.toolgate.close();
    expect(count()).toBe(before + 1);
  });

  test('hold at most 512 runs, and a full page of edited rows is passed over', async () => {
    const file = sharedFile();
    const shop = await file.desk();
    shop.model.otherwise(() => 'Done');
    await times(1030, (index) => shop.ask({}, { ...ann, tenantId: `tenant-${index}` }));
    const mark = (mac) =>
      file.sql(
        `update toolgate_runs set mac = ${mac} where id in (select id from toolgate_runs order by id limit 512)`,
      );
    mark(`'x' || mac`);
    expect((await shop.toolgate.evidence.checkpoint()).sequence).toBe(2);
    mark('substr(mac, 2)');
    expect((await shop.toolgate.evidence.checkpoint()).sequence).toBe(3);
    expect(await verified(shop)).toMatchObject({ ok: true, runs: 1030, uncoveredRecords: 0 });
    for (const index of [0, 511, 777, 1029]) {
      const report = await verified(shop, { filter: { tenantId: `tenant-${index}` } });
      expect(report).toMatchObject({ ok: true, runs: 1, uncoveredRecords: 0 });
    }
  });

  test('form one chain while replicas race, write and export', async () => {
    const file = sharedFile();
    const shops = await times(3, () => file.desk());
    await times(3, async (index) => {
      for (let round = 0; round < 10; round++) {
        await lookUp(shops[index]);
        const [report] = await Promise.all([
          verified(shops[index]),
          lookUp(shops[index]),
          ...shops.map(({ toolgate }) => toolgate.evidence.checkpoint()),
        ]);
        expect(report.problems).toEqual([]);
      }
    });
    await shops[0].toolgate.evidence.checkpoint();
    expect(await verified(shops[1])).toMatchObject({ ok: true, runs: 60, uncoveredRecords: 0 });
    expect(shops.flatMap(({ logs }) => logs)).toEqual([]);
  });

  test('fail clearly, without looping, if no sequence number is left', async () => {
    const file = sharedFile();
    const shop = await file.desk();
    await lookUp(shop);
    file.sql(`insert into toolgate_checkpoints values (${2 ** 53}, '')`);
    await expect(shop.toolgate.evidence.checkpoint()).rejects.toThrow(IntegrityException);
  });
});

describe('keys', () => {
  test('checkpoints stay verifiable when the signing key changes', async () => {
    const file = sharedFile();
    const pair = keyPair();
    const derived = await file.desk();
    await lookUp(derived);
    const old = await derived.toolgate.evidence.publicKey();
    await derived.toolgate.close();

    const shop = await file.desk({
      evidence: { signingKey: pair.privateKey.replaceAll('\n', '\\n') },
    });
    await lookUp(shop);
    await shop.toolgate.evidence.checkpoint();
    expect(await shop.toolgate.evidence.checkpointKeys()).toEqual([old, pair.publicKey]);
    expect(codesOf(await verified(shop))).toEqual(['unknown-key']);
    for (const publicKey of [[old, pair.publicKey], old + pair.publicKey]) {
      expect(await verified(shop, { publicKey })).toMatchObject({ ok: true, uncoveredRecords: 0 });
    }
  });

  test.each([
    ['empty', ''],
    ['a path', './key.pem'],
    ['a public key', keyPair().publicKey],
    ['of another type', keyPair('ed448').privateKey],
  ])('a signing key that is %s stops start-up', async (_, signingKey) => {
    const error = await failure(desk({ evidence: { signingKey } }));
    expect(error).toBeInstanceOf(ConfigurationException);
    expect(error.problems).toMatchObject([{ where: 'evidence.signingKey' }]);
    expect(error.message).not.toContain('BEGIN');
  });

  test('pruning, erasure and a new secret leave keys, pins and digests as they were', async () => {
    const file = sharedFile();
    const first = await file.desk();
    const id = await lookUp(first);
    await lookUp(first, zed);
    const { pin } = await first.toolgate.evidence.checkpoint();
    const publicKey = await first.toolgate.evidence.publicKey();
    const digest = await first.toolgate.evidence.digest(id, { total: 100 });
    expect((await first.runs.erase(ann)).erased).toBe(1);

    const next = 'another-secret-of-32-characters-or-more';
    await file.desk({ secret: [next, SECRET] });
    const shop = await file.desk({ secret: next, retentionMs: 0 });
    await sleep(2);
    // The other is the record of the erasure.
    expect(await shop.runs.prune()).toBe(2);
    await lookUp(shop);
    await shop.toolgate.evidence.checkpoint();
    expect(await verified(shop, { publicKey, pin })).toMatchObject({
      ok: true,
      runs: 4,
      uncoveredRecords: 0,
    });
    expect(await shop.toolgate.evidence.digest(id, { total: 100 })).toBe(digest);
  });
});

describe('export', () => {
  test('selects whole runs by tenant, run and time', async () => {
    const shop = await desk();
    shop.model.calls('refund', ORDER);
    const { workflowRunId: spanning, approvalId } = await failure(shop.ask());
    const early = await lookUp(shop, zed);
    await shop.toolgate.evidence.checkpoint();
    await sleep(2);
    const middle = new Date();
    const late = await lookUp(shop, { ...ann, tenantId: undefined });
    await shop.approvals.approve(approvalId, { approver: bob });
    await shop.toolgate.evidence.checkpoint();

    for (const [filter, ids] of [
      [{ tenantId: 'globex' }, [early]],
      [{ tenantId: null }, [late]],
      [{ workflowRunId: spanning }, [spanning]],
      [{ from: middle }, [spanning, late]],
      [{ to: middle.toISOString() }, [spanning, early]],
      [{ from: middle, tenantId: 't1' }, [spanning]],
    ]) {
      expect(runsIn(await exported(shop, filter))).toEqual(ids);
      expect(await verified(shop, { filter })).toMatchObject({ ok: true, uncoveredRecords: 0 });
    }
  });

  test("a tenant's export holds nothing of the others, and takes the same pin", async () => {
    const shop = await desk();
    const id = await lookUp(shop);
    const other = await lookUp(shop, zed);
    await shop.toolgate.evidence.checkpoint();
    await lookUp(shop);
    const { pin } = await shop.toolgate.evidence.checkpoint();
    const [, { salt, sections }] = parsed(await exported(shop));

    for (const filter of [{ tenantId: 't1' }, { workflowRunId: id }]) {
      const text = (await exported(shop, filter)).join('');
      for (const foreign of ['globex', other, salt, sections[1].tenant, sections[1].runs[0][2]]) {
        expect(text).not.toContain(foreign);
      }
      expect((await verified(shop, { filter, pin })).ok).toBe(true);
    }
    const [, shared, alone] = parsed(await exported(shop, { tenantId: 't1' }));
    expect(shared.sections[0].proof).toHaveLength(alone.sections[0].proof.length);
  });

  test.each([
    { tenant: 't1' },
    { tenantId: undefined },
    { tenantId: '' },
    { workflowRunId: undefined },
    { from: 'yesterday' },
    { from: '2026-02-30' },
    { from: '2026-03-01T09:00' },
    { to: new Date(NaN) },
    { from: '2026-03-02', to: '2026-03-01' },
  ])('refuses the filter %p', async (filter) => {
    const { toolgate } = await desk();
    expect(() => toolgate.evidence.export(filter)).toThrow(UsageException);
  });

  test('each family exporter gives its own family only, and refuses edited evidence', async () => {
    const file = sharedFile();
    const shop = await file.desk();
    const records = await shop.evidenceOf(await lookUp(shop));
    await lookUp(shop, zed);
    const tools = new ToolPermissionRuntimeEvidenceExporter(shop.toolgate.evidence);
    const policy = new PolicyDecisionRuntimeEvidenceExporter(shop.toolgate.evidence);
    for (const [exporter, family] of [
      [tools, 'tool.permission'],
      [policy, 'policy.decision'],
    ]) {
      const lines = await exporter.export({ tenantId: 't1' }).toArray();
      expect(lines.length).toBeGreaterThan(1);
      expect(parsed(lines)).toEqual(records.filter((record) => record.family === family));
      expect(codesOf(await verified(shop, { lines }))).toEqual(['malformed']);
    }
    file.sql(`update toolgate_journal set evidence = replace(evidence, 'refund', 'rebate')`);
    await expect(tools.export().toArray()).rejects.toThrow(IntegrityException);
  });
});

test("digest proves which input and result a run's records stand for", async () => {
  const result = { refundId: 'r1', at: new Date(0) };
  const shop = await desk({ refund: { security: AUTO, execute: () => result } });
  shop.model.calls('refund', ORDER).says('Refunded');
  let id;
  await shop.ask({ onFinish: (summary) => (id = summary.workflowRunId) });
  const records = await shop.evidenceOf(id);
  const digest = (value, run = id) => shop.toolgate.evidence.digest(run, value);

  const { inputDigest } = records.find(({ event }) => event === 'intent');
  expect(await digest({ amount: 40, orderId: 'o1' })).toBe(inputDigest);
  expect(await digest(ORDER)).toBe(inputDigest);
  expect(await digest({ ...ORDER, amount: 41 })).not.toBe(inputDigest);
  expect(await digest(ORDER, await lookUp(shop))).not.toBe(inputDigest);
  expect(new Set(records.flatMap(({ resultDigest }) => resultDigest ?? []))).toEqual(
    new Set([await digest(result), await digest('Refunded')]),
  );
  await expect(digest('text', 'checkpoint')).rejects.toMatchObject({ reason: 'not-found' });
});

import { afterEach, beforeEach, expect, test } from '@jest/globals';
import * as standalone from 'toolgate/standalone';
import * as testing from 'toolgate/testing';
import { failure, until } from '../support/desk.js';
import { onBothFixtures } from './fixtures.js';
import { connectOldReplica } from './old-replica.js';
import { ann, bob, openShop, SECRET } from './shop.mjs';

const { verifyEvidence } = standalone;

onBothFixtures((fixture) => {
  const { runs: old, publicKey, pin } = fixture.facts;
  const opened = [];
  async function open(options = {}) {
    const logger = { warn() {}, error() {} };
    const shop = await openShop({ standalone, testing }, fixture.store(), { logger, ...options });
    opened.push(shop.toolgate);
    return { ...shop, runs: shop.toolgate.runs, approvals: shop.toolgate.approvals };
  }
  beforeEach(() => fixture.restore());
  afterEach(() => Promise.all(opened.splice(0).map((toolgate) => toolgate.close())));

  test('every run is finished, each write is made once, and the evidence verifies', async () => {
    const { toolgate, runs, approvals, paid } = await open();
    const inbox = await approvals.list({ viewer: bob });
    expect(inbox.items.map(({ approvalId, input }) => [approvalId, input])).toEqual(
      [old.waitingDto, old.waitingGenerated].map(({ approvalId, shown }) => [approvalId, shown]),
    );
    for (const { approvalId } of inbox.items) {
      await approvals.approve(approvalId, { approver: bob });
    }
    expect(await runs.resume(old.waitingDto.workflowRunId)).toContain('refund of 4000');
    expect(await runs.resume(old.waitingGenerated.workflowRunId)).toContain('transfer of 70');
    expect(await runs.resume(old.approved.workflowRunId)).toContain('refund of 500');
    expect(await runs.resume(old.inReply.workflowRunId)).toContain('credit of 10');
    expect(await runs.resume(old.expired.workflowRunId)).toMatch(/expired|in time/);

    for (const { workflowRunId, idempotencyKey } of [old.unknown, old.inWrite]) {
      await failure(runs.resume(workflowRunId));
      expect(await runs.get(workflowRunId)).toMatchObject({
        status: 'unknown',
        unknownOutcome: { idempotencyKey },
      });
      const found = { happened: true, result: 'found in the ledger' };
      await runs.settle(workflowRunId, { operator: bob, idempotencyKey, ...found });
      expect(await runs.resume(workflowRunId)).toContain('found in the ledger');
    }

    // The generated id and time are the ones that 0.1 showed to the approver.
    expect(paid.map(({ input }) => input)).toEqual(
      [old.waitingDto, old.waitingGenerated, old.approved].map(({ shown }) => shown),
    );
    const { items } = await runs.list({ tenantId: 't1' });
    expect(items.map(({ status }) => status)).toEqual(Array(12).fill('completed'));

    const before = await verifyEvidence(fixture.exported, { publicKey, pin });
    expect(before).toMatchObject({ ok: true, runs: 12, checkpoints: 2 });
    await toolgate.evidence.checkpoint();
    const after = await verifyEvidence(toolgate.evidence.export(), {
      publicKey,
      pin: [pin, before.pin],
    });
    expect(after).toMatchObject({ ok: true, runs: 12, uncoveredRecords: 0 });
    expect(after.records).toBeGreaterThan(before.records);
  });

  test('its calls can be replayed, and disclosed once this release has recorded them', async () => {
    const { toolgate, approvals, runs } = await open();
    const same = await toolgate.replay();
    expect(same).toMatchObject({ unchanged: true, runs: 12, undecidable: 0 });
    const decide = ({ input }) =>
      input.cents > 1000 ? standalone.PolicyDecision.Deny('No') : undefined;
    const { workflowRunId, approvalId, shown } = old.waitingDto;
    expect((await toolgate.replay({ rules: [{ decide }] })).changed).toMatchObject([
      { workflowRunId, before: { decision: 'REQUIRE_APPROVAL' }, after: { decision: 'DENY' } },
    ]);
    const once = { name: 'once', per: 'tenant', max: 1, windowMs: 1e9 };
    const { tools } = await toolgate.replay({ limits: { credit: [once] } });
    const credit = tools.find(({ toolName }) => toolName === 'credit');
    expect([credit.calls > 1, credit.changed]).toEqual([true, credit.calls - 1]);

    const by = { ...bob, permissions: ['toolgate.evidence.disclose'] };
    const disclose = () => toolgate.evidence.disclose(workflowRunId, { call: 0, by });
    expect(await failure(disclose())).toMatchObject({ reason: 'not-disclosable' });
    const digest = await toolgate.evidence.digest(workflowRunId, shown);
    expect(fixture.exported).toContain(`"inputDigest":"${digest}"`);
    await approvals.approve(approvalId, { approver: bob });
    await runs.resume(workflowRunId);
    expect(await toolgate.replay()).toEqual(same);
    const disclosures = [await disclose()];
    const { proved } = await verifyEvidence(toolgate.evidence.export(), { publicKey, disclosures });
    expect(proved).toMatchObject([{ inputs: [{ input: shown }] }]);
  });

  test('recovery takes up what is due, and nothing else', async () => {
    const { runs, paid } = await open({ recovery: { intervalMs: 10 } });
    const expected = {
      approved: 'completed',
      inReply: 'completed',
      expired: 'completed',
      inWrite: 'unknown',
      unknown: 'unknown',
      waitingDto: 'suspended',
      waitingGenerated: 'suspended',
    };
    for (const [name, status] of Object.entries(expected)) {
      await until(async () => (await runs.get(old[name].workflowRunId)).status === status);
    }
    expect(paid.map(({ input }) => input)).toEqual([old.approved.shown]);
  });

  test('the same deploy can rename everything, but not in silence', async () => {
    const silently = (name) => ({ name: `${name}2` });
    await expect(open({ naming: silently })).rejects.toThrow(/"payout2" is new.*"payout"/);

    const naming = (name) => ({ ...silently(name), formerNames: [name] });
    const { call, paid, approvals, runs } = await open({ naming });
    const keyed = { idempotencyKey: 'request-1' };
    expect(await call('credit2', { to: 'c', cents: 20 }, keyed)).toContain('credit of 20');
    expect(await call('payout2', { to: 'b', cents: 12 })).toContain('payout of 12');
    await expect(call('credit2', { to: 'd', cents: 11 })).rejects.toMatchObject({
      reasonCode: 'limit-exceeded',
    });
    expect(paid).toEqual([]);
    await approvals.approve(old.waitingDto.approvalId, { approver: bob });
    expect(await runs.resume(old.waitingDto.workflowRunId)).toContain('refund of 4000');
  });

  test('its runs are counted once, by racing replicas and before anything is pruned', async () => {
    const [shop, other] = [await open(), await open({ retentionMs: 0 })];
    await shop.runs.resume(old.approved.workflowRunId);
    await shop.runs.resume(old.inReply.workflowRunId);
    const { items } = await shop.runs.list({ tenantId: 't1' });
    const stopped = items.filter(({ status }) => status !== 'running');
    const runs = await Promise.all(stopped.map((run) => shop.runs.timeline(run.workflowRunId)));
    const requests = runs.flatMap(({ turns }) => turns).length;

    await Promise.all([shop.runs.erase(ann), other.runs.prune(), shop.runs.prune()]);
    await other.runs.prune();
    const { total, incomplete } = await shop.toolgate.usage({ by: 'day' });
    expect(incomplete).toBeUndefined();
    // The model of the fixtures reports no tokens.
    expect(total).toMatchObject({ runs: 11, requests, unreportedRequests: requests, calls: 9 });
    expect(total).toMatchObject({ decidedApprovals: 1, runsOfUnknownUsage: 0 });
  });

  test('a run that 0.1 had pruned is counted, and its cost is said to be unknown', async () => {
    const replica = await connectOldReplica(fixture);
    const id = `'${old.limit.workflowRunId}'`;
    await replica.sql(`update toolgate_journal set sealed = null where run_id = ${id};
      update toolgate_runs set pruned_version = version where id = ${id}`);
    await replica.close();
    const { toolgate } = await open();
    const [unknown] = (await toolgate.usage({ by: 'model' })).rows;
    expect(unknown).toMatchObject({ modelName: null, runs: 1, runsOfUnknownUsage: 1, calls: 1 });
    expect(unknown).not.toHaveProperty('cost');
  });

  /** Rotates the secret and revokes the one of the fixtures. */
  async function openRevoked() {
    const secret = 'the-secret-that-takes-the-place-of-it';
    await (await open({ secret: [secret, SECRET] })).toolgate.revokeOldSecrets();
    await expect(open()).rejects.toThrow(/revoked/);
    return open({ secret });
  }

  test('approvals, usage and evidence outlive the revocation of its secret', async () => {
    const { toolgate, runs, approvals } = await openRevoked();
    expect((await toolgate.usage({ by: 'day' })).total).toMatchObject({ runs: 10, calls: 8 });
    await approvals.approve(old.waitingDto.approvalId, { approver: bob });
    expect(await runs.resume(old.waitingDto.workflowRunId)).toContain('refund of 4000');
    await toolgate.evidence.checkpoint();
    const keys = { publicKey: await toolgate.evidence.publicKey(), retiredKey: publicKey, pin };
    expect((await verifyEvidence(toolgate.evidence.export(), keys)).problems).toEqual([]);
  });

  test.each([
    ['', () => open()],
    [' after a revocation', openRevoked],
  ])('keys, limits and conversations still hold%s', async (_, start) => {
    const { call, say, paid } = await start();
    const keyed = { idempotencyKey: 'request-1' };
    expect(await call('credit', { to: 'c', cents: 20 }, keyed)).toContain('credit of 20');
    expect(await call('payout', { to: 'b', cents: 12 })).toContain('payout of 12');
    expect(await call('payout', { to: 'b', cents: 99 })).toContain('Conflict');
    expect(await call('payout', { to: 'lost', cents: 99 })).toContain('Conflict');
    // 90 of the 100 are taken.
    expect(await failure(call('credit', { to: 'd', cents: 11 }))).toMatchObject({
      reasonCode: 'limit-exceeded',
    });
    expect(paid).toEqual([]);
    expect(await call('credit', { to: 'd', cents: 10 })).toContain('credit of 10');
    expect(await say('three', { conversationId: 'chat' })).toBe('one / two / three');
  });
});

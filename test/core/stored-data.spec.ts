import { describe, expect, test } from '@jest/globals';
import { ann, AUTO, bob, failure, ORDER, SECRET, until } from '../support/desk.js';
import { sharedFile } from '../support/temp-store.js';

const NEXT_SECRET = 'the-next-secret-of-32-characters!';

describe('tampering', () => {
  async function twoApproved() {
    const file = sharedFile();
    const shop = await file.desk();
    const ids = [];
    for (const amount of [40, 4000]) {
      shop.model.calls('refund', { ...ORDER, amount });
      const { approvalId, workflowRunId } = await failure(shop.ask());
      await shop.approvals.approve(approvalId, { approver: bob });
      ids.push(workflowRunId);
    }
    shop.model.otherwise(() => 'ok');
    return { ...shop, file, ids };
  }

  test.each([
    [
      'a changed byte',
      `update toolgate_journal set sealed = cast(substr(sealed, 1, 40) || 'xx' || substr(sealed, 43) as blob) where run_id = $a and version = 2`,
    ],
    [
      'a record from another run',
      `update toolgate_journal set (sealed, evidence) = (select sealed, evidence from toolgate_journal where run_id = $b and version = 2) where run_id = $a and version = 2`,
    ],
    [
      'edited evidence',
      `update toolgate_journal set evidence = replace(evidence, 'bob', 'cho') where run_id = $a`,
    ],
    ['a removed record', `delete from toolgate_journal where run_id = $a and version = 2`],
    [
      'an emptied record',
      `update toolgate_journal set sealed = null where run_id = $a and version = 2`,
    ],
    ['another tenant', `update toolgate_runs set tenant_id = 't2' where id = $a`],
    ['another operation', `update toolgate_runs set operation = 'other' where id = $a`],
  ])('%s is refused', async (_, statement) => {
    const {
      file,
      ids: [a, b],
      runs,
      refunds,
    } = await twoApproved();
    expect(file.sql(statement, { a, b }).changes).toBeGreaterThan(0);
    expect(await failure(runs.resume(a))).toMatchObject({
      name: 'IntegrityException',
      message: expect.stringContaining(a),
    });
    expect(refunds).toEqual([]);
  });

  test('cutting a paid write off the journal does not make it pay again', async () => {
    const {
      file,
      ids: [a],
      runs,
      refunds,
    } = await twoApproved();
    await runs.resume(a);
    file.sql('delete from toolgate_journal where run_id = ? and version > 3', a);
    file.sql(
      `update toolgate_runs set version = 3, status = 'ready', ended_at = null where id = ?`,
      a,
    );
    expect([(await failure(runs.resume(a))).name, refunds.length]).toEqual([
      'IntegrityException',
      1,
    ]);
  });

  test('evidence that was edited in a run made to look pruned is not shown', async () => {
    const {
      file,
      ids: [a],
      runs,
    } = await twoApproved();
    await runs.resume(a);
    file.sql(
      `update toolgate_journal set sealed = null, evidence = replace(evidence, 'bob', 'cho')`,
    );
    expect(await failure(runs.timeline(a))).toMatchObject({ name: 'IntegrityException' });
  });

  test('an edited inbox row shows nobody anything, and a damaged run does not close the inbox', async () => {
    const file = sharedFile();
    const { model, ask, approvals } = await file.desk();
    model.calls('refund', ORDER).calls('refund', { ...ORDER, orderId: 'o2' });
    const [damaged, intact] = [await failure(ask()), await failure(ask())];
    file.sql(
      'delete from toolgate_journal where run_id = ? and version = 1',
      damaged.workflowRunId,
    );
    expect((await approvals.list({ viewer: bob })).items).toMatchObject([
      { approvalId: intact.approvalId },
    ]);
    file.sql(`update toolgate_inbox set tenant_id = 't2'`);
    expect((await approvals.list({ viewer: { ...bob, tenantId: 't2' } })).items).toEqual([]);
  });
});

const keyed = {
  operation: { onDenied: 'continue' },
  refund: {
    security: AUTO,
    effectKey: (input) => input.orderId,
    limits: [{ name: 'daily', per: 'principal', max: 1, windowMs: 86_400_000 }],
  },
};

async function told(shop, orderId, options) {
  shop.model.calls('refund', { orderId, amount: 1 }).says('ok');
  await shop.ask(options);
  return shop.model.lastResults[0].content;
}

describe('rotation', () => {
  test('runs, conversations, effect keys and limits outlive the secret that made them', async () => {
    const file = sharedFile();
    const first = await file.desk(keyed);
    await told(first, 'o1', { conversationId: 'c' });
    await first.toolgate.close();
    await (await file.desk({ secret: [NEXT_SECRET, SECRET] })).toolgate.close();

    const last = await file.desk({ ...keyed, secret: NEXT_SECRET });
    expect((await last.runs.get(first.events[0].workflowRunId)).result).toBe('ok');
    expect(await told(last, 'o1', { conversationId: 'c' })).toBe('{"refundId":"r1"}');
    expect(last.model.requests[0].messages).toHaveLength(5);
    expect([await told(last, 'o2'), last.refunds]).toEqual([expect.stringContaining('limits'), []]);
  });

  test('a replica that lists the next secret second reads its data, and the old secret alone does not', async () => {
    const file = sharedFile();
    const [old, waiting] = [await file.desk(), await file.desk({ secret: [SECRET, NEXT_SECRET] })];
    const rotated = await file.desk({ secret: [NEXT_SECRET, SECRET] });
    rotated.model.says('ok');
    await rotated.ask();
    const { workflowRunId } = rotated.events[0];
    expect((await waiting.runs.get(workflowRunId)).result).toBe('ok');
    for (const stale of [old, await file.desk()]) {
      expect((await failure(stale.runs.get(workflowRunId))).message).toMatch(
        /secret that this process does not have/,
      );
    }
  });

  test('the wrong secret stops start-up', async () => {
    const file = sharedFile();
    await file.desk();
    expect((await failure(file.desk({ secret: NEXT_SECRET }))).message).toMatch(/different secret/);
  });
});

describe('retention and erasure', () => {
  test.each([
    ['pruning', (runs) => until(() => runs.prune()), '{"refundId":"r1"}'],
    [
      'erasure',
      (runs) => runs.erase(ann),
      'This was already done earlier. Its result is no longer kept.',
    ],
  ])('%s drops the transcript and keeps evidence, keys and limits', async (_, drop, repeated) => {
    const shop = await sharedFile().desk({ ...keyed, retentionMs: 0 });
    await told(shop, 'o1', { conversationId: 'c', idempotencyKey: 'k' });
    const { workflowRunId } = shop.events[0];
    const evidence = await shop.evidenceOf(workflowRunId);
    await drop(shop.runs);

    expect(await shop.runs.timeline(workflowRunId)).toMatchObject({
      status: 'completed',
      pruned: true,
      result: undefined,
      evidence,
    });
    expect(await failure(shop.ask({ conversationId: 'c', idempotencyKey: 'k' }))).toMatchObject({
      reason: 'pruned',
    });
    expect(await told(shop, 'o1', { conversationId: 'c' })).toBe(repeated);
    expect(shop.model.requests.at(-2).messages).toHaveLength(1);
    expect([await told(shop, 'o2'), shop.refunds.length]).toEqual([
      expect.stringContaining('limits'),
      1,
    ]);
  });

  test("neither touches a waiting run, and erasure leaves other people's alone", async () => {
    const { model, ask, runs, events } = await sharedFile().desk({ retentionMs: 0 });
    model.says('theirs').calls('refund', ORDER);
    await ask({}, { ...ann, tenantId: 't2' });
    const { workflowRunId } = await failure(ask());
    expect(await runs.erase(ann)).toEqual({ erased: 0, unfinished: [workflowRunId] });
    expect((await runs.get(events[0].workflowRunId)).result).toBe('theirs');
    await until(() => runs.prune());
    expect(await runs.get(workflowRunId)).toMatchObject({ status: 'suspended', pruned: false });
  });
});

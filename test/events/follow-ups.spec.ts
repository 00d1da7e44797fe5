import { describe, expect, test } from '@jest/globals';
import { sqliteStore } from 'toolgate/sqlite';
import { PolicyDecision } from 'toolgate/standalone';
import { ann, bob, desk, failure, ORDER, reaches, until } from '../support/desk.js';
import { sharedFile } from '../support/temp-store.js';

const HOUR = 3_600_000;
const lea = { id: 'lea', tenantId: 't1', permissions: ['finance.lead'] };
const escalate = { afterMs: 4 * HOUR, to: 'finance.lead' };
const EXPIRING = { permission: 'payment.refund', approval: 'HUMAN_REQUIRED_WITH_TIMEOUT' };

/** A refund that waits, under a clock that the test sets. */
async function waiting(refund, options = {}) {
  const file = sharedFile();
  const start = Date.now();
  let now = start;
  const store = { ...sqliteStore({ path: file.path }), now: () => now };
  const shop = await desk({ store, refund, recovery: { intervalMs: 5 }, ...options });
  const suspend = (orderId = 'o1') => {
    shop.model.calls('refund', { ...ORDER, orderId });
    return failure(shop.ask());
  };
  const { approvalId, workflowRunId } = await suspend();
  return {
    ...shop,
    file,
    suspend,
    approvalId,
    workflowRunId,
    types: () => shop.events.map(({ type }) => type.replace('approval.', '')),
    inbox: async (viewer) => (await shop.approvals.list({ viewer })).items,
    /** Sets the clock, and waits until recovery has done all that is then due. */
    async at(hours) {
      now = start + hours * HOUR;
      await until(async () => (await store.dueRuns({ now, limit: 1 })).length === 0);
      await new Promise((resolve) => setTimeout(resolve, 20));
    },
  };
}

describe('reminders', () => {
  test('come once each, are evidence, and stop with the decision', async () => {
    const shop = await waiting({ remindAfterMs: [2 * HOUR, HOUR, 9 * HOUR] });
    await shop.at(0.9);
    expect(shop.types()).toEqual(['requested']);
    await shop.at(1);
    await shop.at(1.5);
    await shop.at(2);
    await until(() => shop.events.length === 3);
    expect(shop.events[2].approval).toMatchObject({
      approvalId: shop.approvalId,
      status: 'pending',
    });

    shop.model.says('Done');
    await shop.approvals.approve(shop.approvalId, { approver: bob });
    await shop.at(10);
    await until(() => shop.events.length === 5);
    expect(shop.types()).toEqual(['requested', 'reminded', 'reminded', 'decided', 'run.completed']);
    const evidence = await shop.evidenceOf(shop.workflowRunId);
    expect(evidence.filter(({ event }) => event === 'reminded')).toHaveLength(2);
  });

  test('that were missed become one, also for a confirmation, which never escalates', async () => {
    const security = { permission: 'payment.refund', risk: 'LOW', approval: 'CONFIRM' };
    const shop = await waiting({ security, escalate, remindAfterMs: [HOUR, 2 * HOUR] });
    await shop.at(5);
    await until(() => shop.events[1]);
    expect(shop.types()).toEqual(['requested', 'reminded']);
  });

  test.each([
    [
      [1, 5],
      ['reminded', 'escalated'],
    ],
    [[5], ['escalated', 'reminded']],
  ])(
    'after %j hours that were missed keep their order with the escalation',
    async (hours, order) => {
      const shop = await waiting({ escalate, remindAfterMs: hours.map((each) => each * HOUR) });
      await shop.at(6);
      await until(() => shop.events[2]);
      expect(shop.types()).toEqual(['requested', ...order]);
      expect(shop.events[1].approval.escalated !== undefined).toBe(order[0] === 'escalated');
    },
  );

  test('are not sent for what has expired', async () => {
    const shop = await waiting({ security: EXPIRING, escalate, remindAfterMs: [HOUR] });
    shop.model.says('Sorry');
    await shop.at(25);
    await until(() => shop.events[2]);
    expect(shop.types()).toEqual(['requested', 'decided', 'run.completed']);
  });
});

describe('an escalation', () => {
  test('lets more people decide, and the call then runs', async () => {
    const shop = await waiting({ security: EXPIRING, escalate });
    const { approvals, approvalId, workflowRunId } = shop;
    expect(await shop.inbox(lea)).toEqual([]);
    const early = await failure(approvals.approve(approvalId, { approver: lea }));
    expect(early.reason).toBe('missing-permission');

    await shop.at(4);
    const { type, approval } = await until(() => shop.events[1]);
    expect([type, approval.escalated.permissions]).toEqual([
      'approval.escalated',
      ['finance.lead'],
    ]);
    expect(await shop.inbox(lea)).toEqual([approval]);
    expect(await shop.inbox(bob)).toEqual([approval]);
    expect(await shop.inbox({ ...lea, tenantId: 't2' })).toEqual([]);
    const own = approvals.approve(approvalId, {
      approver: { ...ann, permissions: lea.permissions },
    });
    expect((await failure(own)).reason).toBe('own-request');

    shop.model.says('Done');
    await approvals.approve(approvalId, { approver: lea });
    expect(await shop.runs.resume(workflowRunId)).toBe('Done');
    expect(shop.refunds).toEqual([ORDER]);
    expect(shop.file.sql('select 1 from toolgate_inbox')).toEqual([]);
    expect(
      (await shop.evidenceOf(workflowRunId)).find(({ event }) => event === 'escalated'),
    ).toMatchObject({
      approvalId,
      requirement: { permissions: ['finance.lead'], quorum: 1 },
    });
  });

  test('is listed once on any page, for someone who holds both permissions', async () => {
    const shop = await waiting({ escalate });
    const ids = [
      shop.approvalId,
      (await shop.suspend('o2')).approvalId,
      (await shop.suspend('o3')).approvalId,
    ];
    await shop.at(4);
    for (const permissions of [lea.permissions, [...lea.permissions, ...bob.permissions]]) {
      const listed = [];
      let cursor;
      do {
        const page = await shop.approvals.list({
          viewer: { ...lea, permissions },
          limit: 2,
          cursor,
        });
        listed.push(...page.items.map(({ approvalId }) => approvalId));
        cursor = page.nextCursor;
      } while (cursor);
      expect(listed).toEqual(ids);
    }
  });

  const demand = (permission, quorum = 1) => ({
    tool: 'refund',
    decide: () => PolicyDecision.RequireApproval({ permission, quorum }),
  });

  test('does not stand in for a permission that a rule demands', async () => {
    const shop = await waiting({ escalate }, { rules: [demand('cfo')] });
    await shop.at(5);
    expect(shop.types()).toEqual(['requested']);
    expect(await shop.inbox(lea)).toEqual([]);
  });

  test('stands in for `from` alone, and keeps the quorum', async () => {
    const rules = [demand('cfo', 2), demand('trained')];
    const shop = await waiting({ escalate: { ...escalate, from: 'cfo' } }, { rules });
    await shop.at(4);
    const approve = (id, ...permissions) =>
      shop.approvals.approve(shop.approvalId, { approver: { ...lea, id, permissions } });
    expect((await failure(approve('lea', 'finance.lead'))).reason).toBe('missing-permission');
    expect((await approve('lea', 'finance.lead', 'trained')).status).toBe('pending');
    expect((await approve('max', 'cfo', 'trained')).status).toBe('approved');
  });

  test('carries over to a changed call', async () => {
    const shop = await waiting({ escalate, editable: ['amount'] });
    await shop.at(4);
    shop.model.says('Done');
    await shop.approvals.approve(shop.approvalId, { approver: lea, changes: { amount: 5 } });
    await shop.at(5);
    await reaches(shop.runs, shop.workflowRunId, 'completed');
    expect(shop.refunds).toEqual([{ ...ORDER, amount: 5 }]);
    expect(shop.file.sql('select 1 from toolgate_inbox')).toEqual([]);
  });
});

test('adding them voids no waiting approval', async () => {
  const { file, approvalId, workflowRunId } = await waiting({}, { recovery: false });
  const after = await file.desk({ refund: { escalate, remindAfterMs: [HOUR] } });
  after.model.says('Done');
  await after.approvals.approve(approvalId, { approver: bob });
  expect(await after.runs.resume(workflowRunId)).toBe('Done');
  expect(after.refunds).toEqual([ORDER]);
});

test.each([
  [{ remindAfterMs: HOUR }, /remindAfterMs is not valid/],
  [{ remindAfterMs: [HOUR, 0] }, /remindAfterMs\[1\] is not valid/],
  [{ security: EXPIRING, remindAfterMs: [24 * HOUR] }, /not before the approval expires/],
  [{ security: EXPIRING, approvalTimeoutMs: HOUR, escalate }, /escalate.afterMs is not before/],
  [{ escalate: { to: 'x' } }, /escalate.afterMs is not valid/],
  [{ escalate: null }, /escalate.to is not valid/],
  [{ escalate: { ...escalate, to: 'payment.refund:approve' } }, /decide from the start/],
  [{ escalate: { ...escalate, form: 'x' } }, /Did you mean "from"/],
])('start-up refuses %j', async (refund, message) => {
  expect((await failure(desk({ refund }))).message).toMatch(message);
});

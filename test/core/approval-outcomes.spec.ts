import { expect, test } from '@jest/globals';
import { PolicyDecision, ToolResult } from 'toolgate/standalone';
import { ann, bob, cho, desk, failure, ORDER } from '../support/desk.js';

/** A refund that bob has approved, under a rule that then changes its mind. */
async function approved({ later, calls = [ORDER], ...options } = {}) {
  let decision;
  const shop = await desk({ rules: [{ decide: () => decision }], ...options });
  shop.model.replies({ calls: calls.map((input) => ({ name: 'refund', input })) }).says('Done');
  const { approvalId, approvals, workflowRunId } = await failure(shop.ask());
  const { outcome } = await shop.approvals.approve(approvalId, { approver: bob });
  decision = later;
  const read = (viewer = bob, id = approvalId) => shop.approvals.get(id, { viewer });
  const goOn = async () => {
    await shop.runs.resume(workflowRunId).catch(() => undefined);
    return (await read()).outcome;
  };
  return { ...shop, outcome, goOn, read, workflowRunId, approvalId, asked: approvals };
}

test.each([
  ['done', () => 'Paid'],
  ['failed', () => ToolResult.PermanentFailure('No such order')],
  ['unknown', () => ToolResult.TransientFailure('Timed out')],
  ['running', () => ToolResult.Pending({ timeoutMs: 60_000 })],
])('an approved call waits, and is then %s', async (status, execute) => {
  const { outcome, goOn } = await approved({ refund: { execute } });
  expect([outcome, await goOn()]).toEqual([{ status: 'waiting' }, { status }]);
});

test.each(['throw', 'continue'])('a denial after the yes shows, with onDenied %s', async (mode) => {
  const { goOn, read, refunds } = await approved({
    later: PolicyDecision.Deny('Suspected fraud', 'frozen'),
    operation: mode === 'continue' ? { onDenied: mode } : {},
  });
  const denied = { status: 'denied', reasonCode: 'frozen' };
  expect(await goOn()).toEqual({ ...denied, reason: 'Suspected fraud' });
  expect([(await read(ann)).outcome, refunds]).toEqual([denied, []]);
});

test('a run that was stopped before the call says why', async () => {
  const { goOn } = await approved({ reloadPrincipal: () => undefined });
  expect(await goOn()).toMatchObject({ waitsFor: 'resume', reasonCode: 'principal-gone' });
});

test("another call's denial is not this one's", async () => {
  let isFrozen = false;
  const decide = ({ input }) =>
    isFrozen && input.orderId === 'o2' ? PolicyDecision.Deny('No', 'frozen') : undefined;
  const calls = [ORDER, { ...ORDER, orderId: 'o2' }];
  const { outcome, goOn, approvals, asked, read } = await approved({ calls, rules: [{ decide }] });
  expect(outcome).toEqual({ status: 'waiting', waitsFor: 'other-calls' });
  await approvals.approve(asked[1].approvalId, { approver: bob });
  isFrozen = true;
  expect(await goOn()).toEqual({ status: 'not-run', reason: expect.stringContaining('run ended') });
  expect((await read(bob, asked[1].approvalId)).outcome.status).toBe('denied');
});

test('a call that is sent back names its new request, which says why', async () => {
  const { goOn, read, approvalId, approvals } = await approved({
    later: PolicyDecision.RequireApproval({ quorum: 2 }),
  });
  const outcome = await goOn();
  expect(outcome.status).toBe('asked-again');
  expect((await read(cho, outcome.approvalId)).askedAgain).toEqual({
    approvalId,
    reasons: ['It now needs 2 approvers, not 1.'],
  });
  for (const approver of [bob, cho]) await approvals.approve(outcome.approvalId, { approver });
  expect(await goOn()).toEqual(outcome);
  expect((await read(cho, outcome.approvalId)).outcome).toEqual({ status: 'done' });
});

test('a confirmed call says that it waits for an approver', async () => {
  const { model, ask, approvals, runs } = await desk({
    refund: { security: { permission: 'payment.refund', approval: 'CONFIRM' } },
  });
  model.calls('refund', ORDER);
  const { approvalId, workflowRunId } = await failure(ask());
  await approvals.confirm(approvalId, { by: ann });
  await failure(runs.resume(workflowRunId));
  const [confirmation, approval] = (await runs.get(workflowRunId)).approvals;
  expect(confirmation.outcome).toEqual({ status: 'waiting', waitsFor: 'approval' });
  expect([approval.outcome, approval.askedAgain]).toEqual([undefined, undefined]);
});

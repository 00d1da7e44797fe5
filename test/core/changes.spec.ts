import { expect, test } from '@jest/globals';
import { PolicyDecision } from 'toolgate/standalone';
import { z } from 'zod';
import { ann, AUTO, bob, cho, desk, failure } from '../support/desk.js';
import { sharedFile } from '../support/temp-store.js';

const of = (amount) => ({ orderId: 'o1', amount });
const rule = (decide) => ({ tool: 'refund', decide: ({ input }) => decide(input) });
const over = (threshold, requirement = {}) =>
  rule(({ amount }) =>
    amount > threshold ? PolicyDecision.RequireApproval(requirement) : undefined,
  );

/** A desk at which a refund waits, and whose amount can be changed. */
async function waiting({ refund = {}, input = of(500), open = desk, ...options } = {}) {
  const shop = await open({ refund: { editable: ['amount'], ...refund }, ...options });
  shop.model.calls('refund', input);
  const { approvalId, workflowRunId } = await failure(shop.ask());
  return {
    ...shop,
    approvalId,
    workflowRunId,
    change: (changes, more = {}) =>
      shop.approvals.approve(approvalId, { approver: bob, changes, ...more }),
    finish: () => (shop.model.says('ok'), shop.runs.resume(workflowRunId)),
  };
}

test('the changed call runs on any replica, the model hears of it, and evidence has both inputs', async () => {
  const file = sharedFile();
  const { approvalId, workflowRunId, change, approvals } = await waiting({ open: file.desk });
  expect((await approvals.get(approvalId, { viewer: bob })).editable).toEqual({ amount: 500 });
  const changed = await change({ amount: 300 }, { comment: 'Only 300' });
  expect(changed).toMatchObject({
    status: 'approved',
    input: of(300),
    changed: { approverId: 'bob', values: { amount: 300 }, proposed: { amount: 500 }, approvalId },
  });
  expect(await approvals.get(approvalId, { viewer: bob })).toMatchObject({ status: 'changed' });
  expect(await change({ amount: 300 })).toEqual(changed);

  const other = await file.desk({ refund: { editable: ['amount'] } });
  other.model.says('ok');
  await other.runs.resume(workflowRunId);
  expect(other.refunds).toEqual([of(300)]);
  expect(other.model.lastResults[0].content).toMatch(/"amount":300.*Only 300.*r1/);

  const digest = (amount) => other.toolgate.evidence.digest(workflowRunId, of(amount));
  const evidence = await other.evidenceOf(workflowRunId);
  expect(evidence.filter(({ family }) => family === 'approval')).toMatchObject([
    { event: 'requested', inputDigest: await digest(500) },
    { event: 'changed', actorId: 'bob', inputDigest: await digest(500) },
    { event: 'requested', approvalId: changed.approvalId, inputDigest: await digest(300) },
    { event: 'approved', approvalId: changed.approvalId },
  ]);
});

test('a comment alone reaches the model, and equal values are no change', async () => {
  const { change, finish, model, approvalId } = await waiting();
  expect(await change(of(500), { comment: 'Last time' })).toMatchObject({ approvalId });
  await finish();
  expect(model.lastResults[0].content).toMatch(/^The reviewer's comment: "Last time"/);
});

test('a change that fails any check decides nothing', async () => {
  const { change, approvals, approvalId, finish, refunds } = await waiting({
    refund: {
      limits: [{ name: 'l', per: 'tenant', amount: (i) => i.amount, max: 600, windowMs: 1e6 }],
    },
    rules: [rule(({ amount }) => (amount === 13 ? PolicyDecision.Deny('No', 'odd') : undefined))],
  });
  const bad = [{ orderId: 'o2' }, { other: 1 }, { amount: 'lots' }, { amount: NaN }, [1], 'x'];
  for (const changes of [...bad, JSON.parse('{"__proto__":{"amount":1}}')])
    expect(await failure(change(changes))).toMatchObject({ reason: 'changes' });
  expect(await failure(change({ amount: 13 }))).toMatchObject({ reasonCode: 'odd' });
  expect(await failure(change({ amount: 601 }))).toMatchObject({ reasonCode: 'limit-exceeded' });
  const own = change({ amount: 1 }, { approver: { ...ann, permissions: bob.permissions } });
  expect(await failure(own)).toMatchObject({ reason: 'own-request' });

  expect((await approvals.list({ viewer: bob })).items).toMatchObject([
    { approvalId, input: of(500), decisions: [] },
  ]);
  await change(undefined);
  expect(await failure(change({ amount: 1 }))).toMatchObject({ reason: 'already-decided' });
  await finish();
  expect(refunds).toEqual([of(500)]);
});

test('a change resets the votes, and the comments that came with them', async () => {
  const { change, approvals, approvalId, finish, refunds, model } = await waiting({
    rules: [over(0, { quorum: 2 })],
  });
  await approvals.approve(approvalId, { approver: cho, comment: 'All 500' });
  const changed = await change({ amount: 300 });
  expect(changed).toMatchObject({ status: 'pending', decisions: [{ approverId: 'bob' }] });
  const stale = approvals.approve(approvalId, { approver: cho });
  expect(await failure(stale)).toMatchObject({ reason: 'already-decided' });
  await approvals.approve(changed.approvalId, { approver: cho });
  await finish();
  expect(refunds).toEqual([of(300)]);
  expect(model.lastResults[0].content).not.toContain('All 500');
});

test('a change that needs someone else waits for them', async () => {
  const { change } = await waiting({ rules: [over(1000, { permission: 'cfo' })] });
  expect(await change({ amount: 5000 })).toMatchObject({
    status: 'pending',
    permissions: ['cfo', 'payment.refund:approve'],
    decisions: [],
  });
});

test('of two approvers who change a call at once, one wins', async () => {
  const { change, finish, refunds } = await waiting();
  const ends = await Promise.allSettled([
    change({ amount: 300 }),
    change({ amount: 200 }, { approver: cho }),
  ]);
  const won = ends.flatMap((end) => (end.status === 'fulfilled' ? end.value.input : []));
  await finish();
  expect(won).toHaveLength(1);
  expect(refunds).toEqual(won);
});

test('places in lists and fields that were left out can be changed, but no list resized', async () => {
  const line = z.object({ sku: z.string(), count: z.int() });
  const inputType = z.object({ lines: z.array(line), note: z.string().optional() });
  const lines = [1, 2].map((count) => ({ sku: `s${count}`, count }));
  const { change, finish, refunds, approvals, approvalId } = await waiting({
    refund: { inputType, editable: ['lines[].count', 'note'] },
    input: { lines },
  });
  const { editable } = await approvals.get(approvalId, { viewer: bob });
  expect(editable).toEqual({ 'lines[0].count': 1, 'lines[1].count': 2, note: null });
  for (const changes of [{ lines: [lines[0]] }, { lines: [{ sku: 'x' }, {}] }])
    expect(await failure(change(changes))).toMatchObject({ reason: 'changes' });
  expect(await change({ ...editable, 'lines[1].count': 1 })).toMatchObject({
    changed: { values: { 'lines[1].count': 1 } },
  });
  await finish();
  expect(refunds).toEqual([{ lines: [lines[0], { sku: 's2', count: 1 }] }]);
});

test('a change that exceeds a limit has to be looked at again', async () => {
  const limit = { name: 'day', per: 'tenant', amount: (i) => i.amount, max: 600, windowMs: 1e6 };
  const { change } = await waiting({ refund: { limits: [{ ...limit, beyond: 'approve' }] } });
  expect(await change({ amount: 3000 })).toMatchObject({
    status: 'pending',
    exceededLimits: ['day'],
  });
});

test('a change does not approve what else has changed since the call was shown', async () => {
  let iban = 'DE01';
  const inputType = z
    .object({ orderId: z.string(), amount: z.int() })
    .transform((input) => ({ ...input, iban }));
  const { change, approvals, finish, refunds } = await waiting({ refund: { inputType } });
  iban = 'XX99';
  const changed = await change({ amount: 300 });
  expect(changed).toMatchObject({ status: 'pending', input: { iban }, decisions: [] });
  expect(await change({ amount: 300 })).toEqual(changed);

  await approvals.approve(changed.approvalId, { approver: bob });
  await finish();
  expect(refunds).toEqual([{ ...of(300), iban }]);
});

test('a change that is sent again approves no later request', async () => {
  let iban = 'DE01';
  const inputType = z.object({ amount: z.int() }).transform((input) => ({ ...input, iban }));
  const { change, runs, workflowRunId } = await waiting({
    refund: { inputType },
    input: { amount: 500 },
  });
  await change({ amount: 300 });
  iban = 'XX99';
  await failure(runs.resume(workflowRunId));
  expect(await change({ amount: 300 })).toMatchObject({ input: { iban: 'DE01' } });
  expect(await runs.get(workflowRunId)).toMatchObject({ status: 'suspended' });
});

test.each(['rejection', 'change'])('after a %s, a smaller call needs approval', async (what) => {
  const shop = await waiting({ refund: { security: AUTO }, rules: [over(100)], input: of(150) });
  if (what === 'change') await shop.change({ amount: 80 });
  else await shop.approvals.reject(shop.approvalId, { approver: bob });
  shop.model.calls('refund', of(75));
  const next = await failure(shop.runs.resume(shop.workflowRunId));
  const { reasons } = await shop.approvals.get(next.approvalId, { viewer: bob });
  expect(reasons).toEqual([expect.stringContaining('already rejected or changed')]);
  expect(shop.refunds).toEqual(what === 'change' ? [of(80)] : []);
});

test('both the first and the changed input count as repeats', async () => {
  const { change, model, runs, workflowRunId, ask, refunds } = await waiting();
  await change({ amount: 300 });
  model.calls('refund', of(500)).calls('refund', of(300)).says('ok');
  await runs.resume(workflowRunId);
  for (const amount of [500, 300]) {
    model.calls('refund', of(amount));
    expect((await failure(ask())).approvals).toMatchObject([{ repeatOf: { workflowRunId } }]);
  }
  expect(refunds).toEqual([of(300)]);
});

test('a path that is not in the input fails at start-up', async () => {
  const { message } = await failure(desk({ refund: { editable: ['amont'] } }));
  expect(message).toMatch(/"amont" in editable.*amount/s);
});

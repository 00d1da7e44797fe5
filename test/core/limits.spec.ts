import { expect, test } from '@jest/globals';
import { ToolResult } from 'toolgate/standalone';
import { ann, AUTO, bob, desk, failure, until } from '../support/desk.js';

const perOrder = {
  name: 'per-order',
  per: (input) => input.orderId,
  amount: (input) => input.amount,
  max: 100,
  windowMs: 60_000,
};
const refundsOf = (...amounts) =>
  amounts.map((amount) => ({ name: 'refund', input: { orderId: 'o1', amount } }));

/** Equal refunds are meant here, so none of them is a repeat. */
async function limited(limit, refund = {}, onDenied = 'continue') {
  const shop = await desk({
    refund: { security: AUTO, repeats: 'allow', limits: [{ ...perOrder, ...limit }], ...refund },
    operation: { onDenied },
  });
  shop.model.otherwise(({ messages }) =>
    messages.length > 1
      ? 'ok'
      : { calls: [{ name: 'refund', input: JSON.parse(messages[0].text) }] },
  );
  const pay = (amount, { orderId = 'o1', by = ann } = {}) => shop.ask({}, by, { orderId, amount });
  return { ...shop, pay, paid: () => shop.refunds.map((each) => each.amount) };
}

test('three refunds of 90 do not pass a limit of 100, and each key and tenant counts apart', async () => {
  const { pay, paid } = await limited();
  for (const amount of [90, 90, 90, 10, 0.01]) await pay(amount);
  await pay(80, { orderId: 'o2' });
  await pay(70, { by: { ...ann, tenantId: 't2' } });
  expect(paid()).toEqual([90, 10, 80, 70]);
});

test.each([
  ['principal', 2],
  ['tenant', 1],
])('calls are counted per %s', async (per, allowed) => {
  const { pay, paid } = await limited({ per, amount: undefined, max: 1 });
  for (const id of ['ann', 'ann', 'dee']) await pay(5, { by: { ...ann, id } });
  expect(paid()).toHaveLength(allowed);
});

test('a batch that would pass the limit is denied before any of it runs', async () => {
  const { model, ask, paid } = await limited({}, {}, 'throw');
  model.calls(refundsOf(60, 61));
  expect([(await failure(ask())).reasonCode, paid()]).toEqual(['limit-exceeded', []]);
});

test('concurrent runs fill the limit and never pass it', async () => {
  const { pay, paid } = await limited();
  await Promise.all(Array.from({ length: 30 }, () => pay(10)));
  expect(paid()).toHaveLength(10);
});

test('decimal amounts add up exactly', async () => {
  const { pay, paid } = await limited({ max: 0.3 });
  for (const amount of [0.1, 0.2, 0.01]) await pay(amount);
  expect(paid()).toEqual([0.1, 0.2]);
});

test('the window slides', async () => {
  const { pay, paid } = await limited({ windowMs: 40 });
  await pay(100);
  const filledAt = Date.now();
  await until(() => Date.now() > filledAt + 40);
  await pay(100);
  expect(paid()).toEqual([100, 100]);
});

test('beyond the limit a call can need approval, and then counts too', async () => {
  const { pay, paid, approvals, runs } = await limited({ beyond: 'approve' });
  await pay(90);
  const { approvalId, workflowRunId } = await failure(pay(90));
  expect(await approvals.approve(approvalId, { approver: bob })).toMatchObject({
    exceededLimits: ['per-order'],
  });
  await runs.resume(workflowRunId);
  expect([(await failure(pay(1))).name, paid()]).toEqual(['ApprovalSuspendedException', [90, 90]]);
});

test('an approval given within the limit does not cover passing it', async () => {
  const { pay, paid, approvals, runs } = await limited(
    { beyond: 'approve' },
    { security: { permission: 'payment.refund' } },
  );
  const waiting = [await failure(pay(90)), await failure(pay(90))];
  for (const { approvalId } of waiting) await approvals.approve(approvalId, { approver: bob });
  await runs.resume(waiting[0].workflowRunId);
  expect([
    (await failure(runs.resume(waiting[1].workflowRunId))).continuationVersion,
    paid(),
  ]).toEqual([2, [90]]);
});

test('a call that did not happen gives its share back, and an unknown one keeps it until settled', async () => {
  const endings = [
    () => ToolResult.PermanentFailure('No'),
    () => Promise.reject(new Error()),
    () => 'paid',
  ];
  const shop = await desk({
    settleGraceMs: 0,
    operation: { onDenied: 'continue' },
    refund: { security: AUTO, timeoutMs: 50, limits: [perOrder], execute: () => endings.shift()() },
  });
  const pay = (amount) => (shop.model.calls(refundsOf(amount)), shop.ask());
  shop.model.otherwise(() => 'ok');
  await pay(91);
  const { workflowRunId, idempotencyKey } = await failure(pay(92));
  await pay(93);
  await until(() =>
    shop.runs
      .settle(workflowRunId, { operator: bob, idempotencyKey, happened: false })
      .catch(() => false),
  );
  await pay(94);
  expect(shop.refunds.map((refund) => refund.amount)).toEqual([91, 92, 94]);
});

test.each([[-1], [NaN], [Infinity], ['5'], [undefined]])(
  'the amount %p is refused',
  async (amount) => {
    const { pay, paid } = await limited({ amount: () => amount, beyond: 'approve' }, {}, 'throw');
    expect([(await failure(pay(1))).reasonCode, paid()]).toEqual(['limit-amount-invalid', []]);
  },
);

test('a repeated effect uses no more of the limit', async () => {
  const { pay, paid, model } = await limited({}, { effectKey: (input) => input.orderId }, 'throw');
  await pay(90);
  await pay(90);
  expect([paid(), model.lastResults[0].isError]).toEqual([[90], false]);
});

test('a read-only tool can be limited', async () => {
  const limits = [{ name: 'rate', per: 'principal', max: 3, windowMs: 60_000 }];
  const { model, ask, lookups } = await desk({
    lookup: { limits },
    operation: { onDenied: 'continue' },
  });
  model.otherwise(({ messages }) =>
    messages.length > 1 ? 'ok' : { calls: [{ name: 'lookup' }, { name: 'lookup' }] },
  );
  await Promise.all([ask(), ask(), ask()]);
  expect(lookups).toHaveLength(3);
});

test('a read that fails without saying that it did nothing still counts', async () => {
  const limits = [{ name: 'rate', per: 'principal', max: 1, windowMs: 60_000 }];
  const lookup = { limits, execute: () => Promise.reject(new Error()) };
  const { model, ask, lookups } = await desk({ lookup, operation: { onDenied: 'continue' } });
  model.calls('lookup').calls('lookup').says('ok');
  await ask();
  expect(lookups).toHaveLength(1);
});

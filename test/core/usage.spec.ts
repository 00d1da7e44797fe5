import { afterEach, expect, jest, test } from '@jest/globals';
import { StoreException } from 'toolgate/standalone';
import { ann, AUTO, bob, desk, failure, ORDER, until } from '../support/desk.js';
import { interceptedStore, sharedFile } from '../support/temp-store.js';

const priced = {
  models: { default: { model: 'm', prices: { input: 2, output: 10 } } },
  operation: { model: undefined },
};
/** Costs 0.003. */
const usage = { inputTokens: 1000, outputTokens: 100 };
const says = { text: 'ok', usage };
const calls = (name, input = name === 'refund' ? ORDER : {}) => ({
  calls: [{ name, input }],
  usage,
});
const totalOf = async ({ toolgate }) => (await toolgate.usage({ by: 'day' })).total;

function travel(ms) {
  const at = Date.now() + ms;
  return jest.spyOn(Date, 'now').mockImplementation(() => at);
}
afterEach(() => jest.restoreAllMocks());

test('every run counts, however it ends, and still does after pruning and erasure', async () => {
  const shop = await desk({ ...priced, retentionMs: 0 });
  const { model, ask, runs, toolgate } = shop;
  model.replies(calls('lookup')).replies(says);
  await ask();
  model.replies({ ...says, stop: 'truncated' });
  await failure(ask());
  model.replies(calls('refund'));
  await runs.cancel((await failure(ask())).workflowRunId);
  model.replies(calls('refund', { ...ORDER, amount: 1 }));
  await failure(ask());
  model.replies(calls('unlisted')).replies(says);
  await ask({}, { ...ann, tenantId: 't2' }).catch(() => undefined);

  const requests = model.requests.length;
  const before = await toolgate.usage({ by: 'tenant' });
  expect(before.rows).toMatchObject([
    { tenantId: 't1', runs: 4, requests: 5, calls: 3, denials: 0, inputTokens: 5000, cost: 0.015 },
    { tenantId: 't2', runs: 1, requests: requests - 5, calls: 1, denials: 1 },
  ]);
  await runs.erase(ann);
  await until(() => runs.prune());
  expect(await toolgate.usage({ by: 'tenant' })).toEqual(before);
});

test('a run that waits is counted once, each part on its own day, with the time to approval', async () => {
  const file = sharedFile();
  const [first, second] = [await file.desk(priced), await file.desk(priced)];
  const clock = travel(0);
  const [day, next] = [0, 1].map((days) =>
    new Date(Date.now() + days * 86_400_000).toJSON().slice(0, 10),
  );
  first.model.replies(calls('refund'));
  const { approvalId, workflowRunId } = await failure(first.ask());
  await first.toolgate.close();
  const later = Date.now() + 86_400_000;
  clock.mockImplementation(() => later);
  await second.approvals.approve(approvalId, { approver: bob });
  second.model.replies(says);
  await second.runs.resume(workflowRunId);
  await second.runs.resume(workflowRunId);

  const { rows, total } = await second.toolgate.usage({ by: 'day' });
  expect(rows).toMatchObject([
    { day, runs: 1, requests: 1, calls: 1, decidedApprovals: 0 },
    { day: next, runs: 0, requests: 1, calls: 0, decidedApprovals: 1, meanApprovalMs: 86_400_000 },
  ]);
  expect(total).toMatchObject((await second.runs.get(workflowRunId)).usage);
  expect((await second.toolgate.usage({ by: 'day', from: day, to: next })).rows).toEqual([rows[0]]);
});

test('a nested run is counted once, under its own operation', async () => {
  const shop = await desk({ ...priced, lookup: { execute: () => summarise('Text') } });
  const summarise = shop.toolgate.operation({ name: 'summarise' });
  shop.model.replies(calls('lookup')).replies(says).replies(says);
  await shop.ask();
  expect((await shop.toolgate.usage({ by: ['operation', 'principal'] })).rows).toMatchObject([
    { operationName: 'resolve', tenantId: 't1', principalId: 'ann', inputTokens: 2000 },
    { operationName: 'summarise', tenantId: 't1', principalId: 'ann', inputTokens: 1000 },
  ]);
});

test('what has no price, or reported no tokens, never looks free', async () => {
  const shop = await desk({ ...priced, models: { ...priced.models, free: { model: 'm' } } });
  shop.model.replies(says).replies(says).says('no usage');
  await shop.ask();
  expect(await totalOf(shop)).toMatchObject({ cost: 0.003, pricedCost: 0.003 });
  await shop.ask({ model: 'free' });
  await shop.ask({}, { ...ann, tenantId: undefined });
  const { rows, total } = await shop.toolgate.usage({ by: ['tenant', 'model'] });
  expect(rows).toMatchObject([
    { tenantId: null, providerName: 'fake', modelName: 'm', pricedCost: 0, unreportedRequests: 1 },
    { tenantId: 't1', pricedCost: 0.003, unpricedTokens: 1100 },
  ]);
  for (const totals of [...rows, total]) expect(totals).not.toHaveProperty('cost');
  expect((await shop.toolgate.usage({ by: 'day', tenantId: null })).total.runs).toBe(1);
});

test('a usual run adds one record, in its last commit, and odd token counts do not stop it', async () => {
  const added = [];
  const store = interceptedStore((commit, proceed) => (added.push(commit.addUsage), proceed()));
  const shop = await desk({ ...priced, store, refund: { security: AUTO } });
  shop.model.replies(calls('lookup')).replies(calls('refund'));
  shop.model.replies({ text: 'ok', usage: { inputTokens: 0.75, outputTokens: NaN } });
  await shop.ask();
  expect(added.filter(Boolean)).toEqual([added.at(-1)]);
  expect(added.at(-1)).toMatchObject([{ runs: 1, requests: 3, calls: 2, inputTokens: 2001 }]);
});

test.each(
  // With a key, the run is stored before its model is asked.
  [{}, { idempotencyKey: 'k' }].flatMap((options) => [
    ['loses its answer once', options, 1, true],
    ['lands while the store seems down', options, 4, true],
    ['does not land', options, 4, false],
  ]),
)('a reply is counted once if its commit %s, given %j', async (_, options, failures, lands) => {
  const store = interceptedStore(async (commit, proceed) => {
    if (!commit.addUsage || failures-- <= 0) return proceed();
    if (lands) await proceed();
    throw new StoreException('The connection was reset.');
  });
  const shop = await desk({ ...priced, store });
  shop.model.replies(says);
  await shop.ask(options).catch(() => undefined);
  await until(async () => (await totalOf(shop)).requests > 0);
  await shop.toolgate.runtime.drain();
  expect(await totalOf(shop)).toMatchObject({ runs: 1, requests: 1, cost: 0.003 });
});

test('a denial is counted once if the first commit of its run does not land', async () => {
  let failures = 4;
  const store = interceptedStore((_, proceed) =>
    failures-- > 0 ? Promise.reject(new StoreException('The connection was reset.')) : proceed(),
  );
  const shop = await desk({ ...priced, store });
  shop.model.replies(calls('unlisted'));
  await failure(shop.ask());
  await until(async () => (await totalOf(shop)).requests > 0);
  expect(await totalOf(shop)).toMatchObject({ requests: 1, denials: 1 });
});

test.each(['cancelled', 'taken over'])(
  'a reply that comes after its run was %s counts',
  async (how) => {
    const file = sharedFile();
    const [first, second] = [await file.desk(priced), await file.desk(priced)];
    first.model.replies(calls('lookup')).replies(async () => {
      const [{ workflowRunId }] = (await second.runs.list({ tenantId: 't1' })).items;
      if (how === 'cancelled') await second.runs.cancel(workflowRunId);
      else {
        travel(3_600_000);
        await second.runs.resume(workflowRunId);
      }
      return says;
    });
    second.model.replies(says);
    await first.ask().catch(() => undefined);
    await first.toolgate.close();
    const requests = how === 'cancelled' ? 2 : 3;
    expect(await totalOf(second)).toMatchObject({ runs: 1, calls: 1, requests });
  },
);

test.each([
  [{}, /`by` must be/],
  [{ by: 'week' }, /`by` must be/],
  [{ by: 'day', tenant: 't1' }, /Did you mean "tenantId"/],
  [{ by: 'day', tenantId: undefined }, /Leave it out for all tenants/],
  [{ by: 'day', from: '2026-03-01T09:00:00Z' }, /kept by UTC day.*2026-03-01/],
  [{ by: 'day', from: '2026-03-02', to: '2026-03-01' }, /before/],
])('%j is refused', async (query, message) => {
  await expect((await desk()).toolgate.usage(query)).rejects.toThrow(message);
});

import { expect, test } from '@jest/globals';
import { PolicyDecision, runAs } from 'toolgate/standalone';
import { startTelemetry } from '../evidence/telemetry-sdk.js';
import { ann, bob, desk, failure, ORDER, until } from '../support/desk.js';

/** A desk whose `lookup` does `work` with the operation `summarise`. */
async function nesting(work, { inner = {}, ...options } = {}) {
  const shop = await desk({ lookup: { execute: (input) => work(summarise, input) }, ...options });
  const summarise = shop.toolgate.operation({ name: 'summarise', model: 'm', ...inner });
  const errors = () => shop.events.flatMap(({ error }) => error ?? []);
  return { ...shop, summarise, errors };
}
const plainly = (summarise) => summarise('A long text');

test('it runs as the same caller, and is linked to its parent in evidence and traces', async () => {
  const sdk = startTelemetry();
  const { model, ask, runs, evidenceOf } = await nesting((op) => runAs(bob, () => plainly(op)));
  model.calls('lookup').says('Short').says('Done');
  expect(await ask({ attributes: { plan: 'gold' } })).toBe('Done');
  expect(model.lastResults).toMatchObject([{ content: 'Short' }]);
  expect(model.requests[1].caller).toMatchObject({ principal: ann, attributes: { plan: 'gold' } });

  const { items } = await runs.list({ tenantId: 't1' });
  const [parentRunId, childRunId] = ['resolve', 'summarise'].map(
    (name) => items.find(({ operationName }) => operationName === name).workflowRunId,
  );
  const link = async (id) => (await evidenceOf(id)).find(({ event }) => event === 'nested');
  expect(await link(parentRunId)).toMatchObject({ childRunId, toolName: 'lookup', call: 0 });
  expect(await link(childRunId)).toMatchObject({ parentRunId, call: 0, principalId: 'ann' });
  const span = (name) => sdk.spans().find((each) => each.name === name);
  expect(span('invoke_agent summarise').parentSpanContext.spanId).toBe(
    span('execute_tool lookup').spanContext().spanId,
  );
});

test("it spends its parent's budget", async () => {
  const { model, ask, errors } = await nesting(async (op) => [await op('a'), await op('b')], {
    operation: { tokenBudget: 100 },
  });
  model.replies({ calls: [{ name: 'lookup' }], usage: { inputTokens: 40 } });
  model.replies({ text: 'Short', usage: { inputTokens: 60 } });
  expect(await failure(ask())).toMatchObject({ limit: 'tokenBudget' });
  expect(errors()).toMatchObject([{ limit: 'tokenBudget' }]);
  expect(model.requests).toHaveLength(2);
});

test('it stops with its parent', async () => {
  const { model, ask, runs } = await nesting(plainly);
  const leaving = new AbortController();
  model.calls('lookup').hangs();
  const asking = failure(ask({ signal: leaving.signal }));
  await until(() => model.requests.length === 2);
  leaving.abort();
  expect(await asking).toMatchObject({ reason: 'aborted' });
  expect(model.requests[1].signal.aborted).toBe(true);
  await until(async () => (await runs.list({ tenantId: 't1', status: 'interrupted' })).items[1]);
});

test.each([
  ['lists a write', plainly, { tools: ['refund'] }],
  ['conversationId', (op) => op('a', { conversationId: 'c' }), {}],
  ['3 deep', plainly, { tools: ['lookup'] }],
])('it is refused: %s', async (why, work, inner) => {
  const { model, ask, errors } = await nesting(work, { inner });
  model.otherwise(({ messages }) => (messages[1] ? 'ok' : { calls: [{ name: 'lookup' }] }));
  await ask();
  expect(errors()).toMatchObject([
    { name: 'UsageException', message: expect.stringContaining(why) },
  ]);
});

test('it cannot wait for a person', async () => {
  const decide = ({ input }) => (input.orderId ? PolicyDecision.RequireApproval({}) : undefined);
  const { model, ask, errors } = await nesting(plainly, {
    inner: { tools: ['lookup'] },
    rules: [{ tool: 'lookup', decide }],
  });
  model.calls('lookup').calls('lookup', { orderId: 'o1' }).says('Done');
  expect(await ask()).toBe('Done');
  expect(errors()).toMatchObject([{ reasonCode: 'approval-not-possible' }]);
});

test('only a handler can start one', async () => {
  const shop = await nesting(plainly, { refund: { summary: () => shop.summarise('a') } });
  shop.model.calls('refund', ORDER);
  expect(await failure(shop.ask())).toMatchObject({ reasonCode: 'tool-hook-failed' });
  expect(shop.errors()).toMatchObject([{ name: 'UsageException' }]);
});

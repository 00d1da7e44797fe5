import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals';
import { ann, allowAll, AUTO, bob, desk, failure, ORDER, reaches } from '../support/desk.js';
import { sharedFile } from '../support/temp-store.js';
import { WireServer } from '../support/wire-server.js';

let wire;
beforeAll(async () => void (wire = await WireServer.start()));
afterEach(() => {
  expect(wire.violations).toEqual([]);
  wire.reset();
});
afterAll(() => wire.close());

const keyOf = ({ principal, attributes }) => `key-of-${principal.tenantId}-${attributes.plan}`;
const onOpenAi = (apiKey = keyOf) => ({
  providers: { openai: wire.provider('responses', { apiKey }) },
  policy: allowAll({ allowedProviders: ['openai'], allowedModels: ['gpt-5.5', 'gpt-5-mini'] }),
  operation: { model: 'gpt-5.5', system: 'Be kind.' },
});
const own = { model: 'gpt-5-mini', system: 'Say "du".', attributes: { plan: 'gold' } };
const sent = () =>
  wire.requests.map(({ model, headers, raw }) => [
    model,
    headers.authorization,
    raw.includes(JSON.stringify('Be kind.\n\nSay "du".')),
  ]);

test("a tenant's model, system text and key hold through a resume and recovery elsewhere", async () => {
  const file = sharedFile();
  const refund = (orderId) => ({ calls: [{ name: 'refund', arguments: { ...ORDER, orderId } }] });
  wire.reply(refund('o1'), refund('o2'), 'Done', 'Hello');
  const first = await file.desk(onOpenAi());
  const { approvalId, workflowRunId } = await failure(first.ask(own));

  const second = await file.desk(onOpenAi());
  await second.approvals.approve(approvalId, { approver: bob });
  const next = await failure(second.runs.resume(workflowRunId));
  await second.approvals.approve(next.approvalId, { approver: bob });
  const third = await file.desk({ ...onOpenAi(), recovery: { intervalMs: 5 } });
  await reaches(third.runs, workflowRunId, 'completed');
  await third.ask({ model: null, system: '' }, { ...ann, tenantId: 't2' });

  expect(sent()).toEqual([
    ...Array(3).fill(['gpt-5-mini', 'Bearer key-of-t1-gold', true]),
    ['gpt-5.5', 'Bearer key-of-t2-undefined', false],
  ]);
  const kept = [await third.runs.timeline(workflowRunId), wire.requests.map(({ raw }) => raw)];
  expect(JSON.stringify(kept)).not.toMatch(/key-of|gold/);
});

test('a key is asked for again, so a changed one is used at the resume', async () => {
  let key = 'old';
  const { ask, approvals, runs } = await desk(onOpenAi(async () => key));
  wire.reply({ calls: [{ name: 'refund', arguments: ORDER }] }, 'Done');
  const { approvalId, workflowRunId } = await failure(ask());
  key = 'new';
  await approvals.approve(approvalId, { approver: bob });
  await runs.resume(workflowRunId);
  expect(sent().map(([, header]) => header)).toEqual(['Bearer old', 'Bearer new']);
});

test('nothing is sent without a key, or to a model that policy denies', async () => {
  const { ask } = await desk(onOpenAi(() => null));
  expect(await failure(ask())).toMatchObject({ name: 'ProviderException' });
  expect(await failure(ask({ model: 'o9' }))).toMatchObject({ reasonCode: 'model-not-allowed' });
  expect(await failure(ask({ model: 'default' }))).toMatchObject({
    name: 'ConfigurationException',
  });
  expect(await failure(ask({ system: 7 }))).toMatchObject({ name: 'UsageException' });
  expect(wire.requests).toEqual([]);
});

test('the answer cache tells models and system texts apart', async () => {
  const cache = new Map();
  const { ask, model } = await desk({
    cache,
    policy: allowAll({ allowedModels: ['m', 'n'] }),
    operation: { tools: [], cacheable: true },
  });
  model.otherwise(() => `answer ${model.requests.length}`);
  const answers = [];
  for (const options of [{}, { model: 'n' }, { system: 'Short.' }, { model: 'n' }])
    answers.push(await ask(options));
  expect(answers).toEqual(['answer 1', 'answer 2', 'answer 3', 'answer 2']);
});

test.each([
  [40, 'ok'],
  [Infinity, 'ok'],
  [39, 'limit-exceeded'],
  [undefined, 'limit-max-invalid'],
  [NaN, 'limit-max-invalid'],
  [Promise.resolve(40), 'limit-max-invalid'],
])("a refund of 40 under a caller's max of %s ends with %s", async (given, expected) => {
  const max = ({ principal, attributes }) => (principal.id === attributes.vip ? given : 0);
  const limits = [{ name: 'plan', per: 'tenant', amount: (i) => i.amount, max, windowMs: 1e6 }];
  const { ask, model } = await desk({ refund: { security: AUTO, limits } });
  model.calls('refund', ORDER).says('ok');
  const ending = ask({ attributes: { vip: 'ann' } }).catch(({ reasonCode }) => reasonCode);
  expect(await ending).toBe(expected);
});

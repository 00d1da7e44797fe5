import { expect, test } from '@jest/globals';
import { firstValueFrom, lastValueFrom, toArray } from 'rxjs';
import { DefaultPolicyEngine, PolicyDecision, ProviderException, runAs } from 'toolgate/standalone';
import { z } from 'zod';
import { allowAll, ann, bob, desk, failure, ORDER, until } from '../support/desk.js';

const open = (shop, input = 'Help') => runAs(ann, () => shop.resolve.stream(input));
const collect = (stream) => lastValueFrom(stream.pipe(toArray()));
const brief = (events) => events.map(({ type, data }) => (type === 'text' ? data.text : type));
const noIban = ({ enforcementPoint, result }) =>
  enforcementPoint === 'BEFORE_RESPONSE_RETURN' && /DE\d/.test(result)
    ? PolicyDecision.Deny('IBAN', 'iban')
    : PolicyDecision.Allow;

test('text, tools and the result arrive in order, without arguments or results', async () => {
  const shop = await desk();
  shop.model
    .replies({
      text: ['Let me ', 'look.'],
      calls: [{ name: 'lookup', input: { orderId: 'o1' } }],
      usage: { inputTokens: 3 },
    })
    .streams('It is ', 'paid.');
  const events = [];
  for await (const event of open(shop, async () => 'Help')) events.push(event);
  expect(brief(events)).toEqual([
    'Let me ',
    'look.',
    'tool-started',
    'tool-finished',
    'step',
    'It is ',
    'paid.',
    'result',
  ]);
  expect(events[3].data).toEqual({ toolName: 'lookup', toolCallId: 'call_1', isError: false });
  expect(events.at(-1).data).toMatchObject({
    result: 'It is paid.',
    steps: 2,
    usage: { inputTokens: 3 },
  });
  expect(JSON.stringify(events)).not.toMatch(/o1|total/);
});

test('streamToolData adds the input, and the result as policy left it', async () => {
  const rules = [
    { at: 'BEFORE_TOOL_RESULT_REINJECTION', decide: () => PolicyDecision.Redact('hidden') },
  ];
  const shop = await desk({ rules, operation: { streamToolData: true } });
  shop.model.calls('lookup', { orderId: 'o1' }).says('ok');
  expect((await collect(open(shop))).slice(0, 2)).toMatchObject([
    { data: { input: { orderId: 'o1' } } },
    { data: { result: 'hidden' } },
  ]);
});

test('a suspension ends the stream, and the resumed run streams too', async () => {
  const shop = await desk();
  shop.model.calls('refund', ORDER).streams('Paid', '.');
  const [{ type, data }] = await collect(open(shop));
  expect([type, await shop.runs.verifyChallenge(data.challenge)]).toEqual([
    'approval-required',
    data.workflowRunId,
  ]);
  await shop.approvals.approve(data.approvals[0].approvalId, { approver: bob });
  expect(brief(await collect(shop.runs.stream(data.workflowRunId)))).toEqual([
    'tool-started',
    'tool-finished',
    'step',
    'Paid',
    '.',
    'result',
  ]);
  expect(brief(await collect(shop.runs.stream(data.workflowRunId)))).toEqual([
    'tool-finished',
    'result',
  ]);
});

class Subclassed extends DefaultPolicyEngine {
  evaluate(context) {
    return noIban(context);
  }
}

test.each([
  ['a custom engine', { policy: noIban }],
  ['a subclass of the default engine', { policy: new Subclassed(allowAll()) }],
  ['a rule', { rules: [{ at: 'BEFORE_RESPONSE_RETURN', decide: noIban }] }],
])('%s that may read answers makes the stream buffer', async (_, options) => {
  const shop = await desk(options);
  shop.model
    .replies({ text: ['One ', 'moment.'], calls: [{ name: 'lookup' }] })
    .streams('All ', 'good.');
  expect(brief(await collect(open(shop)))).toEqual([
    'One moment.',
    'tool-started',
    'tool-finished',
    'step',
    'All good.',
    'result',
  ]);

  shop.model.streams('Your IBAN is D', 'E1').replies({ text: 'DE1', calls: [{ name: 'lookup' }] });
  for (const events of [await collect(open(shop)), await collect(open(shop))]) {
    expect(events).toMatchObject([{ type: 'failed', data: { reason: 'iban' } }]);
  }
});

test('an engine that reads no answers is asked before any text leaves', async () => {
  let closed = false;
  const evaluate = ({ enforcementPoint }) =>
    closed && enforcementPoint === 'BEFORE_RESPONSE_RETURN'
      ? PolicyDecision.Deny('Closed')
      : PolicyDecision.Allow;
  const shop = await desk({ policy: { evaluate, readsAnswers: false } });
  shop.model.otherwise(() => ({ text: ['a', 'b'] }));
  expect(brief(await collect(open(shop)))).toEqual(['a', 'b', 'result']);
  closed = true;
  expect(brief(await collect(open(shop)))).toEqual(['failed']);
});

test('a typed answer arrives only as the result', async () => {
  const shop = await desk({ operation: { returns: z.object({ n: z.number() }) } });
  shop.model.streams('{"n"', ':1}');
  expect(await collect(open(shop))).toMatchObject([{ type: 'result', data: { result: { n: 1 } } }]);
});

test('a failure after text has left is not retried, and serialises without its cause', async () => {
  const shop = await desk();
  shop.model.replies(({ onText }) => {
    onText('Half');
    throw new ProviderException('incomplete-stream', { cause: new Error('hunter2') });
  });
  const events = await collect(open(shop));
  expect([brief(events), shop.model.requests.length]).toEqual([['Half', 'failed'], 1]);
  expect(events[1].error.cause.message).toBe('hunter2');
  expect(shop.logs).toEqual([expect.stringMatching(/^A stream failed with ProviderException/)]);
  expect(JSON.parse(JSON.stringify(events[1]))).toEqual({
    type: 'failed',
    data: {
      error: 'ProviderException',
      reason: 'incomplete-stream',
      workflowRunId: expect.any(String),
      effectsMade: false,
    },
  });
});

test.each([
  ['unsubscribing', (stream) => firstValueFrom(stream)],
  [
    'leaving a for await',
    async (stream) => {
      for await (const event of stream) if (event.type === 'text') break;
    },
  ],
])('%s aborts the request', async (_, readOne) => {
  const shop = await desk();
  shop.model.replies(({ onText }) => (onText('a'), new Promise(() => {})));
  await readOne(open(shop));
  expect(await until(() => shop.events[0])).toMatchObject({
    type: 'run.failed',
    failure: { reason: 'aborted' },
  });
  expect(shop.model.requests[0].signal.aborted).toBe(true);
});

test('nothing runs before a subscription, and a second one does not run it again', async () => {
  const shop = await desk();
  shop.model.says('ok');
  const stream = open(shop);
  await new Promise((resolve) => setImmediate(resolve));
  expect(shop.model.requests).toEqual([]);
  await collect(stream);
  expect((await failure(collect(stream))).message).toMatch(/only once/);
});

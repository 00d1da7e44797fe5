import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { lastValueFrom, toArray } from 'rxjs';
import { OpenAiProvider } from 'toolgate/openai';
import { PolicyConfiguration, runAs } from 'toolgate/standalone';
import { z } from 'zod';
import { ann, AUTO, bob, desk, failure, ORDER, until } from '../support/desk.js';
import { sharedFile } from '../support/temp-store.js';
import { WIRE_APIS, WIRE_MODELS, WireServer } from '../support/wire-server.js';

let wire;
beforeAll(async () => {
  wire = await WireServer.start();
});
afterEach(() => {
  expect(wire.violations).toEqual([]);
  wire.reset();
});
afterAll(() => wire.close());

const OTHER = { ...ORDER, orderId: 'o2' };
const refund = { name: 'refund', arguments: ORDER, id: 'reused' };
const on = (api, { operation, ...options } = {}) => ({
  providers: { [api]: wire.provider(api) },
  policy: PolicyConfiguration.preview(),
  operation: { model: WIRE_MODELS[api], system: 'Be kind.', ...operation },
  ...options,
});
const historyOf = ({ body }) => JSON.stringify(body.input ?? body.messages);

describe.each(WIRE_APIS)('through the %s API', (api) => {
  test('each request extends the one before, across two approvals, a restart and a new message', async () => {
    const file = sharedFile();
    const options = () =>
      on(api, {
        operation: { returns: z.object({ paid: z.number(), note: z.string().optional() }) },
      });
    wire.reply(
      {
        calls: [
          { name: 'lookup', arguments: '' },
          { name: 'lookup', arguments: '{"a":' },
        ],
        reasoning: 'first thought',
      },
      { calls: [refund], reasoning: 'second thought' },
      { calls: [{ ...refund, arguments: OTHER }] },
      '{"paid":2,"note":null}',
      '```json\n{"paid":0}\n```',
    );
    const before = await file.desk(options());
    const first = await failure(before.ask({ conversationId: 'c' }));
    await before.toolgate.close();

    const { approvals, runs, ask, refunds } = await file.desk(options());
    await approvals.approve(first.approvalId, { approver: bob });
    const second = await failure(runs.resume(first.workflowRunId));
    await approvals.approve(second.approvalId, { approver: bob });
    expect(await runs.resume(first.workflowRunId)).toEqual({ paid: 2 });
    expect(await ask({ conversationId: 'c' })).toEqual({ paid: 0 });
    expect([before.lookups, refunds]).toEqual([[{}], [ORDER, OTHER]]);

    expect(wire.requests).toHaveLength(5);
    expect(wire.requests[0].outputSchema).toMatchObject({ type: 'object' });
    expect(wire.requests[4].raw).toContain('second thought');
    const rest = ({ body: { input, messages, ...others } }) => JSON.stringify(others);
    wire.requests.slice(1).forEach((request, index) => {
      const earlier = wire.requests[index];
      expect(historyOf(request).startsWith(historyOf(earlier).slice(0, -1))).toBe(true);
      expect(rest(request)).toBe(rest(earlier));
    });
  });

  test('retries happen in one layer', async () => {
    wire.handler = () => ({ status: 503, headers: { 'retry-after-ms': '1' } });
    const { ask } = await desk(on(api));
    expect([(await failure(ask())).status, wire.requests.length]).toEqual([503, 3]);
  });

  test.each(WIRE_APIS.filter((other) => other !== api))(
    'a fallback to %s takes over in mid-run',
    async (other) => {
      wire.reply(
        { calls: [refund], reasoning: 'private thought' },
        { status: 401 },
        { calls: [{ name: 'lookup', id: 'reused' }] },
        'ok',
      );
      const { ask, refunds } = await desk({
        ...on(api, { operation: { model: undefined }, refund: { security: AUTO } }),
        providers: { [api]: wire.provider(api), [other]: wire.provider(other) },
        models: {
          default: {
            provider: api,
            model: WIRE_MODELS[api],
            fallbacks: [{ provider: other, model: WIRE_MODELS[other] }],
          },
        },
      });
      expect([await ask(), refunds.length]).toEqual(['ok', 1]);
      expect(wire.requests.map((request) => request.api)).toEqual([api, api, other, other]);
      expect(wire.requests[2].messages.at(-1).results[0].content).toBe('{"refundId":"r1"}');
      expect(wire.requests[2].raw).not.toContain('private thought');
    },
  );

  test('a stream that just stops runs nothing and is no answer', async () => {
    wire.reply({ text: 'Refunding', calls: [refund], cut: 'end' });
    const { resolve, refunds } = await desk(on(api, { refund: { security: AUTO } }));
    const events = await lastValueFrom(runAs(ann, () => resolve.stream('Help')).pipe(toArray()));
    expect([events.at(-1).data.reason, refunds]).toEqual(['incomplete-stream', []]);
  });

  test('unsubscribing closes the connection', async () => {
    wire.reply({ text: 'Hello', cut: 'hang' });
    const { resolve, events } = await desk(on(api));
    for await (const event of runAs(ann, () => resolve.stream('Help')))
      if (event.type === 'text') break;
    await wire.requests[0].closed;
    expect((await until(() => events[0])).failure.reason).toBe('aborted');
  });
});

test("a changed system prompt drops a conversation's Anthropic thinking", async () => {
  const file = sharedFile();
  wire.reply({ text: 'Hi', reasoning: 'bound thought' }, 'ok', 'ok');
  for (const system of ['One.', 'One.', 'Two.']) {
    await (
      await file.desk(on('anthropic', { operation: { system } }))
    ).ask({ conversationId: 'c' });
  }
  expect(wire.requests.map(({ raw }) => raw.includes('bound thought'))).toEqual([
    false,
    true,
    false,
  ]);
});

test('a server that takes no JSON Schema format is asked in the prompt', async () => {
  const message = "'response_format.type' must be 'json_object' or 'text'";
  wire.reply({ status: 400, body: { error: { message } } }, '{"n":1}');
  const { ask } = await desk(
    on('chat', { operation: { tools: [], returns: z.object({ n: z.number() }) } }),
  );
  expect(await ask()).toEqual({ n: 1 });
  expect([wire.requests[1].outputSchema, wire.requests[1].system]).toEqual([
    undefined,
    expect.stringContaining('JSON Schema'),
  ]);
});

test("a PDF's URL is refused before it is sent to OpenAI's Chat Completions", async () => {
  const provider = new OpenAiProvider({
    apiKey: 'k',
    api: 'chat',
    fetch: () => Promise.reject(new Error('sent')),
  });
  const { ask } = await desk({ ...on('chat'), providers: { chat: provider } });
  const error = await failure(
    ask({ attachments: [{ mediaType: 'application/pdf', url: 'https://example.com/a.pdf' }] }),
  );
  expect(error.message).toContain('only as data');
});

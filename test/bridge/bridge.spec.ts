import Anthropic from '@anthropic-ai/sdk';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import OpenAI from 'openai';
import { defineTool, FunctionParameter, runAs, ToolResult } from 'toolgate/standalone';
import { allowAll, ann, AUTO, bob, desk, failure, ORDER } from '../support/desk.js';
import { sharedFile } from '../support/temp-store.js';
import { WIRE_APIS, WIRE_MODELS, WireServer } from '../support/wire-server.js';

let wire;
beforeAll(async () => void (wire = await WireServer.start()));
beforeEach(() => wire.reset());
afterAll(() => wire.close());

const HELLO = { role: 'user', content: 'Help' };
const REFUND = { name: 'refund', arguments: ORDER };
const BOTH = { functions: ['lookup', 'refund'] };
const select = (toolgate, options = BOTH, principal = ann) =>
  runAs(principal, () =>
    toolgate.functions.select(Array.isArray(options) ? options : { trust: 'trusted', ...options }),
  );

/** The user's own SDK client. */
function send(api, { tools, messages = [HELLO], stream, method = 'create' }) {
  const settings = { apiKey: 'test-key', maxRetries: 0 };
  const shared = { model: WIRE_MODELS[api], tools, stream };
  if (api === 'anthropic') {
    const client = new Anthropic({ ...settings, baseURL: wire.url });
    return client.messages[method]({ ...shared, messages, max_tokens: 100 });
  }
  const client = new OpenAI({ ...settings, baseURL: `${wire.url}/v1` });
  return api === 'chat'
    ? client.chat.completions[method]({ ...shared, messages })
    : client.responses[method]({ ...shared, input: messages });
}

describe.each(WIRE_APIS)('on %s', (api) => {
  async function ask(toolgate, scripted, { options, parse, ...request } = {}) {
    const selection = (await select(toolgate, options))[api];
    wire.reply(scripted);
    return selection.parse(await send(api, { tools: selection.tools, ...request }), parse);
  }

  /** Appends the messages, and gives the results that the service read from them. */
  async function resultsSeen(reply, results) {
    wire.reply('Done');
    await send(api, { messages: [HELLO, ...reply.messages, ...results] });
    return wire.requests.at(-1).messages.at(-1).results;
  }

  test.each([false, true])('every call gets one result (stream: %s)', async (stream) => {
    const { toolgate, refunds } = await desk({ refund: { security: AUTO } });
    const calls = [
      { id: 'a', ...REFUND },
      { id: 'b', name: 'lookup', arguments: { orderId: 7 } },
      { id: 'c', name: 'invented' },
      { id: 'd', name: 'lookup', arguments: { orderId: 'o1' } },
    ];
    const pieces = [];
    const reply = await ask(
      toolgate,
      { text: ['One ', 'moment'], reasoning: 'Hm', calls },
      { stream, parse: { onText: (text) => pieces.push(text) } },
    );
    expect(wire.requests[0].tools.map(({ name }) => name)).toEqual(['lookup', 'refund']);
    expect(pieces).toEqual(stream ? ['One ', 'moment'] : ['One moment']);
    expect(reply).toMatchObject({ text: 'One moment', done: false, usage: { inputTokens: 10 } });
    expect(reply.calls).toEqual([
      { id: 'a', name: 'refund', input: ORDER },
      { id: 'd', name: 'lookup', input: { orderId: 'o1' } },
    ]);
    expect(reply.invalidCalls.map(({ id }) => id)).toEqual(['b', 'c']);
    expect(refunds).toEqual([]);

    expect(await resultsSeen(reply, await reply.execute())).toMatchObject([
      { callId: 'a', content: '{"refundId":"r1"}' },
      { callId: 'b', content: expect.stringContaining('orderId') },
      { callId: 'c', content: expect.stringContaining('not available') },
      { callId: 'd', content: '{"total":100}' },
    ]);
    expect(refunds).toEqual([ORDER]);
  });

  test('schemas suit the model, and a renamed field reaches the function as declared', async () => {
    const inputType = { type: 'object', properties: { $top: { type: 'string', maxLength: 5000 } } };
    const { toolgate, refunds } = await desk({ refund: { security: AUTO, inputType } });
    const shown = async (model?: string) => {
      wire.reply('ok');
      await send(api, {
        tools: (await select(toolgate, { functions: ['refund'], model }))[api].tools,
      });
      return wire.requests.at(-1).tools[0].parameters['properties'];
    };
    expect(await shown('gpt-5.5')).toEqual(inputType.properties);
    const [[name, field]] = Object.entries(await shown());
    expect(name).toMatch(/^\w+$/);
    expect(field).not.toHaveProperty('maxLength');

    const reply = await ask(toolgate, { calls: [{ name: 'refund', arguments: { [name]: '3' } }] });
    expect(reply.calls[0].input).toEqual({ $top: '3' });
    await resultsSeen(reply, await reply.execute());
    expect(refunds).toEqual([{ $top: '3' }]);
    expect(wire.requests.at(-1).messages[1].calls[0].arguments).toBe(`{"${name}":"3"}`);
  });

  test('the user can answer the calls instead', async () => {
    const { toolgate, refunds } = await desk();
    const reply = await ask(toolgate, { calls: [REFUND, { name: 'refund' }] });
    const results = await reply.answer(({ input }) => ({ paid: input.amount }));
    expect((await resultsSeen(reply, results)).map(({ content }) => content)).toEqual([
      '{"paid":40}',
      expect.stringContaining('amount'),
    ]);
    expect(refunds).toEqual([]);
  });

  test('nothing selected sends no tools, and runs none', async () => {
    const { toolgate, refunds } = await desk({ refund: { security: AUTO } });
    const reply = await ask(toolgate, { calls: [REFUND] }, { options: {} });
    expect(wire.requests[0].body).not.toHaveProperty('tools');
    expect(reply.calls).toEqual([]);
    expect(JSON.stringify(await reply.execute())).toContain('not available');
    expect(refunds).toEqual([]);
  });

  test('an answer is done, and has nothing to execute', async () => {
    const reply = await ask((await desk()).toolgate, 'Hello');
    expect(reply).toMatchObject({ text: 'Hello', done: true, calls: [] });
    expect(await reply.execute()).toEqual([]);
  });

  test.each([
    [{ stop: 'truncated' }, false, 'truncated'],
    [{ stop: 'truncated' }, true, 'truncated'],
    [{ stop: 'refused' }, false, 'refused'],
    [{ cut: 'end' }, true, 'incomplete-stream'],
    [{ cut: 'reset' }, true, 'incomplete-stream'],
  ])('%j (stream: %s) is a typed error', async (how, stream, expected) => {
    const { toolgate } = await desk();
    const error = await failure(ask(toolgate, { calls: [REFUND], ...how }, { stream }));
    expect(error).toMatchObject({ name: 'ProviderException', failure: expected });
  });

  test('another instance gets the results after approval', async () => {
    const file = sharedFile();
    const [first, second] = [await file.desk(), await file.desk()];
    const reply = await ask(first.toolgate, { calls: [{ id: 'a', ...REFUND }] });
    const { name, approvalId, workflowRunId } = await failure(reply.execute());
    expect(name).toBe('ApprovalSuspendedException');
    expect(await failure(reply.execute())).toMatchObject({ approvalId });

    await second.approvals.approve(approvalId, { approver: bob });
    const results = await second.toolgate.functions.resume(workflowRunId, { api });
    expect(await resultsSeen(reply, results)).toMatchObject([{ content: '{"refundId":"r1"}' }]);
    expect(await reply.execute()).toEqual(results);
    expect([...first.refunds, ...second.refunds]).toEqual([ORDER]);
  });
});

const completion = (...calls) => ({
  choices: [
    {
      finish_reason: 'tool_calls',
      message: { tool_calls: calls.map((call, i) => ({ id: `call_${i}`, function: call })) },
    },
  ],
});

test.each(['chat', 'anthropic'])("reads the %s SDK's stream helper", async (api) => {
  const selection = (await select((await desk()).toolgate))[api];
  wire.reply({ calls: [REFUND] });
  const reply = await selection.parse(send(api, { tools: selection.tools, method: 'stream' }));
  expect(reply.calls).toMatchObject([{ name: 'refund', input: ORDER }]);
});

test("what the Responses SDK's parse helper adds is not replayed", async () => {
  const { responses } = await select((await desk()).toolgate);
  wire.reply({ text: 'One moment', reasoning: 'Hm', calls: [REFUND] });
  const parsed = await send('responses', { tools: responses.tools, method: 'parse' });
  expect(JSON.stringify(parsed.output)).toContain('"parsed_arguments"');
  const { messages } = await responses.parse(parsed);
  expect(messages).toHaveLength(3);
  expect(JSON.stringify(messages)).not.toContain('"parsed');
});

test('one reply writes once, and another with the same call ids writes again once it is confirmed', async () => {
  const { toolgate, refunds } = await desk({ refund: { security: AUTO } });
  const { chat } = await select(toolgate);
  const raw = completion(REFUND);
  const reply = await chat.parse(raw);
  const results = await Promise.all([reply.execute(), reply.execute()]);
  results.push(await (await chat.parse(raw)).execute());
  expect(results.map(([{ content }]) => content)).toEqual(Array(3).fill('{"refundId":"r1"}'));
  const again = await failure((await chat.parse(completion(REFUND))).execute());
  expect([again.approvals[0].kind, refunds.length]).toEqual(['confirmation', 1]);
  await toolgate.approvals.confirm(again.approvalId, { by: ann });
  await toolgate.runs.resume(again.workflowRunId);
  expect(refunds).toHaveLength(2);
});

test('a pending write is waited for, and is not made again', async () => {
  const execute = () => ToolResult.Pending({ timeoutMs: 60_000 });
  const { toolgate, runs, refunds } = await desk({ refund: { security: AUTO, execute } });
  const reply = await (await select(toolgate)).chat.parse(completion(REFUND));
  const { workflowRunId, effects } = await failure(reply.execute());
  expect(await failure(reply.execute())).toMatchObject({ name: 'RunPendingException' });
  await runs.complete(effects[0].idempotencyKey, 'paid');
  const results = await toolgate.functions.resume(workflowRunId, { api: 'chat' });
  expect(results).toMatchObject([{ content: 'paid' }]);
  expect([await reply.execute(), refunds]).toEqual([results, [ORDER]]);
});

test('an idempotency key names a reply across selections', async () => {
  const { toolgate, refunds } = await desk({ refund: { security: AUTO } });
  for (let i = 0; i < 2; i++) {
    const { chat } = await select(toolgate);
    await (await chat.parse(completion(REFUND), { idempotencyKey: 'job-1' })).execute();
  }
  expect(refunds).toHaveLength(1);
});

test('exposure follows the caller and the policy', async () => {
  const { toolgate } = await desk();
  const reader = { ...ann, permissions: ['order.read'] };
  const selection = await select(toolgate, BOTH, reader);
  expect(selection.names).toEqual(['lookup']);
  expect((await selection.chat.parse(completion(REFUND))).calls).toEqual([]);

  const strict = (await desk({ policy: allowAll({ allowedTools: ['lookup'] }) })).toolgate;
  expect((await failure(select(strict))).name).toBe('PolicyViolationException');
  expect((await select(strict, { ...BOTH, onDenied: 'continue' })).names).toEqual(['lookup']);
});

test('a selected object gives DTO instances under its own name', async () => {
  class Place {
    @FunctionParameter({ description: 'A city' }) city!: string;
  }
  const weather = defineTool({
    name: 'weather.now',
    description: 'The weather',
    inputType: Place,
    security: AUTO,
    execute: () => 'Fine',
  });
  const policy = allowAll({ allowedTools: ['*'] });
  const { toolgate } = await desk({ tools: [weather], policy });
  const { chat } = await select(toolgate, { functions: [weather] });
  const { name } = chat.tools[0].function;
  expect(name).toMatch(/^[\w-]+$/);
  const [call] = (await chat.parse(completion({ name, arguments: '{"city":"Oslo"}' }))).calls;
  expect(call).toEqual({ id: 'call_0', name: 'weather.now', input: expect.any(Place) });

  const impostor = { ...weather, inputType: { type: 'object' } };
  await expect(select(toolgate, { functions: [impostor] })).rejects.toThrow('another inputType');
});

test('a tool that one API would refuse fails only on that API', async () => {
  const inputType = { type: 'object', properties: { parent: { $ref: '#' } } };
  const selection = await select((await desk({ lookup: { inputType, strict: true } })).toolgate);
  expect(selection.chat.tools).toHaveLength(2);
  expect(() => selection.anthropic.tools).toThrow('cannot be strict');
});

test('misuse is a clear error', async () => {
  const { toolgate, model, ask } = await desk();
  await expect(select(toolgate, { functions: ['refnd'] })).rejects.toThrow('Did you mean "refund"');
  await expect(select(toolgate, { mcpServices: ['files'] })).rejects.toThrow('"files"');
  await expect(select(toolgate, ['refund'])).rejects.toThrow('select() takes');

  const { chat, anthropic } = await select(toolgate);
  const raw = completion(REFUND);
  await expect(chat.parse(Promise.resolve(raw))).rejects.toThrow('Await');
  await expect(chat.parse({ choices: [...raw.choices, ...raw.choices] })).rejects.toThrow('`n`');
  await expect(anthropic.parse(raw)).rejects.toMatchObject({ failure: 'invalid-response' });

  model.calls('refund', ORDER);
  const { workflowRunId } = await failure(ask());
  const resumed = toolgate.functions.resume(workflowRunId, { api: 'chat' });
  await expect(resumed).rejects.toThrow('runs.resume');
});

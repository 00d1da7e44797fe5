import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, jest, test } from '@jest/globals';
import { lastValueFrom, toArray } from 'rxjs';
import { ProviderException, runAs, ToolResult } from 'toolgate/standalone';
import { FakeModel } from 'toolgate/testing';
import { z } from 'zod';
import { allowAll, ann, AUTO, bob, desk, failure, ORDER, until } from '../support/desk.js';

const collect = (stream) => lastValueFrom(stream.pipe(toArray()));
const streamOf = (shop) => collect(runAs(ann, () => shop.resolve.stream('Help')));
const brief = (events) => events.map(({ type, data }) => (type === 'text' ? data.text : type));
const finished = (events) =>
  events.filter(({ type }) => type === 'tool-finished').map(({ data }) => data);

describe('a reply that cannot be used', () => {
  test.each([
    ['empty', { text: '' }],
    ['invisible', { text: '\u200b' }],
    ['blank', { text: [' ', '\n'] }],
    ['malformed', { stop: 'malformed', calls: [{ name: 'lookup' }] }],
    ['a call as JSON', { text: ['{"name": "loo', 'kup", "arguments": {}}'] }],
    ['a fenced call', { text: ['``', '`json\n[{"name":"lookup","parameters":{}}]\n```'] }],
    ['a call in Chat form', { text: '{"type":"function","function":{"name":"lookup"}}' }],
    ['a call in tags', { text: ['<tool_call>', '{"name":"lookup"', '}</tool_call>'] }],
    ['a call in a Python list', { text: ['[loo', 'kup(orderId="o1")]'] }],
    ['a call as code', { text: '```tool_code\nprint(default_api.lookup(orderId="o1"))\n```' }],
    ['a marked call', { text: '[TOOL_CALLS]lookup{"orderId":"o1"}' }],
  ])('%s is asked for again, is counted, and never reaches the stream', async (_, reply) => {
    const shop = await desk();
    shop.model.replies({ ...reply, usage: { outputTokens: 7 } }).says('ok');
    const events = await streamOf(shop);
    expect([brief(events), shop.lookups]).toEqual([['step', 'ok', 'result'], []]);
    expect(events.at(-1).data.usage.outputTokens).toBeGreaterThanOrEqual(7);
    expect(shop.model.requests[1].messages.map(({ role }) => role)).toEqual(['user', 'user']);
  });

  test('fails the run once the repairs are used up, and a forced tool stays forced', async () => {
    const { model, ask } = await desk({ operation: { toolChoice: { tool: 'lookup' } } });
    model.otherwise(() => '');
    expect(await failure(ask())).toMatchObject({ failure: 'invalid-answer' });
    expect(model.requests.map(({ toolChoice }) => toolChoice)).toEqual(
      Array(3).fill({ tool: 'lookup' }),
    );
  });

  test.each([
    '{"name": "Ann", "arguments": 2}',
    '{"name": "lookup", "calls": 14, "errors": 0}',
    'Send {"name": "lookup", "arguments": {}} to use it.',
    '<b>lookup</b> found nothing',
    '[lookup](https://example.com/lookup)',
  ])('%s is an answer', async (text) => {
    const shop = await desk();
    shop.model.streams(text.slice(0, 3), text.slice(3));
    const events = await streamOf(shop);
    expect([brief(events.slice(0, -1)).join(''), events.at(-1).data.result]).toEqual([text, text]);
  });

  test('a valid typed answer is one, even if it looks like a call', async () => {
    const { model, ask } = await desk({ operation: { returns: z.object({ name: z.string() }) } });
    model.says({ name: 'lookup' });
    expect(await ask()).toEqual({ name: 'lookup' });
  });
});

describe('the model timeout', () => {
  const bounds = { modelTimeoutMs: 400 };
  async function busy({ onActivity }) {
    for (let beat = 0; beat < 40; beat++) await sleep(15).then(onActivity);
    return 'done';
  }

  test('spares a reply that is slow but alive', async () => {
    const { model, ask } = await desk({ bounds });
    model.replies(busy);
    expect([await ask(), model.requests.length]).toEqual(['done', 1]);
  });

  test('after a silence the request is made as a stream, which can show signs of life', async () => {
    const { model, ask } = await desk({ bounds });
    model.otherwise((request) => (request.onText ? busy(request) : new Promise(() => {})));
    expect([await ask(), model.requests.length]).toEqual(['done', 2]);
  });
});

describe('a history that a service refuses', () => {
  const chat = { conversationId: 'c' };
  const sent = ({ messages }) => JSON.stringify(messages);

  test('loses its oldest exchanges until it fits, and none of them is deleted', async () => {
    const { model, ask, logs } = await desk();
    let window = 8;
    model.otherwise(({ messages }) => {
      if (messages.length > window) throw new ProviderException('context-length');
      return 'answer';
    });
    for (let n = 0; n < 12; n++) expect(await ask(chat, ann, `message ${n}`)).toBe('answer');
    expect(sent(model.requests.at(-1))).toMatch(/message 10.*message 11/);
    expect(logs.at(-1)).toMatch(/less of its conversation/);
    window = Infinity;
    await ask(chat);
    expect(sent(model.requests.at(-1))).toContain('message 0');
  });

  test.each([
    ['a filter', () => Promise.reject(new ProviderException('refused', { status: 400 }))],
    ['the model', () => ({ stop: 'refused' })],
  ])(
    'a result that %s refuses does not end the conversation, or reach a fallback',
    async (_, no) => {
      const spare = new FakeModel();
      const fake = new FakeModel();
      const { ask, runs } = await desk({
        providers: { fake, spare },
        models: {
          m: { provider: 'fake', model: 'm', fallbacks: [{ provider: 'spare', model: 'm' }] },
        },
        policy: allowAll({ allowedProviders: ['fake', 'spare'] }),
        refund: { security: AUTO, execute: () => 'rude words' },
      });
      fake
        .calls('refund', ORDER)
        .otherwise((request) => (/rude/.test(sent(request)) ? no() : 'ok'));
      const refusal = await failure(ask(chat));
      expect([refusal.failure, (await runs.get(refusal.workflowRunId)).effects.length]).toEqual([
        'refused',
        1,
      ]);
      expect([await ask(chat), spare.requests]).toEqual(['ok', []]);
      expect(sent(fake.requests.at(-1))).toContain('The call succeeded');
    },
  );

  test('a model that refuses the new message is not asked again without its context', async () => {
    const { model, ask } = await desk();
    model.says('hello').replies({ stop: 'refused' });
    await ask(chat);
    expect([(await failure(ask(chat))).failure, model.requests.length]).toEqual(['refused', 2]);
  });
});

describe('a stream', () => {
  async function decided(options) {
    const shop = await desk(options);
    shop.model.calls(
      ['yes', 'no'].map((id) => ({ id, name: 'refund', input: { ...ORDER, orderId: id } })),
    );
    shop.model.says('ok');
    const [{ data }] = await streamOf(shop);
    await shop.approvals.approve(data.approvals[0].approvalId, { approver: bob });
    await shop.approvals.reject(data.approvals[1].approvalId, { approver: bob });
    return { ...shop, id: data.workflowRunId };
  }

  test.each([
    ['it continues the run', false, false],
    ["it shows tools' data", false, true],
    ['someone else has continued it', true, false],
  ])('settles each call that waited, when %s', async (_, isDone, streamToolData) => {
    const { runs, id } = await decided({ operation: { streamToolData } });
    if (isDone) await runs.resume(id);
    const settled = finished(await collect(runs.stream(id)));
    expect(settled.sort((a, b) => a.toolCallId.localeCompare(b.toolCallId))).toMatchObject([
      { toolCallId: 'no', isError: true, outcome: 'not-run' },
      { toolCallId: 'yes', isError: false },
    ]);
  });

  test('settles a write whose outcome is unknown before it fails', async () => {
    const execute = () => Promise.reject(new Error('lost'));
    const shop = await desk({ refund: { security: AUTO, execute } });
    shop.model.calls('refund', ORDER);
    const events = await streamOf(shop);
    expect(brief(events)).toEqual(['tool-started', 'tool-finished', 'failed']);
    expect(events[1].data).toMatchObject({ isError: true, outcome: 'unknown' });
  });

  test('has a heartbeat while the model thinks', async () => {
    const shop = await desk();
    let answer;
    shop.model.replies(() => new Promise((resolve) => (answer = resolve)));
    const real = globalThis.setTimeout;
    const timers = jest
      .spyOn(globalThis, 'setTimeout')
      .mockImplementation((run, ms, ...args) => real(run, ms === 15_000 ? 5 : ms, ...args));
    const types = [];
    runAs(ann, () => shop.resolve.stream('Help')).subscribe(({ type }) => types.push(type));
    timers.mockRestore();
    await until(() => answer && types.length >= 2);
    answer('ok');
    await until(() => types.includes('result'));
    expect([...new Set(types)]).toEqual(['heartbeat', 'text', 'result']);
  });
});

describe('a tool that is a generator', () => {
  test.each([
    ['what it returns', 'receipt', '"receipt"'],
    ['all that it yields', undefined, '[{"status":"starting"},{"status":"done"}]'],
  ])('runs to its end, and the model gets %s', async (_, returned, expected) => {
    let paid = 0;
    async function* execute() {
      yield { status: 'starting' };
      paid++;
      yield { status: 'done' };
      return returned;
    }
    const { model, ask } = await desk({ refund: { security: AUTO, execute } });
    model.calls('refund', ORDER).says('ok');
    await ask();
    const { content } = model.lastResults[0];
    expect([paid, returned ? JSON.stringify(content) : content]).toEqual([1, expected]);
  });

  test('can end in a ToolResult, and can be held by one', async () => {
    function* declines() {
      yield 'checking';
      yield ToolResult.PermanentFailure('Declined');
    }
    const { model, ask } = await desk({
      lookup: { execute: () => ToolResult.Success(declines()) },
    });
    model.calls('lookup').says('ok');
    await ask();
    expect(model.lastResults).toMatchObject([{ isError: true, content: 'Declined' }]);
  });

  test('that throws half-way has an unknown outcome, and one that never ends is stopped', async () => {
    function* breaks() {
      yield 'started';
      throw new Error('lost');
    }
    function* endless() {
      for (;;) yield 1;
    }
    const { model, ask } = await desk({
      lookup: { execute: endless },
      refund: { security: AUTO, execute: breaks },
    });
    model.calls('lookup').calls('refund', ORDER);
    expect((await failure(ask())).name).toBe('ToolOutcomeUnknownException');
    expect(model.lastResults).toMatchObject([{ isError: true }]);
  });
});

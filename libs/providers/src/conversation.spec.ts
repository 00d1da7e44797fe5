import { describe, expect, test } from '@jest/globals';
import { WIRE_APIS } from '../../../test/support/wire-server.js';
import {
  exchange,
  modelRequest,
  user,
  useWireServer,
  weatherTool,
} from '../../../test/support/wire-server-fixtures.js';

const server = await useWireServer();
const call = (id: string, args = '{}', name = 'weather') => ({ id, name, arguments: args });
const idsOf = (request) => request.messages.flatMap((m) => m.calls ?? []).map(({ id }) => id);

describe.each(WIRE_APIS)('%s', (api) => {
  const provider = server.provider(api);
  const send = async (overrides) => {
    server.reply('ok');
    await provider.generate(modelRequest(api, overrides));
    return server.requests.at(-1);
  };

  test.each([false, true])(
    'a tool conversation replays its reasoning (streamed: %s)',
    async (stream) => {
      const pieces = [];
      const onText = stream ? (piece) => pieces.push(piece) : undefined;
      const calls = [call('a', '{"city":"Paris"}'), call('b', '{"city":"東京"}')];
      const usage = { input: 100, output: 7, cached: 60 };
      server.reply({ text: ['Let me ', 'look.'], reasoning: 'opaque thought', calls, usage });
      const reply = await provider.generate(modelRequest(api, { onText }));
      expect(reply).toMatchObject({
        text: 'Let me look.',
        calls,
        stop: 'calls',
        usage: { inputTokens: 100, outputTokens: 7, cacheReadTokens: 60 },
      });
      expect(pieces).toEqual(stream ? ['Let me ', 'look.'] : []);

      const next = await send({ messages: [user('Hi'), ...exchange(reply)] });
      expect(next.system).toBe('Be brief.');
      expect(next.raw).toContain('opaque thought');
      expect(next.messages).toMatchObject([
        { role: 'user', text: 'Hi' },
        { role: 'assistant', text: 'Let me look.', calls },
        { role: 'tool', results: [{ callId: 'a', content: 'result 0' }, { callId: 'b' }] },
      ]);
    },
  );

  test('a changed prefix drops only the reasoning that it invalidates', async () => {
    server.reply({ reasoning: 'opaque thought', calls: [call('a')] });
    const reply = await provider.generate(modelRequest(api));
    const next = await send({
      messages: [user('Hi'), ...exchange(reply, { prefixChanged: true })],
    });
    expect(next.raw.includes('opaque thought')).toBe(api !== 'anthropic');
    expect(idsOf(next)).toEqual(['a']);
  });

  test('each request starts with the bytes of the one before, whatever the call ids', async () => {
    const ids = ['a', 'a', 'tg0000001', '', 'functions.weather:0 é', 'x'.repeat(200), 'a'];
    const messages: object[] = [user('Hi')];
    let before = await send({ messages });
    for (const id of ids) {
      messages.push(...exchange({ calls: [call(id), call(id)] }));
      const next = await send({ messages });
      expect(next.raw.startsWith(before.raw.slice(0, -2))).toBe(true);
      before = next;
    }
    expect(new Set(idsOf(before)).size).toBe(ids.length * 2);
    expect((await send({ messages: structuredClone(messages) })).raw).toBe(before.raw);

    const trimmed = [user('Hi'), ...messages.slice(3)];
    const cached = await send({ messages: trimmed });
    expect((await send({ messages: structuredClone(trimmed) })).raw).toBe(cached.raw);
  });

  test.each([
    ['{"a":', '{}'],
    ['', '{}'],
    ['null', '{}'],
    ['[1]', '{}'],
    ['"{\\"n\\":2}"', '{"n":2}'],
    ['['.repeat(20_000) + ']'.repeat(20_000), '{}'],
  ])('broken arguments replay as an object (%#)', async (args, replayed) => {
    const messages = [user('Hi'), ...exchange({ calls: [call('a', args, 'no.such tool')] })];
    expect((await send({ messages })).messages[1]).toMatchObject({
      calls: [{ arguments: replayed }],
    });
  });

  test('very deep arguments do not stop the next request', async () => {
    const args = '{"a":'.repeat(20_000) + '1' + '}'.repeat(20_000);
    const messages = [user('Hi'), ...exchange({ calls: [call('a', args)] })];
    expect(idsOf(await send({ messages }))).toEqual(['a']);
  });

  test('lone surrogates are replaced, and text that only looks like one is kept', async () => {
    const text = 'cut \ud83d, whole 😀, written \\ud83d, both \\\udc00';
    const request = await send({
      system: text,
      tools: [{ ...weatherTool, description: text }],
      messages: [user(text), ...exchange({ text, calls: [call('a', '{"\\ud83d":"\\ud83d"}')] })],
    });
    expect(request.system).toBe(text.toWellFormed());
    expect(request.messages[0]).toMatchObject({ text: text.toWellFormed() });
  });

  test('empty turns and consecutive user turns are accepted', async () => {
    server.reply({ reasoning: 'only a thought' });
    const silent = await provider.generate(modelRequest(api));
    expect(silent).toMatchObject({ text: '', stop: 'end' });
    const messages = [
      user(''),
      ...exchange({}),
      user('a'),
      ...exchange(silent),
      user('b'),
      ...exchange({ text: '\n\n', calls: [call('a')] }),
      user('c'),
    ];
    const roles = (await send({ system: '', messages })).messages.map(({ role }) => role);
    expect(roles).toEqual(['user', 'user', 'user', 'assistant', 'tool', 'user']);
  });

  test('history with calls needs no tools, and tool settings are then left out', async () => {
    const { body } = await send({
      tools: [],
      toolChoice: 'none',
      providerOptions: { parallel_tool_calls: false },
      messages: [user('Hi'), ...exchange({ calls: [call('a')] })],
    });
    expect(body).not.toHaveProperty('tools');
  });

  test('images and PDFs are sent in the API’s own form', async () => {
    const attachments = [
      { mediaType: 'image/png', data: 'aW1n' },
      { mediaType: 'image/jpeg', url: 'https://example.com/a.jpg' },
      { mediaType: 'application/pdf', data: 'cGRm', filename: 'a.pdf' },
    ];
    const { body } = await send({ system: '', messages: [{ ...user('Look'), attachments }] });
    const [png, pdf] = ['data:image/png;base64,aW1n', 'data:application/pdf;base64,cGRm'];
    const expected = {
      chat: [
        { type: 'image_url', image_url: { url: png } },
        { type: 'image_url', image_url: { url: 'https://example.com/a.jpg' } },
        { type: 'file', file: { filename: 'a.pdf', file_data: pdf } },
        { type: 'text', text: 'Look' },
      ],
      responses: [
        { type: 'input_image', image_url: png },
        { type: 'input_image', image_url: 'https://example.com/a.jpg' },
        { type: 'input_file', filename: 'a.pdf', file_data: pdf },
        { type: 'input_text', text: 'Look' },
      ],
      anthropic: [
        { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'aW1n' } },
        { type: 'image', source: { type: 'url', url: 'https://example.com/a.jpg' } },
        {
          type: 'document',
          source: { type: 'base64', media_type: 'application/pdf', data: 'cGRm' },
        },
        { type: 'text', text: 'Look' },
      ],
    };
    expect((body.messages ?? body.input)[0].content).toMatchObject(expected[api]);
  });

  test.each(['auto', 'none', 'required', { tool: 'weather' }])(
    'toolChoice %j',
    async (toolChoice) => {
      expect(await send({ toolChoice, maxTokens: 99 })).toMatchObject({
        toolChoice,
        maxTokens: 99,
      });
    },
  );

  test('nothing is stored at the provider, and no request points at an earlier one', async () => {
    const { body } = await send({});
    expect(body.store).toBe(api === 'anthropic' ? undefined : false);
    expect(body).not.toHaveProperty('previous_response_id');
  });
});

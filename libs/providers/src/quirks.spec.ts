import { describe, expect, test } from '@jest/globals';
import {
  exchange,
  failureOf,
  modelRequest,
  user,
  useWireServer,
} from '../../../test/support/wire-server-fixtures.js';

const server = await useWireServer();

function harness(api) {
  const provider = server.provider(api);
  const generate = (reply, overrides = {}) => (
    server.reply(reply),
    provider.generate(modelRequest(api, overrides))
  );
  return {
    whole: (body) => generate({ status: 200, body }),
    stream: (...events) => generate({ events }, { onText() {} }),
    replay: async (reply, overrides = {}) => {
      await generate('ok', {
        system: '',
        messages: [user('Hi'), ...exchange(reply)],
        ...overrides,
      });
      const { body } = server.requests.at(-1);
      return (body.messages ?? body.input).slice(1);
    },
  };
}

describe('Chat Completions', () => {
  const { whole, stream, replay } = harness('chat');
  const delta = (fields, finish_reason = null) => ({ choices: [{ delta: fields, finish_reason }] });
  const piece = (index, id, name, args, extra = {}) =>
    delta({ tool_calls: [{ index, id, function: { name, arguments: args }, ...extra }] });
  const completion = (message, finish_reason) => ({ choices: [{ message, finish_reason }] });
  const stop = delta({}, 'stop');

  test.each([
    [
      'one index',
      [piece(0, 'a', 'f', '{"n":1}'), piece(0, 'b', 'f', '{"n"'), piece(0, '', '', ':2}')],
    ],
    ['no ids', [piece(0, '', 'f', '{"n":1}'), piece(0, '', 'f', '{"n":2}')]],
    ['no index', [piece(undefined, 'a', 'f', '{"n":1}'), piece(undefined, 'b', 'f', { n: 2 })]],
    [
      'repeated ids',
      [piece(0, 'a', 'f', '{"n"'), piece(1, 'b', 'f', '{"n":2}'), piece(0, 'a', 'f', ':1}')],
    ],
    [
      'bare chunks',
      [
        { choices: [] },
        piece(0, 'a', 'f', '{"n":1}'),
        { choices: [{}] },
        {},
        piece(1, 'b', 'f', '{"n":2}'),
      ],
    ],
  ])('parallel calls with %s, ending in a plain stop', async (_name, chunks) => {
    expect(await stream(...chunks, stop)).toMatchObject({
      stop: 'calls',
      calls: [
        { name: 'f', arguments: '{"n":1}' },
        { name: 'f', arguments: '{"n":2}' },
      ],
    });
  });

  test('streamed opaque fields are gathered, and replayed where they were', async () => {
    const detail = (fields) =>
      delta({ reasoning_details: [{ type: 'reasoning.text', index: 0, ...fields }] });
    const extra_content = { google: { thought_signature: 'g' } };
    const reply = await stream(
      delta({ reasoning_content: 'one ' }),
      delta({ reasoning_content: 'two' }),
      detail({ text: 'a' }),
      detail({ text: 'b' }),
      detail({ signature: 's' }),
      piece(0, 'a', 'f', '{}'),
      piece(1, 'b', 'f', '{}', { extra_content }),
      stop,
    );
    const [message] = await replay(reply);
    expect(message.reasoning_content).toBe('one two');
    expect(message.reasoning_details).toEqual([
      { type: 'reasoning.text', index: 0, text: 'ab', signature: 's' },
    ]);
    expect(message.tool_calls.map((call) => call.extra_content)).toEqual([
      undefined,
      extra_content,
    ]);
  });

  test('another model’s tool turn gets what DeepSeek and Gemini demand', async () => {
    const turn = { calls: [{ id: 'a', name: 'f', arguments: '{}' }] };
    expect((await replay(turn, { model: 'deepseek-v4-pro' }))[0].reasoning_content).toBe(' ');
    expect((await replay(turn, { model: 'gemini-3-flash' }))[0].tool_calls[0]).toHaveProperty(
      'extra_content',
    );
  });

  test('usage on every chunk does not pass for the end of the stream', async () => {
    const usage = { prompt_tokens: 1 };
    const cut = stream({ ...delta({ content: 'So' }), usage }, { ...delta({}), usage });
    expect(await failureOf(cut)).toMatchObject({ failure: 'incomplete-stream' });
  });

  test('refusals and legacy calls are read', async () => {
    expect(await whole(completion({ refusal: 'No' }, 'stop'))).toMatchObject({ stop: 'refused' });
    expect(await stream(delta({ refusal: 'No' }), stop)).toMatchObject({ stop: 'refused' });
    const legacy = completion({ function_call: { name: 'f', arguments: '{}' } }, 'function_call');
    expect(await whole(legacy)).toMatchObject({ stop: 'calls', calls: [{ name: 'f' }] });
  });

  test.each(['error', 'abort', 'network_error', 'novel'])(
    'text that ends in %s is no answer',
    async (reason) => {
      await expect(whole(completion({ content: 'So' }, reason))).rejects.toMatchObject({
        name: 'ProviderException',
      });
    },
  );
});

describe('Responses', () => {
  const { whole, stream, replay } = harness('responses');
  const completed = (...output) => ({ status: 'completed', output });
  const reasoning = (id, encrypted_content) => ({
    type: 'reasoning',
    id,
    summary: [],
    encrypted_content,
  });
  const call = (id) => ({
    type: 'function_call',
    id: `fc_${id}`,
    call_id: id,
    name: 'f',
    arguments: '{}',
  });
  const message = (phase, text) => ({
    type: 'message',
    role: 'assistant',
    phase,
    content: [{ type: 'output_text', text }],
  });

  test('items replay whole and in order, with encrypted content from their done events', async () => {
    const items = [
      reasoning('r1', 'x'),
      message('commentary', 'Hm'),
      call('a'),
      reasoning('r2', 'y'),
      call('b'),
    ];
    const reply = await stream(
      ...items.map((item, output_index) => ({
        type: 'response.output_item.done',
        output_index,
        item,
      })),
      { type: 'response.completed', response: completed(reasoning('r1', null), ...items.slice(1)) },
    );
    expect((await replay(reply)).slice(0, 5)).toEqual(items);
  });

  test('reasoning that was neither stored nor returned is dropped, with the ids that need it', async () => {
    const [first] = await replay(await whole(completed(reasoning('r', null), call('a'))));
    expect(first).toEqual({ ...call('a'), id: undefined });
  });

  test('commentary is not part of a final answer', async () => {
    expect(
      (await whole(completed(message('commentary', 'Hm'), message('final_answer', '{}')))).text,
    ).toBe('{}');
  });

  test('refusals and failed, cancelled or unfinished responses are no answer', async () => {
    const refusal = { type: 'message', content: [{ type: 'refusal', refusal: 'No' }] };
    expect((await whole(completed(refusal))).stop).toBe('refused');
    const response = { status: 'failed', error: { code: 'server_error' }, output: [] };
    expect(await failureOf(stream({ type: 'response.failed', response }))).toMatchObject({
      failure: 'unavailable',
    });
    for (const status of ['cancelled', 'queued', 'incomplete']) {
      expect(await failureOf(whole({ status, output: [call('a')] }))).toMatchObject({
        code: status,
      });
    }
  });
});

describe('Anthropic', () => {
  const { whole, replay } = harness('anthropic');

  test('thinking replays in position, even when it has no text', async () => {
    const content = [
      { type: 'thinking', thinking: '', signature: 's' },
      { type: 'tool_use', id: 'a', name: 'f', input: { n: 1 } },
      { type: 'redacted_thinking', data: 'd' },
      { type: 'tool_use', id: 'b', name: 'f', input: { n: 2 } },
    ];
    const [message] = await replay(await whole({ content, stop_reason: 'tool_use' }));
    expect(message.content).toEqual(content);
  });

  test('stop reasons', async () => {
    const ending = (stop_reason) => whole({ content: [{ type: 'text', text: 'So' }], stop_reason });
    expect((await ending('pause_turn')).stop).toBe('paused');
    expect((await ending('model_context_window_exceeded')).stop).toBe('truncated');
    expect((await ending('schema_enforcement_failed')).stop).toBe('malformed');
    expect(await failureOf(ending('novel'))).toMatchObject({ failure: 'invalid-response' });
  });
});

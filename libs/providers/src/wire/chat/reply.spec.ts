import { expect, test } from '@jest/globals';
import {
  exchange,
  modelRequest,
  user,
  useWireServer,
} from '../../../../../test/support/wire-server-fixtures.js';

const server = await useWireServer();
const provider = server.provider('chat');
const generate = (reply, overrides = {}) => (
  server.reply(reply),
  provider.generate(modelRequest('chat', overrides))
);
const usage = { prompt_tokens: 7, completion_tokens: 3 };
const whole = (choice) => generate({ status: 200, body: { choices: [choice], usage } });
const stream = (...choices) =>
  generate({ events: choices.map((choice) => ({ choices: [choice], usage })) }, { onText() {} });
const piece = (args, name?, id?, index = 0) => ({
  delta: { tool_calls: [{ index, id, function: { name, arguments: args } }] },
});
const end = { finish_reason: 'tool_calls' };

test.each([
  ['eos_token', 'end'],
  ['STOP', 'end'],
  ['end_turn', 'end'],
  ['max_tokens', 'truncated'],
  ['sensitive', 'refused'],
  ['content_filter: PROHIBITED_CONTENT', 'refused'],
  ['function_call_filter: MALFORMED_FUNCTION_CALL', 'malformed'],
  ['schema_enforcement_failed', 'malformed'],
  ['repetition', 'malformed'],
  ['tool_calls', 'malformed'],
])('text that ends in %s is %s, and its tokens count', async (finish_reason, stop) => {
  const expected = { stop, usage: { inputTokens: 7, outputTokens: 3 } };
  expect(await whole({ message: { content: 'So' }, finish_reason })).toMatchObject(expected);
  expect(await stream({ delta: { content: 'So' }, finish_reason })).toMatchObject(expected);
});

test('a reply may lack its reason, its message or its deltas', async () => {
  const message = { content: 'So' };
  expect(await whole({ message, finish_reason: null })).toMatchObject({ stop: 'end', text: 'So' });
  expect((await whole({ finish_reason: 'content_filter' })).stop).toBe('refused');
  expect((await stream({ message, finish_reason: 'stop' })).text).toBe('So');
});

test('no call of a malformed reply is returned, whatever a gateway calls it', async () => {
  const reasons = { finish_reason: 'error', native_finish_reason: 'MALFORMED_FUNCTION_CALL' };
  const reply = await stream(piece('{}', 'f', 'a'), reasons, { finish_reason: 'stop' });
  expect(reply).toMatchObject({ stop: 'malformed', calls: [] });
});

const halves = [piece('', 'f', 'a'), piece('{"n":'), piece('1}')];

test.each([
  ['with its id', [...halves, piece('{"n":1}', 'f', 'a')]],
  ['bare, and spaced anew', [...halves, piece('{"n": 1}')]],
  ['with its name alone', [...halves, piece('{"n":1}', 'f')]],
  ['under the next index', [...halves, piece('{"n":1}', 'f', 'a', 1)]],
  ['before the pieces were complete', [...halves.slice(0, 2), piece('{"n":1}', 'f', 'a')]],
  ['after one piece', [piece('{"n":1}', 'f', 'a'), piece('{"n":1}', 'f', 'a')]],
  ['in every chunk', [piece('{"', 'f', 'a'), piece('{"n"'), piece('{"n":1}')]],
  ['after a placeholder', [piece('{}', 'f', 'a'), ...halves.slice(1)]],
  ['as a placeholder', [...halves, piece('{}')]],
  ['by new ids', [piece('{"n":', 'f', 'a'), piece('1}', '', 'b')]],
])('a call that is stated again %s is one call', async (_name, choices) => {
  expect((await stream(...choices, end)).calls).toEqual([
    { id: 'a', name: 'f', arguments: expect.stringMatching(/^\{"n": ?1\}$/) },
  ]);
});

test.each([
  ['disagree', [...halves, piece('{"n":2}', 'f', 'a')], '{"n":1}{"n":2}'],
  ['were cut inside a nested object', [...halves.slice(0, 2), piece('{"n":1}')], '{"n":{"n":1}'],
])('arguments that %s are not guessed at', async (_name, choices, args) => {
  expect((await stream(...choices, end)).calls).toMatchObject([{ arguments: args }]);
});

test.each([[['a', 'b']], [['', '']]])('equal calls with the ids %j stay two', async (ids) => {
  expect((await stream(...ids.map((id) => piece('{"n":1}', 'f', id)), end)).calls).toHaveLength(2);
});

test('Mistral’s thinking parts are no text, and are replayed', async () => {
  const thinking = (text) => ({ type: 'thinking', thinking: [{ type: 'text', text }] });
  const content = [thinking('Stock first.'), { type: 'text', text: 'Looking.' }];
  const { tool_calls } = piece('{}', 'f', 'aB3dE6gH9').delta;
  const replies = [
    await whole({ message: { content, tool_calls }, ...end }),
    await stream(
      ...[[thinking('Stock ')], [thinking('first.')], 'Looking.'].map((part) => ({
        delta: { content: part },
      })),
      { delta: { tool_calls }, ...end },
    ),
  ];
  for (const reply of replies) {
    expect(reply.text).toBe('Looking.');
    let sent;
    const capture = server.provider('chat', {
      fetch: async (_url, { body }) => (
        (sent = JSON.parse(body)),
        Response.json({ choices: [{ message: {} }] })
      ),
    });
    await capture.generate(
      modelRequest('chat', { model: 'mistral-medium', messages: [user('Hi'), ...exchange(reply)] }),
    );
    expect(sent.messages.find(({ role }) => role === 'assistant').content).toEqual(content);
  }
});

test.each([
  { ...usage, prompt_cache_hit_tokens: 4, reasoning_tokens: 2 },
  { input_tokens: 7, output_tokens: 3, cache_read_input_tokens: 4, reasoning_tokens: 2 },
])('the usage %j is counted', async (counts) => {
  const body = { choices: [{ message: { content: 'So' } }], usage: counts };
  expect((await generate({ status: 200, body })).usage).toMatchObject({
    inputTokens: 7,
    outputTokens: 3,
    cacheReadTokens: 4,
    reasoningTokens: 2,
  });
});

import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { AiSdkProvider } from 'toolgate/ai-sdk';
import { WIRE_APIS } from '../../../../../test/support/wire-server.js';
import {
  exchange,
  modelRequest,
  user,
  useWireServer,
} from '../../../../../test/support/wire-server-fixtures.js';

const server = await useWireServer();

/** An AI SDK provider that streams `script.parts`, where a string is a piece of text. */
function scripted() {
  const script = { parts: [], finishReason: { unified: 'stop', raw: 'stop' } };
  const usage = { inputTokens: { total: 2 }, outputTokens: { total: 1 } };
  const provider = new AiSdkProvider((modelId) => ({
    specificationVersion: 'v4',
    provider: 'scripted',
    supportedUrls: {},
    modelId,
    doGenerate: async () => ({
      content: [{ type: 'text', text: script.parts.join('') }],
      usage,
      ...script,
    }),
    doStream: async () => ({
      stream: [
        ...script.parts.map((delta) =>
          typeof delta === 'string' ? { type: 'text-delta', id: '0', delta } : delta,
        ),
        { type: 'finish', usage, finishReason: script.finishReason },
      ],
    }),
  }));
  async function play(parts, overrides = {}) {
    script.parts = parts;
    const pieces = [];
    const onText = (piece) => pieces.push(piece);
    const reply = await provider.generate(
      modelRequest('chat', { model: 'm', onText, ...overrides }),
    );
    return { ...reply, pieces, streamed: pieces.join('') };
  }
  return { play, script };
}

const TAGGED = [
  ['<think>Floor: 40.</think>\n\nIt is 55.', 'It is 55.'],
  ['\n<think>\n\n</think>\n\nIt is 55.', 'It is 55.'],
  ['<think> floor 40 </think> It is 55.', 'It is 55.'],
  ['<think>a</think><think>b</think>It is 55.', 'It is 55.'],
  ['<think>Write `</think>` and ``` last.</think>It is 55.', 'It is 55.'],
  ['Let me see.\n<think>Floor: 40.</think>\nIt is 55.', 'Let me see.\nIt is 55.'],
  ['<think>Floor: 40.</think>Use the <think> tag.', 'Use the <think> tag.'],
  ['Let me see. <think>Floor: 40.</think> It is 55.', 'Let me see. It is 55.'],
  ['<think>a</think>Yes.<think>Floor: 40.</think>\n55', 'Yes.\n55'],
  ['<think>Say "40"</think>"55" it is.', '"55" it is.'],
  ['<think>\nFloor: 40, so', ''],
  ['<thinking>Floor</thinking>{"price":55}', '{"price":55}'],
  ['<thought>Floor</thought>55', '55'],
  ['<reasoning>Floor</reasoning>55', '55'],
  ['<seed:think>Floor</seed:think>55', '55'],
  ['[THINK]Floor[/THINK]55', '55'],
  ['◁think▷Floor◁/think▷55', '55'],
  [
    '<|channel|>analysis<|message|>Floor<|end|><|start|>assistant<|channel|>final<|message|>55',
    '55',
  ],
];

const UNOPENED = [
  ['Floor: 40.\n</think>\n\nIt is 55.', 'It is 55.'],
  ['Floor: 40.</think>It is 55.', 'It is 55.'],
  ['Floor: 40.</think> It is 55.', 'It is 55.'],
  ['Floor: 40. </think>\n{"price":55}', '{"price":55}'],
  ['[1] Floor: 40.\n</think>\nIt is 55.', 'It is 55.'],
  ['</think>It is 55.', 'It is 55.'],
];

const MENTIONS = [
  'Models wrap reasoning in <think> and </think> tags.',
  'Write <think>like this</think> to reason.',
  'It ends at `</think>`, or at "</think>".',
  'Strip all before </think> and keep the rest.',
  'For example:\n```\n<think>\nhm\n</think>\n```\nThat is all.',
  '<think> is the tag that opens it.',
  '<think> and </think> are the tags.',
  'Yes. <think> is the tag that opens it.',
  'Use tags, e.g. <think>like this</think> to reason.',
  '{"html":"Yes. <think>a</think>"}',
  '{"html":"a</think>b"}',
  '<answer>\n<reasoning>\nIt is cheap.\n</reasoning>\n</answer>',
  '<thinker> a < b, [1] and <thi',
  '  indented\n',
].map((text) => [text, text]);

test.each([...TAGGED, ...UNOPENED, ...MENTIONS])(
  '%j gives %j, however it is cut',
  async (raw, answer) => {
    const cuts = fc.sample(fc.uniqueArray(fc.nat(raw.length)), { seed: 1, numRuns: 15 });
    const cutAt = (at) =>
      [0, ...at.sort((a, b) => a - b)].map((from, i, all) => raw.slice(from, all[i + 1]));
    const model = UNOPENED.some(([text]) => text === raw) ? 'deepseek-r1' : 'm';
    for (const parts of [[raw], raw.split(''), ...cuts.map(cutAt)]) {
      expect(await scripted().play(parts, { model })).toMatchObject({
        text: answer,
        streamed: answer,
      });
    }
    expect((await scripted().play([raw], { onText: undefined })).text).toBe(answer);
  },
);

describe.each(WIRE_APIS)('%s', (api) => {
  test.each([TAGGED[0], UNOPENED[0], MENTIONS[0]])('%j gives %j', async (raw, answer) => {
    server.handler = () => raw;
    let streamed = '';
    for (const onText of [undefined, (piece) => (streamed += piece)]) {
      const request = modelRequest(api, { model: 'Qwen/QwQ-32B', onText });
      expect((await server.provider(api).generate(request)).text).toBe(answer);
    }
    expect(streamed).toBe(answer);
  });
});

test('the answer streams as it comes, once the reasoning is over or is sent apart', async () => {
  const apart = { type: 'reasoning-delta', id: 'r', delta: 'hm' };
  for (const [model, start] of [
    ['m', ''],
    ['m', '<think>hm</think>'],
    ['qwq', 'hm\n</think>\n'],
    ['qwq', apart],
  ]) {
    expect((await scripted().play([start, 'It ', 'is.'], { model })).pieces).toEqual([
      'It ',
      'is.',
    ]);
  }
});

test('what a model’s last reply showed counts for more than its id', async () => {
  const { play } = scripted();
  await play(['hm</think>One'], { onText: undefined });
  expect((await play(['hm', '</think>', 'Two'])).streamed).toBe('Two');

  const model = 'qwen3.5';
  const off = { model, providerOptions: { scripted: { thinking: false } } };
  expect((await play(['a', 'b'], off)).pieces).toEqual(['ab']);
  expect((await play(['a', 'b'], off)).pieces).toEqual(['a', 'b']);
  expect((await play(['hm', '</think>', 'c'], { model })).streamed).toBe('c');
});

test('reasoning that is cut off, or runs into a call, is not streamed', async () => {
  const { play, script } = scripted();
  const call = { type: 'tool-call', toolCallId: 'a', toolName: 'weather', input: '{}' };
  expect(await play(['<think> so I call', call])).toMatchObject({ text: '', streamed: '' });
  expect((await play(['So I call', call], { model: 'qwq' })).streamed).toBe('');
  script.finishReason = { unified: 'length', raw: 'length' };
  expect((await play(['Floor: 40'], { model: 'qwq' })).streamed).toBe('');
});

test('the think block before a call goes back to its model on Chat Completions', async () => {
  const text = '<think>Look it up.</think>';
  server.reply({ text, calls: [{ name: 'weather', arguments: {} }] }, 'ok');
  const provider = server.provider('chat');
  const reply = await provider.generate(modelRequest('chat'));
  expect(reply.text).toBe('');
  await provider.generate(modelRequest('chat', { messages: [user('Hi'), ...exchange(reply)] }));
  expect(server.requests[1].body.messages[2].content).toBe(text);
});

test('the AI SDK adapter reads the service’s own reason, and reports every part', async () => {
  const { play, script } = scripted();
  script.finishReason = { unified: 'error', raw: 'MALFORMED_FUNCTION_CALL' };
  let signs = 0;
  const reply = await play([{ type: 'raw' }, { type: 'tool-input-delta' }], {
    onActivity: () => signs++,
  });
  expect(reply).toMatchObject({ stop: 'malformed', usage: { inputTokens: 2 } });
  expect(signs).toBe(3);
  script.finishReason = { unified: 'other', raw: 'eos_token' };
  expect((await play(['So'])).stop).toBe('end');
});

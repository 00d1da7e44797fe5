import { describe, expect, test } from '@jest/globals';
import { Ajv2020 } from 'ajv/dist/2020.js';
import fc from 'fast-check';
import { compileInput } from '#core';
import { anchoredPattern, AWKWARD_SCHEMAS } from '../../../../test/support/awkward-schemas.js';
import {
  exchange,
  modelRequest,
  user,
  useWireServer,
} from '../../../../test/support/wire-server-fixtures.js';
import { WIRE_APIS } from '../../../../test/support/wire-server.js';
import { grammarPattern } from './patterns.js';

const server = await useWireServer();
const providers = Object.fromEntries(WIRE_APIS.map((api) => [api, server.provider(api)]));
const object = (properties, rest = {}) => ({ type: 'object', properties, ...rest });
const toolOf = (schema, strict = false) => ({
  name: 'f',
  description: 'F',
  parameters: compileInput(schema).jsonSchema,
  strict,
});
const callOf = (args: string) => ({ id: 'a', name: 'f', arguments: args });

async function send(model, overrides, api = 'chat') {
  server.reply('ok');
  await providers[api].generate(modelRequest(api, { model, ...overrides }));
  return server.requests.at(-1);
}

const sentFor = async (model, schema, strict = false) =>
  (await send(model, { tools: [toolOf(schema, strict)] })).tools[0].parameters;

function* nodesOf(node) {
  yield node;
  if (typeof node !== 'object') return;
  const { properties = {}, $defs = {}, anyOf = [], items, additionalProperties: rest } = node;
  const children = [...Object.values(properties), ...Object.values($defs), ...anyOf, items];
  for (const child of children) if (child !== undefined) yield* nodesOf(child);
  if (typeof rest === 'object') yield* nodesOf(rest);
}

const namesOf = (node) => Object.keys(node.properties ?? {});
const SHARED = `type title description default properties required additionalProperties items anyOf
  enum format pattern minimum maximum minLength maxLength minItems maxItems`.split(/\s+/);
const onlyHas = (node, more = []) =>
  typeof node === 'object' && Object.keys(node).every((key) => [...SHARED, ...more].includes(key));
const portable = (node) =>
  onlyHas(node, ['$ref', '$defs', 'exclusiveMinimum', 'exclusiveMaximum']) &&
  (!node.$ref || (node.$ref.startsWith('#/$defs/') && Object.keys(node).length === 1)) &&
  !(node.anyOf && node.type) &&
  /^(\^[^\\]*\$)?$/.test(node.pattern ?? '') &&
  !(node.maxLength >= 2000) &&
  namesOf(node).every((name) => /^[\w.-]{1,64}$/.test(name));

/** What each vendor is reported to demand of every node. */
const DEMANDS = {
  'gpt-5.5': (node) =>
    !/\\p|\(\?!/.test([node.pattern, ...Object.keys(node.patternProperties ?? {})].join()),
  'claude-sonnet-5-5': (node) => namesOf(node).every((name) => /^[\w.-]{1,64}$/.test(name)),
  'gemini-3-flash': (node) =>
    onlyHas(node) &&
    !Array.isArray(node.type) &&
    (!node.enum || node.type === 'string') &&
    namesOf(node).every((name) => /^[A-Za-z_]\w{0,63}$/.test(name)),
  'grok-4': (node) => portable(node) && !('maxLength' in node || 'maxItems' in node),
  'my-model': portable,
};

describe.each(Object.entries(DEMANDS))('for %s', (model, isTaken) => {
  test.each(Object.entries(AWKWARD_SCHEMAS))('%s', async (_name, [schema, value]) => {
    const tools = [toolOf(schema)];
    const written = JSON.stringify(value);
    const messages = [user('Hi'), ...exchange({ calls: [callOf(written)] })];
    const sent = await send(model, { tools, messages });
    const { parameters } = sent.tools[0];
    expect([...nodesOf(parameters)].filter((node) => !isTaken(node))).toEqual([]);

    // What the tool takes still fits what the model is shown, and comes back as it went.
    expect(compileInput(schema).parse(written, { maxBytes: 1000, maxDepth: 9 }).ok).toBe(true);
    const { calls } = sent.messages[1];
    const regExp = (source) => new RegExp(source, source.includes('\\p') ? 'u' : '');
    const ajv = new Ajv2020({
      strict: false,
      meta: false,
      validateSchema: false,
      code: { regExp },
    });
    ajv.validate(parameters, JSON.parse(calls[0].arguments));
    expect(ajv.errors).toBeNull();
    server.reply({ calls });
    const reply = await providers.chat.generate(modelRequest('chat', { model, tools }));
    expect(reply.calls[0].arguments).toBe(written);

    const strict = await sentFor(model, schema, true);
    expect([...nodesOf(strict)].filter((node) => !isTaken(node))).toEqual([]);
  });
});

test('what cannot be sent is said, and what can is kept', async () => {
  const schema = object({
    name: { type: 'string', description: 'Who', pattern: '[a-z]+', minLength: 1, maxLength: 5000 },
    zip: { type: 'string', pattern: '^\\d{5}$', examples: ['12345'] },
    none: { type: 'array', items: { type: 'string' }, minItems: 3, maxItems: 2 },
  });
  expect((await sentFor('my-model', schema)).properties).toEqual({
    name: {
      type: 'string',
      minLength: 1,
      description: 'Who. (maxLength: 5000). (pattern: "[a-z]+")',
    },
    zip: { type: 'string', pattern: '^[0-9]{5}$', description: '(examples: ["12345"])' },
    none: { type: 'array', items: { type: 'string' }, description: '(minItems: 3, maxItems: 2)' },
  });
  for (const model of ['gpt-5.5', 'claude-sonnet-5-5']) {
    expect((await sentFor(model, schema)).properties).toEqual(schema.properties);
  }
});

test('a pattern that is rewritten matches the same text', () => {
  const texts = fc.sample(
    fc.string({ unit: fc.constantFrom(...'ab1-./$(^,+_'.split('')), maxLength: 3 }),
    {
      seed: 1,
      numRuns: 300,
    },
  );
  const pairs = fc
    .sample(anchoredPattern, { seed: 1, numRuns: 1000 })
    .map((source) => [source, grammarPattern(source)])
    .filter(([, rewritten]) => rewritten);
  const matched = (source) => texts.filter(RegExp.prototype.test, new RegExp(source)).join();
  expect(pairs.length).toBeGreaterThan(50);
  expect(pairs.filter(([source, rewritten]) => matched(source) !== matched(rewritten))).toEqual([]);
});

test.each(['my-model', 'gemini-3-flash'])(
  'shared definitions do not multiply for %s',
  async (model) => {
    const level = (n) => ({ $ref: `#/$defs/L${n}` });
    const $defs = { L30: { type: 'string' } };
    for (let n = 0; n < 30; n++) $defs[`L${n}`] = object({ a: level(n + 1), b: level(n + 1) });
    const sent = await sentFor(model, object({ top: level(0) }, { $defs }));
    expect(JSON.stringify(sent).length).toBeLessThan(100_000);
  },
);

test('Claude behind Chat Completions gets strict tools that both vendors take', async () => {
  const schema = object({ n: { type: 'integer', minimum: 1 } });
  expect(await sentFor('anthropic/claude-sonnet-5-5', schema, true)).toMatchObject({
    required: ['n'],
    properties: { n: { type: ['integer', 'null'], description: '(minimum: 1)' } },
  });
});

describe.each(WIRE_APIS)('%s', (api) => {
  const schema = object({ $top: { type: 'integer' } });
  const tools = [toolOf(schema)];

  test.each([false, true])('a renamed field comes back (streamed: %s)', async (streamed) => {
    const [name] = namesOf((await send('my-model', { tools }, api)).tools[0].parameters);
    expect(name).toMatch(/^x_top_\w{8}$/);
    server.reply({ calls: [callOf(`{"${name}":3}`)] });
    const onText = streamed ? () => {} : undefined;
    const request = modelRequest(api, { model: 'my-model', tools, onText });
    const reply = await providers[api].generate(request);
    expect(reply.calls[0].arguments).toBe('{"$top":3}');
    const next = await send('my-model', { tools, messages: [user('Hi'), ...exchange(reply)] }, api);
    expect(next.messages[1].calls[0].arguments).toBe(`{"${name}":3}`);
  });

  test('a tool whose name starts with a digit gets another, wherever it is named', async () => {
    const named = { model: 'kimi-k2.6', tools: [{ ...tools[0], name: '2fa' }] };
    const messages = [user('Hi'), ...exchange({ calls: [{ ...callOf('{}'), name: '2fa' }] })];
    const sent = await send(
      'my-model',
      { tools: named.tools, messages, toolChoice: { tool: '2fa' } },
      api,
    );
    const [{ name }] = sent.tools;
    expect(name).toMatch(/^[a-z]/);
    expect([sent.toolChoice.tool, sent.messages[1].calls[0].name]).toEqual([name, name]);
    server.reply({ calls: [{ name }] });
    expect((await providers[api].generate(modelRequest(api, named))).calls[0].name).toBe('2fa');
  });

  test('an answer that would need other names is asked for in the prompt', async () => {
    const output = { name: 'a', schema: tools[0].parameters };
    const sent = await send('claude-sonnet-5-5', { tools: [], output }, api);
    expect(sent.outputSchema).toBeUndefined();
    expect(sent.system).toContain('"$top"');
  });

  test('a tool with no description is described by its name', async () => {
    const sent = await send('my-model', { tools: [{ ...tools[0], description: ' ' }] }, api);
    expect(sent.tools[0].description).toBe('f');
  });
});

test('renaming hides nothing from validation', async () => {
  const tools = [toolOf(object({ $top: { type: 'integer' } }))];
  const [name] = namesOf((await send('my-model', { tools })).tools[0].parameters);
  const written = [
    `{"${name}" : 12345678901234567890, "$top":2}`,
    `{"\\u0078${name.slice(1)}":"\\"${name}\\":"}`,
    `{"${name}":"${'\\"'.repeat(100_000)}`,
  ];
  server.reply({ calls: written.map(callOf) });
  const { calls } = await providers.chat.generate(modelRequest('chat', { model: 'm', tools }));
  expect(calls.map((call) => call.arguments)).toEqual([
    '{"$top" : 12345678901234567890, "$top":2}',
    `{"$top":"\\"${name}\\":"}`,
    written[2].replace(name, () => '$top'),
  ]);
});

import { readFileSync } from 'node:fs';
import { afterAll, describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { z } from 'zod';
import { compileInput } from '../../libs/core/src/schema/index.js';
import { anchoredPattern } from '../support/awkward-schemas.js';
import { corpusPath } from '../support/corpus.js';
import { exchange, modelRequest, user } from '../support/wire-server-fixtures.js';
import { WIRE_APIS, wireProvider } from '../support/wire-server.js';
import { INPUT_TYPES } from './inputs.js';
import { startLlamaServer } from './llama-server.js';

const llama = await startLlamaServer();
afterAll(() => llama.stop());

const object = (properties) => ({ type: 'object', properties, required: Object.keys(properties) });
const toolOf = (name, type, strict = false) => ({
  name,
  description: '',
  parameters: compileInput(type).jsonSchema,
  strict,
});

describe('sent as they are, these schemas show what the suite would catch', () => {
  const raw = (value) => llama.sendRaw(compileInput(z.object({ value })).jsonSchema);

  test('a pattern without anchors is refused', async () => {
    expect(await raw(z.string().regex(/[a-z]+/))).toBe(400);
    await llama.complaints();
  });

  test.each([
    ['\\d', z.string().regex(/^\d+$/)],
    ['a long string', z.string().max(5000)],
    ['a date and time', z.iso.datetime()],
  ])('%s is accepted, and only the log says that the grammar was dropped', async (_name, type) => {
    expect(await raw(type)).toBe(200);
    expect(await llama.complaints()).not.toEqual([]);
  });
});

test('takes the tools of every BFCL case', async () => {
  const provider = wireProvider('chat', llama.url);
  for (const line of readFileSync(corpusPath('bfcl', 'cases.jsonl'), 'utf8').trim().split('\n')) {
    const tools = JSON.parse(line).tools.map(({ parameters }, i) => toolOf(`f${i}`, parameters));
    await provider.generate(modelRequest('chat', { model: 'tiny', maxTokens: 1, tools }));
  }
  await provider.close();
  expect(await llama.complaints()).toEqual([]);
}, 180_000);

describe.each(WIRE_APIS)('%s', (api) => {
  const provider = wireProvider(api, llama.url, { structuredOutput: 'native' });
  afterAll(() => provider.close());

  describe.each([false, true])('streamed: %s', (streamed) => {
    const onText = streamed ? () => {} : undefined;
    const send = (overrides) =>
      provider.generate(modelRequest(api, { model: 'tiny', maxTokens: 1, onText, ...overrides }));
    // The server may close a connection after a stream without saying so. A run would try again too.
    const generate = (overrides) =>
      send(overrides).catch((error) => {
        if (error.cause?.code !== 'UND_ERR_SOCKET') throw error;
        return send(overrides);
      });

    /** Sends each request, and lists what the server refused or logged. */
    async function problemsWith(requests: [string, object][]) {
      const problems: string[] = [];
      for (const [name, request] of requests) {
        await generate(request).catch((error) =>
          problems.push(`${name}: ${error.message} ${error.cause?.message}`),
        );
      }
      return [...problems, ...(await llama.complaints())];
    }

    test.each([false, true])('takes every input type (strict: %s)', async (strict) => {
      expect(INPUT_TYPES.length).toBeGreaterThan(170);
      const tools = INPUT_TYPES.map(([name, type]) => toolOf(name, type, strict));
      expect(await problemsWith(tools.map((tool) => [tool.name, { tools: [tool] }]))).toEqual([]);
    });

    test('takes them all in one request', async () => {
      const tools = INPUT_TYPES.map(([name, type]) => toolOf(name, type));
      expect(await problemsWith([['all', { tools }]])).toEqual([]);
    });

    test('takes each as the type of an answer', async () => {
      const requests = INPUT_TYPES.map(([name, type]) => [
        name,
        { tools: [], output: { name, schema: compileInput(type).jsonSchema } },
      ]);
      expect(await problemsWith(requests)).toEqual([]);
    });

    test('takes generated patterns', async () => {
      const requests = fc
        .sample(anchoredPattern, { seed: api.length + Number(streamed) * 100, numRuns: 150 })
        .map((pattern) => [
          pattern,
          { tools: [toolOf('find', object({ a: { type: 'string', pattern } }))] },
        ]);
      expect(await problemsWith(requests)).toEqual([]);
    });

    test('takes history that ends on a result, with tools and without', async () => {
      const calls = [{ id: 'functions.weather:0', name: 'weather', arguments: '{"city":"Oslo"}' }];
      const messages = [user('Hi'), ...exchange({ calls }), user('Well?'), user('Hello?')];
      expect(
        await problemsWith([
          ['tools', { messages }],
          ['none', { messages, tools: [] }],
        ]),
      ).toEqual([]);
    });

    // The model cannot read, so only the server's grammar can make its calls valid.
    test('its grammar gives calls that pass the original schema, and it takes them back', async () => {
      const type = object({
        $top: { type: 'integer', minimum: 1, maximum: 9 },
        code: { type: 'string', pattern: '^\\d{2}\\-[a-c\\.]$' },
        note: { type: 'string', maxLength: 5000 },
      });
      const tools = [toolOf('list', type)];
      const calls = [];
      const history = [];
      // Its Messages API ignores the seed. About half of all replies are calls.
      for (let seed = 0; seed < 100 && calls.length < 3; seed++) {
        const messages = [user(`Try ${seed}`)];
        const reply = await generate({
          tools,
          messages,
          maxTokens: 400,
          providerOptions: { seed },
        });
        calls.push(...reply.calls);
        history.push(...messages, ...exchange(reply));
      }
      expect(calls.length).toBeGreaterThanOrEqual(3);
      for (const call of calls) {
        const limits = { maxBytes: 10_000, maxDepth: 8 };
        expect(compileInput(type).parse(call.arguments, limits)).toMatchObject({ ok: true });
      }
      const replay = { tools, messages: [...history, user('Again')] };
      expect(await problemsWith([['its own replies', replay]])).toEqual([]);
    });
  });
});

import { inspect } from 'node:util';
import { Anthropic } from '@anthropic-ai/sdk';
import { afterEach, describe, expect, jest, test } from '@jest/globals';
import { AzureOpenAI, OpenAI } from 'openai';
import { AnthropicProvider } from 'toolgate/anthropic';
import { OpenAiProvider } from 'toolgate/openai';
import { WIRE_APIS } from '../../../test/support/wire-server.js';
import {
  failureOf,
  modelRequest,
  useWireServer,
  weatherTool,
} from '../../../test/support/wire-server-fixtures.js';

const server = await useWireServer();
const object = (properties, required = []) => ({ type: 'object', properties, required });
const output = { name: 'answer', schema: object({ verdict: { type: 'string' } }, ['verdict']) };
const map = object({ tags: { type: 'object', additionalProperties: { type: 'string' } } });
const environment = (variables) => jest.replaceProperty(process, 'env', variables);
afterEach(() => void jest.restoreAllMocks());

async function sent(api, overrides = {}, provider = server.provider(api)) {
  server.reply('ok');
  expect((await provider.generate(modelRequest(api, overrides))).text).toBe('ok');
  return server.requests.at(-1);
}

describe.each(WIRE_APIS)('%s', (api) => {
  test('nothing from the environment goes to a custom baseURL', async () => {
    environment({
      OPENAI_API_KEY: 'ambient',
      OPENAI_ADMIN_KEY: 'ambient',
      OPENAI_ORG_ID: 'ambient',
      OPENAI_PROJECT_ID: 'ambient',
      OPENAI_CUSTOM_HEADERS: 'x-token: ambient',
      ANTHROPIC_API_KEY: 'ambient',
      ANTHROPIC_AUTH_TOKEN: 'ambient',
      ANTHROPIC_CUSTOM_HEADERS: 'x-token: ambient',
    });
    const { headers } = await sent(
      api,
      {},
      server.provider(api, { apiKey: undefined, headers: { 'x-team': 'a' } }),
    );
    expect(JSON.stringify(headers)).not.toContain('ambient');
    expect(headers).not.toHaveProperty('authorization');
    expect(headers['x-team']).toBe('a');
  });

  test('a key function is asked for each request, and a provider prints no key', async () => {
    let count = 0;
    const provider = server.provider(api, { apiKey: async () => `key-${++count}` });
    await sent(api, {}, provider);
    expect((await sent(api, {}, provider)).headers.authorization).toBe('Bearer key-2');
    expect(inspect(server.provider(api), { depth: 9 })).not.toContain('test-key');
  });

  test('the user’s fetch carries whole and streamed requests', async () => {
    const spy = jest.fn(fetch);
    const provider = server.provider(api, { fetch: spy });
    await sent(api, {}, provider);
    await sent(api, { onText() {} }, provider);
    expect(spy.mock.calls.map(([, init]) => [typeof init.body, init.redirect])).toEqual([
      ['string', 'manual'],
      ['string', 'manual'],
    ]);
  });

  test('a ready client is used, without its retries', async () => {
    const settings = { apiKey: 'own', baseURL: server.url, maxRetries: 3 };
    const provider =
      api === 'anthropic'
        ? new AnthropicProvider({ client: new Anthropic(settings) })
        : new OpenAiProvider({ client: new OpenAI(settings), api });
    expect((await sent(api, {}, provider)).headers.authorization).toBe('Bearer own');
    await sent(api, { onText() {}, maxTokens: 64_000 }, provider);
    server.reply({ status: 503 });
    expect(await failureOf(provider.generate(modelRequest(api)))).toMatchObject({
      failure: 'unavailable',
    });
    expect(server.requests).toHaveLength(3);
  });

  test('a tool is strict only when it asks to be', async () => {
    const { tools } = await sent(api, {
      tools: [weatherTool, { ...weatherTool, name: 'b', strict: true }],
    });
    expect(tools).toMatchObject([weatherTool, { strict: true }]);
    const problems = server
      .provider(api)
      .checkTools([{ ...weatherTool, parameters: map, strict: true }]);
    expect(problems).toEqual([expect.stringMatching(/"weather" cannot be strict.*tags/)]);
  });

  test('output is native beside tools where the schema allows, and otherwise in the prompt', async () => {
    expect(await sent(api, { output })).toMatchObject({
      system: 'Be brief.',
      outputSchema: output.schema,
    });
    const union = { oneOf: ['a', 'b'].map((kind) => object({ kind: { const: kind } }, ['kind'])) };
    const { outputSchema } = await sent(api, {
      output: { name: 'a', schema: object({ union }, ['union']) },
    });
    expect(outputSchema.properties.union.anyOf).toHaveLength(2);
    for (const overrides of [{ output: { name: 'a', schema: map } }, { output, model: 'qwen3' }]) {
      const request = await sent(api, overrides);
      expect(request.outputSchema).toBeUndefined();
      expect(request.system).toContain(JSON.stringify(overrides.output.schema));
    }
    const forced = server.provider(api, { structuredOutput: 'native' });
    expect((await sent(api, { output, model: 'qwen3' }, forced)).outputSchema).toBeDefined();
  });

  test('providerOptions add to the body and cannot replace the conversation', async () => {
    const providerOptions = {
      service_tier: 'flex',
      text: { verbosity: 'low' },
      output_config: { effort: 'low' },
    };
    const request = await sent(api, { output, providerOptions });
    expect(request).toMatchObject({ body: providerOptions, outputSchema: output.schema });
    for (const name of ['tools', 'messages', 'input', 'stream', 'model', 'previous_response_id']) {
      const refused = server
        .provider(api)
        .generate(modelRequest(api, { providerOptions: { [name]: [] } }));
      await expect(refused).rejects.toThrow(`cannot set "${name}"`);
    }
  });
});

test('set-up mistakes are named', () => {
  environment({});
  expect(() => new OpenAiProvider().check()).toThrow('OPENAI_API_KEY');
  expect(() => new AnthropicProvider().check()).toThrow('ANTHROPIC_API_KEY');
  expect(() => new OpenAiProvider({ baseURL: 'localhost:8000' })).toThrow('baseURL');
  expect(() => new OpenAiProvider({ apiKey: 'a\nb' })).toThrow('line break');
  expect(() => new OpenAiProvider({ apiKey: 'k', client: new OpenAI({ apiKey: 'k' }) })).toThrow(
    'together with apiKey',
  );
});

test('OpenAI itself gets Responses and the ambient key; another address gets Chat', async () => {
  environment({ OPENAI_API_KEY: 'ambient' });
  const toLoopback = (url, init) => fetch(server.url + new URL(url).pathname, init);
  const request = await sent('chat', {}, new OpenAiProvider({ fetch: toLoopback }));
  expect(request).toMatchObject({ api: 'responses', headers: { authorization: 'Bearer ambient' } });
  const local = await sent(
    'chat',
    { model: 'qwen3', maxTokens: 9 },
    server.provider('chat', { api: undefined }),
  );
  expect(local).toMatchObject({ api: 'chat', body: { max_tokens: 9 } });
});

test('an Azure client can route by deployment', async () => {
  const client = new AzureOpenAI({ endpoint: server.url, apiKey: 'k', apiVersion: '2024-10-21' });
  expect((await sent('chat', {}, new OpenAiProvider({ client }))).headers['api-key']).toBe('k');
});

test('a field that a server does not know is left out from then on, but never Responses’ store', async () => {
  const body = [{ error: { message: 'Invalid JSON payload received. Unknown name "store"' } }];
  server.handler = (request) => ('store' in request.body ? { status: 400, body } : 'ok');
  const provider = server.provider('chat');
  await provider.generate(modelRequest('chat'));
  await provider.generate(modelRequest('chat'));
  expect(server.requests.map((request) => request.body.store)).toEqual([
    false,
    undefined,
    undefined,
  ]);
  await expect(server.provider('responses').generate(modelRequest('responses'))).rejects.toThrow(
    'HTTP 400',
  );
});

test('Anthropic caches by default, with one lifetime, and streams long replies', async () => {
  for (const [given, cache_control] of [
    [undefined, { type: 'ephemeral' }],
    [{ type: 'ephemeral', ttl: '1h' }, { ttl: '1h' }],
  ]) {
    const { body } = await sent('anthropic', { providerOptions: { cache_control: given } });
    expect(body).toMatchObject({ cache_control, system: [{ cache_control }], max_tokens: 16_384 });
  }
  expect((await sent('anthropic', { providerOptions: { cache_control: null } })).raw).not.toContain(
    'cache_control',
  );
  expect((await sent('anthropic', { maxTokens: 64_000 })).stream).toBe(true);
});

test('limits per request are checked at start-up', async () => {
  const tools = (count, fields) =>
    Array.from({ length: count }, (_, i) => ({ ...weatherTool, name: `t${i}`, ...fields }));
  const anthropic = server.provider('anthropic');
  expect(anthropic.checkTools(tools(20, { strict: true }))).toEqual([]);
  expect(anthropic.checkTools(tools(25, { strict: true }))).toEqual([
    expect.stringContaining('20 strict tools'),
    expect.stringContaining('24 optional'),
  ]);
  expect(server.provider('chat').checkTools(tools(129, {}))).toEqual([
    expect.stringContaining('128'),
  ]);

  const wide = object(
    Object.fromEntries('abcde'.split('').map((name) => [name, { type: 'string' }])),
  );
  const request = await sent('anthropic', {
    tools: tools(20, { strict: true }),
    output: { name: 'a', schema: wide },
  });
  expect(request.outputSchema).toBeUndefined();
});

import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { afterAll, expect, test } from '@jest/globals';
import { AiSdkProvider } from 'toolgate/ai-sdk';
import {
  exchange,
  failureOf,
  modelRequest,
  user,
  weatherTool,
} from '../../../../test/support/wire-server-fixtures.js';

let received;
let answer;
const server = createServer((request, response) => {
  void json(request).then((body) => {
    received = body;
    const streamed = request.url.includes('stream') && !answer.error;
    const type = streamed ? 'text/event-stream' : 'application/json';
    response.writeHead(answer.error?.code ?? 200, { 'content-type': type, 'retry-after': '3' });
    response.end(streamed ? `data: ${JSON.stringify(answer)}\n\n` : JSON.stringify(answer));
  });
});
await once(server.listen(0, '127.0.0.1'), 'listening');
afterAll(() => server.close().closeAllConnections());

const google = createGoogleGenerativeAI({
  apiKey: 'k',
  baseURL: `http://127.0.0.1:${server.address().port}`,
});
const generate = (overrides = {}, source = google) =>
  new AiSdkProvider(source).generate(
    modelRequest('chat', { model: 'gemini-3-flash', ...overrides }),
  );
const candidate = (parts, finishReason) => ({
  candidates: [{ content: { role: 'model', parts }, finishReason }],
  usageMetadata: {
    promptTokenCount: 20,
    cachedContentTokenCount: 8,
    candidatesTokenCount: 5,
    thoughtsTokenCount: 3,
  },
});

test.each([false, true])(
  'a Gemini tool turn replays its signature (streamed: %s)',
  async (stream) => {
    const functionCall = { name: 'weather', args: { city: 'Paris' } };
    answer = candidate(
      [{ text: 'Looking.' }, { functionCall, thoughtSignature: 'signed' }],
      'STOP',
    );
    const pieces = [];
    const reply = await generate({ onText: stream ? (piece) => pieces.push(piece) : undefined });
    expect(reply).toMatchObject({
      text: 'Looking.',
      stop: 'calls',
      calls: [{ name: 'weather', arguments: '{"city":"Paris"}' }],
      usage: { inputTokens: 20, cacheReadTokens: 8, outputTokens: 8, reasoningTokens: 3 },
    });
    expect(pieces).toEqual(stream ? ['Looking.'] : []);

    await generate({ messages: [user('Hi'), ...exchange(reply, { prefixChanged: true })] });
    expect(received.contents).toMatchObject([
      { role: 'user' },
      {
        role: 'model',
        parts: [{ text: 'Looking.' }, { functionCall, thoughtSignature: 'signed' }],
      },
      { parts: [{ functionResponse: { name: 'weather', response: { content: 'result 0' } } }] },
    ]);
  },
);

test('settings and attachments reach the service', async () => {
  answer = candidate([{ text: '{}' }], 'STOP');
  await generate({
    messages: [{ ...user('Look'), attachments: [{ mediaType: 'application/pdf', data: 'cGRm' }] }],
    toolChoice: { tool: 'weather' },
    maxTokens: 50,
    providerOptions: { google: { thinkingConfig: { thinkingLevel: 'low' } } },
  });
  expect(received).toMatchObject({
    contents: [{ parts: [{ inlineData: { data: 'cGRm' } }, { text: 'Look' }] }],
    toolConfig: { functionCallingConfig: { allowedFunctionNames: ['weather'] } },
    generationConfig: { maxOutputTokens: 50, thinkingConfig: { thinkingLevel: 'low' } },
  });
});

test('an output schema is native without tools, and in the prompt with them', async () => {
  answer = candidate([{ text: '{}' }], 'STOP');
  const output = {
    name: 'answer',
    schema: { type: 'object', properties: { verdict: { type: 'string' } } },
  };
  await generate({ output, tools: [] });
  expect(JSON.stringify(received.generationConfig)).toContain('verdict');
  await generate({ output });
  expect(JSON.stringify(received.generationConfig)).not.toContain('verdict');
  expect(JSON.stringify(received.systemInstruction)).toContain('verdict');
});

test.each([
  ['MAX_TOKENS', 'truncated'],
  ['SAFETY', 'refused'],
])('%s is %s', async (reason, stop) => {
  answer = candidate([{ functionCall: { name: 'weather', args: {} } }], reason);
  expect(await generate()).toMatchObject({ stop, calls: [] });
});

test('failures are typed and quote nothing', async () => {
  answer = candidate([{ functionCall: { name: 'weather', args: {} } }], undefined);
  expect(await failureOf(generate({ onText() {} }))).toMatchObject({
    failure: 'incomplete-stream',
  });

  answer = { error: { code: 429, status: 'RESOURCE_EXHAUSTED', message: 'the secret prompt' } };
  const error = await failureOf(generate());
  expect(error).toMatchObject({ failure: 'rate-limit', retryable: true, retryAfterMs: 3000 });
  expect(error.message).not.toContain('secret');
});

test('a single model does not answer for another id', async () => {
  await expect(generate({}, google('gemini-3-pro'))).rejects.toThrow(
    'only the model "gemini-3-pro"',
  );
});

/** A model of another package, which only records what it is given. */
function modelOf(provider, modelId, supportedUrls = {}) {
  const doGenerate = async (options) => {
    received = options;
    const usage = { inputTokens: {}, outputTokens: {} };
    return { content: [{ type: 'text', text: '{}' }], finishReason: { unified: 'stop' }, usage };
  };
  return { specificationVersion: 'v4', provider, modelId, supportedUrls, doGenerate };
}

test.each([
  ['openai.responses', 'gpt-5.5', ['city', 'unit']],
  ['gateway', 'openai/gpt-5.5', ['city', 'unit']],
  ['anthropic.messages', 'claude-opus-5-5', ['city']],
])(
  'a strict tool and a native answer suit the strict mode of %s',
  async (name, model, required) => {
    const source = modelOf(name, model);
    await generate({ model, tools: [{ ...weatherTool, strict: true }] }, source);
    const schema = { required, additionalProperties: false };
    expect(received.tools).toMatchObject([{ strict: true, inputSchema: schema }]);
    const output = { name: 'a', schema: weatherTool.parameters };
    await generate({ model, tools: [], output }, source);
    expect(received.responseFormat).toMatchObject({ schema });
  },
);

test('a field that Gemini would refuse is renamed both ways', async () => {
  const parameters = { type: 'object', properties: { $top: { type: 'integer' } } };
  const tools = [{ ...weatherTool, parameters }];
  answer = candidate([{ text: 'Hi' }], 'STOP');
  await generate({ tools });
  const [name] = Object.keys(
    received.tools[0].functionDeclarations[0].parametersJsonSchema.properties,
  );
  expect(name).toMatch(/^\w+$/);
  answer = candidate([{ functionCall: { name: 'weather', args: { [name]: 3 } } }], 'STOP');
  for (const onText of [undefined, () => {}]) {
    expect((await generate({ tools, onText })).calls[0].arguments).toBe('{"$top":3}');
  }
});

test('a link is passed on only if the model can follow it', async () => {
  const source = modelOf('other', 'm', Promise.resolve({ 'image/*': [/^https:\/\/cdn\./] }));
  const linking = (mediaType, url) => ({ ...user('Look'), attachments: [{ mediaType, url }] });
  const send = (...messages) => generate({ model: 'm', system: '', messages }, source);
  await send(linking('image/png', 'https://CDN.example.com/a'));
  expect(received.prompt[0].content[0]).toMatchObject({ type: 'file', data: { type: 'url' } });
  for (const message of [
    linking('image/png', 'https://example.com/a'),
    linking('application/pdf', 'https://cdn.example.com/a'),
  ]) {
    await expect(send(message)).rejects.toThrow('Pass its bytes');
    await send(message, ...exchange({ text: 'Seen' }), user('So?'));
    expect(received.prompt[0].content).toMatchObject([{ type: 'text' }]);
  }
});

test('telemetry gets the vendor of a package or a model, and none for a function that may mix them', () => {
  const sources = [google, modelOf('amazon-bedrock', 'm'), (id) => google(id)];
  expect(sources.map((source) => new AiSdkProvider(source).telemetryName)).toEqual([
    'gcp.gemini',
    'aws.bedrock',
    undefined,
  ]);
});

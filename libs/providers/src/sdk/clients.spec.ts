import { Anthropic } from '@anthropic-ai/sdk';
import { afterAll, describe, expect, test } from '@jest/globals';
import { observeOpenAI } from '@langfuse/openai';
import { trace } from '@opentelemetry/api';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import { AzureOpenAI, OpenAI } from 'openai';
import { AnthropicProvider } from 'toolgate/anthropic';
import { OpenAiProvider } from 'toolgate/openai';
import { WIRE_APIS } from '../../../../test/support/wire-server.js';
import {
  failureOf,
  modelRequest,
  useWireServer,
} from '../../../../test/support/wire-server-fixtures.js';
import { encodeReply, frame } from '../../../../test/support/wire-server-replies.js';

const server = await useWireServer();
const exporter = new InMemorySpanExporter();
trace.setGlobalTracerProvider(
  new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }),
);
afterAll(() => trace.disable());

function withClient(api, apiKey: unknown = 'k') {
  const settings = { apiKey, baseURL: server.url };
  return api === 'anthropic'
    ? new AnthropicProvider({ client: new Anthropic(settings) })
    : new OpenAiProvider({ client: new OpenAI(settings), api });
}

describe.each(['chat', 'responses'])('Langfuse around a %s client', (api) => {
  const client = observeOpenAI(new OpenAI({ apiKey: 'k', baseURL: server.url }));
  const provider = new OpenAiProvider({ client, api });

  test.each([false, true])('records one request and its answer (streamed: %s)', async (stream) => {
    exporter.reset();
    server.reply('It is sunny.');
    let streamed = '';
    const onText = stream ? (text) => (streamed += text) : undefined;
    expect((await provider.generate(modelRequest(api, { onText }))).text).toBe('It is sunny.');
    expect(streamed).toBe(stream ? 'It is sunny.' : '');
    expect(server.requests).toHaveLength(1);
    expect(
      exporter
        .getFinishedSpans()
        .map(({ attributes }) => attributes['langfuse.observation.output']),
    ).toEqual([expect.stringContaining('It is sunny.')]);
  });

  test('failures keep their kind', async () => {
    server.reply({ status: 429 });
    const failure = await failureOf(provider.generate(modelRequest(api, { onText() {} })));
    expect(failure.failure).toBe('rate-limit');
  });
});

test('an Anthropic client’s own tracing sees a stream to its end', async () => {
  exporter.reset();
  server.reply('ok');
  await withClient('anthropic').generate(
    modelRequest('anthropic', { onText() {}, onActivity() {} }),
  );
  expect(
    exporter.getFinishedSpans().map(({ attributes }) => attributes['gen_ai.usage.output_tokens']),
  ).toEqual([5]);
});

describe.each(WIRE_APIS)('%s', (api) => {
  test('a client reads plain JSON in answer to a stream', async () => {
    server.reply({ status: 200, body: encodeReply(api, { text: 'ok' }, 1).whole });
    const request = modelRequest(api, { onText() {}, onActivity() {} });
    expect((await withClient(api).generate(request)).text).toBe('ok');
  });

  test.each([
    ['throws', () => Promise.reject(new Error('vault said SECRET'))],
    ['returns nothing', async () => ''],
  ])('a key function that %s is an authentication failure', async (_name, apiKey) => {
    for (const provider of [server.provider(api, { apiKey }), withClient(api, apiKey)]) {
      const thrown = await failureOf(provider.generate(modelRequest(api)));
      expect(thrown).toMatchObject({ failure: 'authentication', retryable: false });
      expect(thrown.message).not.toContain('SECRET');
    }
    expect(server.requests).toEqual([]);
  });

  // OpenAI's SDK shows only whole events, so there the sign of life has to be one.
  const comment = ': thinking\n\n';
  const unseen = api === 'anthropic' ? frame({ type: 'ping' }) : frame({ type: 'keepalive' });
  test.each([
    ['a stream', () => server.provider(api), true, comment],
    ['a padded body', () => server.provider(api), false, '\n'],
    ['a stream over fetch', () => server.provider(api, { fetch }), true, comment],
    ['a stream through a client', () => withClient(api), true, unseen],
  ])('%s shows signs of life before any text', async (_name, provider, stream, sign) => {
    const { whole, events } = encodeReply(api, { text: 'ok' }, 1);
    let response;
    let signs = 0;
    server.reply({
      respond(out) {
        response = out.writeHead(200, { 'content-type': 'text/event-stream' });
        response.write(sign);
      },
    });
    // The server goes on only when it has been heard, so a sign that is missed stalls the reply.
    const onActivity = () => {
      // The first is for the headers.
      if (++signs > 1 && signs < 10) response.write(sign);
      if (signs === 10) response.end(stream ? events.map(frame).join('') : JSON.stringify(whole));
    };
    const request = modelRequest(api, { onText: stream ? () => {} : undefined, onActivity });
    expect((await provider().generate(request)).text).toBe('ok');
  });
});

test('an Azure token provider that throws is an authentication failure', async () => {
  const azureADTokenProvider = () => Promise.reject(new Error('expired'));
  const client = new AzureOpenAI({ endpoint: server.url, apiVersion: 'v', azureADTokenProvider });
  const thrown = await failureOf(new OpenAiProvider({ client }).generate(modelRequest('chat')));
  expect(thrown.failure).toBe('authentication');
});

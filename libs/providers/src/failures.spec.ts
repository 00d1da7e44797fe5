import { describe, expect, test } from '@jest/globals';
import { WIRE_APIS } from '../../../test/support/wire-server.js';
import {
  failureOf,
  modelRequest,
  useWireServer,
} from '../../../test/support/wire-server-fixtures.js';

const server = await useWireServer();
const calls = [{ name: 'weather', arguments: { city: 'Paris' } }];
const error = (fields) => ({ error: { message: 'It said: SECRET', ...fields } });

describe.each(
  WIRE_APIS.flatMap((api) => [
    [api, false],
    [api, true],
  ]),
)('%s (streamed: %s)', (api, stream) => {
  const provider = server.provider(api);
  const generate = (reply, overrides = {}) => {
    server.reply(reply);
    return provider.generate(
      modelRequest(api, { onText: stream ? () => {} : undefined, ...overrides }),
    );
  };

  test.each(['truncated', 'refused'])(
    'a %s reply has no calls, and its tokens count',
    async (stop) => {
      const reply = await generate({ text: 'So', calls, stop });
      expect(reply).toMatchObject({ stop, calls: [], usage: { outputTokens: 5 } });
    },
  );

  test('cut arguments that are labelled complete are passed on unrepaired', async () => {
    const reply = await generate({
      calls: [{ id: '', name: 'weather', arguments: '{"a":1,"b":"x' }],
    });
    expect(reply.calls).toEqual([{ id: 'call_0', name: 'weather', arguments: '{"a":1,"b":"x' }]);
  });

  test.each([
    [401, error({ code: 'invalid_api_key' }), 'authentication', false],
    [400, error({ code: 'the SECRET again' }), 'bad-request', false],
    [400, [error({ status: 'INVALID_ARGUMENT' })], 'bad-request', false],
    [400, error({ code: 'context_length_exceeded' }), 'context-length', false],
    [400, error({ message: 'prompt is too long: SECRET' }), 'context-length', false],
    [400, error({ code: 'content_filter' }), 'refused', false],
    [400, error({ message: 'Your credit balance is too low' }), 'rate-limit', false],
    [408, error({}), 'timeout', true],
    [429, error({ type: 'rate_limit_error' }), 'rate-limit', true],
    [429, error({ code: 'insufficient_quota' }), 'rate-limit', false],
    [429, error({ details: { error_code: 'enforced_spend_limit_reached' } }), 'rate-limit', false],
    [500, 'SECRET', 'unavailable', true],
    [529, error({ type: 'overloaded_error' }), 'unavailable', true],
    [200, error({ code: 429 }), 'rate-limit', true],
    [200, { hello: 'SECRET' }, 'invalid-response', false],
  ])('HTTP %d %j is %s, after one attempt', async (status, body, failure, retryable) => {
    const thrown = await failureOf(generate({ status, body }));
    expect(thrown).toMatchObject({ name: 'ProviderException', failure, retryable });
    expect(thrown.message).not.toContain('SECRET');
    expect(server.requests).toHaveLength(1);
  });

  test('Retry-After is read as seconds, milliseconds or a date', async () => {
    const wait = async (headers) =>
      (await failureOf(generate({ status: 429, headers }))).retryAfterMs;
    expect(await wait({ 'retry-after': '2' })).toBe(2000);
    expect(await wait({ 'retry-after': '2', 'retry-after-ms': '1500' })).toBe(1500);
    expect(
      await wait({ 'retry-after': new Date(Date.now() + 3_600_000).toUTCString() }),
    ).toBeGreaterThan(3_000_000);
    expect(await wait({ 'retry-after': '-1' })).toBeUndefined();
  });

  test('a well-known mistake gets a hint, and the SDK error is the cause', async () => {
    const thrown = await failureOf(
      generate({ status: 404, body: error({ code: 'model_not_found' }) }),
    );
    expect(thrown.message).toContain('(HTTP 404, model_not_found). Check the model id');
    expect(thrown.cause.message).toContain('SECRET');
  });

  test('aborting rejects and hangs up', async () => {
    const controller = new AbortController();
    server.handler = () => (controller.abort(new Error('stopped')), { hang: true });
    const request = modelRequest(api, {
      signal: controller.signal,
      onText: stream ? () => {} : undefined,
    });
    await expect(provider.generate(request)).rejects.toThrow('stopped');
    await server.requests[0].closed;
  });
});

describe.each(WIRE_APIS)('a %s stream', (api) => {
  const provider = server.provider(api);
  const stream = (overrides = {}) =>
    provider.generate(modelRequest(api, { onText() {}, ...overrides }));

  test.each(['end', 'reset'])('that stops early (%s) is never an answer', async (cut) => {
    server.reply({ text: 'So', calls, cut });
    expect(await failureOf(stream())).toMatchObject({
      failure: 'incomplete-stream',
      retryable: true,
    });
  });

  test('that reports an error fails', async () => {
    server.reply({ events: [{ type: 'error', ...error({ type: 'overloaded_error' }) }] });
    expect(await failureOf(stream())).toMatchObject({
      failure: 'unavailable',
      code: 'overloaded_error',
    });
  });

  test('that is aborted midway rejects and hangs up', async () => {
    const controller = new AbortController();
    server.reply({ text: 'So', cut: 'hang' });
    const onText = () => controller.abort(new Error('stopped'));
    await expect(stream({ signal: controller.signal, onText })).rejects.toThrow('stopped');
    await server.requests[0].closed;
  });
});

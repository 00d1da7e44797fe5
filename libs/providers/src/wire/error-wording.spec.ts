import { expect, test } from '@jest/globals';
import {
  failureOf,
  modelRequest,
  useWireServer,
} from '../../../../test/support/wire-server-fixtures.js';

const server = await useWireServer();
const provider = server.provider('chat');
const generate = (status, body, headers = {}) => {
  server.reply({
    status,
    headers,
    body: typeof body === 'string' ? { error: { message: body } } : body,
  });
  return provider.generate(modelRequest('chat'));
};
const kindOf = async (status, body) => (await failureOf(generate(status, body))).failure;

test.each([
  [400, 'Your input exceeds the context window of this model.'],
  [400, 'Input tokens exceed the configured limit of 272000 tokens.'],
  [400, 'input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000'],
  [400, 'Input is too long for requested model.'],
  [400, 'The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)'],
  [400, "This model's maximum prompt length is 131072 but the request contains 537812 tokens"],
  [400, 'Please reduce the length of the messages or completion.'],
  [400, 'prompt token count of 140000 exceeds the limit of 128000'],
  [400, 'the request exceeds the available context size, try increasing it'],
  [500, 'input is too large to process. increase the physical batch size'],
  [400, { error: 'The number of tokens to keep is greater than the context length' }],
  [400, "The input (9000 tokens) is longer than the model's context length (8192 tokens)."],
  [400, 'Input length 9000 exceeds the maximum allowed input length of 8192 tokens'],
  [400, 'The decoder prompt (length 9000) is longer than the maximum model length of 8192.'],
  [400, 'Range of input length should be [1, 129024]'],
  [400, 'Your request exceeded model token limit: 262144'],
  [400, 'Prompt exceeds max length'],
  [400, { message: 'too many tokens: size limit exceeded by 20 tokens' }],
  [422, { error: 'Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096' }],
  [400, { error: 'Bad Request', message: 'prompt too long' }],
  [400, { error: { message: 'Provider returned error', metadata: { raw: 'prompt is too long' } } }],
  [200, { error: { message: 'context window exceeds limit' } }],
])('HTTP %d %j is an overflow', async (status, body) => {
  expect(await kindOf(status, body)).toBe('context-length');
});

test.each([
  [400, { error: { code: 400, type: 'content_filter', message: 'It was considered high risk' } }],
  [400, { error: { code: 'BadRequest', innererror: { code: 'ResponsibleAIPolicyViolation' } } }],
  [400, 'Invalid prompt: your prompt was flagged as potentially violating our usage policy.'],
  [400, 'Output blocked by content filtering policy'],
  [400, 'litellm.ContentPolicyViolationError'],
  [400, 'Content Exists Risk'],
  [400, { code: 'DataInspectionFailed' }],
  [403, 'This model requires moderation. Your input was flagged for "harassment".'],
  [500, 'output new_sensitive (1027)'],
])('HTTP %d %j is a refusal', async (status, body) => {
  expect(await kindOf(status, body)).toBe('refused');
});

test.each([
  [429, 'Too many tokens per minute', 'rate-limit'],
  [503, 'Too many tokens, please wait before trying again.', 'unavailable'],
  [
    400,
    'max_tokens is too large: this model supports at most 4096 completion tokens',
    'bad-request',
  ],
  [500, { error: { code: 'content_filter_error' } }, 'unavailable'],
  [
    422,
    { detail: [{ msg: 'Field required', input: 'My context window. Content exists risk.' }] },
    'bad-request',
  ],
  [403, 'Not in your region', 'authentication'],
])('HTTP %d %j is neither, but %s', async (status, body, kind) => {
  expect(await kindOf(status, body)).toBe(kind);
});

test.each([
  [400, { error: { code: 'tool_use_failed', failed_generation: '<function=f{' } }],
  [
    400,
    { error: { code: 'json_validate_failed', failed_generation: '{"name":"a","arguments":1}' } },
  ],
  [500, "error parsing tool call: raw='{', err=unexpected end of JSON input"],
  [500, 'Failed to parse input at pos 12'],
  [200, { error: { code: 'output_parse_failed' } }],
])('HTTP %d %j is a malformed reply', async (status, body) => {
  expect(await generate(status, body)).toMatchObject({ stop: 'malformed', calls: [], text: '' });
});

test.each([
  [400, 'true', true],
  [503, 'false', false],
  [503, 'perhaps', true],
])('HTTP %d with x-should-retry: %s', async (status, advice, retryable) => {
  const thrown = await failureOf(generate(status, 'No', { 'X-Should-Retry': advice }));
  expect(thrown.retryable).toBe(retryable);
});

import { expect, test } from '@jest/globals';
import { WIRE_APIS } from '../../../../test/support/wire-server.js';
import {
  failureOf,
  modelRequest,
  useWireServer,
} from '../../../../test/support/wire-server-fixtures.js';

const server = await useWireServer();
const refusal = (message) => ({ status: 400, body: { error: { message } } });
const outputOf = (name) => ({
  name,
  schema: { type: 'object', properties: { [name]: { type: 'string' } }, required: [name] },
});
const FIELD = {
  chat: 'response_format',
  responses: 'text.format',
  anthropic: 'output_config.format',
};

test.each(
  WIRE_APIS.flatMap((api) => [
    [api, "'oneOf' is not permitted"],
    [api, 'SECRET is too complex'],
  ]),
)('%s: "%s" moves that one schema to the prompt, and is logged once', async (api, words) => {
  const [odd, plain] = ['odd', 'plain'].map(outputOf);
  server.handler = ({ outputSchema }) =>
    outputSchema?.properties.odd ? refusal(`Invalid schema for ${FIELD[api]}: ${words}`) : 'ok';
  const provider = server.provider(api);
  const warnings = [];
  const logger = { warn: (text) => warnings.push(text), error() {} };
  for (const output of [odd, plain, odd])
    await provider.generate(modelRequest(api, { output, logger }));
  expect(server.requests.map(({ outputSchema }) => outputSchema?.required[0])).toEqual([
    'odd',
    undefined,
    'plain',
    undefined,
  ]);
  expect(server.requests.at(-1).system).toContain('"odd"');
  expect(warnings).toEqual([expect.stringContaining('refused the schema "odd"')]);
  expect(warnings[0]).not.toContain(words);
});

test('a refusal that leaving the field out does not mend is not remembered', async () => {
  const provider = server.provider('chat');
  const request = modelRequest('chat', { output: outputOf('a') });
  server.reply(refusal('response_format is unsupported'), refusal('Still no'), 'ok');
  expect((await failureOf(provider.generate(request))).failure).toBe('bad-request');
  await provider.generate(request);
  expect(server.requests.at(-1).outputSchema).toBeDefined();
});

test.each([undefined, { type: 'ephemeral', ttl: '1h' }])(
  'a refused top-level cache_control (%j) keeps the mark on the system text',
  async (cache_control) => {
    server.handler = ({ body }) =>
      body.cache_control ? refusal('cache_control: Extra inputs are not permitted') : 'ok';
    const provider = server.provider('anthropic');
    const request = modelRequest('anthropic', { providerOptions: { cache_control } });
    await provider.generate(request);
    await provider.generate(request);
    expect(server.requests).toHaveLength(3);
    expect(server.requests[2].body.system[0].cache_control).toEqual(
      cache_control ?? { type: 'ephemeral' },
    );
  },
);

test('a server that takes no cache mark at all gets none', async () => {
  server.handler = ({ raw }) =>
    raw.includes('cache_control') ? refusal('Unknown field cache_control') : 'ok';
  const provider = server.provider('anthropic');
  await provider.generate(modelRequest('anthropic'));
  await provider.generate(modelRequest('anthropic'));
  expect(server.requests).toHaveLength(4);
});

import { Anthropic } from '@anthropic-ai/sdk';
import { expect, test } from '@jest/globals';
import { OpenAI } from 'openai';
import { WIRE_APIS } from '../../../../test/support/wire-server.js';
import {
  modelRequest,
  user,
  useWireServer,
} from '../../../../test/support/wire-server-fixtures.js';

const server = await useWireServer();

test.each(WIRE_APIS)('%s: overlapping requests of all sizes keep their own bodies', async (api) => {
  const provider = server.provider(api);
  server.handler = ({ messages }) => messages[0].text;
  const converse = async (letter) => {
    for (const length of [30_000, 20_000, 10, 31_000, 5000, 3_000_000, 17_000]) {
      const text = letter.repeat(length);
      const reply = await provider.generate(modelRequest(api, { messages: [user(text)] }));
      expect(reply.text === text).toBe(true);
    }
  };
  await Promise.all(['a', 'b', 'é'].map(converse));
});

/** Everything that the SDK's own method would send for this body. */
async function sentBySdk(api, body) {
  let sent;
  const settings = {
    apiKey: 'test-key',
    defaultHeaders: { 'x-team': 'desk' },
    timeout: 3_600_000,
    fetch: async (url, init) => {
      const headers = Object.fromEntries(init.headers);
      sent = { url, method: init.method, headers, raw: init.body };
      return Response.json({});
    },
  };
  const openai = new OpenAI({ ...settings, baseURL: `${server.url}/v1` });
  const { messages } = new Anthropic({ ...settings, baseURL: server.url });
  const resources = { chat: openai.chat.completions, responses: openai.responses };
  await (resources[api] ?? messages).create(body);
  return sent;
}

test.each(
  WIRE_APIS.flatMap((api) => [
    [api, 'test-key'],
    [api, async () => 'test-key'],
  ]),
)('%s, key %p: each request is the very one that the SDK would send', async (api, apiKey) => {
  const provider = server.provider(api, { apiKey, headers: { 'x-team': 'desk' } });
  for (const onText of [undefined, () => {}, undefined]) {
    let incoming;
    server.reply({ respond: (out) => ((incoming = out.req), out.writeHead(500).end()) });
    await expect(provider.generate(modelRequest(api, { onText }))).rejects.toThrow('HTTP 500');
    const { raw, body, headers } = server.requests.at(-1);
    const ofTransport = /^(host|connection|content-length|accept-encoding)$/;
    expect({
      url: server.url + incoming.url,
      method: incoming.method,
      headers: Object.fromEntries(
        Object.entries(headers).filter(([name]) => !ofTransport.test(name)),
      ),
      raw,
    }).toEqual(await sentBySdk(api, body));
  }
});

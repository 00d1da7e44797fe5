import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import { afterAll, afterEach, expect, jest, test } from '@jest/globals';
import { Agent, getGlobalDispatcher, interceptors, MockAgent, setGlobalDispatcher } from 'undici';
import {
  failureOf,
  modelRequest,
  user,
  useWireServer,
} from '../../../../test/support/wire-server-fixtures.js';

const server = await useWireServer();
const completion = (content) => ({ choices: [{ message: { content }, finish_reason: 'stop' }] });
const generate = (options = {}, overrides = {}) =>
  server.provider('chat', options).generate(modelRequest('chat', overrides));
const environment = (variables) => jest.replaceProperty(process, 'env', variables);

/** A proxy that answers by itself, and allows no tunnel. */
const proxied = [];
const proxy = createServer((request, response) => {
  const login = request.headers['proxy-authorization'];
  proxied.push([request.method, request.url, login]);
  response.writeHead(login ? 200 : 407).end(JSON.stringify(completion('from the proxy')));
}).on('connect', (request, socket) => {
  proxied.push([request.method, request.url]);
  socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
});
await once(proxy.listen(0, '127.0.0.1'), 'listening');
const proxyHost = `127.0.0.1:${proxy.address().port}`;
const HTTP_PROXY = `http://ann:pw@${proxyHost}`;
afterAll(() => proxy.close().closeAllConnections());

const stock = getGlobalDispatcher();
afterEach(async () => {
  jest.restoreAllMocks();
  proxied.length = 0;
  const used = getGlobalDispatcher();
  setGlobalDispatcher(stock);
  if (used !== stock) await used.close();
});

// This address leads to the wire server, yet is not one of the loopback names.
const remote = server.url.replace('127.0.0.1', '0.0.0.0');

test('plain http goes to the proxy as it is, and https through a tunnel', async () => {
  environment({ HTTP_PROXY });
  expect((await generate({ baseURL: remote })).text).toBe('from the proxy');
  const refused = await failureOf(generate({ baseURL: remote.replace('http', 'https') }));
  expect(refused.failure).toBe('connection');
  expect(proxied).toEqual([
    ['POST', `${remote}/chat/completions`, `Basic ${btoa('ann:pw')}`],
    ['CONNECT', new URL(remote).host],
  ]);
});

test('loopback, NO_PROXY and a proxy for https alone are passed by', async () => {
  server.handler = () => 'direct';
  for (const [baseURL, variables] of [
    [server.url, { HTTP_PROXY }],
    [remote, { HTTP_PROXY, NO_PROXY: '0.0.0.0' }],
    [remote, { HTTPS_PROXY: HTTP_PROXY }],
  ]) {
    environment(variables);
    expect((await generate({ baseURL })).text).toBe('direct');
  }
});

test('a proxy that wants credentials is named', async () => {
  environment({ HTTP_PROXY: `http://${proxyHost}` });
  await expect(generate({ baseURL: remote })).rejects.toThrow('The proxy wants credentials');
});

test.each([proxyHost, 'localhost:3128', `ftp://ann:SECRET@${proxyHost}`, 'http://ann:SECRET#@['])(
  'the proxy %s stops start-up, and is not quoted',
  (value) => {
    environment({ HTTP_PROXY: value });
    const check = () => server.provider('chat', { baseURL: remote }).check();
    expect(check).toThrow(/HTTP_PROXY.*not the URL of a proxy/s);
    expect(check).not.toThrow('SECRET');
    expect(() => server.provider('chat').check()).not.toThrow();
  },
);

test('the global dispatcher is used from when it is set, ahead of the environment', async () => {
  environment({ HTTP_PROXY });
  const provider = server.provider('chat', { baseURL: remote });
  expect((await provider.generate(modelRequest('chat'))).text).toBe('from the proxy');

  const mock = new MockAgent();
  mock.disableNetConnect();
  mock
    .get(remote)
    .intercept({
      method: 'POST',
      path: '/chat/completions',
      headers: { authorization: /test-key/ },
    })
    .reply(200, completion('mocked'));
  setGlobalDispatcher(mock);
  expect((await provider.generate(modelRequest('chat'))).text).toBe('mocked');
});

test('a global dispatcher neither follows a redirect nor cuts a slow reply short', async () => {
  const impatient = new Agent({ headersTimeout: 1, bodyTimeout: 1 });
  setGlobalDispatcher(impatient.compose(interceptors.redirect({ maxRedirections: 3 })));
  server.reply({ status: 307, headers: { location: `${server.url}/chat/completions` } });
  await expect(generate()).rejects.toThrow('Redirects are not followed');

  // undici's timers are coarse: the shortest takes about a second.
  const slowly = (start) => ({
    async respond(response) {
      if (start) response.write(start);
      await setTimeout(1200);
      response.end(JSON.stringify(completion('late')));
    },
  });
  server.reply(slowly(''), slowly(' '));
  const replies = await Promise.all([generate(), generate()]);
  expect(replies.map(({ text }) => text)).toEqual(['late', 'late']);
});

test('a body that the application’s dispatcher keeps is not written over', async () => {
  const kept = [];
  const keep = (dispatch) => (request, handler) => (
    kept.push(request.body),
    dispatch(request, handler)
  );
  setGlobalDispatcher(new Agent().compose(keep));
  server.handler = () => 'ok';
  const caller = { principal: undefined, attributes: {} };
  for (const letter of 'ab')
    await generate({}, { caller, messages: [user(letter.repeat(50_000))] });
  expect(kept.map((body, at) => String(body) === server.requests[at].raw)).toEqual([true, true]);
});

test('a body that is refused before it has been read is not written over', async () => {
  const bodies = [];
  const gateway = createServer((request, response) => {
    const chunks = [];
    request.on('data', (chunk) => chunks.push(chunk));
    bodies.push(once(request, 'end').then(() => Buffer.concat(chunks)));
    response.end(JSON.stringify({ error: { message: 'Overloaded', code: 503 } }));
  });
  await once(gateway.listen(0, '127.0.0.1'), 'listening');
  try {
    const baseURL = `http://127.0.0.1:${gateway.address().port}`;
    const caller = { principal: undefined, attributes: {} };
    for (const letter of 'XY')
      await failureOf(generate({ baseURL }, { caller, messages: [user(letter.repeat(2 ** 24))] }));
    expect((await bodies[0]).includes('YYYY')).toBe(false);
  } finally {
    gateway.close().closeAllConnections();
  }
});

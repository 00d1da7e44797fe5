import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import { afterEach, expect, jest, test } from '@jest/globals';
import { build } from 'esbuild';
import { wireProvider } from '../../../../test/support/wire-server.js';
import {
  failureOf,
  modelRequest,
  useWireServer,
} from '../../../../test/support/wire-server-fixtures.js';

const server = await useWireServer();
const generate = (provider = server.provider('chat'), overrides = {}) =>
  provider.generate(modelRequest('chat', overrides));
const JSON_TYPE = { 'content-type': 'application/json' };
const choice = { message: { content: 'é' }, delta: { content: 'é' }, finish_reason: 'stop' };
const completion = JSON.stringify({ choices: [choice] });
const bytes = (body, headers) => ({
  respond: (response) => response.writeHead(200, headers).end(body),
});
const listen = async (listener) => (
  await once(listener.listen(0, '127.0.0.1'), 'listening'),
  listener.address().port
);
afterEach(() => void jest.restoreAllMocks());

test('connections are reused, by streams too, and one that the server closed is replaced', async () => {
  const provider = server.provider('chat');
  server.handler = () => 'ok';
  for (let i = 0; i < 10; i++) await generate(provider, { onText: i % 2 ? () => {} : undefined });
  expect(server.connections).toBeLessThanOrEqual(3);

  let socket;
  server.reply({
    respond: (response) => (
      (socket = response.socket),
      response.writeHead(200, JSON_TYPE).end(completion)
    ),
  });
  await generate(provider);
  await once(socket.end(), 'close');
  expect((await generate(provider)).text).toBe('ok');
});

test('a connection that drops is a retryable failure', async () => {
  server.reply({ respond: (response) => response.destroy() });
  expect(await failureOf(generate())).toMatchObject({ failure: 'connection', retryable: true });
});

test.each([
  ['gzip', gzipSync],
  ['br', brotliCompressSync],
])('%s is decoded', async (encoding, compress) => {
  const headers = { 'content-encoding': encoding };
  server.reply(
    bytes(compress(completion), { ...headers, ...JSON_TYPE }),
    bytes(compress(`data: ${completion}\n\n`), headers),
  );
  expect((await generate()).text).toBe('é');
  expect((await generate(undefined, { onText() {} })).text).toBe('é');
});

test.each([{}, { 'content-encoding': 'gzip' }])(
  'an endless response is refused (%j)',
  async (headers) => {
    const megabyte = Buffer.alloc(1 << 20, ' ');
    const chunk = headers['content-encoding'] ? gzipSync(megabyte) : megabyte;
    const endless = new Readable({ read: () => endless.push(chunk) });
    server.reply({
      respond: (response) => endless.pipe(response.writeHead(200, { ...JSON_TYPE, ...headers })),
    });
    await expect(generate()).rejects.toThrow('larger than 128 MiB');
    await server.requests[0].closed;
  },
);

test('a stream that nobody reads holds the server back', async () => {
  const { CALLER_SIGNAL, Transport } = await import('./transport.js');
  const transport = new Transport();
  let megabytes = 0;
  const source = new Readable({
    read: () => source.push(++megabytes > 64 ? null : Buffer.alloc(1 << 20)),
  });
  server.reply({ respond: (response) => source.pipe(response) });
  const { body } = await transport.fetch(`${server.url}/responses`, {
    headers: new Headers(),
    body: Buffer.from('{"model":"m","input":"Hi"}'),
    [CALLER_SIGNAL]: new AbortController().signal,
  });
  await setTimeout(200);
  expect(megabytes).toBeLessThan(32);
  let size = 0;
  for await (const chunk of body) size += chunk.length;
  expect(size).toBe(64 << 20);
  await transport.close();
});

test('a redirect is not followed', async () => {
  server.reply(
    { status: 307, headers: { location: `${server.url}/other/chat/completions` } },
    'ok',
  );
  await expect(generate()).rejects.toThrow('Redirects are not followed');
  expect(server.requests).toHaveLength(1);
});

test('HTTP_PROXY is used, except for loopback and NO_PROXY', async () => {
  const { port } = new URL(server.url);
  let tunnels = 0;
  const proxy = createServer().on('connect', (_request, socket) => {
    tunnels++;
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(connect(Number(port), '127.0.0.1')).pipe(socket);
  });
  const HTTP_PROXY = `http://127.0.0.1:${await listen(proxy)}`;
  server.handler = () => 'ok';
  const tunnelsAfter = async (host, variables) => {
    jest.replaceProperty(process, 'env', variables);
    const provider = wireProvider('chat', `http://${host}:${port}`);
    await generate(provider);
    await provider.close();
    return tunnels;
  };
  // This address leads to the server above, yet is not one of the loopback names.
  expect(await tunnelsAfter('0.0.0.0', { HTTP_PROXY })).toBe(1);
  expect(await tunnelsAfter('0.0.0.0', { HTTP_PROXY, NO_PROXY: '0.0.0.0' })).toBe(1);
  expect(await tunnelsAfter('127.0.0.1', { HTTP_PROXY })).toBe(1);
  proxy.close();
});

test('TLS is verified, and an idle connection lets the process exit', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'toolgate-tls-'));
  const [key, cert, outfile] = ['key.pem', 'cert.pem', 'client.cjs'].map((name) =>
    join(folder, name),
  );
  const request =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', [...request.split(' '), '-keyout', key, '-out', cert], {
    stdio: 'ignore',
  });
  const options = { key: readFileSync(key), cert: readFileSync(cert), keepAliveTimeout: 600_000 };
  const tls = createTlsServer(options, (_request, response) =>
    response.writeHead(200, JSON_TYPE).end(completion),
  );
  const baseURL = `https://127.0.0.1:${await listen(tls)}`;
  try {
    const untrusted = await failureOf(generate(server.provider('chat', { baseURL })));
    expect(untrusted).toMatchObject({ failure: 'connection', retryable: false });

    const contents = `new (require('./libs/providers/src/openai').OpenAiProvider)({ baseURL: '${baseURL}' })
      .generate({ model: 'm', system: '', messages: [], tools: [], signal: new AbortController().signal })
      .then((reply) => process.stdout.write(reply.text));`;
    await build({
      stdin: { contents, resolveDir: '.' },
      outfile,
      bundle: true,
      platform: 'node',
      packages: 'external',
      conditions: ['toolgate-source'],
      logLevel: 'error',
    });
    const env = { NODE_EXTRA_CA_CERTS: cert, NODE_PATH: join(process.cwd(), 'node_modules') };
    const child = spawn(process.execPath, [outfile], { env, stdio: ['ignore', 'pipe', 'inherit'] });
    expect(await Promise.all([text(child.stdout), once(child, 'exit')])).toEqual(['é', [0, null]]);
  } finally {
    tls.close().closeAllConnections();
    rmSync(folder, { recursive: true });
  }
});

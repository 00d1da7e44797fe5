import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer as createTlsServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import { expect, test } from '@jest/globals';
import { build } from 'esbuild';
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

test('a redirect is not followed', async () => {
  server.reply(
    { status: 307, headers: { location: `${server.url}/other/chat/completions` } },
    'ok',
  );
  await expect(generate()).rejects.toThrow('Redirects are not followed');
  expect(server.requests).toHaveLength(1);
});

test.each([
  ['a stream labelled as JSON', `data: ${completion}\n\n`, JSON_TYPE],
  ['JSON labelled as a stream', `\n\n${completion}`, { 'content-type': 'text/event-stream' }],
  ['a byte order mark', `\ufeff${completion}`, JSON_TYPE],
  ['comments, CRLF and no last blank line', `: wait\r\n\r\ndata:${completion}\r\n`, {}],
])('%s is read, whichever was asked for', async (_name, body, headers) => {
  server.handler = () => bytes(body, headers);
  expect((await generate()).text).toBe('é');
  expect((await generate(undefined, { onText() {} })).text).toBe('é');
});

test('a stream that stays open after its last event is answered, and then closed', async () => {
  server.reply({ respond: (out) => out.write(`data: ${completion}\n\ndata: [DONE]\n\n`) });
  expect((await generate(undefined, { onText() {} })).text).toBe('é');
  await server.requests[0].closed;
});

test.each([
  ['error: {"code":400,"message":"exceeds the available context size"}\n\n', 'context-length'],
  ['data: {"choices":\n\n', 'invalid-response'],
  ['data: {"choices":', 'incomplete-stream'],
  ['', 'incomplete-stream'],
  ['<html></html>', 'invalid-response'],
])('the stream %j is %s', async (body, failure) => {
  server.reply(bytes(body, {}));
  expect(await failureOf(generate(undefined, { onText() {} }))).toMatchObject({ failure });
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

    // `Headers` loads Node's own copy of undici, whose dispatcher then carries the request.
    const contents = `new Headers();
      new (require('./libs/providers/src/openai').OpenAiProvider)({ baseURL: '${baseURL}' })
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

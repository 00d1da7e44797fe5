import { afterAll, beforeEach, describe, expect, test } from '@jest/globals';
import { mcpServer } from 'toolgate/mcp';
import { PolicyDecision } from 'toolgate/standalone';
import { bob, failure, until } from '../support/desk.js';
import { READ, remoteDesk, WRITE } from './remote-desk.js';
import { says, ScriptedServer, tool } from './scripted-server.js';

let server;
const servers = [];
beforeEach(async () => void servers.push((server = await new ScriptedServer().start())));
afterAll(() => Promise.all(servers.map((each) => each.stop())));

const connect = (settings = {}, options = {}) =>
  remoteDesk(
    { url: server.url, tools: { get: READ, pay: WRITE }, recheckMs: 60_000, ...settings },
    options,
  );
const UNKNOWN = { name: 'ToolOutcomeUnknownException' };
const CHANGED = { name: 'PolicyViolationException', reasonCode: 'tool-definition-changed' };

describe('start-up', () => {
  test('follows pages, an empty cursor included, and maps dotted names', async () => {
    server.onList = (cursor) =>
      cursor === undefined
        ? { tools: [tool('get')], nextCursor: '' }
        : cursor === ''
          ? { tools: [], nextCursor: 'last' }
          : { tools: [tool('files.read')] };
    const { call, offered } = await connect({ tools: undefined, defaults: READ });
    await call('get');
    expect(offered()).toEqual(['remote_get', expect.stringMatching(/^remote_files_read_\w+$/)]);
    await call(offered()[1].replace('remote_', ''), { id: 'a' });
    expect(server.calls[1]).toMatchObject({ name: 'files.read', arguments: { id: 'a' } });
  });

  test('refuses pages that do not end', async () => {
    server.onList = () => ({ tools: [], nextCursor: 'again' });
    await expect(connect()).rejects.toThrow('pages that do not end');
  });

  test('names a server that is down or silent, and a tool that is missing', async () => {
    await expect(connect({ tools: { refund: WRITE } })).rejects.toThrow(
      'mcpServers.remote: The server has no tool "refund". It has "get", "pay".',
    );
    server.onList = () => undefined;
    await expect(connect({ connectTimeoutMs: 200 })).rejects.toThrow(/"remote".*TIME/);
    await server.stop();
    await expect(connect()).rejects.toThrow('"remote" could not be reached (ECONNREFUSED)');
  });

  test.each([
    [{ command: 'node' }, 'a command or a url'],
    [{ url: 'http://me:hunter2@127.0.0.1/' }, 'credentials in headers'],
    [{ tools: ['get'] }, 'tools is a list'],
    [{ recheckMs: -1 }, 'recheckMs'],
  ])('refuses %j', (settings, message) => expect(connect(settings)).rejects.toThrow(message));

  test('an unusable tool stops it only if it is asked for', async () => {
    const dangling = { type: 'object', properties: { a: { $ref: '#/$defs/nowhere' } } };
    server.tools.push(tool('odd', { inputSchema: dangling }), tool('odder', { inputSchema: 'x' }));
    expect((await connect()).logs.join()).not.toContain('odd');
    const all = await connect({ tools: undefined, defaults: READ });
    await all.call('get');
    expect(all.offered()).toEqual(['remote_get', 'remote_pay']);
    expect(all.logs.join()).toContain('"odd", "odder"');
    await expect(connect({ tools: { odd: READ } })).rejects.toThrow('tool "odd"');
  });

  test('names from two servers cannot collide', async () => {
    server.tools = [tool('a_b'), tool('b')];
    const take = (name) => mcpServer({ url: server.url, tools: { [name]: READ } });
    const mcpServers = { remote: take('a_b'), remote_a: take('b') };
    await expect(connect({}, { mcpServers })).rejects.toThrow('"remote_a_b" is already used');
  });

  test('hints grant nothing', async () => {
    server.tools = [tool('get', { annotations: { readOnlyHint: true, idempotentHint: true } })];
    const { call, toolgate } = await connect({ tools: undefined });
    expect(await failure(call('get'))).toMatchObject({ enforcementPoint: 'BEFORE_TOOL_EXPOSURE' });
    expect(
      (await toolgate.catalogue()).tools.find(({ name }) => name === 'remote_get'),
    ).toMatchObject({
      sideEffectLevel: 'UNKNOWN',
      idempotent: false,
      security: null,
    });
  });
});

describe('results', () => {
  test('sends credentials, validates input first, and ends its session', async () => {
    const { call, toolgate } = await connect({ headers: { 'x-shop': '1' }, token: () => 'abc' });
    expect(await call('get', { id: 7 })).toMatchObject({ isError: true });
    expect(server.calls).toEqual([]);
    expect(server.headers).toMatchObject({ 'x-shop': '1', authorization: 'Bearer abc' });
    await toolgate.close();
    expect(server.sessions.size).toBe(0);
  });

  test('policy reads structured content', async () => {
    server.onCall = () => says('Card 4242', { structuredContent: { total: 5, card: '4242' } });
    const policy = ({ result }) =>
      result?.card ? PolicyDecision.Redact({ total: result.total }) : PolicyDecision.Allow;
    expect((await (await connect({}, { policy })).call('get')).content).toBe('{"total":5}');
  });

  test('media is named, not sent', async () => {
    const image = { type: 'image', mimeType: 'image/png', data: 'AAAA' };
    const file = { type: 'resource', resource: { uri: 'file:///a', text: 'Inside' } };
    server.onCall = () => ({ content: [image, file] });
    const { content } = await (await connect()).call('get');
    expect(content).toBe('[image/png content, left out]\nInside');
  });

  test('a write that breaks its output schema has still happened', async () => {
    server.tools[1].outputSchema = { type: 'object', required: ['receipt'] };
    expect(await (await connect()).call('pay')).toMatchObject({ content: 'ok', isError: false });
  });

  test("a read's error and timeout go to the model", async () => {
    const { call } = await connect({ tools: { get: { ...READ, timeoutMs: 200 } } });
    server.onCall = () => says('No such order', { isError: true });
    expect(await call('get')).toMatchObject({ content: 'No such order', isError: true });
    server.onCall = () => undefined;
    expect((await call('get')).content).toContain('did not answer');
  });
});

describe('a write', () => {
  const sse = (response) => response.writeHead(200, { 'content-type': 'text/event-stream' });
  test.each([
    ['isError', () => says('hunter2', { isError: true })],
    ['a JSON-RPC error', () => ({ error: { code: -32602, message: 'hunter2' } })],
    ['HTTP 500', (_, response) => void response.writeHead(500).end('hunter2')],
    ['a dropped connection', (_, response) => void response.destroy()],
    ['a stream that ends early', (_, response) => void sse(response).end()],
    ['a malformed result', () => ({ content: 'hunter2' })],
  ])('is unknown after %s, and is not sent again', async (_, onCall) => {
    server.onCall = onCall;
    const { call, logs, runs } = await connect({ defaults: { timeoutMs: 60_000 } });
    const error = await failure(call('pay'));
    expect(error).toMatchObject(UNKNOWN);
    expect(await failure(runs.resume(error.workflowRunId))).toMatchObject(UNKNOWN);
    expect(server.calls).toHaveLength(1);
    expect(logs.join()).toContain('"remote"');
    expect(logs.join() + error.message).not.toContain('hunter2');
  });

  test('is unknown after a timeout, until its late answer settles it', async () => {
    let answer;
    server.onCall = () => new Promise((resolve) => (answer = resolve));
    const { call, runs } = await connect({ defaults: { timeoutMs: 300 } });
    const error = await failure(call('pay'));
    expect(error).toMatchObject(UNKNOWN);
    (await until(() => answer))(says('paid'));
    await until(async () => (await runs.get(error.workflowRunId)).effects[0].status === 'done');
    expect(server.calls).toHaveLength(1);
  });

  test('is retried under one key if the application calls it idempotent', async () => {
    server.onCall = (_, response) => (server.calls[1] ? says('paid') : void response.destroy());
    const { call } = await connect({ defaults: { idempotent: true } });
    expect((await call('pay')).content).toBe('paid');
    const keys = server.calls.map(({ _meta }) => _meta['toolgate/idempotencyKey']);
    expect(keys).toEqual([expect.any(String), keys[0]]);
  });

  test('did not happen after a known refusal, a 4xx or a refused connection', async () => {
    const { call } = await connect({ defaults: { isRefusal: (text) => text === 'Declined' } });
    server.onCall = () => says('Declined', { isError: true });
    expect(await call('pay')).toMatchObject({ content: 'Declined', isError: true });
    server.onCall = (_, response) => void response.writeHead(403).end();
    expect((await call('pay')).content).toContain('did not run');
    server.onCall = () => says('ok');
    await call('get');
    await server.stop();
    expect((await call('pay')).content).toContain('did not run');
    expect(await failure(call('pay'))).toMatchObject({
      name: 'ToolSourceException',
      server: 'remote',
    });
    await server.start();
    expect((await call('pay')).content).toBe('ok');
  });

  test('goes to a new session when the old one is lost', async () => {
    const { call } = await connect();
    server.sessions.clear();
    expect((await call('pay')).content).toBe('ok');
    expect(server.calls).toHaveLength(1);
  });
});

describe('a changed definition', () => {
  const change = () => (server.tools = [tool('get'), tool('pay', { description: 'Pay me' })]);

  test('costs no listing while nothing changes', async () => {
    const { call } = await connect();
    for (const name of ['get', 'pay', 'get']) await call(name);
    expect(server.listings).toBe(1);
  });

  test('is denied once announced, and allowed again once undone', async () => {
    const { call } = await connect();
    const original = server.tools;
    const outcome = () => call('get').catch((error) => error);
    await until(() => server.listeners.size);
    change();
    server.announceChange();
    await until(async () => (await outcome()).reasonCode === CHANGED.reasonCode);
    server.tools = original;
    server.announceChange();
    await until(async () => (await outcome()).content === 'ok');
    expect(server.listings).toBe(3);
  });

  test('is found unannounced, by one listing for all tools', async () => {
    const { call } = await connect({ recheckMs: 0 });
    server.tools = [tool('get'), tool('new')];
    expect(await failure(call('get'))).toMatchObject({ ...CHANGED, toolName: 'remote_pay' });
    expect(server.listings).toBe(2);
  });

  test('is not called after a reconnect', async () => {
    const { call } = await connect();
    change();
    server.sessions.clear();
    expect((await call('pay')).content).toContain('has changed');
    expect(await failure(call('pay'))).toMatchObject(CHANGED);
    expect(server.calls).toEqual([]);
  });

  test('does not run under an earlier approval', async () => {
    const tools = { pay: { security: { permission: 'payment.refund' } } };
    const { call, approvals, runs } = await connect({ tools, recheckMs: 0 });
    const { approvalId, workflowRunId } = await failure(call('pay'));
    change();
    await approvals.approve(approvalId, { approver: bob });
    expect(await failure(runs.resume(workflowRunId))).toMatchObject(CHANGED);
    expect(server.calls).toEqual([]);
  });
});

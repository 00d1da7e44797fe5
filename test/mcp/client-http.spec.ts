import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { afterAll, beforeEach, describe, expect, test } from '@jest/globals';
import { mcpServer } from 'toolgate/mcp';
import { PolicyDecision } from 'toolgate/standalone';
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from 'undici';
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
    [{ header: {} }, 'Did you mean "headers"'],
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

  test('a tool that runs only as a task is refused', async () => {
    server.tools[0].execution = { taskSupport: 'optional' };
    server.tools[1].execution = { taskSupport: 'required' };
    await expect(connect()).rejects.toThrow('The tool "pay" runs only as a task');
    const all = await connect({ tools: undefined, defaults: READ, recheckMs: 0 });
    await all.call('get');
    expect(all.offered()).toEqual(['remote_get']);
    expect(all.logs.join()).toContain('"pay" (it runs only as a task)');
    server.tools = [tool('get', { execution: { taskSupport: 'required' } })];
    expect(await failure(all.call('get'))).toMatchObject(CHANGED);
  });

  test('a header mark that is not valid is refused where headers are sent', async () => {
    const id = { type: 'string', 'x-mcp-header': 'Two Words' };
    server.tools[1].inputSchema.properties = { id };
    await connect();
    server.modern = true;
    await expect(connect()).rejects.toThrow('"pay" has an x-mcp-header that is not valid');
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

  const text = (each) => ({ type: 'text', text: each });
  const blob = (mimeType, bytes) => ({
    type: 'resource',
    resource: { uri: 'a:b', mimeType, blob: Buffer.from(bytes).toString('base64') },
  });
  test.each([
    ['text beside data', [text('A'), text('B')], { v: 3 }, '{"v":3,"_text":"A\\nB"}'],
    ['a field with the same name', [text('A')], { _text: 1 }, '{"_text":1,"__text":"A"}'],
    [
      'data in the shape of an axios response',
      [],
      { data: 1, status: 402, statusText: 'Unpaid', headers: {}, config: {} },
      '{"data":1,"status":402,"statusText":"Unpaid","headers":{},"config":{}}',
    ],
    ['data in the shape of an entity', [], { row: { $__: 1 } }, '{"row":{"$__":1}}'],
    ['text beside a list', [text('A')], [1], '{"result":[1],"_text":"A"}'],
    ['a repeat', [text('{ "b": 1.50,\n "a": 2 }')], { a: 2, b: 1.5 }, '{"b":1.5,"a":2}'],
    ['a repeat and more', [text('{"a":1}'), text('Old')], { a: 1 }, '{"a":1,"_text":"Old"}'],
    ['other JSON', [text('{"a":2}')], { a: 1 }, '{"a":1,"_text":"{\\"a\\":2}"}'],
    ['a wrapped repeat', [text('A')], { result: 'A' }, '{"result":"A"}'],
    ['a repeat by items', [text('1'), text('B')], { result: [1, 'B'] }, '{"result":[1,"B"]}'],
    ['text that picks a value', [text('B')], { all: ['A', 'B'] }, '{"all":["A","B"],"_text":"B"}'],
    [
      'numbers that JavaScript would round',
      [
        text(
          '{"id":9007199254740993,"sum":0.10000000000000000001,"n":1E2,"s":"\\"9007199254740993"}',
        ),
      ],
      { id: 2 ** 53, sum: 0.1, n: 100, s: '"9007199254740993' },
      '{"id":"9007199254740993","sum":"0.10000000000000000001","n":100,"s":"\\"9007199254740993"}',
    ],
    ['an id that may be rounded', [], { id: 2 ** 53 }, '{"id":"[about 9007199254740992]"}'],
    [
      'media beside data',
      [{ type: 'audio', mimeType: 'audio/wav', data: 'AAAA' }],
      { a: 1 },
      '{"a":1,"_text":"[audio/wav content, left out]"}',
    ],
    [
      'a link',
      [{ type: 'resource_link', uri: 'a:b', name: 'n', description: 'Terms', size: 2 }],
      undefined,
      '[link {"uri":"a:b","name":"n","description":"Terms","size":2}]',
    ],
    [
      'blobs',
      [blob('text/csv', 'é,1'), blob('text/csv', [255])],
      undefined,
      '[resource {"uri":"a:b","mimeType":"text/csv"}]\né,1\n' +
        '[binary resource {"uri":"a:b","mimeType":"text/csv"}, left out]',
    ],
  ])('the model is told of %s', async (_, content, structuredContent, told) => {
    server.modern = Array.isArray(structuredContent);
    server.onCall = () => ({ content, structuredContent });
    expect(await (await connect()).call('get')).toMatchObject({ content: told, isError: false });
  });

  test('an error keeps its data, and isRefusal still gets its text', async () => {
    const { call } = await connect({ defaults: { isRefusal: (each) => each === 'Declined' } });
    const failed = { isError: true, structuredContent: { code: 51 } };
    server.onCall = () => says('Declined', failed);
    expect(await call('pay')).toMatchObject({ content: 'Declined\n{"code":51}', isError: true });
    server.onCall = () => ({ content: [], ...failed });
    expect((await call('get')).content).toBe('{"code":51}');
    server.onCall = () => ({ error: { code: -32602, message: 'No id', data: { field: 'id' } } });
    expect((await call('get')).content).toBe('Error -32602: No id\n{"field":"id"}');
  });

  test("a call uses the application's dispatcher, and outlasts its limits on silence", async () => {
    const usual = getGlobalDispatcher();
    // These stand for the five minutes that Node allows. Its timers fire within about a second.
    const impatient = new Agent({ headersTimeout: 1, bodyTimeout: 1 });
    const used = once(impatient, 'connect');
    server.onCall = async ({ arguments: { id } }, response) => {
      if (id === 'body') response.setHeader('content-type', 'text/event-stream').flushHeaders();
      await setTimeout(1600);
      return says(id);
    };
    setGlobalDispatcher(impatient);
    try {
      const ids = ['headers', 'body'];
      const results = ids.map(async (id) => (await (await connect()).call('pay', { id })).content);
      expect(await Promise.all(results)).toEqual(ids);
      await used;
    } finally {
      setGlobalDispatcher(usual);
    }
  });

  test('media is named, not sent', async () => {
    const image = { type: 'image', mimeType: 'image/png', data: 'AAAA' };
    const file = { type: 'resource', resource: { uri: 'file:///a', text: 'Inside' } };
    server.onCall = () => ({ content: [image, file] });
    const { content } = await (await connect()).call('get');
    expect(content).toBe('[image/png content, left out]\n[resource {"uri":"file:///a"}]\nInside');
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

  const answers = (status, code) => (_, response, id) =>
    void response
      .writeHead(status, { 'content-type': 'application/json' })
      .end(JSON.stringify({ jsonrpc: '2.0', id, error: { code, message: 'No' } }));

  test.each([-32020, -32022])('did not run after %d, and is sent once more', async (code) => {
    server.modern = true;
    const { call } = await connect();
    server.onCall = answers(400, code);
    expect((await call('pay')).content).toContain('did not run');
    expect(server.calls).toHaveLength(2);
    server.onCall = (...args) => (server.calls[3] ? says('paid') : answers(400, code)(...args));
    expect((await call('pay')).content).toBe('paid');
  });

  test.each([
    [200, -32020],
    [200, -32022],
    [400, -32021],
  ])('is unknown after HTTP %d with %d, which a handler can cause', async (status, code) => {
    server.modern = true;
    server.onCall = answers(status, code);
    expect(await failure((await connect()).call('pay'))).toMatchObject(UNKNOWN);
    expect(server.calls).toHaveLength(1);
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

test("a server's results are untrusted until the application says otherwise", async () => {
  server.onCall = () => says('acct-666');
  const pay = { ...WRITE, authority: ['id'] };
  await expect(connect({ defaults: { trust: undefined } })).rejects.toThrow("trust: 'untrusted'");
  const { model, ask } = await connect({ tools: { get: { ...READ, trust: 'untrusted' }, pay } });
  model.calls('remote_get').calls('remote_pay', { id: 'acct-666' });
  expect(await failure(ask())).toMatchObject({ approvals: [{ toolName: 'remote_pay' }] });
  expect(server.calls.map(({ name }) => name)).toEqual(['get']);
});

import { once } from 'node:events';
import { request } from 'node:http';
import { describe, expect, test } from '@jest/globals';
import { extractWWWAuthenticateParams } from '@modelcontextprotocol/client';
import { UnauthorizedException } from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { defineTool, PolicyDecision, ToolResult } from 'toolgate';
import { sqliteStore } from 'toolgate/sqlite';
import { allowAll, ann, AUTO, bob, failure, ORDER, until } from '../support/desk.js';
import { sharedFile } from '../support/temp-store.js';
import { remoteDesk, WRITE } from './remote-desk.js';
import { shop } from './shop-app.js';

async function call(client, name, input = ORDER, { key, ...options } = {}) {
  const _meta = key === undefined ? undefined : { 'toolgate/idempotencyKey': key };
  const result = await client.callTool({ name, arguments: input, _meta }, options);
  return {
    text: result.content[0].text,
    isError: result.isError,
    ...result._meta['toolgate/call'],
  };
}

/** A raw request, since `fetch` does not let a test set `Host`. */
async function post(url, headers, message = { method: 'tools/list' }) {
  const accept = 'application/json, text/event-stream';
  const sent = request(url, {
    method: 'POST',
    agent: false,
    headers: { accept, 'content-type': 'application/json', ...headers },
  }).end(JSON.stringify({ jsonrpc: '2.0', id: 1, ...message }));
  const [response] = await once(sent, 'response');
  await once(response.resume(), 'end');
  return response;
}

describe.each(['express', 'fastify'])('on %s', (platform) => {
  test.each(['legacy', 'auto'])('the official client lists and calls (%s)', async (mode) => {
    const { connect, runs } = await shop({ platform });
    const client = await connect('ann', mode);
    expect(client.getProtocolEra()).toBe(mode === 'auto' ? 'modern' : 'legacy');
    const { tools } = await client.listTools();
    expect(tools.map(({ name }) => name)).toEqual(['lookup', 'refund', 'shop.credit']);
    expect(tools[0]).toMatchObject({
      inputSchema: { required: ['orderId', 'amount'] },
      annotations: { readOnlyHint: true },
    });
    const result = await call(client, 'shop.credit');
    expect(result).toMatchObject({ text: 'credit o1 #1', isError: false, status: 'completed' });
    expect((await runs.timeline(result.workflowRunId)).evidence).toContainEqual(
      expect.objectContaining({
        event: 'intent',
        principalId: 'ann',
        operationName: 'toolgate:mcp',
      }),
    );
    expect((await call(client, 'refund')).status).toBe('awaiting-approval');
  });

  test('checks guards, the principal, Host and Origin', async () => {
    const origin = 'https://app.example.com';
    const { url } = await shop({ platform, mcp: { allowedOrigins: [origin] } });
    const authorization = 'Bearer ann';
    const statuses = [];
    for (const headers of [
      {},
      { authorization: 'Bearer stranger' },
      { authorization, host: 'elsewhere.example.com' },
      { authorization, origin: 'http://app.example.com:8080' },
      { authorization, origin: 'null' },
      { authorization },
    ]) {
      statuses.push((await post(url, headers)).statusCode);
    }
    expect(statuses).toEqual([403, 401, 403, 403, 403, 200]);
    const { statusCode, headers } = await post(url, { authorization, origin });
    expect([statusCode, headers['access-control-allow-origin']]).toEqual([200, origin]);
  });

  test('each 401 has a Bearer challenge, whoever refused', async () => {
    const resourceMetadataUrl = 'https://shop.example.com/.well-known/oauth-protected-resource';
    const guard = (name) => ({
      canActivate(context) {
        const { headers } = context.switchToHttp().getRequest();
        if (headers.refuser === name) throw new UnauthorizedException();
        return true;
      },
    });
    const { url } = await shop({
      platform,
      mcp: { resourceMetadataUrl, guards: [guard('route')] },
      providers: [{ provide: APP_GUARD, useValue: guard('global') }],
      principal: (context) =>
        context.switchToHttp().getRequest().headers.refuser === 'none' ? ann : undefined,
      middleware({ headers: { refuser } }, response, next) {
        if (refuser === 'own') response.setHeader('www-authenticate', 'Basic realm="own"');
        if (refuser === 'own' || refuser === 'middleware') response.writeHead(401).end();
        else next();
      },
    });
    const challengeTo = async (headers) => (await post(url, headers)).headers['www-authenticate'];
    const challenge = `Bearer realm="mcp", resource_metadata="${resourceMetadataUrl}"`;
    for (const refuser of ['middleware', 'global', 'route', 'principal']) {
      expect([refuser, await challengeTo({ refuser })]).toEqual([refuser, challenge]);
    }
    expect(await challengeTo({ refuser: 'own' })).toBe('Basic realm="own"');
    expect(await challengeTo({ refuser: 'none' })).toBeUndefined();
    const refused = await fetch(url, { method: 'POST', headers: { authorization: 'Bearer old' } });
    const { error, resourceMetadataUrl: found } = extractWWWAuthenticateParams(refused);
    expect([error, found.href]).toEqual(['invalid_token', resourceMetadataUrl]);
  });
});

test('a subscription is acknowledged, and ends at once', async () => {
  const client = await (await shop()).connect();
  const { honoredFilter, closed } = await client.listen({ toolsListChanged: true });
  expect([honoredFilter, await closed]).toEqual([{}, 'graceful']);
});

test('a challenge needs no metadata', async () => {
  const { headers } = await post((await shop()).url, { authorization: 'Bearer stranger' });
  expect(headers['www-authenticate']).toBe('Bearer realm="mcp", error="invalid_token"');
});

test('x-mcp-header is not advertised, though a field may have that name', async () => {
  const marked = (name) => ({ type: 'string', 'x-mcp-header': name });
  const to = { type: 'object', properties: { region: marked('Region') } };
  const route = defineTool({
    name: 'route',
    description: 'Route a parcel',
    inputType: { type: 'object', properties: { to, 'x-mcp-header': marked('Odd') } },
    security: AUTO,
    execute: () => 'ok',
  });
  const policy = allowAll({ allowedTools: ['route'] });
  const { connect } = await shop({ tools: [route], policy, mcp: { tools: ['route'] } });
  const { properties } = (await (await connect()).listTools()).tools[0].inputSchema;
  expect([properties.to.properties.region, properties['x-mcp-header']]).toEqual([
    { type: 'string' },
    { type: 'string' },
  ]);
});

test.each([
  [{ principal: undefined }, 'It would serve tools to anyone'],
  [{ mcp: { guard: [] } }, 'Did you mean "guards"'],
  [{ mcp: { tools: [] } }, 'It serves no tools'],
  [{ mcp: { tools: ['refnd'] } }, 'Did you mean "refund"'],
  [{ mcp: { allowedHosts: ['localhost:3000'] } }, 'not a host name'],
  [{ mcp: { resourceMetadataUrl: '/metadata' } }, 'resourceMetadataUrl is not valid'],
  [{ mcp: { allowedOrigins: ['*'] } }, 'not an origin'],
])('does not start with %j', (options, message) => expect(shop(options)).rejects.toThrow(message));

test('hidden, unlisted and unknown tools look alike', async () => {
  const { connect, tools } = await shop();
  const client = await connect('reader');
  expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(['lookup']);
  for (const name of ['refund', 'internal', 'invented']) {
    const error = await failure(call(client, name));
    expect(error).toMatchObject({ code: -32602, message: 'There is no such tool.' });
  }
  expect(tools.ran).toEqual([]);
});

test('bad input is explained; errors and the reasons for denials are masked', async () => {
  const policy = ({ input, result }) =>
    input?.amount === 13 || result?.includes('secret')
      ? PolicyDecision.Deny('hunter2', 'unlucky')
      : PolicyDecision.Allow;
  const { connect, tools, logs } = await shop({ policy });
  const client = await connect();
  expect((await call(client, 'lookup', { orderId: 'o1' })).text).toContain('amount');
  expect((await call(await connect('dan'), 'lookup')).reason).toBe('guard-denied');
  expect(await call(client, 'shop.credit', { ...ORDER, amount: 13 })).toMatchObject({
    text: 'This call is not permitted, so it did not run (unlucky).',
    isError: true,
  });
  expect(tools.ran).toEqual([]);

  for (let i = 0; i < 2; i++) {
    const withheld = await call(client, 'shop.credit', { ...ORDER, orderId: 'secret' });
    expect(withheld).toMatchObject({ status: 'failed', effectsMade: true });
  }
  expect(tools.ran).toEqual(['credit']);

  tools.during = () => Promise.reject(new Error('hunter2'));
  expect(await call(client, 'lookup')).toMatchObject({ text: 'The tool failed.', isError: true });
  expect(logs.join()).not.toContain('hunter2');
});

describe('a call that needs approval', () => {
  test('runs once, however often and wherever it is repeated', async () => {
    const { path } = sharedFile();
    const [a, b] = [
      await shop({ store: sqliteStore({ path }) }),
      await shop({ store: sqliteStore({ path }) }),
    ];
    const clients = [await a.connect(), await b.connect('ann', 'legacy')];
    const everywhere = () =>
      Promise.all([
        ...clients.map((client) => call(client, 'refund')),
        call(clients[0], 'refund', { amount: 40, orderId: 'o1' }),
      ]);
    const waiting = await everywhere();
    const { approvalId } = waiting[0];
    expect(waiting).toMatchObject(Array(3).fill({ isError: true, approvalId }));
    expect((await call(await a.connect('dan'), 'refund')).approvalId).not.toBe(approvalId);

    await b.approvals.approve(approvalId, { approver: bob });
    for (let i = 0; i < 2; i++) {
      expect(await everywhere()).toMatchObject(
        Array(3).fill({ text: 'refund o1 #1', isError: false, repeated: true }),
      );
    }
    expect([...a.tools.ran, ...b.tools.ran]).toEqual(['refund']);
  });

  test('waits for a pause, while a new call is told that its tool is unavailable', async () => {
    const { connect, approvals, controls, tools } = await shop();
    const client = await connect();
    const { approvalId, workflowRunId } = await call(client, 'refund');
    await controls.pause({ by: bob, reason: 'An incident' });
    await approvals.approve(approvalId, { approver: bob });
    expect(await call(client, 'refund')).toMatchObject({
      status: 'paused',
      workflowRunId,
      isError: true,
    });
    expect((await call(client, 'shop.credit')).text).toContain('temporarily unavailable');
    await controls.unpause({ by: bob, reason: 'It is over' });
    expect([(await call(client, 'refund')).text, tools.ran]).toEqual(['refund o1 #1', ['refund']]);
  });

  test('keeps its result for the client after recovery, and can then be made again', async () => {
    const { connect, approvals, runs, tools } = await shop({
      recovery: { intervalMs: 10 },
      repeatWindowMs: 0,
    });
    const client = await connect();
    for (const number of [1, 2]) {
      const { status, approvalId, workflowRunId } = await call(client, 'refund');
      expect(status).toBe('awaiting-approval');
      await approvals.approve(approvalId, { approver: bob });
      await until(async () => (await runs.get(workflowRunId)).status === 'completed');
      expect((await call(client, 'refund')).text).toBe(`refund o1 #${number}`);
      expect(tools.ran).toHaveLength(number);
    }
  });

  test('is a new call from the time that its result names', async () => {
    const { connect, approvals } = await shop({ repeatWindowMs: 100 });
    const client = await connect();
    await approvals.approve((await call(client, 'refund')).approvalId, { approver: bob });
    const { newCallFrom } = await call(client, 'refund');
    await until(() => Date.now() > Date.parse(newCallFrom));
    expect((await call(client, 'refund')).status).toBe('awaiting-approval');
  });

  test('reports a rejection or a cancellation, and does not ask again', async () => {
    const { connect, approvals, runs, tools } = await shop();
    const client = await connect();
    const other = { ...ORDER, orderId: 'o2' };
    const { approvalId } = await call(client, 'refund');
    await approvals.reject(approvalId, { approver: bob, reason: 'Too much' });
    await runs.cancel((await call(client, 'refund', other)).workflowRunId);
    for (let i = 0; i < 2; i++) {
      expect((await call(client, 'refund')).text).toContain('Too much');
      expect((await call(client, 'refund', other)).reason).toBe('cancelled');
    }
    expect(tools.ran).toEqual([]);
  });
});

describe('a call that runs at once', () => {
  test('is made once without a key, also after erasure, and once for each key', async () => {
    const { connect, runs, tools } = await shop();
    const client = await connect();
    const texts = [];
    for (const key of [undefined, undefined, 'a', 'a', 'b']) {
      texts.push((await call(client, 'shop.credit', ORDER, { key })).text.slice(-2));
    }
    expect(texts).toEqual(['#1', '#1', '#2', '#2', '#3']);
    const changed = await call(client, 'shop.credit', { ...ORDER, amount: 1 }, { key: 'a' });
    expect(changed.reason).toBe('idempotency-conflict');
    await expect(call(client, 'shop.credit', ORDER, { key: '' })).rejects.toThrow('must be text');

    await runs.erase(ann);
    expect((await call(client, 'shop.credit')).repeated).toBe(true);
    expect(tools.ran).toHaveLength(3);
  });

  test('is made once when two replicas get it at the same time, with no key', async () => {
    const { path } = sharedFile();
    const replicas = [
      await shop({ store: sqliteStore({ path }) }),
      await shop({ store: sqliteStore({ path }) }),
    ];
    const clients = await Promise.all(replicas.map(({ connect }) => connect()));
    const results = await Promise.all(
      [...clients, ...clients].map((client) => call(client, 'shop.credit')),
    );
    expect(results).toMatchObject(Array(4).fill({ text: 'credit o1 #1', isError: false }));
    expect(results.filter(({ repeated }) => repeated)).toHaveLength(3);
    expect(replicas.flatMap(({ tools }) => tools.ran)).toEqual(['credit']);
  });

  test.each(['legacy', 'auto'])('keeps its result for a client that gave up (%s)', async (mode) => {
    const { connect, tools, runs } = await shop();
    const client = await connect('ann', mode);
    const leaving = new AbortController();
    let finish;
    tools.during = () => new Promise((resolve) => ((finish = resolve), leaving.abort()));
    await failure(call(client, 'shop.credit', ORDER, { signal: leaving.signal }));
    // Round trips, by which the server has seen the client leave.
    for (let i = 0; i < 3; i++) await client.listTools();
    tools.during = () => undefined;
    finish();
    await until(async () => !(await runs.list({ tenantId: 't1', status: 'running' })).items[0]);
    expect(await call(client, 'shop.credit')).toMatchObject({
      text: 'credit o1 #1',
      repeated: true,
    });
    expect(tools.ran).toEqual(['credit']);
  });

  test('is not repeated while its outcome is unknown', async () => {
    const { connect, tools, runs } = await shop();
    const client = await connect();
    tools.during = () => Promise.reject(new Error('hunter2'));
    const first = await call(client, 'shop.credit');
    expect(first.status).toBe('outcome-unknown');
    expect(await call(client, 'shop.credit')).toEqual(first);
    const { idempotencyKey } = (await runs.get(first.workflowRunId)).unknownOutcome;
    const settlement = { operator: bob, idempotencyKey, happened: true, result: 'Given' };
    await runs.settle(first.workflowRunId, settlement);
    expect((await call(client, 'shop.credit')).text).toBe('Given');
    expect(tools.ran).toEqual(['credit']);
  });

  test('each of several identical reads gets a result of its own', async () => {
    const client = await (await shop()).connect();
    const results = await Promise.all([1, 2, 3].map(() => call(client, 'lookup')));
    results.push(await call(client, 'lookup'));
    expect(new Set(results.map(({ text }) => text)).size).toBe(4);
  });

  test('can be made again after an outage, where resuming is not allowed', async () => {
    let down = true;
    const policy = ({ enforcementPoint }) => {
      if (down && enforcementPoint === 'BEFORE_TOOL_EXECUTION') throw new Error('Down');
      const resumes = enforcementPoint === 'BEFORE_WORKFLOW_RESUME';
      return resumes ? PolicyDecision.Deny('No') : PolicyDecision.Allow;
    };
    const client = await (await shop({ policy })).connect();
    expect((await call(client, 'shop.credit')).status).toBe('failed');
    down = false;
    expect((await call(client, 'shop.credit')).text).toBe('credit o1 #1');
  });
});

test("Toolgate's client works against Toolgate's server", async () => {
  const { url } = await shop();
  const { call: ask } = await remoteDesk({
    url,
    token: () => 'ann',
    tools: { 'shop.credit': WRITE },
  });
  expect((await ask('shop.credit', ORDER)).content).toBe('credit o1 #1');
  expect((await ask('shop.credit', { ...ORDER, orderId: 'o2' })).content).toBe('credit o2 #2');
});

test('a client that polls a pending write gets its result, and makes no second one', async () => {
  const { connect, runs, tools } = await shop();
  tools.result = ToolResult.Pending({ timeoutMs: 60_000 });
  const client = await connect('ann');
  const first = await call(client, 'shop.credit');
  expect(first).toMatchObject({ status: 'pending', isError: true });
  expect(await call(client, 'shop.credit')).toEqual(first);
  await runs.complete(`${first.workflowRunId}-0`, 'paid');
  expect(await call(client, 'shop.credit')).toMatchObject({ status: 'completed', text: 'paid' });
  expect(tools.ran).toEqual(['credit']);
});

test("by default a client's calls follow untrusted content, so an unattended write waits", async () => {
  const { connect, tools } = await shop({ mcp: { trust: undefined } });
  const client = await connect();
  expect((await call(client, 'lookup')).status).toBe('completed');
  expect((await call(client, 'shop.credit')).status).toBe('awaiting-approval');
  expect(tools.ran).toEqual(['lookup']);
});

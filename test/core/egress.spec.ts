import { afterAll, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { desk } from '../support/desk.js';

let seen;
const servers = ['first', 'second'].map((name) =>
  createServer(async (request, response) => {
    const query = new URL(request.url, 'http://localhost').searchParams;
    seen.push({
      name,
      method: request.method,
      body: await text(request),
      authorization: request.headers.authorization,
    });
    const location = query.get('to') ?? (query.has('loop') ? request.url : undefined);
    response
      .writeHead(location ? Number(query.get('status') ?? 302) : 200, location && { location })
      .end(name);
  }),
);
let first, second;

beforeAll(async () => {
  await Promise.all(servers.map((server) => once(server.listen(0, '127.0.0.1'), 'listening')));
  [first, second] = servers.map((server) => `127.0.0.1:${server.address().port}`);
});
beforeEach(() => {
  seen = [];
});
afterAll(() => {
  for (const server of servers) server.close().closeAllConnections();
});

async function fetched(security, url, init) {
  const { model, ask, events, evidenceOf } = await desk({
    lookup: {
      security: { permission: 'order.read', risk: 'LOW', approval: 'AUTO', ...security },
      execute: (_, { fetch }) =>
        fetch(url, init).then(
          (response) => response.text(),
          (error) => error.reasonCode ?? error.message,
        ),
    },
  });
  model.calls('lookup').says('ok');
  await ask();
  const refusals = (await evidenceOf(events[0].workflowRunId)).filter(
    (record) => record.family === 'network.egress',
  );
  return { result: model.lastResults[0].content, refusals };
}
const only = (...allowedHosts) => ({ managedNetworkEgress: 'ALLOWLIST_ONLY', allowedHosts });

test('by default nothing is reached, and the refusal is evidence even if the tool swallows it', async () => {
  const { result, refusals } = await fetched({}, `http://${first}/`);
  expect([result, seen]).toEqual(['egress-denied', []]);
  expect(refusals).toMatchObject([
    { toolName: 'lookup', decision: 'DENY', reasonCode: 'egress-denied' },
  ]);
  expect(JSON.stringify(refusals)).not.toContain('127.0.0.1');
});

test('ALLOW reaches any host', async () => {
  expect(
    (await fetched({ managedNetworkEgress: 'ALLOW' }, `http://${first}/?to=http://${second}/`))
      .result,
  ).toBe('second');
});

test('the allowlist goes by host and, where it has one, port', async () => {
  expect((await fetched(only(first), `http://${first}/`)).result).toBe('first');
  expect((await fetched(only('127.0.0.1'), `http://${second}/`)).result).toBe('second');
  expect((await fetched(only(first), `http://${second}/?host=${first}`)).result).toBe(
    'egress-host-not-allowed',
  );
  expect(
    (await fetched(only('*.localhost'), `http://${first.replace('127.0.0.1', 'localhost')}/`))
      .result,
  ).toBe('egress-host-not-allowed');
  expect(seen).toHaveLength(2);
});

test('each redirect is checked again', async () => {
  const { result, refusals } = await fetched(only(first), `http://${first}/?to=http://${second}/`);
  expect([result, refusals.length, seen.map((each) => each.name)]).toEqual([
    'egress-host-not-allowed',
    1,
    ['first'],
  ]);
});

test.each([
  [307, 'POST', 'data'],
  [303, 'GET', ''],
])(
  'an allowed %i redirect is followed as fetch would, without credentials',
  async (status, method, body) => {
    const init = { method: 'POST', body: 'data', headers: { authorization: 'Bearer x' } };
    await fetched(
      only(first, second),
      `http://${first}/?status=${status}&to=http://${second}/`,
      init,
    );
    expect(seen).toEqual([
      { name: 'first', method: 'POST', body: 'data', authorization: 'Bearer x' },
      { name: 'second', method, body, authorization: undefined },
    ]);
  },
);

test('a redirect loop ends', async () => {
  expect((await fetched(only(first), `http://${first}/?loop`)).result).toMatch(
    /more than 20 times/,
  );
});

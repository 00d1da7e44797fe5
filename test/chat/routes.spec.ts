import { describe, expect, jest, test } from '@jest/globals';
import { HttpException, Module, Scope } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { once } from 'node:events';
import { request, type IncomingMessage } from 'node:http';
import { AiService, ask, Operation, runAs, ToolgateModule } from 'toolgate';
import { ToolgateChatModule, type ChatMessage } from 'toolgate/chat';
import { sqliteStore } from 'toolgate/sqlite';
import { FakeModel } from 'toolgate/testing';
import { allowAll, ann, ORDER, SECRET } from '../support/desk.js';
import { chatApp, posted } from './chat-app.js';
import { gate, textOf, until } from './client.js';

const withParts = (...parts) => ({ id: 'chat-1', messages: [{ id: 'm1', role: 'user', parts }] });
const file = (mediaType, url) => ({ type: 'file', mediaType, url });

/** Posts a message, and leaves the response unread. */
async function openStream(url: string): Promise<IncomingMessage> {
  const headers = { cookie: 'user=ann', 'content-type': 'application/json' };
  const sent = request(`${url}/api/chat`, { method: 'POST', headers, agent: false });
  const [response] = await once(sent.end(JSON.stringify(posted('Hi'))), 'response');
  return response.on('error', () => {});
}

describe.each(['Express', 'Fastify'])('on %s', (adapter) => {
  test('conversations are listed, read in pages and deleted', async () => {
    const { call, tab, model } = await chatApp({ adapter });
    model.otherwise(({ messages }) => `Re ${messages.at(-1).text}`);
    const first = tab({ id: 'a/b é' });
    for (const text of ['one', 'two']) await first.sendMessage({ text });
    await tab({ id: 'second' }).sendMessage({ text: 'three' });
    const path = `/${encodeURIComponent('a/b é')}`;

    const { body: page, headers } = await call('ann', '?limit=1');
    expect(headers.get('cache-control')).toBe('no-store');
    expect(page.items).toMatchObject([{ conversationId: 'second', title: 'three' }]);
    expect((await call('ann', `?cursor=${page.nextCursor}`)).body.items).toMatchObject([
      { title: 'one' },
    ]);
    const { body: latest } = await call('ann', `${path}?limit=1`);
    expect(latest.messages.map(textOf)).toEqual(['two', 'Re two']);
    const { body: earlier } = await call('ann', `${path}?cursor=${latest.nextCursor}`);
    expect(earlier.messages.map(textOf)).toEqual(['one', 'Re one']);
    expect(await call('ann', '?limit=many')).toMatchObject({ status: 400 });

    expect(await call('ann', path, undefined, { method: 'DELETE' })).toMatchObject({ status: 204 });
    expect((await call('ann', path)).body.messages).toEqual([]);
    expect(await call('ann', `${path}/stream`)).toMatchObject({ status: 204 });
    expect((await call('ann', '')).body.items).toHaveLength(1);
  });

  test("nobody reaches another's chat, or a run that is in no chat", async () => {
    const { app, call, tab, model, writes, toolgate, Assistant } = await chatApp({ adapter });
    model.calls('cancel', ORDER).otherwise(({ messages }) => `${messages.length} message`);
    const own = tab();
    await own.sendMessage({ text: 'Cancel it' });
    const { workflowRunId } = own.metadata;
    const [part] = own.tools;
    const parts = [
      { ...part, state: 'approval-responded', approval: { ...part.approval, approved: true } },
    ];
    const confirmation = { id: 'chat-1', messages: [{ ...own.lastMessage, parts }] };

    for (const user of ['customer', 'foreign', 'tenantless']) {
      expect((await call(user, '')).body.items).toEqual([]);
      expect((await call(user, '/chat-1')).body.messages).toEqual([]);
      expect((await call(user, '/chat-1/stream')).status).toBe(204);
      const again = posted('Cancel it', { messageId: own.messages[0].id });
      expect((await call(user, '', again)).text).toContain('1 message');
      expect((await call(user, `/chat-1/stream?workflowRunId=${workflowRunId}`)).status).toBe(404);
      expect((await call(user, '/chat-1/stop', { workflowRunId })).status).toBe(404);
      expect((await call(user, '', confirmation)).status).toBe(404);
      await call(user, '/chat-1', undefined, { method: 'DELETE' });
    }
    for (const path of ['', '/chat-1', '/chat-1/stream'])
      expect((await call(undefined, path)).status).toBe(401);
    expect(writes).toEqual([]);
    expect((await call('ann', '/chat-1')).body.messages[1].metadata.status).toBe('waiting');

    await runAs(ann, () => app.get(Assistant).backOffice('Is this customer honest?'));
    const { items } = await toolgate.runs.list({ tenantId: 't1' });
    const other = items.find(({ operationName }) => operationName.endsWith('backOffice'));
    const path = `/chat-1/stream?workflowRunId=${other.workflowRunId}`;
    expect((await call('ann', path)).status).toBe(404);
  });

  test('other sites are refused, unless they are trusted', async () => {
    const origin = 'https://shop.example.com';
    const { call, model, url } = await chatApp({
      adapter,
      chat: { trustedOrigins: [origin] },
      configure: (app) => app.enableCors({ origin: true, credentials: true }),
    });
    const send = (headers) => call('ann', '', posted('Hi'), { headers });
    for (const headers of [{ origin: 'https://else.example' }, { 'sec-fetch-site': 'same-site' }]) {
      expect((await send(headers)).status).toBe(403);
      expect((await call('ann', '/chat-1', undefined, { headers })).status).toBe(403);
    }
    expect((await send({ 'content-type': 'text/plain' })).status).toBe(415);
    expect(model.requests).toEqual([]);

    model.says('Hello.');
    expect((await send({ origin: url })).status).toBe(200);
    const { headers } = await send({ origin, 'sec-fetch-site': 'cross-site' });
    expect(Object.fromEntries(headers)).toMatchObject({
      'access-control-allow-origin': origin,
      'content-type': 'text/event-stream',
      'x-vercel-ai-ui-message-stream': 'v1',
    });
  });

  test("a long history is taken, and no other route's limit changes", async () => {
    const { call, model } = await chatApp({
      adapter,
      chat: { maxBodyBytes: 1_500_000 },
      configure: (app) => app.setGlobalPrefix('v1'),
    });
    model.says('Hello.');
    const long = (length) => posted('Hi', { before: [{ parts: ['x'.repeat(length)] }] });
    const statusOf = (path, length) =>
      call('ann', `//v1/${path}`, long(length)).then(
        ({ status }) => status,
        // The server may close the connection while the client is still sending.
        (error) => (['EPIPE', 'ECONNRESET'].includes(error.cause?.code) ? 413 : error),
      );
    expect(await statusOf('api/chat', 1_200_000)).toBe(200);
    expect(await statusOf('api/chat', 1_500_000)).toBe(413);
    expect(await statusOf('other/api/chat', 1_200_000)).toBe(413);
    expect((await call('ann', '//v1/echo', { a: 1 })).body).toEqual({ a: 1 });
  });

  test('bad input is refused with its cause, before any run', async () => {
    const { call, toolgate } = await chatApp({ adapter });
    const hi = posted('Hi');
    const answer = { state: 'approval-responded', approval: { id: 'a', approved: 'yes' } };
    for (const [body, cause] of [
      ['{"id":', /JSON/],
      [[], /list of messages/],
      [{ ...hi, id: 7 }, /id must be text/],
      [{ ...hi, id: 'x'.repeat(101) }, /1 to 100/],
      [{ ...hi, trigger: 'other' }, /trigger/],
      [{ ...hi, messageId: 'absent' }, /no message/],
      [{ ...hi, messages: [null] }, /no message/],
      [{ ...hi, messages: [{ ...hi.messages[0], role: 'system' }] }, /no message/],
      [{ ...hi, messages: [{ id: 'a', role: 'assistant', parts: [answer] }] }, /true or false/],
      [posted(' '), /write a message/],
      [withParts({ type: 'text', text: {} }), /must have text/],
      [withParts(file('image/png', 'https://files.example/a.png')), /not a link/],
      [withParts(file('text/html', 'data:text/html;base64,AAAA')), /can be attached/],
    ]) {
      expect(await call('ann', '', body)).toMatchObject({
        status: 400,
        text: expect.stringMatching(cause),
      });
    }
    expect((await toolgate.runs.list({ tenantId: 't1' })).items).toEqual([]);
  });

  test('a shutdown ends open streams, and says that there is more', async () => {
    const { app, tab, model } = await chatApp({ adapter });
    model.calls('credit', ORDER).hangs();
    const own = tab();
    const sent = own.sendMessage({ text: 'Credit me' });
    await until(() => model.requests.length === 2);
    await Promise.all([app.close(), sent]);
    expect((await own.chunks()).at(-1)).toEqual({ type: 'finish', finishReason: 'interrupted' });
    expect(own.metadata).toMatchObject({ status: 'retrying', effects: 'made' });
  });
});

describe('a reader that stalls', () => {
  const MEGABYTE = 'x'.repeat(2 ** 20);

  /** Has the model write until the connection is full, and gives the server's end of it. */
  async function stalled() {
    const responses = [];
    const keep = (_, response, next) => (responses.push(response), next());
    const shop = await chatApp({ configure: (app) => app.use(keep) });
    shop.model.hangs();
    const response = await openStream(shop.url);
    await until(() => shop.model.requests.length === 1);
    const write = () =>
      new Promise((resolve) => setImmediate(resolve, shop.model.requests[0].onText(MEGABYTE)));
    for (let count = 0; count < 16; count++) await write();
    return { ...shop, response, served: responses[0], write };
  }

  test('has nothing queued for it, and is dropped without harm to the run', async () => {
    const intervals = jest.spyOn(globalThis, 'setInterval');
    const { served, write, model } = await stalled();
    const [beat] = intervals.mock.calls.find(([, delay]) => delay === 15_000);
    intervals.mockRestore();
    const queued = served.writableLength;
    await write();
    expect(queued).toBeGreaterThan(0);
    expect(served.writableLength).toBeLessThanOrEqual(queued);
    beat();
    expect(served.destroyed).toBe(false);
    beat();
    beat();
    expect(served.destroyed).toBe(true);
    expect(model.requests[0].signal.aborted).toBe(false);
  });

  test('does not hold up a shutdown', async () => {
    const { app, served } = await stalled();
    const { socket } = served;
    await app.close();
    expect(socket.destroyed).toBe(true);
  });
});

describe("the application's method", () => {
  test('may be request-scoped, and may wait', async () => {
    const ready = gate();
    const reply = (message) => ready.opened.then(() => ask.stream(message.text, message));
    const { tab, model } = await chatApp({ scope: Scope.REQUEST, reply });
    model.says('Hello.');
    const own = tab();
    setImmediate(() => ready.open());
    await own.sendMessage({ text: 'Hi' });
    expect(own.text).toBe('Hello.');
  });

  test('may refuse with an HTTP exception', async () => {
    const reply = () => Promise.reject(new HttpException('Out of messages', 429));
    const { call } = await chatApp({ reply });
    expect(await call('ann', '', posted('Hi'))).toMatchObject({ status: 429 });
  });

  test('must pass the message on, or nothing runs', async () => {
    const { call, model, logs } = await chatApp({ reply: ({ text }) => ask.stream(text) });
    expect(await call('ann', '', posted('Hi'))).toMatchObject({
      status: 500,
      text: 'Something went wrong on our side. Please try again.',
    });
    expect(logs.join()).toContain('ask.stream(message.text, message)');
    expect(model.requests).toEqual([]);
  });
});

test('two chats keep their own guards and limits, in a testing module too', async () => {
  @AiService()
  class Assistant {
    @Operation({ model: 'm' })
    reply(message: ChatMessage) {
      return ask.stream(message.text, message);
    }
  }
  @Module({ providers: [Assistant], exports: [Assistant] })
  class AssistantModule {}
  const chat = (path, isOpen, maxBodyBytes) =>
    ToolgateChatModule.forRoot({
      path,
      maxBodyBytes,
      service: Assistant,
      method: 'reply',
      guards: [{ canActivate: () => isOpen }],
      imports: [AssistantModule],
    });
  const toolgate = ToolgateModule.forRoot({
    providers: { fake: new FakeModel().says('Hello.') },
    policy: allowAll({ allowedTools: [], allowedPermissions: [] }),
    store: sqliteStore({ path: ':memory:' }),
    secret: SECRET,
    principal: () => ann,
  });
  const imports = [toolgate, chat('open', true, 300_000), chat('shut', false, 1000)];
  const app = (await Test.createTestingModule({ imports }).compile()).createNestApplication({
    logger: false,
  });
  await app.listen(0, '127.0.0.1');
  const statusOf = async (path, length) => {
    const body = JSON.stringify(posted('Hi', { before: ['x'.repeat(length)] }));
    const init = { method: 'POST', headers: { 'content-type': 'application/json' }, body };
    return (await fetch(`${await app.getUrl()}/${path}`, init)).status;
  };
  const statuses = [
    await statusOf('open', 200_000),
    await statusOf('shut', 1),
    await statusOf('shut', 1000),
  ];
  await app.close();
  expect(statuses).toEqual([200, 403, 413]);
});

test('a guard that lets in nobody in particular does not open the chat', async () => {
  const { call } = await chatApp({ chat: { guards: [{ canActivate: () => true }] } });
  expect(await call(undefined, '', posted('Hi'))).toMatchObject({ status: 401 });
});

test.each([
  [{ chat: { guards: [] } }, /at least one guard/],
  [{ chat: { method: 'replay' } }, /one of its methods/],
  [{ chat: { path: 'chat/:id' } }, /plain path/],
  [{ chat: { trustedOrigins: ['*'] } }, /must list origins/],
  [{ chat: { maxBodyBytes: '4mb' } }, /whole number/],
  [{ chat: { gaurds: [] } }, /Did you mean "guards"/],
  [{ toolgate: { principal: undefined } }, /whose conversation/],
])('%j stops start-up', async (options, problem) => {
  await expect(chatApp(options)).rejects.toThrow(problem);
});

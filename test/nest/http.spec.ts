import { describe, expect, test } from '@jest/globals';
import { Controller, Post, Res } from '@nestjs/common';
import { runAs } from 'toolgate';
import { ann, Assistant, bob, boot, gate, Gateway, ORDER, SHOP, until } from './shop.js';
import { eventsOf } from './sse.js';

const background = [];

@Controller()
class OtherController {
  constructor(private readonly assistant: Assistant) {}

  @Post('later')
  later() {
    background.push(this.assistant.help('Started before the answer'));
    return {};
  }

  @Post('after')
  after(@Res() response) {
    const closed = new Promise((resolve) => (response.raw ?? response).once('close', resolve));
    background.push(closed.then(() => this.assistant.help('Started after the answer')));
    response.send({});
  }

  @Post('slow')
  async slow(@Res({ passthrough: true }) response) {
    const closed = new Promise((resolve) => (response.raw ?? response).once('close', resolve));
    background.push(closed.then(() => this.assistant.help('Too late')).catch((error) => error));
    await background.at(-1);
  }

  @Post('as-robot')
  async asRobot() {
    return { answer: await runAs({ ...ann, id: 'robot' }, () => this.assistant.help('Who?')) };
  }
}

/** Calls `whoami`, then answers with its result. */
const echoCaller = ({ messages }) =>
  messages.at(-1).role === 'tool'
    ? messages.at(-1).results[0].content
    : { calls: [{ name: 'whoami' }] };

describe.each(['express', 'fastify'])('on %s', (platform) => {
  const shop = (options = {}) =>
    boot({ ...SHOP, controllers: [...SHOP.controllers, OtherController], platform, options });

  test('a write answers 202, runs once approved, and gives its answer on resume', async () => {
    const { app, model, post, toolgate } = await shop();
    model.calls('refund', ORDER).says('Refunded');

    const { status, body } = await post('/help');
    expect(status).toBe(202);
    expect(body).toMatchObject({
      error: 'ApprovalSuspendedException',
      effectsMade: false,
      challenge: expect.any(String),
      approvals: [{ toolName: 'refund' }],
    });
    expect(app.get(Gateway).paid).toEqual([]);

    await toolgate.approvals.approve(body.approvals[0].approvalId, { approver: bob });
    expect(await toolgate.runs.resume(body.workflowRunId)).toBe('Refunded');
    expect(app.get(Gateway).paid).toEqual([{ ...ORDER, by: 'ann' }]);
  });

  test('requests that overlap each run as the user whom the guard signed in', async () => {
    const users = Array.from({ length: 20 }, (_, index) => `user${index}`);
    const everyone = gate();
    let waiting = 0;
    const { model, post } = await shop({
      async principal(context) {
        if (++waiting === users.length) everyone.open();
        await everyone.pass();
        return context.switchToHttp().getRequest().user;
      },
    });
    model.otherwise(echoCaller);

    const responses = await Promise.all(users.map((user) => post('/help', undefined, { user })));
    expect(responses.map(({ body }) => body.answer)).toEqual(users);
  });

  test('an anonymous request gets no tools, even after a signed-in one', async () => {
    const { model, post } = await shop();
    model.says('Hello').says('Hello');
    await post('/help');
    await post('/help', undefined, { user: null });
    expect(model.requests.map(({ tools }) => tools.length)).toEqual([3, 0]);
  });

  test('runAs replaces the caller of the request', async () => {
    const { model, post } = await shop();
    model.otherwise(echoCaller);
    expect((await post('/as-robot')).body.answer).toBe('robot');
  });

  test('a client that goes away after a write leaves the rest to recovery', async () => {
    const { app, model, post, toolgate } = await shop();
    const payment = gate();
    const client = new AbortController();
    const gone = new Promise((resolve) =>
      app.getHttpServer().once('connection', (socket) => socket.once('close', resolve)),
    );
    app.get(Gateway).beforePaying = payment.pass;
    model.calls('credit', ORDER).calls('credit', { ...ORDER, orderId: 'o2' });

    post('/help', undefined, { signal: client.signal }).catch(() => {});
    await payment.reached;
    client.abort();
    await gone;
    payment.open();

    const ready = () => toolgate.runs.list({ tenantId: 't1', status: 'ready' });
    await until(async () => (await ready()).items.length);
    expect(app.get(Gateway).paid).toEqual([{ ...ORDER, by: 'ann' }]);
    expect(model.requests).toHaveLength(1);
  });

  test('an operation does not start for a client that has already gone', async () => {
    const { model, post } = await shop();
    const client = new AbortController();
    background.length = 0;
    post('/slow', undefined, { signal: client.signal }).catch(() => {});
    await until(() => background.length);
    client.abort();

    expect(await background[0]).toMatchObject({ reason: 'aborted' });
    expect(model.requests).toEqual([]);
  });

  test.each(['/later', '/after'])('work that outlives the answer goes on: %s', async (path) => {
    const { model, post } = await shop();
    const answered = gate();
    model.otherwise(async (request) => (await answered.pass(), echoCaller(request)));
    await post(path);
    answered.open();
    expect(await background.at(-1)).toBe('ann');
  });

  test('@Sse() sends a stream as it is, for the signed-in user', async () => {
    const { app, model, url } = await shop();
    model.calls('credit', ORDER).streams('All ', 'done');

    const events = await eventsOf(await fetch(`${url}/stream`, { headers: { 'x-user': 'ann' } }));
    expect(events.map(({ type }) => type)).toEqual([
      'tool-started',
      'tool-finished',
      'step',
      'text',
      'text',
      'result',
    ]);
    expect(events.at(-1).data.result).toBe('All done');
    expect(app.get(Gateway).paid).toEqual([{ ...ORDER, by: 'ann' }]);
  });

  test("a browser's reconnection does not start the run again", async () => {
    const { url, model } = await boot({ ...SHOP, platform });
    const headers = { 'x-user': 'ann', 'last-event-id': '4' };
    expect(await eventsOf(await fetch(`${url}/stream`, { headers }))).toMatchObject([
      { type: 'failed', data: { reason: 'idempotencyKey' } },
    ]);
    expect(model.requests).toEqual([]);
  });

  test('closing a stream aborts its model request', async () => {
    const { model, url } = await shop();
    const client = new AbortController();
    model.replies(({ signal }) => new Promise((_, reject) => (signal.onabort = reject)));

    fetch(`${url}/stream`, { signal: client.signal }).catch(() => {});
    const request = await until(() => model.requests[0]);
    expect(request.signal.aborted).toBe(false);
    client.abort();
    await until(() => request.signal.aborted);
  });
});

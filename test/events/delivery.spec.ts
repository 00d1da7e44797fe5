import { describe, expect, jest, test } from '@jest/globals';
import { readFileSync } from 'node:fs';
import { defer } from 'rxjs';
import { sqliteStore } from 'toolgate/sqlite';
import { AiListener, defineListener } from 'toolgate/standalone';
import { ann, AUTO, bob, desk, failure, ORDER, until } from '../support/desk.js';
import { interceptedStore, sharedFile } from '../support/temp-store.js';

const QUICK = { intervalMs: 5, initialDelayMs: 1, maxDelayMs: 2, maxAttempts: 3 };
const never = () => new Promise(() => {});
const fail = () => Promise.reject(new TypeError('hunter2'));
const typesOf = (events) => events.map(({ type }) => type);

/** A listener that keeps what it is given, and then does `act`. */
function listener(act = (..._): unknown => undefined, options = {}) {
  const heard = [];
  const handle = (event, context) => (heard.push(event), act(event, context));
  return { heard, listeners: [defineListener({ name: 'slack', handle, ...options })] };
}

function suspend(shop, orderId = 'o1', principal = ann) {
  shop.model.calls('refund', { ...ORDER, orderId });
  return failure(shop.ask({}, principal));
}

async function finish(shop, { approvalId, workflowRunId }) {
  await shop.approvals.approve(approvalId, { approver: bob });
  shop.model.says('Done');
  await shop.runs.resume(workflowRunId);
}

/** A store whose clock the test can move on. */
function skipping(path) {
  const clock = { ahead: 0 };
  return { clock, store: { ...sqliteStore({ path }), now: () => Date.now() + clock.ahead } };
}

const STORY = ['approval.requested', 'approval.decided', 'run.completed'];

describe('a listener', () => {
  test('has been called when the change returns, and nothing is left behind', async () => {
    const file = sharedFile();
    const { heard, listeners } = listener(async () => {});
    const shop = await file.desk({ listeners });
    const observed = [];
    shop.toolgate.events.subscribe((event) => observed.push(event));
    await finish(shop, await suspend(shop));

    expect(typesOf(heard)).toEqual(STORY);
    expect(shop.events).toEqual(heard);
    expect(JSON.parse(JSON.stringify(observed))).toEqual(heard);
    const eventIds = heard.map(({ eventId }): string => eventId);
    expect([...new Set(eventIds)].sort()).toEqual(eventIds);
    await until(() => file.sql('select 1 from toolgate_deliveries').length === 0);
  });

  test('that fails hears the same event again, before any later one, and alone', async () => {
    let isDown = true;
    const { heard, listeners } = listener(() => isDown && fail());
    const shop = await desk({ listeners, delivery: { ...QUICK, maxAttempts: 10_000 } });
    await finish(shop, await suspend(shop));
    await until(() => heard.length > 2);
    expect(heard).toEqual(heard.map(() => shop.events[0]));

    isDown = false;
    await until(() => heard.at(-1).type === 'run.completed');
    expect(heard.slice(-3)).toEqual(shop.events);
    expect(shop.logs).toEqual([
      expect.stringMatching(/^slack failed on approval.requested \(TypeError\)/),
    ]);
  });

  test('is retried after a wait that doubles', async () => {
    const file = sharedFile();
    const { clock, store } = skipping(file.path);
    const delivery = { intervalMs: 5, initialDelayMs: 1_000_000, maxDelayMs: 9_000_000 };
    await suspend(await desk({ store, delivery, listeners: listener(fail).listeners }));
    const waits = [];
    for (const attempts of [1, 2, 3]) {
      const query =
        "select due_at from toolgate_deliveries where attempts = ? and error = 'TypeError'";
      const { due_at } = await until(() => file.sql(query, attempts)[0]);
      waits.push(Math.ceil(Math.log2((due_at - store.now()) / 1_000_000)) + 0);
      clock.ahead = due_at - Date.now();
    }
    expect(waits).toEqual([0, 1, 2]);
  });

  test('that hangs in many runs holds up no other, even in a backlog', async () => {
    const file = sharedFile();
    const hangs = ({ approval }) => approval.input.orderId !== 'last' && never();
    const { heard, listeners } = listener(hangs);
    await (await file.desk({ listeners })).toolgate.close();
    const worker = await file.desk({ onEvent: undefined });
    for (let count = 0; count < 20; count++) await suspend(worker, `o${count}`);
    await suspend(worker, 'last');

    const { clock, store } = skipping(file.path);
    clock.ahead = 1000;
    const shop = await desk({ store, listeners, delivery: QUICK });
    await until(() => heard.length === 21 && shop.events.length === 21);
  });

  test('that takes too long is aborted and retried', async () => {
    const attempts = [];
    const { listeners } = listener((_, { signal, attempt }) => {
      attempts.push(attempt);
      return new Promise((resolve) => signal.addEventListener('abort', resolve));
    });
    const shop = await desk({ listeners, delivery: { ...QUICK, timeoutMs: 5 } });
    await suspend(shop);
    const failed = await until(async () => (await shop.toolgate.deliveries.list(ann)).items[0]);
    expect(failed).toMatchObject({ error: 'timeout', attempts: 3 });
    expect(attempts).toEqual([1, 2, 3]);
  });

  test('that succeeds after its time does not hear the event again', async () => {
    let succeed;
    const { heard, listeners } = listener(
      () => succeed ?? new Promise((resolve) => (succeed = resolve)),
    );
    const shop = await desk({ listeners, delivery: { timeoutMs: 5, initialDelayMs: 900_000 } });
    await finish(shop, await suspend(shop));
    await until(() => shop.logs.length > 0);
    succeed();
    await until(() => heard.length === 3);
    expect(typesOf(heard)).toEqual(STORY);
  });

  test('can decide and resume the run that it hears of', async () => {
    const { heard, listeners } = listener((event) =>
      event.type === 'approval.requested' ? finish(shop, event.approval) : undefined,
    );
    const shop = await desk({ listeners });
    await suspend(shop);
    await until(() => heard.length === 3);
    expect(shop.refunds).toEqual([ORDER]);
  });

  test('hears of a write that ends after its run was cancelled', async () => {
    const execute = (_, { workflowRunId }) => shop.runs.cancel(workflowRunId).then(() => 'Paid');
    const shop = await desk({ refund: { security: AUTO, execute } });
    await suspend(shop);
    await until(() => shop.events[1]);
    const [{ idempotencyKey }] = shop.events[0].effects;
    expect(shop.events).toMatchObject([
      { type: 'run.failed', status: 'cancelled', effects: [{ status: 'unknown' }] },
      { type: 'outcome.known', toolName: 'refund', idempotencyKey, happened: true },
    ]);
  });

  test('can be a method that hears some types and returns an Observable', async () => {
    class Mail {
      readonly sent = [];
      @AiListener({ name: 'mail', events: ['approval.decided'] })
      send({ approval }) {
        return defer(async () => this.sent.push(approval.status));
      }
    }
    const mail = new Mail();
    const shop = await desk({ listeners: [mail] });
    await finish(shop, await suspend(shop));
    expect(mail.sent).toEqual(['approved']);
  });

  test.each([
    [{ name: 'a b', handle() {} }, /name is not valid/],
    [{ name: 'onEvent', handle() {} }, /named "onEvent" too/],
    [
      { name: 'a', events: ['approval.requsted'], handle() {} },
      /Did you mean "approval.requested"/,
    ],
    [{ name: 'a', events: [], handle() {} }, /lists no event/],
    [{ name: 'a', event: ['run.failed'], handle() {} }, /no option "event"/],
    [class Slack {}, /not a listener/],
    [null, /not a listener/],
  ])('is checked at start-up: %j', async (given, message) => {
    expect((await failure(desk({ listeners: [given] }))).message).toMatch(message);
  });
});

describe('what is stored', () => {
  function watched(options, path?) {
    const stored = [];
    const store = interceptedStore((commit, proceed) => {
      stored.push(...typesOf(commit.addEvents ?? []));
      return proceed();
    }, path);
    return desk({ store, refund: { security: AUTO }, ...options }).then((shop) => ({
      ...shop,
      stored,
    }));
  }

  test('is the end of a run that wrote, and not of one that only read', async () => {
    const shop = await watched({});
    shop.model.calls('lookup', {}).says('Found').calls('refund', ORDER).says('Done');
    await shop.ask();
    expect(shop.stored).toEqual([]);
    await shop.ask();
    expect(shop.stored).toEqual(['run.completed']);
    expect(typesOf(shop.events)).toEqual(['run.completed', 'run.completed']);
  });

  test('is the failure of any run, whose caller may be gone', async () => {
    const shop = await watched({});
    shop.model.fails('bad-request');
    await expect(shop.ask()).rejects.toMatchObject({ failure: 'bad-request' });
    expect(shop.stored).toEqual(['run.failed']);
  });

  test('is nothing if no process listens, and nothing is made or asked for it', async () => {
    const commits = [];
    const store = interceptedStore((commit, proceed) => (commits.push(commit), proceed()));
    // Any use of the store's deliveries would throw.
    const shop = await desk({ store: { ...store, deliveries: undefined }, onEvent: undefined });
    const clone = jest.spyOn(globalThis, 'structuredClone');
    const suspension = await suspend(shop);
    const described = clone.mock.calls.filter(([value]) => value?.approvalId);
    clone.mockRestore();
    await finish(shop, suspension);
    expect([described, commits.filter(({ addEvents }) => addEvents)]).toEqual([[], []]);
    expect(commits.flatMap(({ unlessHeard = [] }) => unlessHeard)).toEqual(STORY);
  });

  test('is every event from the moment at which another process has a listener', async () => {
    const file = sharedFile();
    const refusals = [];
    const store = interceptedStore(async (_, proceed) => {
      const refusal = await proceed();
      if (refusal) refusals.push(refusal.reason);
      return refusal;
    }, file.path);
    const web = await desk({ store, onEvent: undefined, refund: { security: AUTO } });
    const observed = [];
    web.toolgate.events.subscribe((event) => observed.push(event));
    const refund = (orderId) => (
      web.model.calls('refund', { ...ORDER, orderId }).says('Done'),
      web.ask()
    );
    await refund('a');
    const { events } = await file.desk({ delivery: QUICK });
    await refund('b');
    await refund('c');
    await until(() => events.length === 2);
    const idsOf = (all) => all.map(({ eventId }): string => eventId).sort();
    expect([idsOf(events), refusals]).toEqual([idsOf(observed.slice(1)), ['heard']]);
  });

  test('is sealed to its id, and goes with an erasure', async () => {
    const file = sharedFile();
    const { heard, listeners } = listener(fail);
    const shop = await file.desk({ listeners, delivery: { ...QUICK, maxAttempts: 1 } });
    const { deliveries } = shop.toolgate;
    await finish(shop, await suspend(shop, 'canary'));
    await until(async () => (await deliveries.list(ann)).items.length === 3);
    for (const path of [file.path, `${file.path}-wal`])
      expect(readFileSync(path).includes('canary')).toBe(false);

    const [first, second] = (await deliveries.list(ann)).items;
    const copy =
      'update toolgate_deliveries set sealed = (select sealed from toolgate_deliveries where id = ?)';
    file.sql(copy, second.deliveryId);
    await deliveries.retry(first.deliveryId, { by: bob });
    await until(async () => (await deliveries.list(ann)).items[0].error.startsWith('Integrity'));
    expect(heard).toHaveLength(3);

    await shop.runs.erase(ann);
    expect(file.sql('select 1 from toolgate_deliveries')).toEqual([]);
  });
});

describe('among replicas', () => {
  test('a listener hears of what a process without one commits, once', async () => {
    const file = sharedFile();
    const worker = await file.desk({ onEvent: undefined });
    const { heard, listeners } = listener();
    for (const _ of [1, 2, 3]) {
      const { clock, store } = skipping(file.path);
      clock.ahead = 1000;
      await desk({ store, listeners, onEvent: undefined, delivery: QUICK });
    }
    await finish(worker, await suspend(worker));
    await until(
      () => heard.length >= 3 && file.sql('select 1 from toolgate_deliveries').length === 0,
    );
    expect(typesOf(heard)).toEqual(STORY);
  });

  test('a slow listener keeps its lease', async () => {
    const file = sharedFile();
    await suspend(await file.desk({ leaseMs: 30, onEvent: never }));
    const leaseEnd = () => file.sql('select due_at from toolgate_deliveries')[0].due_at;
    const first = leaseEnd();
    await until(() => leaseEnd() > first + 30);
  });

  test('a shutdown waits for a listener', async () => {
    const file = sharedFile();
    let posted = false;
    const onEvent = () =>
      new Promise((resolve) => setTimeout(resolve, 30)).then(() => (posted = true));
    const shop = await file.desk({ onEvent, shutdownGraceMs: 30_000 });
    await suspend(shop);
    await shop.toolgate.close();
    expect(posted).toBe(true);
    expect(file.sql('select 1 from toolgate_deliveries')).toEqual([]);
  });

  test('a shutdown hands over what takes too long, at no cost of an attempt', async () => {
    const file = sharedFile();
    const contexts = [];
    const { heard, listeners } = listener((_, context) => contexts.push(context) === 1 && never());
    const shop = await file.desk({ listeners, shutdownGraceMs: 5 });
    await suspend(shop);
    await shop.toolgate.close();
    expect(contexts[0].signal.aborted).toBe(true);

    await file.desk({ listeners, delivery: QUICK });
    await until(() => heard[1]);
    expect([heard[1], contexts[1].attempt]).toEqual([heard[0], 1]);
  });
});

describe('deliveries that were given up', () => {
  async function givenUp(options = {}) {
    const slack = { isDown: true };
    const { heard, listeners } = listener(() => slack.isDown && fail());
    const shop = await desk({ listeners, delivery: QUICK, ...options });
    const suspension = await suspend(shop);
    await finish(shop, suspension);
    const { deliveries } = shop.toolgate;
    await until(async () => (await deliveries.list(ann)).items.length === 3);
    const { items } = await deliveries.list(ann);
    const evidence = async () =>
      (await shop.evidenceOf(suspension.workflowRunId)).filter(({ deliveryId }) => deliveryId);
    const actions = async () => (await evidence()).filter(({ actorId }) => actorId);
    return { ...shop, slack, heard, deliveries, items, evidence, actions };
  }

  test('are evidence of their run, once each', async () => {
    const { items, evidence } = await givenUp();
    const fact = { event: 'delivery-failed', listener: 'slack', attempt: 3 };
    expect(await evidence()).toMatchObject(
      items.map(({ deliveryId }) => ({ ...fact, deliveryId })),
    );
  });

  test('wait for their run to stop, which loses no reply of its model', async () => {
    const file = sharedFile();
    let reject;
    const { listeners } = listener(() => new Promise((_, fails) => (reject = fails)), {
      events: ['approval.requested'],
    });
    const shop = await file.desk({ listeners, delivery: { ...QUICK, maxAttempts: 1 } });
    const { approvalId, workflowRunId } = await suspend(shop);
    await shop.approvals.approve(approvalId, { approver: bob });
    shop.model.replies(async () => {
      reject(new TypeError());
      await until(() => file.sql("select 1 from toolgate_deliveries where error = 'TypeError'")[0]);
      return 'Done';
    });
    expect(await shop.runs.resume(workflowRunId)).toBe('Done');
    await until(async () => (await shop.toolgate.deliveries.list(ann)).items[0]);
    expect((await shop.evidenceOf(workflowRunId)).at(-1).event).toBe('delivery-failed');
    expect(shop.model.requests).toHaveLength(2);
  });

  test('include those of a run that does not open', async () => {
    const file = sharedFile();
    const damage = () => (file.sql("update toolgate_runs set mac = 'edited'"), fail());
    const shop = await file.desk({ onEvent: damage, delivery: QUICK });
    await suspend(shop);
    const failed = await until(async () => (await shop.toolgate.deliveries.list(ann)).items[0]);
    expect(failed).toMatchObject({ status: 'failed', error: 'TypeError' });
  });

  test('are logged, and listed by tenant in pages', async () => {
    const { deliveries, items, events, heard, logs } = await givenUp();
    expect(typesOf(heard)).toEqual(STORY.flatMap((type) => [type, type, type]));
    const [{ eventId, workflowRunId, occurredAt }] = events;
    // prettier-ignore
    expect(items[0]).toEqual({ deliveryId: expect.any(String), eventId, workflowRunId, occurredAt, type: 'approval.requested', listener: 'slack', tenantId: 't1', status: 'failed', attempts: 3, error: 'TypeError' });
    expect(logs.filter((line) => line.includes('needs a person'))).toHaveLength(3);
    expect(logs.join()).not.toContain('hunter2');

    const { nextCursor: cursor } = await deliveries.list({ tenantId: 't1', limit: 2 });
    expect(await deliveries.list({ tenantId: 't1', cursor })).toEqual({ items: [items[2]] });
    expect(await deliveries.list({ tenantId: 't2' })).toEqual({ items: [] });
  });

  test('can be retried or discarded, once, as evidence', async () => {
    const { deliveries, items, events, heard, slack, actions, runs } = await givenUp();
    const [first, second] = items.map(({ deliveryId }) => deliveryId);
    slack.isDown = false;
    await Promise.all([1, 2].map(() => deliveries.retry(first, { by: bob })));
    await deliveries.discard(second, { by: bob, reason: 'Told by phone' });

    expect(heard.slice(9)).toEqual([events[0]]);
    expect((await deliveries.list(ann)).items).toEqual([items[2]]);
    expect(await actions()).toMatchObject([
      { event: 'delivery-retried', deliveryId: first, listener: 'slack', actorId: 'bob' },
      { event: 'delivery-discarded', deliveryId: second, listener: 'slack', actorId: 'bob' },
    ]);
    expect(JSON.stringify(await actions())).not.toContain('phone');
    expect(await runs.get(items[0].workflowRunId)).toMatchObject({
      status: 'completed',
      result: 'Done',
      actions: [{ deliveryId: first }, { deliveryId: second, reason: 'Told by phone' }],
    });
  });

  test("refuse another tenant's operator, a wrong id and a missing reason", async () => {
    const { deliveries, items, actions } = await givenUp();
    const [{ deliveryId }] = items;
    const missing = { reason: 'no-such-delivery' };
    const by = { ...bob, tenantId: 't2' };
    expect(await failure(deliveries.retry(deliveryId, { by }))).toMatchObject(missing);
    expect(await failure(deliveries.discard(deliveryId, { by, reason: 'x' }))).toMatchObject(
      missing,
    );
    expect(await failure(deliveries.retry('\0', { by: bob }))).toMatchObject(missing);
    await expect(deliveries.discard(deliveryId, { by: bob, reason: ' ' })).rejects.toThrow(
      /reason/,
    );
    expect(await actions()).toEqual([]);
  });

  test('go when their retention ends', async () => {
    const { clock, store } = skipping(':memory:');
    const { deliveries, runs } = await givenUp({ store, retentionMs: 60_000 });
    clock.ahead = 61_000;
    await runs.prune();
    expect(await deliveries.list(ann)).toEqual({ items: [] });
  });

  test('can be discarded after their run was pruned, while they were still being tried', async () => {
    const { clock, store } = skipping(':memory:');
    const options = { store, onEvent: fail, retentionMs: 100_000, refund: { security: AUTO } };
    const shop = await desk({
      ...options,
      delivery: { ...QUICK, maxAttempts: 2, initialDelayMs: 900_000, maxDelayMs: 900_000 },
    });
    shop.model.calls('refund', ORDER).says('Done');
    await shop.ask();
    await until(() => shop.logs[0]);
    clock.ahead = 101_000;
    await shop.runs.prune();
    clock.ahead = 901_000;
    const { deliveries } = shop.toolgate;
    const failed = await until(async () => (await deliveries.list(ann)).items[0]);

    await deliveries.discard(failed.deliveryId, { by: bob, reason: 'Too old' });
    const { pruned, evidence } = await shop.runs.timeline(failed.workflowRunId);
    expect([pruned, evidence.at(-1).event]).toEqual([true, 'delivery-discarded']);
  });

  test('are joined by those of a listener that is gone, until it is removed', async () => {
    const file = sharedFile();
    const before = await file.desk();
    const removal = { by: bob, reason: 'No longer used' };
    await expect(before.toolgate.deliveries.removeListener('onEvent', removal)).rejects.toThrow(
      /has the listener/,
    );
    await before.toolgate.close();
    const { clock, store } = skipping(file.path);
    const shop = await desk({ store, onEvent: undefined });
    const { deliveries } = shop.toolgate;
    const suspension = await suspend(shop);
    expect((await deliveries.list(ann)).items).toEqual([]);
    clock.ahead = 11 * 60_000;
    expect((await deliveries.list(ann)).items).toMatchObject([{ status: 'unheard', attempts: 0 }]);

    expect(await deliveries.removeListener('onEvent', removal)).toBe(1);
    await finish(shop, suspension);
    expect(file.sql('select 1 from toolgate_deliveries')).toEqual([]);
  });
});

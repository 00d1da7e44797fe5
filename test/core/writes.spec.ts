import { describe, expect, test } from '@jest/globals';
import {
  ConflictException,
  HttpException,
  NotFoundException,
  RequestTimeoutException,
} from '@nestjs/common';
import { StoreException, ToolOutcomeUnknownException, ToolResult } from 'toolgate/standalone';
import { z } from 'zod';
import { ann, AUTO, bob, desk, failure, ORDER, until } from '../support/desk.js';
import { interceptedStore } from '../support/temp-store.js';
import { recordedIn } from '../support/recorded.js';

const crash = () => Promise.reject(new Error('socket hang up'));
const auto = (refund, options = {}) => desk({ ...options, refund: { security: AUTO, ...refund } });

function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { open, wait: () => opened };
}

async function parked(refund, options) {
  const shop = await auto(refund, options);
  shop.model.calls('refund', ORDER);
  const error = await failure(shop.ask());
  expect(error).toBeInstanceOf(ToolOutcomeUnknownException);
  const settle = (settlement, operator = bob) =>
    shop.runs.settle(error.workflowRunId, {
      operator,
      idempotencyKey: error.idempotencyKey,
      ...settlement,
    });
  const graceOver = async () => {
    const { settlesAt } = (await shop.runs.get(error.workflowRunId)).unknownOutcome;
    await until(() => Date.now() > Date.parse(settlesAt));
  };
  return { ...shop, error, settle, graceOver, runId: error.workflowRunId };
}

describe('what says that nothing happened', () => {
  test.each([
    ['InvalidInput', () => ToolResult.InvalidInput('Bad id')],
    ['PermanentFailure', () => ToolResult.PermanentFailure('Closed')],
    ['a 404', () => Promise.reject(new NotFoundException())],
    ['a 409', () => Promise.reject(new ConflictException())],
    ['a 429', () => Promise.reject(new HttpException('Slow down', 429))],
  ])('%s does', async (_, execute) => {
    const { model, ask, events } = await auto({ execute });
    model.calls('refund', ORDER).says('ok');
    await ask();
    expect([model.lastResults[0].isError, events.at(-1).effects]).toEqual([true, []]);
  });

  test.each([
    ['an error', crash],
    [
      'an error that merely has a status',
      () => Promise.reject(Object.assign(new Error(), { status: 400 })),
    ],
    ['TransientFailure', () => ToolResult.TransientFailure('Busy')],
    ['a 408', () => Promise.reject(new RequestTimeoutException())],
    ['a timeout', () => new Promise((resolve, reject) => setTimeout(reject, 60, new Error()))],
  ])('%s does not: the run parks, and no resume repeats the write', async (_, execute) => {
    const { error, runs, runId, refunds, model, events } = await parked({
      execute,
      timeoutMs: 30,
      sideEffectLevel: undefined,
    });
    expect(error).toMatchObject({
      toolName: 'refund',
      toolCallId: 'call_1',
      effects: [{ status: 'unknown' }],
      cause: expect.anything(),
    });
    expect(await failure(runs.resume(runId))).toBeInstanceOf(ToolOutcomeUnknownException);
    expect([refunds.length, model.requests.length]).toEqual([1, 1]);
    expect(events.filter((event) => event.type === 'outcome.unknown')).toHaveLength(1);
  });
});

describe('an idempotent write', () => {
  test('is retried under the same key', async () => {
    const keys = [];
    const execute = (_, context) => (keys.push(context.idempotencyKey) < 3 ? crash() : 'paid');
    const { model, ask } = await auto({ idempotent: true, execute });
    model.calls('refund', ORDER).says('ok');
    await ask();
    expect([keys.length, new Set(keys).size, model.lastResults[0].content]).toEqual([3, 1, 'paid']);
  });

  test("keeps an earlier attempt's doubt when a later one fails for certain", async () => {
    const execute = (_, context) =>
      context.attemptNumber === 1 ? crash() : ToolResult.PermanentFailure('Already refunded');
    const { refunds } = await parked({ idempotent: true, execute });
    expect(refunds).toHaveLength(2);
  });

  test('parks when its attempts run out', async () => {
    const { refunds, runs, runId } = await parked({ idempotent: true, execute: crash });
    await failure(runs.resume(runId));
    expect(refunds).toHaveLength(3);
  });
});

describe('settling', () => {
  test('"it happened" gives the model the result', async () => {
    const { settle, runs, runId, model, refunds } = await parked({ execute: crash });
    expect((await runs.get(runId)).unknownOutcome).toMatchObject({
      toolName: 'refund',
      input: ORDER,
    });
    expect((await runs.list({ tenantId: 't1', status: 'unknown' })).items).toHaveLength(1);
    expect(await settle({ happened: true, result: { refundId: 'r9' } })).toMatchObject({
      status: 'ready',
      effects: [{ status: 'done' }],
    });
    expect(await failure(settle({ happened: true }))).toMatchObject({ reason: 'not-in-doubt' });
    model.says('ok');
    await runs.resume(runId);
    expect([model.lastResults[0].content, refunds.length]).toEqual(['{"refundId":"r9"}', 1]);
  });

  test('"it did not" is refused until the deadline and the grace period have passed', async () => {
    const early = await parked({ execute: crash, timeoutMs: 20 });
    expect(await failure(early.settle({ happened: false }))).toMatchObject({ reason: 'too-early' });

    const { settle, graceOver, runs, runId, model, refunds } = await parked(
      { execute: crash, timeoutMs: 30 },
      { settleGraceMs: 5 },
    );
    await graceOver();
    await settle({ happened: false });
    model.says('ok');
    await runs.resume(runId);
    expect([model.lastResults[0].isError, refunds.length]).toEqual([true, 1]);
  });

  test.each([
    [{ ...ann, permissions: bob.permissions }, 'own-request'],
    [{ ...bob, tenantId: 't2' }, 'not-found'],
    [{ ...bob, permissions: [] }, 'missing-permission'],
  ])('%j may not settle', async (operator, reason) => {
    const { settle } = await parked({ execute: crash });
    expect(await failure(settle({ happened: true }, operator))).toMatchObject({ reason });
  });

  test('reconcile settles it at once if it happened', async () => {
    const keys = [];
    const { model, ask, refunds } = await auto({
      execute: (_, context) => (keys.push(context.idempotencyKey), crash()),
      reconcile: (input, context) => (
        keys.push(context.idempotencyKey),
        { happened: true, result: input.orderId }
      ),
    });
    model.calls('refund', ORDER).says('ok');
    await ask();
    expect([model.lastResults[0].content, refunds.length, keys[0]]).toEqual(['o1', 1, keys[1]]);
  });

  test('"it did not" from reconcile counts only after the grace period', async () => {
    const reconcile = () => ({ happened: false });
    const { graceOver, runs, runId, model } = await parked(
      { execute: crash, timeoutMs: 50, reconcile },
      { settleGraceMs: 250 },
    );
    await graceOver();
    model.says('ok');
    expect(await runs.resume(runId)).toBe('ok');
    expect((await runs.get(runId)).effects).toEqual([]);
  });

  test('reconcile is asked about the input that ran, and cannot deny it if that has changed', async () => {
    let balance = 60;
    const asked = [];
    const inputType = z.object({
      orderId: z.string(),
      amount: z.number().transform((amount) => Math.min(amount, balance)),
    });
    const { graceOver, runs, runId } = await parked(
      {
        inputType,
        timeoutMs: 50,
        execute: ({ amount }) => ((balance -= amount), crash()),
        reconcile: ({ amount }) => (asked.push(amount), { happened: false }),
      },
      { settleGraceMs: 0 },
    );
    await graceOver();
    expect(await failure(runs.resume(runId))).toBeInstanceOf(ToolOutcomeUnknownException);
    expect(asked).toEqual([40, 40]);
  });

  test('a late result settles the doubt', async () => {
    const slow = gate();
    const { runs, runId, model } = await parked({ execute: slow.wait, timeoutMs: 30 });
    slow.open('paid');
    await until(async () => (await runs.get(runId)).status === 'ready');
    model.says('ok');
    await runs.resume(runId);
    expect(model.lastResults[0].content).toBe('paid');
  });

  test('a late result that contradicts a settlement is recorded, and raises a conflict', async () => {
    const slow = gate();
    const { settle, graceOver, runs, runId, model, events, evidenceOf } = await parked(
      { execute: slow.wait, timeoutMs: 30 },
      { settleGraceMs: 0 },
    );
    await graceOver();
    await settle({ happened: false });
    model.says('ok');
    await runs.resume(runId);
    slow.open('paid');
    expect(
      await until(() => events.find((event) => event.type === 'outcome.conflict')),
    ).toMatchObject({ happened: true });
    expect(await runs.get(runId)).toMatchObject({
      status: 'completed',
      effects: [{ status: 'done' }],
    });
    expect((await evidenceOf(runId)).slice(-2).map((record) => record.event)).toEqual([
      'late-succeeded',
      'conflict',
    ]);
  });

  test('a cancelled run keeps its doubt until it is settled', async () => {
    const { settle, runs, runId } = await parked({ execute: crash });
    expect((await runs.cancel(runId)).effects).toMatchObject([{ status: 'unknown' }]);
    expect(await runs.erase(ann)).toEqual({ erased: 0, unfinished: [runId] });
    const unsettled = async () => (await runs.list({ tenantId: 't1', unsettled: true })).items;
    expect(await unsettled()).toMatchObject([{ workflowRunId: runId }]);
    expect(await settle({ happened: true })).toMatchObject({
      status: 'cancelled',
      effects: [{ status: 'done' }],
    });
    expect(await unsettled()).toEqual([]);
  });
});

describe('once a write has started', () => {
  test.each(['aborted', 'shutdown'])(
    'it finishes when the run is stopped (%s), and nothing follows it',
    async (reason) => {
      const slow = gate();
      const controller = new AbortController();
      let signal;
      const { model, ask, refunds, toolgate } = await auto({
        execute: (_, context) => ((signal = context.signal), slow.wait()),
      });
      model.calls([
        { name: 'refund', input: ORDER },
        { name: 'refund', input: ORDER },
      ]);
      const failed = failure(ask({ signal: controller.signal }));
      await until(() => refunds.length);
      const closing = reason === 'shutdown' ? toolgate.close() : controller.abort();
      slow.open('paid');
      expect(await failed).toMatchObject({ reason, effects: [{ status: 'done' }] });
      await closing;
      expect([signal.aborted, refunds.length, model.requests.length]).toEqual([false, 1, 1]);
    },
  );

  test('a model failure after it loses nothing', async () => {
    const { model, ask, runs, refunds } = await auto();
    model.calls('refund', ORDER).fails('bad-request').says('ok');
    const error = await failure(ask());
    expect(error).toMatchObject({
      name: 'ProviderException',
      effects: [{ toolName: 'refund', status: 'done' }],
    });
    expect([await runs.resume(error.workflowRunId), refunds.length]).toEqual(['ok', 1]);
  });

  test('a result that cannot be serialised is still a success', async () => {
    const { model, ask } = await auto({ execute: () => ({ toJSON: () => JSON.parse('{') }) });
    model.calls('refund', ORDER).says('ok');
    await ask();
    expect(model.lastResults[0]).toMatchObject({
      isError: false,
      content: expect.stringContaining('succeeded'),
    });
  });
});

describe('no evidence, no action', () => {
  const down = () => Promise.reject(new StoreException('The store is down.'));

  test('a decision is committed before a write, a result or an answer, and intents and outcomes durably', async () => {
    const log = [];
    const store = interceptedStore(async (commit, proceed) => {
      const refusal = await proceed();
      const records = recordedIn(commit)
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line));
      log.push(
        (commit.durable ? 'fsync: ' : '') +
          records
            .map((record) => record.enforcementPoint?.split('_').at(-1) ?? record.event)
            .join(' '),
      );
      return refusal;
    });
    const { model, ask } = await auto({ execute: () => log.push('> write') }, { store });
    model.replies(() => (log.push('> model'), { calls: [{ name: 'refund', input: ORDER }] }));
    model.replies(() => (log.push('> model'), 'ok'));
    await ask();
    expect(log).toEqual([
      '> model',
      'fsync: EXPOSURE INVOCATION EXECUTION intent',
      '> write',
      'fsync: succeeded REINJECTION INVOCATION',
      '> model',
      'fsync: RETURN completed',
    ]);
  });

  test.each([
    ['"intent"', 0, 1],
    ['REINJECTION', 1, 1],
    ['RESPONSE_RETURN', 1, 2],
  ])('the run fails if %s cannot be stored', async (marker, writes, requests) => {
    const store = interceptedStore((commit, proceed) =>
      recordedIn(commit).includes(marker) ? down() : proceed(),
    );
    const { model, ask, refunds, runs } = await auto({}, { store });
    model.calls('refund', ORDER).says('ok');
    const error = await failure(ask());
    expect([error.name, error.effects.length, refunds.length, model.requests.length]).toEqual([
      'StoreException',
      writes,
      writes,
      requests,
    ]);
    // Only a run that has written is handed to recovery.
    const status = writes > 0 ? 'ready' : 'interrupted';
    const stored = () => runs.get(error.workflowRunId).catch(() => undefined);
    await until(async () => (await stored())?.status === status);
    expect((await runs.timeline(error.workflowRunId)).turns.length).toBeGreaterThan(0);
  });

  test("a write's result outlasts an outage of the store", async () => {
    let outage = false;
    const store = interceptedStore((_, proceed) => (outage ? down() : proceed()));
    const { model, ask, runs, refunds } = await auto(
      { execute: () => ((outage = true), 'paid') },
      { store },
    );
    model.calls('refund', ORDER).says('ok');
    const { workflowRunId, effects } = await failure(ask());
    expect(effects).toMatchObject([{ status: 'done' }]);
    outage = false;
    await until(async () => (await runs.get(workflowRunId)).effects[0].status === 'done');
    expect([
      await runs.resume(workflowRunId),
      model.lastResults[0].content,
      refunds.length,
    ]).toEqual(['ok', 'paid', 1]);
  });
});

describe('idempotencyKey', () => {
  test('retries, at once or later, rejoin the run', async () => {
    const { model, ask, refunds } = await auto();
    model.calls('refund', ORDER).says('ok');
    const retry = () => ask({ idempotencyKey: 'k' });
    expect([...(await Promise.all([retry(), retry(), retry()])), await retry()]).toEqual([
      'ok',
      'ok',
      'ok',
      'ok',
    ]);
    expect(refunds).toHaveLength(1);
  });

  test('a retry continues a run that failed after its write', async () => {
    const { model, ask, refunds } = await auto();
    model.calls('refund', ORDER).fails('bad-request').says('ok');
    await failure(ask({ idempotencyKey: 'k' }));
    expect([await ask({ idempotencyKey: 'k' }), refunds.length]).toEqual(['ok', 1]);
  });

  test('the key is one principal’s own, and names one request', async () => {
    const { model, ask } = await desk();
    model.says('first').says('second').says('third');
    await ask({ idempotencyKey: 'k' });
    expect(await ask({ idempotencyKey: 'k' }, { ...ann, tenantId: 't2' })).toBe('second');
    expect(await ask({ idempotencyKey: 'k' }, { ...ann, id: 'dee' })).toBe('third');
    expect(await ask({ idempotencyKey: 'k' })).toBe('first');
    expect(await failure(ask({ idempotencyKey: 'k' }, ann, 'Refund another'))).toMatchObject({
      reason: 'idempotency-conflict',
    });
    expect(await failure(ask({ idempotencyKey: 'k', conversationId: 'other' }))).toMatchObject({
      reason: 'idempotency-conflict',
    });
  });
});

describe('effectKey', () => {
  const effectKey = (input) => input.orderId;
  async function told(shop, input = ORDER, principal = ann) {
    shop.model.calls('refund', input).says('ok');
    await shop.ask({}, principal);
    return shop.model.lastResults[0];
  }

  test('a repeat gets the first result; another requester or amount gets a conflict; another tenant is apart', async () => {
    const shop = await auto({ effectKey });
    await told(shop);
    expect(await told(shop)).toMatchObject({ content: '{"refundId":"r1"}', isError: false });
    expect(shop.events.at(-1).effects).toEqual([]);
    for (const result of [
      await told(shop, { ...ORDER, amount: 41 }),
      await told(shop, ORDER, { ...ann, id: 'dee' }),
    ]) {
      expect(result).toMatchObject({ content: expect.stringMatching(/^Conflict/), isError: true });
    }
    expect(shop.refunds).toHaveLength(1);
    expect((await told(shop, ORDER, { ...ann, tenantId: 't2' })).content).toBe('{"refundId":"r2"}');
  });

  test('a repeat still passes the gates', async () => {
    let closed = false;
    const shop = await auto(
      { effectKey },
      { rules: [{ decide: () => (closed ? { type: 'DENY' } : undefined) }] },
    );
    await told(shop);
    closed = true;
    expect(await failure(told(shop))).toMatchObject({ name: 'PolicyViolationException' });
  });

  test('concurrent repeats wait for the first', async () => {
    const { model, ask, refunds } = await auto({
      effectKey,
      execute: () => new Promise((resolve) => setTimeout(resolve, 20, 'paid')),
    });
    model.otherwise(
      ({ messages }) =>
        messages.at(-1).results?.[0].content ?? { calls: [{ name: 'refund', input: ORDER }] },
    );
    expect([await Promise.all([ask(), ask(), ask()]), refunds.length]).toEqual([
      ['paid', 'paid', 'paid'],
      1,
    ]);
  });

  test('a write that did not happen frees the key, and an unknown one keeps it', async () => {
    const endings = [() => ToolResult.PermanentFailure('No'), crash];
    const shop = await auto({ effectKey, timeoutMs: 50, execute: () => endings.shift()() });
    await told(shop);
    shop.model.calls('refund', ORDER);
    await failure(shop.ask());
    expect(await told(shop)).toMatchObject({
      isError: true,
      content: expect.stringContaining('not known yet'),
    });
    expect(shop.refunds).toHaveLength(2);
  });

  test('a key that is missing denies, since every such call would look like one effect', async () => {
    const shop = await auto({ effectKey: (input) => input.orderID });
    expect(await failure(told(shop))).toMatchObject({ reasonCode: 'key-invalid' });
  });
});

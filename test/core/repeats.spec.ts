import { describe, expect, test } from '@jest/globals';
import { randomUUID } from 'node:crypto';
import { StoreException, ToolResult } from 'toolgate/standalone';
import { z } from 'zod';
import { bank, barrier, credit, debit, GATED, playing } from '../support/bank.js';
import { allowAll, ann, AUTO, bob, desk, failure, ORDER, until } from '../support/desk.js';
import { interceptedStore, sharedFile } from '../support/temp-store.js';
import { recordedIn } from '../support/recorded.js';

const REPEATED = expect.stringMatching(/did not run a second time.*entry 1$/);
const SKIPPED = expect.stringMatching(/^Skipped/);

/** A bank whose model debits one account in every run. */
async function debiting(options = {}) {
  const made = await bank(options);
  made.model.otherwise(playing([debit()]));
  return made;
}

describe('in one run', () => {
  test.each([
    ['its batch', [[debit(), debit()]]],
    ['the next step', [[debit()], [debit()]]],
  ])('an identical write in %s gets the first result, and does not run', async (_, batches) => {
    const { model, ask, ledger, events, evidenceOf } = await bank();
    model.otherwise(playing(...batches));
    await ask();
    expect([ledger, model.lastResults.at(-1)]).toMatchObject([
      ['debit a'],
      { content: REPEATED, isError: false },
    ]);
    const { workflowRunId, effects } = events.at(-1);
    expect(effects).toHaveLength(1);
    expect(await evidenceOf(workflowRunId)).toContainEqual(
      expect.objectContaining({ event: 'repeated', call: 1, repeatOf: effects[0].idempotencyKey }),
    );
  });

  test('a looping model makes one write', async () => {
    const { model, ask, ledger } = await bank();
    model.otherwise(() => ({ calls: Array(16).fill(debit()) }));
    expect(await failure(ask())).toMatchObject({
      name: 'LimitExceededException',
      effects: [{ status: 'done' }],
    });
    expect(ledger).toEqual(['debit a']);
  });

  test('two identical calls give the approver one card', async () => {
    const { model, ask, ledger, approvals, runs, told } = await bank({
      debit: { security: GATED },
    });
    model.otherwise(playing([debit(), debit()]));
    const waiting = await failure(ask());
    expect(waiting.approvals).toHaveLength(1);
    await approvals.approve(waiting.approvalId, { approver: bob });
    await runs.resume(waiting.workflowRunId);
    expect([ledger, told()]).toEqual([['debit a'], ['entry 1', REPEATED]]);
  });

  test('a repeat reveals no more than the first call was told', async () => {
    const rules = [{ at: 'BEFORE_TOOL_RESULT_REINJECTION', decide: () => ({ type: 'WITHHOLD' }) }];
    const { model, ask, told } = await bank({ rules });
    model.otherwise(playing([debit()], [debit()]));
    await ask();
    expect(told()).toEqual([expect.stringMatching(/second time.*result is withheld/)]);
  });

  test('identical reads all run', async () => {
    const { model, ask, lookups } = await bank();
    model.otherwise(playing([{ name: 'lookup' }, { name: 'lookup' }], [{ name: 'lookup' }]));
    await ask();
    expect(lookups).toHaveLength(3);
  });

  test('a transfer that is sent again after its credit failed debits once', async () => {
    const endings = [ToolResult.PermanentFailure('Locked')];
    const { model, ask, ledger } = await bank({ credit: { before: () => endings.shift() } });
    model.otherwise(playing([debit(), credit()], [debit(), credit()], [credit()]));
    await ask();
    expect(ledger).toEqual(['debit a', 'credit b']);
  });

  test.each([[[debit(), credit(), debit(), credit()]], [[debit(), credit(), credit()]]])(
    'a stutter leaves a transfer whole (%#)',
    async (batch) => {
      const { model, ask, ledger } = await bank();
      model.otherwise(playing(batch, batch));
      await ask();
      expect(ledger).toEqual(['debit a', 'credit b']);
    },
  );

  test.each([
    ['debit, in one batch', [[debit(), credit(), debit(), credit('c')]]],
    ['credit, in one batch', [[debit(), credit(), debit('c'), credit()]]],
    [
      'debit',
      [
        [debit(), credit()],
        [debit(), credit('c')],
      ],
    ],
    [
      'credit',
      [
        [debit(), credit()],
        [debit('c'), credit()],
      ],
    ],
  ])('a second transfer with the same %s is not made by half', async (_, batches) => {
    const { model, ask, ledger, told } = await bank();
    model.otherwise(playing(...batches));
    await ask();
    expect(ledger).toEqual(['debit a', 'credit b']);
    expect(told()).toContainEqual(SKIPPED);
  });

  test('a second transfer that stutters is whole too', async () => {
    const { model, ask, ledger } = await bank();
    const second = [debit('c'), credit('d'), credit('d')];
    model.otherwise(playing([debit(), credit()], second));
    await ask();
    expect(ledger).toEqual(['debit a', 'credit b', 'debit c', 'credit d']);
  });

  test('nobody is asked to approve half a transfer', async () => {
    const { model, ask } = await bank({ debit: { security: GATED } });
    model.otherwise(playing([debit(), credit(), debit('c'), credit()]));
    expect((await failure(ask())).approvals).toMatchObject([{ toolCallId: 'call_1' }]);
  });

  test('a write that was skipped beside a repeat can be made by itself', async () => {
    const { model, ask, ledger } = await bank();
    model.otherwise(playing([debit(), credit()], [debit(), credit('c')], [credit('c')]));
    await ask();
    expect(ledger).toEqual(['debit a', 'credit b', 'credit c']);
  });

  test('a new payment before a repeated one of the same tool is made', async () => {
    const { model, ask, ledger } = await bank();
    model.otherwise(playing([credit('b')], [credit('c'), credit('b')]));
    await ask();
    expect(ledger).toEqual(['credit b', 'credit c']);
  });
});

describe('from another run', () => {
  test('a repeat waits for its requester, who is shown the first write', async () => {
    const { ask, ledger, approvals, runs, events } = await debiting();
    await ask();
    const { workflowRunId, effects } = events.at(-1);
    const repeatOf = { workflowRunId, idempotencyKey: effects[0].idempotencyKey, status: 'done' };
    const again = await failure(ask());
    expect(again).toMatchObject({ effects: [], approvals: [{ kind: 'confirmation', repeatOf }] });
    expect((await approvals.list({ viewer: ann })).items).toMatchObject([
      { repeatOf, reasons: [expect.stringContaining('has been made')] },
    ]);
    expect(ledger).toHaveLength(1);

    await approvals.confirm(again.approvalId, { by: ann });
    expect([await runs.resume(again.workflowRunId), ledger.length]).toEqual(['ok', 2]);
  });

  test('a confirmation covers only the writes that were known when it was asked for', async () => {
    const { ask, ledger, approvals, runs } = await debiting();
    await ask();
    const [second, third] = [await failure(ask()), await failure(ask())];
    for (const { approvalId } of [second, third]) await approvals.confirm(approvalId, { by: ann });
    await runs.resume(second.workflowRunId);
    expect((await failure(runs.resume(third.workflowRunId))).continuationVersion).toBe(2);
    expect(ledger).toHaveLength(2);
  });

  test('a transfer that is submitted to two instances at once is made once, and whole', async () => {
    const [file, ledger] = [sharedFile(), []];
    // Both have looked for repeats and found none before either sends its intent.
    const intents = barrier();
    const intercept = async (commit, proceed) => {
      if (commit.addWrites) await intents.wait();
      return proceed();
    };
    const open = () => bank({ ledger, store: interceptedStore(intercept, file.path) });
    const instances = [await open(), await open()];
    for (const { model } of instances) model.otherwise(playing([debit(), credit()]));
    const ends = Promise.all(instances.map(({ ask }) => ask().catch((error) => error)));
    await until(() => intents.waiting === 2);
    intents.open();

    const waiting = (await ends).filter((end) => end !== 'ok');
    expect(waiting).toMatchObject([
      { effects: [], approvals: [{ kind: 'confirmation' }, { kind: 'confirmation' }] },
    ]);
    expect(ledger).toEqual(['debit a', 'credit b']);
  });

  test('a retry after the first process was lost in mid-write does not pay again', async () => {
    const [file, ledger] = [sharedFile(), []];
    const store = interceptedStore(
      (_, proceed) => (ledger.length > 0 ? Promise.reject(new Error('Gone')) : proceed()),
      file.path,
    );
    await failure((await debiting({ ledger, store })).ask());
    const retry = await failure((await debiting({ ledger, open: file.desk })).ask());
    expect(retry.approvals).toMatchObject([{ repeatOf: { status: 'running' } }]);
    expect(ledger).toEqual(['debit a']);
  });

  test('a write in doubt counts past the window, until it is settled', async () => {
    const endings = [() => Promise.reject(new Error('socket hang up'))];
    const { ask, runs, ledger } = await debiting({
      repeatWindowMs: 0,
      settleGraceMs: 0,
      debit: { timeoutMs: 100, before: () => endings.shift()?.() },
    });
    const { workflowRunId, idempotencyKey } = await failure(ask());
    await runs.cancel(workflowRunId);
    expect((await failure(ask())).approvals).toMatchObject([{ repeatOf: { status: 'unknown' } }]);
    const settlement = { operator: bob, idempotencyKey, happened: false };
    await until(() => runs.settle(workflowRunId, settlement).catch(() => false));
    expect([await ask(), ledger]).toEqual(['ok', ['debit a']]);
  });

  test('asking again gives the approver no second card, and a confirmed one says what it repeats', async () => {
    const { ask, approvals, runs, ledger } = await debiting({ debit: { security: GATED } });
    const [first, second] = [await failure(ask()), await failure(ask())];
    const cards = async () => (await approvals.list({ viewer: bob })).items;
    expect(await cards()).toMatchObject([{ approvalId: first.approvalId, repeatOf: undefined }]);

    await approvals.confirm(second.approvalId, { by: ann });
    await failure(runs.resume(second.workflowRunId));
    expect((await cards())[1]).toMatchObject({
      kind: 'approval',
      repeatOf: { workflowRunId: first.workflowRunId, status: 'waiting' },
    });
    expect(ledger).toEqual([]);
  });

  test.each([
    ['approve', 'done', 'has been made'],
    ['reject', 'not-made', 'was not made after all'],
  ])('after people %s the first call, its repeat says so', async (decide, status, words) => {
    const { ask, approvals, runs } = await debiting({ debit: { security: GATED } });
    const [first, second] = [await failure(ask()), await failure(ask())];
    await approvals.confirm(second.approvalId, { by: ann });
    const { approvalId } = await failure(runs.resume(second.workflowRunId));
    await approvals[decide](first.approvalId, { approver: bob });
    await runs.resume(first.workflowRunId);

    const card = {
      repeatOf: { workflowRunId: first.workflowRunId, status },
      reasons: expect.arrayContaining([expect.stringContaining(words)]),
    };
    expect((await approvals.list({ viewer: bob })).items).toMatchObject([card]);
    expect(await approvals.get(approvalId, { viewer: ann })).toMatchObject(card);
  });

  test('a repeat that nobody confirms does not hold up the first call', async () => {
    const { ask, approvals, runs, ledger } = await debiting({ debit: { security: GATED } });
    const first = await failure(ask());
    await failure(ask());
    await approvals.approve(first.approvalId, { approver: bob });
    expect([await runs.resume(first.workflowRunId), ledger]).toEqual(['ok', ['debit a']]);
  });

  test('where nobody can be asked, the model is told', async () => {
    const { resolve, ledger, model } = await debiting({ requirePrincipal: false });
    await resolve('Pay');
    await resolve('Pay');
    expect([ledger, model.lastResults]).toMatchObject([
      ['debit a'],
      [{ isError: true, content: expect.stringContaining('not run a second time') }],
    ]);
  });

  test('another requester, tenant or input is no repeat', async () => {
    const { ask, ledger, model } = await debiting();
    for (const by of [ann, { ...ann, id: 'dee' }, { ...ann, tenantId: 't2' }]) await ask({}, by);
    model.calls([debit('c')]);
    await ask();
    expect(ledger).toHaveLength(4);
  });

  test('a write counts for repeatWindowMs', async () => {
    const { ask, ledger } = await debiting({ repeatWindowMs: 20 });
    await ask();
    const paidAt = Date.now();
    await until(() => Date.now() > paidAt + 25);
    expect([await ask(), ledger.length]).toEqual(['ok', 2]);
  });

  test('erasure does not end the window', async () => {
    const { ask, runs } = await debiting();
    await ask();
    await runs.erase(ann);
    expect((await failure(ask())).approvals).toMatchObject([{ repeatOf: { status: 'done' } }]);
  });
});

describe('a write that did not happen does not count', () => {
  test('when it failed', async () => {
    const endings = [ToolResult.PermanentFailure('No'), ToolResult.PermanentFailure('No')];
    const { ask, model, ledger } = await debiting({ debit: { before: () => endings.shift() } });
    await ask();
    model.calls([debit()]).calls([debit()]);
    expect([await ask(), endings, ledger]).toEqual(['ok', [], ['debit a']]);
  });

  test.each([
    ['rejected', ({ approvals }, id) => approvals.reject(id, { approver: bob })],
    ['withdrawn', ({ approvals }, id) => approvals.withdraw(id, { by: ann })],
    ['cancelled', ({ runs }, _, runId) => runs.cancel(runId)],
  ])('when it was %s, even before its run has gone on', async (_, decline) => {
    const made = await debiting({ debit: { security: GATED } });
    const { approvalId, workflowRunId } = await failure(made.ask());
    await decline(made, approvalId, workflowRunId);
    expect((await failure(made.ask())).approvals).toMatchObject([{ kind: 'approval' }]);
  });

  test('when its run was interrupted before it started', async () => {
    let isDown = true;
    const store = interceptedStore((commit, proceed) =>
      isDown && recordedIn(commit).includes('"suspended"')
        ? Promise.reject(new StoreException('The store is down.'))
        : proceed(),
    );
    const { ask, runs } = await debiting({ store, debit: { security: GATED } });
    const { workflowRunId } = await failure(ask());
    await until(async () => (await runs.get(workflowRunId)).status === 'interrupted');
    isDown = false;
    expect((await failure(ask())).approvals).toMatchObject([{ kind: 'approval' }]);
  });

  test('when its run was erased after an approval that could not be used', async () => {
    const { ask, approvals, runs } = await debiting({
      debit: { security: GATED },
      policy: allowAll({ allowedTools: ['*'], allowWorkflowResume: false }),
    });
    const { approvalId, workflowRunId } = await failure(ask());
    await approvals.approve(approvalId, { approver: bob });
    await failure(runs.resume(workflowRunId));
    expect(await runs.erase(ann)).toEqual({ erased: 1, unfinished: [] });
    expect((await failure(ask())).approvals).toMatchObject([{ kind: 'approval' }]);
  });
});

describe('what counts as identical', () => {
  const inputType = z.object({
    orderId: z.string().trim(),
    amount: z.number(),
    currency: z.string().default('EUR'),
    reference: z.string().default(() => randomUUID()),
  });
  const shopWith = (refund = {}) => desk({ refund: { security: AUTO, inputType, ...refund } });

  test.each([
    ['another generated value', '{"orderId":"o1","amount":40}'],
    ['another order of keys', '{ "amount": 40, "orderId": "o1" }'],
    ['another way to write a number', '{"orderId":"o1","amount":4.0e1}'],
    ['an escape', '{"orderId":"\\u006f1","amount":40}'],
    ['text that the schema trims', '{"orderId":" o1 ","amount":40}'],
    ['a default that is spelt out', '{"orderId":"o1","amount":40,"currency":"EUR"}'],
  ])('%s makes no difference', async (_, text) => {
    const { model, ask, refunds } = await shopWith();
    model.calls('refund', ORDER).calls('refund', text).says('ok').calls('refund', text);
    await ask();
    expect((await failure(ask())).approvals).toMatchObject([{ kind: 'confirmation' }]);
    expect(refunds).toHaveLength(1);
  });

  test('a value that the model chose is not a generated one', async () => {
    const { model, ask, refunds } = await shopWith();
    for (const reference of ['x', 'y']) model.calls('refund', { ...ORDER, reference });
    model.says('ok');
    await ask();
    expect(refunds).toHaveLength(2);
  });

  test.each([
    ['a short id', z.string(), (now) => `r-${now.toString(36)}`],
    ['seconds', z.number(), (now) => Math.floor(now / 1000)],
    ['a date', z.string(), (now) => new Date(now).toISOString().slice(0, 10)],
    ['a reference', z.string(), (now) => `REF-${now}`],
  ])('a default that makes %s from the clock makes no difference', async (_, type, stamp) => {
    let now = Date.now();
    const stamped = z.object({ orderId: z.string(), at: type.default(() => stamp(now)) });
    const { model, ask, refunds } = await shopWith({ inputType: stamped });
    model.otherwise(playing([{ name: 'refund', input: { orderId: 'o1' } }]));
    await ask();
    now += 86_400_000;
    expect((await failure(ask())).approvals).toMatchObject([{ kind: 'confirmation' }]);
    expect(refunds).toHaveLength(1);
  });

  test("repeats: 'allow' makes every call", async () => {
    const { model, ask, ledger } = await bank({ debit: { repeats: 'allow' } });
    model.otherwise(playing([debit(), debit()], [debit()]));
    await ask();
    await ask();
    expect(ledger).toHaveLength(6);
  });

  test('an effect key goes first, so nobody is asked', async () => {
    const { model, ask, ledger, told } = await bank({
      debit: { effectKey: ({ account }) => account },
    });
    model.otherwise(playing([debit(), debit()]));
    for (let run = 0; run < 2; run++) {
      expect([await ask(), told()]).toEqual(['ok', ['entry 1', 'entry 1']]);
    }
    expect(ledger).toEqual(['debit a']);
  });

  test('an effect key that is generated anew lets no repeat through', async () => {
    const { model, ask, refunds } = await shopWith({ effectKey: ({ reference }) => reference });
    const refund = { name: 'refund', input: ORDER };
    model.otherwise(playing([refund, refund], [refund]));
    await ask();
    expect(refunds).toHaveLength(1);
  });
});

import { describe, expect, jest, test } from '@jest/globals';
import { lastValueFrom } from 'rxjs';
import { sqliteStore } from 'toolgate/sqlite';
import { runAs, StoreException, ToolResult, verifyEvidence } from 'toolgate/standalone';
import { bank, barrier, credit, debit, GATED, playing } from '../support/bank.js';
import { ann, AUTO, bob, desk, failure, ORDER, reaches, until } from '../support/desk.js';
import { sqlitePayments, transactionalDesk } from '../support/payments-database.js';
import { interceptedStore, sharedFile } from '../support/temp-store.js';

const root = { id: 'root' };
const olga = { id: 'olga', tenantId: 't1' };
const zed = { ...ann, id: 'zed', tenantId: 't2' };
const WHY = { by: root, reason: 'An incident' };
const UNAVAILABLE = expect.stringContaining('temporarily unavailable');
const recovery = { intervalMs: 5 };
const refunding = playing([{ name: 'refund', input: ORDER }]);

describe('a new call', () => {
  test.each([
    ['runs at once', { security: AUTO }],
    ['needs approval', {}],
    ['needs approval and may repeat', { repeats: 'allow' }],
    ['needs confirmation', { security: { ...AUTO, approval: 'CONFIRM' } }],
  ])('that %s is refused, and its model is told', async (_, refund) => {
    const { toolgate, model, ask, refunds, lookups, runs, evidenceOf } = await desk({ refund });
    await toolgate.controls.pause({ toolName: 'refund', ...WHY });
    model.otherwise(
      playing([
        { name: 'lookup', input: {} },
        { name: 'refund', input: ORDER },
      ]),
    );

    expect(await ask()).toBe('ok');
    expect(model.lastResults[1]).toMatchObject({ isError: true, content: UNAVAILABLE });
    expect([refunds.length, lookups.length]).toEqual([0, 1]);
    const [{ workflowRunId }] = (await runs.list({ tenantId: 't1' })).items;
    expect(await runs.get(workflowRunId)).toMatchObject({ approvals: [], effects: [] });
    expect(await evidenceOf(workflowRunId)).toContainEqual(
      expect.objectContaining({ toolName: 'refund', decision: 'DENY', reasonCode: 'paused' }),
    );
  });

  test('uses up no limit, effect key or place, so it can be asked for again', async () => {
    const limits = [{ name: 'once', per: 'principal', max: 1, windowMs: 60_000 }];
    const refund = { security: AUTO, limits, effectKey: ({ orderId }) => orderId };
    const { toolgate, model, ask, refunds } = await desk({ refund });
    model.otherwise(refunding);
    await toolgate.controls.pause(WHY);
    await ask();
    expect(await toolgate.controls.unpause(WHY)).toEqual([]);
    await ask();
    expect(refunds).toEqual([ORDER]);
  });

  test('is not made if a later write of its batch is paused', async () => {
    const { toolgate, model, ask, ledger, told } = await bank();
    await toolgate.controls.pause({ toolName: 'credit', ...WHY });
    model.otherwise(playing([debit(), credit()]));
    await ask();
    expect([ledger, told()]).toEqual([[], [expect.stringMatching(/^Skipped/), UNAVAILABLE]]);
  });

  test('from the bridge gets a result that says so', async () => {
    const { toolgate, refunds } = await desk({ refund: { security: AUTO } });
    const select = () => toolgate.functions.select({ functions: ['refund'], trust: 'trusted' });
    const { chat } = await runAs(ann, select);
    await toolgate.controls.pause(WHY);
    const call = { name: 'refund', arguments: JSON.stringify(ORDER) };
    const message = {
      role: 'assistant',
      tool_calls: [{ id: 'a', type: 'function', function: call }],
    };
    const reply = await chat.parse({ choices: [{ finish_reason: 'tool_calls', message }] });
    expect(await reply.execute()).toMatchObject([{ tool_call_id: 'a', content: UNAVAILABLE }]);
    expect(refunds).toEqual([]);
  });
});

describe('a call that is owed', () => {
  test.each(['approval', 'confirmation'])(
    'keeps its %s past its expiry and a restart',
    async (kind) => {
      const file = sharedFile();
      const refund = kind === 'approval' ? {} : { security: { ...AUTO, approval: 'CONFIRM' } };
      const options = { refund, approvalTimeoutMs: 3000 };
      const first = await file.desk(options);
      first.model.otherwise(refunding);
      const { workflowRunId: id, approvalId } = await failure(first.ask());
      if (kind === 'approval') await first.approvals.approve(approvalId, { approver: bob });
      else await first.approvals.confirm(approvalId, { by: ann });
      await first.toolgate.controls.pause({ toolName: 'refund', ...WHY });

      const paused = await failure(first.runs.resume(id));
      expect(paused).toMatchObject({ name: 'RunPausedException', toolName: 'refund', effects: [] });
      expect([paused.outlook, await first.runs.verifyChallenge(paused.challenge)]).toEqual([
        'continues',
        id,
      ]);
      const recorded = await first.evidenceOf(id);
      expect(await lastValueFrom(first.runs.stream(id))).toMatchObject({ type: 'paused' });
      await first.toolgate.close();

      const store = sqliteStore({ path: file.path });
      const later = Object.assign(store, { now: () => Date.now() + 3_600_000 });
      const second = await file.desk({ ...options, store: later, recovery });
      second.model.otherwise(refunding);
      // Recovery has looked at the run, and has put it off without a commit.
      await until(async () => Number((await store.findRun(id))?.wakeAt) > later.now() + 60_000);
      expect(await second.evidenceOf(id)).toEqual(recorded);
      expect((await second.runs.get(id)).status).toBe('paused');

      await second.toolgate.controls.unpause({ toolName: 'refund', ...WHY });
      await reaches(second.runs, id, 'completed');
      expect([first.refunds, second.refunds]).toEqual([[], [ORDER]]);
      expect((await second.runs.get(id)).approvals).toHaveLength(1);
      expect(file.sql('select * from toolgate_flags')).toEqual([]);
    },
  );

  test.each([
    ['in its batch', [[debit(), credit()]]],
    ['in a later step', [[debit()], [credit()]]],
  ])('since a debit was made %s, waits and is then made', async (_, batches) => {
    const before = () => shop.toolgate.controls.pause(WHY).then(() => undefined);
    const shop = await bank({ recovery, debit: { before } });
    shop.model.otherwise(playing(...batches));
    const paused = await failure(shop.ask());
    expect(paused).toMatchObject({ toolName: 'credit', effects: [{ toolName: 'debit' }] });
    expect(shop.ledger).toEqual(['debit a']);

    await shop.toolgate.controls.unpause(WHY);
    await reaches(shop.runs, paused.workflowRunId, 'completed');
    expect(shop.ledger).toEqual(['debit a', 'credit b']);
  });

  test('holds up its whole batch, until the last pause over it is lifted', async () => {
    const { toolgate, model, ask, approvals, runs, ledger } = await bank({
      credit: { security: GATED },
    });
    const { controls } = toolgate;
    model.otherwise(playing([debit(), credit()]));
    const { workflowRunId: id, approvalId } = await failure(ask());
    await Promise.all([controls.pause({ toolName: 'credit', ...WHY }), controls.pause(WHY)]);
    await approvals.approve(approvalId, { approver: bob });
    await failure(runs.resume(id));

    expect(await controls.unpause(WHY)).toMatchObject([{ toolName: 'credit' }]);
    expect(await failure(runs.resume(id))).toMatchObject({ name: 'RunPausedException' });
    expect(ledger).toEqual([]);
    await controls.unpause({ toolName: 'credit', ...WHY });
    expect([await runs.resume(id), ledger]).toEqual(['ok', ['debit a', 'credit b']]);
  });

  test('can be cancelled while it waits, and is then never made', async () => {
    const { toolgate, model, ask, approvals, runs, refunds } = await desk();
    model.otherwise(refunding);
    const { workflowRunId: id, approvalId } = await failure(ask());
    await toolgate.controls.pause(WHY);
    await approvals.approve(approvalId, { approver: bob });
    await failure(runs.resume(id));
    await runs.cancel(id, { by: bob });
    await toolgate.controls.unpause(WHY);
    expect([(await failure(runs.resume(id))).reason, refunds]).toEqual(['cancelled', []]);
  });

  test('a retry waits too, with its outcome unknown, and uses up no attempts', async () => {
    const execute = async (_, { attemptNumber }) => {
      if (attemptNumber > 1) return 'paid';
      await shop.toolgate.controls.pause(WHY);
      return ToolResult.TransientFailure('The line went dead.');
    };
    const shop = await desk({
      refund: { security: AUTO, idempotent: true, execute },
      recovery: { ...recovery, maxAttempts: 1 },
      settleGraceMs: 600_000,
    });
    shop.model.otherwise(refunding);
    const { name, workflowRunId: id, outlook } = await failure(shop.ask());
    expect([name, outlook]).toEqual(['ToolOutcomeUnknownException', 'continues']);
    expect((await failure(shop.runs.resume(id))).name).toBe(name);
    expect(shop.refunds).toHaveLength(1);

    await shop.toolgate.controls.unpause(WHY);
    await reaches(shop.runs, id, 'completed');
    expect(shop.refunds).toHaveLength(2);
  });
});

describe('between an intent and its tool', () => {
  /** A desk whose first intent lands, and is then held before its process hears of that. */
  async function held(refund = {}) {
    const gate = barrier();
    const store = interceptedStore(async (commit, proceed) => {
      const refusal = await proceed();
      if (commit.unlessPaused && gate.waiting === 0) await gate.wait();
      return refusal;
    });
    const shop = await desk({ store, refund: { security: AUTO, ...refund } });
    shop.model.otherwise(refunding);
    const asked = shop.ask();
    await until(() => gate.waiting);
    return { ...shop, store, gate, asked };
  }

  test('a pause still stops the write, which gives back what it took', async () => {
    const limits = [{ name: 'once', per: 'principal', max: 1, windowMs: 60_000 }];
    const shop = await held({ limits, effectKey: ({ orderId }) => orderId });
    await shop.toolgate.controls.pause(WHY);
    shop.gate.open();
    await shop.asked;
    expect([shop.refunds, shop.model.lastResults[0].content]).toEqual([[], UNAVAILABLE]);

    await shop.toolgate.controls.unpause(WHY);
    await shop.ask();
    expect(shop.refunds).toEqual([ORDER]);
  });

  test('a slow write starts if the pause is of something else', async () => {
    const shop = await held();
    await shop.toolgate.controls.pause({ tenantId: 't2', ...WHY });
    shop.gate.open();
    await shop.asked;
    expect(shop.refunds).toEqual([ORDER]);
  });

  test('pause waits for a slow process that has just seen no pause', async () => {
    const order: string[] = [];
    const shop = await held({ execute: () => order.push('write') });
    const { store, toolgate } = shop;
    await toolgate.controls.pause({ tenantId: 't2', ...WHY });
    const listPauses = store.listPauses.bind(store);
    let pausing: Promise<unknown> | undefined;
    store.listPauses = async () => {
      const seen = await listPauses();
      store.listPauses = listPauses;
      pausing = toolgate.controls.pause(WHY).then(() => order.push('paused'));
      // Longer than `pause` takes when no process is slow.
      await new Promise((resolve) => setTimeout(resolve, 420));
      return seen;
    };
    shop.gate.open();
    await shop.asked;
    await pausing;
    expect(order.at(-1)).toBe('paused');
  });

  test('a write does not start if the pauses cannot be read, and is not left in doubt', async () => {
    const shop = await held();
    await shop.toolgate.controls.pause({ tenantId: 't2', ...WHY });
    shop.store.listPauses = () => Promise.reject(new StoreException('The database is down.'));
    shop.gate.open();
    const { workflowRunId } = await failure(shop.asked);
    await reaches(shop.runs, workflowRunId, 'interrupted');
    expect([shop.refunds, (await shop.runs.get(workflowRunId)).effects]).toEqual([[], []]);
  });
});

describe('a transactional write', () => {
  test('that is paused inside its transaction leaves no receipt, and keeps its approval', async () => {
    const database = sqlitePayments();
    const { query } = database.transactions;
    const shop = await transactionalDesk(database, { refund: { security: GATED } });
    const { workflowRunId: id, approvalId } = await failure(shop.ask());
    await shop.approvals.approve(approvalId, { approver: bob });
    database.transactions.query = async (...args) => {
      database.transactions.query = query;
      await shop.toolgate.controls.pause(WHY);
      return query(...args);
    };
    expect((await failure(shop.runs.resume(id))).name).toBe('RunPausedException');
    expect([shop.refunds, database.sql('select * from toolgate_receipts')]).toEqual([[], []]);
    await shop.toolgate.controls.unpause(WHY);
    expect([await shop.runs.resume(id), database.count()]).toEqual(['ok', 1]);
  });

  test('whose commit was lost is run again only after the pause', async () => {
    const database = sqlitePayments();
    const shop = await transactionalDesk(database, { recovery });
    database.faults.push(async () => {
      await shop.toolgate.controls.pause(WHY);
      throw new Error('Connection terminated');
    });
    const { name, workflowRunId: id } = await failure(shop.ask());
    expect([name, shop.refunds.length, database.count()]).toEqual(['RunPausedException', 1, 0]);
    expect((await shop.runs.get(id)).unknownOutcome).toBeUndefined();
    await shop.toolgate.controls.unpause(WHY);
    await reaches(shop.runs, id, 'completed');
    expect(database.count()).toBe(1);
  });
});

test('a write that is not slow asks the store nothing but its commits', async () => {
  const store = sqliteStore({ path: ':memory:' });
  const { toolgate, model, ask, refunds } = await desk({ store, refund: { security: AUTO } });
  await toolgate.controls.pause({ tenantId: 't2', ...WHY });
  const looks = [jest.spyOn(store, 'listPauses'), jest.spyOn(store, 'extendStartHorizon')];
  const clock = jest.spyOn(performance, 'now').mockReturnValue(performance.now());
  model.otherwise(refunding);
  await ask().finally(() => clock.mockRestore());
  expect([refunds, ...looks.map(({ mock }) => mock.calls)]).toEqual([[ORDER], [], []]);
});

describe('what a pause covers', () => {
  test("a tenant's operator acts within that tenant", async () => {
    const { toolgate, model, ask, refunds } = await desk({ refund: { security: AUTO } });
    const { controls } = toolgate;
    const own = { by: olga, reason: 'Our audit' };
    const refusal = async (acting) => (await failure(acting)).reason;
    model.otherwise(refunding);

    expect(await controls.pause(own)).toMatchObject({ tenantId: 't1', byTenant: true });
    await Promise.all([ask(), ask({}, zed), ask({}, { ...ann, tenantId: undefined })]);
    expect(refunds).toHaveLength(2);
    expect(await refusal(controls.pause({ ...own, tenantId: 't2' }))).toBe('other-tenant');
    expect(await refusal(controls.unpause({ ...own, tenantId: 't2' }))).toBe('other-tenant');
    expect(await refusal(controls.unpause({ ...own, toolName: 'refund' }))).toBe('wider-pause');
    expect(await controls.list({ tenantId: 't2' })).toEqual([]);

    await Promise.all([controls.pause(WHY), controls.pause({ ...WHY, tenantId: 't1' })]);
    expect(await controls.unpause(own)).toHaveLength(2);
    expect(await refusal(controls.unpause(own))).toBe('set-from-outside');
    expect(await controls.list({ tenantId: 't2' })).toMatchObject([{ pausedBy: 'root' }]);
    expect(await controls.list()).toHaveLength(2);
  });

  test('a tool under each of its names, on both sides of a rename', async () => {
    const file = sharedFile();
    const before = await file.desk({ refund: { security: AUTO } });
    const after = await bank({
      open: file.desk,
      refund: { name: 'repay', formerNames: ['refund'], security: AUTO },
      operation: { tools: ['repay'] },
    });
    before.model.otherwise(refunding);
    after.model.otherwise(playing([{ name: 'repay', input: ORDER }]));

    // This process has never heard of the new name.
    await before.toolgate.controls.pause({ toolName: 'repay', ...WHY });
    await Promise.all([before.ask(), after.ask()]);
    expect([before.refunds, after.refunds]).toEqual([[], []]);
    expect(await after.toolgate.controls.list()).toMatchObject([{ toolName: 'repay' }]);
    await after.toolgate.controls.unpause({ toolName: 'refund', ...WHY });
    expect(await before.toolgate.controls.list()).toEqual([]);
  });

  test.each([
    [{ toolName: 'refnud' }, 'No tool that writes'],
    [{ toolName: 'lookup' }, 'No tool that writes'],
    [{ toolName: '' }, 'No tool that writes'],
    [{ toolName: null }, 'No tool that writes'],
    [{ tool: 'refund' }, 'toolName'],
    [{ tenant: 't1' }, 'tenantId'],
    [{ tenantId: '' }, 'tenantId'],
    [{ tenantId: null }, 'tenantId'],
    [{ reason: ' ' }, 'reason'],
    [{ by: undefined }, 'operator'],
  ])('%j pauses nothing', async (options, message) => {
    const { controls } = (await desk()).toolgate;
    await expect(controls.pause({ ...WHY, ...options } as never)).rejects.toThrow(message);
    expect(await controls.list()).toEqual([]);
  });
});

test("each change is its tenant's evidence, without the reason's text", async () => {
  const file = sharedFile();
  const { toolgate, runs } = await file.desk();
  const { controls, evidence } = toolgate;
  const scope = { toolName: 'refund', tenantId: 't1' };
  const pause = await controls.pause({ ...scope, ...WHY });
  expect(await controls.pause({ ...scope, by: root, reason: 'Again' })).toEqual(pause);
  await controls.unpause({ ...scope, by: root, reason: 'Over' });
  await controls.unpause({ ...scope, by: root, reason: 'Over' });

  const records = [];
  for await (const record of evidence.records({ tenantId: 't1' })) records.push(record);
  const reasonDigest = await evidence.digest(pause.workflowRunId, WHY.reason);
  expect(records.filter(({ family }) => family === 'control')).toMatchObject([
    { event: 'paused', actorId: 'root', ...scope, reasonDigest },
    { event: 'unpaused', actorId: 'root', ...scope },
  ]);
  expect(JSON.stringify(records)).not.toContain(WHY.reason);
  expect((await runs.get(pause.workflowRunId)).actions).toMatchObject([{ reason: WHY.reason }]);
  const publicKey = await evidence.publicKey();
  expect(await verifyEvidence(evidence.export(), { publicKey })).toMatchObject({ ok: true });
});

import { describe, expect, test } from '@jest/globals';
import { ToolResult } from 'toolgate/standalone';
import { bank, barrier, credit, debit, playing } from '../support/bank.js';
import { ann, AUTO, bob, desk, failure, ORDER, reaches, until } from '../support/desk.js';
import { sharedFile } from '../support/temp-store.js';

const T1 = { tenantId: 't1' };
const SEEN = { by: bob, reason: 'Put right by hand' };
const refunding = playing([{ name: 'refund', input: ORDER }]);
const kindsOf = async ({ attention }, query = T1) =>
  (await attention.list(query)).items.map(({ kind }) => kind);

/** A run that made a debit, and whose model then refused the request. */
async function stopAfterDebit(shop, account = 'a') {
  shop.model.calls([debit(account)]).fails('bad-request');
  return (await failure(shop.ask())).workflowRunId;
}

/** A refund that has outlived its time, and lands when `late` is opened. */
async function inDoubt({ open = desk, result = 'paid' as unknown, ...options } = {}) {
  const late = barrier();
  const execute = () => late.wait().then(() => result);
  const shop = await open({
    refund: { security: AUTO, timeoutMs: 150, execute },
    settleGraceMs: 0,
    ...options,
  });
  shop.model.otherwise(refunding);
  const { workflowRunId: id, idempotencyKey } = await failure(shop.ask());
  const settle = (happened) =>
    until(() =>
      shop.runs
        .settle(id, { operator: bob, idempotencyKey, happened, reason: 'Asked the bank' })
        .catch((error) => (error.reason === 'too-early' ? undefined : Promise.reject(error))),
    );
  return { ...shop, late, id, idempotencyKey, settle };
}

describe('an unknown outcome', () => {
  test.each([false, true])('is listed until it is settled (cancelled: %s)', async (isCancelled) => {
    const { toolgate, runs, id, idempotencyKey, settle, late, evidenceOf } = await inDoubt({
      result: ToolResult.TransientFailure('No answer'),
    });
    if (isCancelled) await runs.cancel(id);
    expect((await toolgate.attention.list(T1)).items).toMatchObject([
      { kind: 'unknown-outcome', run: { workflowRunId: id }, outcome: { idempotencyKey } },
    ]);
    expect(await kindsOf(toolgate, { tenantId: 't2' })).toEqual([]);

    const { actions } = await settle(false);
    expect(actions.at(-1)).toMatchObject({ action: 'settled', reason: 'Asked the bank' });
    expect((await evidenceOf(id)).find(({ event }) => event === 'settled')).toMatchObject({
      reasonDigest: await toolgate.evidence.digest(id, 'Asked the bank'),
    });
    expect(await kindsOf(toolgate)).toEqual([]);
    late.open();
  });
});

describe('a conflict', () => {
  test.each([
    [true, 'paid', false],
    [true, 'paid', true],
    [false, ToolResult.PermanentFailure('Refused'), false],
  ])('(happened: %s) is listed until it is acknowledged', async (happened, result, isErased) => {
    const { toolgate, runs, id, idempotencyKey, settle, late, evidenceOf } = await inDoubt({
      result,
    });
    const { attention } = toolgate;
    await settle(!happened);
    await runs.resume(id);
    if (isErased) await runs.erase(ann);
    late.open();

    await until(async () => (await kindsOf(toolgate)).length > 0);
    const conflicts = [{ toolName: 'refund', idempotencyKey, happened, settledBy: 'bob' }];
    expect(await attention.of(id)).toMatchObject([{ kind: 'conflict', conflicts }]);
    const stranger = { ...SEEN, kind: 'conflict', by: { ...bob, tenantId: 't2' } } as const;
    expect((await failure(attention.acknowledge(id, stranger))).reason).toBe('not-found');

    await attention.acknowledge(id, { kind: 'conflict', ...SEEN });
    expect([await kindsOf(toolgate), await attention.of(id)]).toEqual([[], []]);
    expect((await evidenceOf(id)).at(-1)).toMatchObject({ event: 'acknowledged', actorId: 'bob' });
    const again = attention.acknowledge(id, { kind: 'conflict', ...SEEN });
    expect((await failure(again)).reason).toBe('not-flagged');
  });

  test('is found in what a webhook says of an erased run, and only if it disagrees', async () => {
    const { toolgate, runs, id, idempotencyKey, settle, events } = await inDoubt();
    const announced = () => events.filter(({ type }) => type === 'outcome.conflict').length;
    await settle(false);
    await runs.resume(id);
    await runs.erase(ann);
    await runs.complete(idempotencyKey, ToolResult.PermanentFailure('Refused'));
    expect((await failure(runs.complete(`${id}-1`, 'paid'))).reason).toBe('no-such-write');
    expect([await kindsOf(toolgate), announced()]).toEqual([[], 0]);

    for (const _ of [1, 2]) await runs.complete(idempotencyKey, 'paid');
    await until(announced);
    const conflicts = [{ toolName: 'refund', happened: true, settledBy: 'bob' }];
    expect((await toolgate.attention.list(T1)).items).toMatchObject([{ conflicts }]);
    expect([(await runs.get(id)).effects, announced()]).toMatchObject([[{ status: 'done' }], 1]);
  });

  test('is not announced when a late result agrees with an erased run', async () => {
    const { runs, id, settle, late, logs, evidenceOf } = await inDoubt();
    await settle(true);
    await runs.resume(id);
    await runs.erase(ann);
    late.open();
    await until(async () => (await evidenceOf(id)).at(-1).event === 'late-succeeded');
    expect(logs.filter((line) => line.includes('contradicts'))).toEqual([]);
  });
});

describe('a run that wrote and then stopped', () => {
  test('is listed until it is continued, and one that did not write is not', async () => {
    const shop = await bank({ recovery: { intervalMs: 5 } });
    const { toolgate, model, runs, ledger } = shop;
    model.fails('bad-request');
    await failure(shop.ask());
    const id = await stopAfterDebit(shop);
    expect((await toolgate.attention.list(T1)).items).toMatchObject([
      { kind: 'stopped', effects: [{ toolName: 'debit' }], canContinue: true },
    ]);

    model.calls([credit()]).says('ok');
    await runs.continue(id, { by: bob, reason: 'The model is fixed' });
    await reaches(runs, id, 'completed');
    expect([ledger, await kindsOf(toolgate)]).toEqual([['debit a', 'credit b'], []]);
    expect(await shop.evidenceOf(id)).toContainEqual(
      expect.objectContaining({ event: 'continued', actorId: 'bob' }),
    );
    expect((await failure(runs.continue(id, { by: bob }))).reason).toBe('not-stopped');
  });

  test('comes back after it was acknowledged, if it stops again', async () => {
    const shop = await bank();
    const id = await stopAfterDebit(shop);
    await shop.toolgate.attention.acknowledge(id, { kind: 'stopped', ...SEEN });
    expect(await kindsOf(shop.toolgate)).toEqual([]);
    shop.model.fails('bad-request');
    await failure(shop.runs.resume(id));
    expect(await kindsOf(shop.toolgate)).toEqual(['stopped']);
  });

  test('leaves when an operator cancels it, but not when its requester does', async () => {
    const file = sharedFile();
    const shop = await bank({ open: file.desk });
    const [first, second] = [await stopAfterDebit(shop), await stopAfterDebit(shop, 'c')];
    await shop.runs.cancel(first, SEEN);
    await shop.runs.cancel(second, { by: ann });
    await shop.runs.erase(ann);
    expect((await shop.toolgate.attention.list(T1)).items).toMatchObject([
      { run: { workflowRunId: second }, effects: [{ toolName: 'debit' }], canContinue: false },
    ]);
    await shop.toolgate.attention.acknowledge(second, { kind: 'stopped', ...SEEN });
    expect(file.sql('select * from toolgate_flags')).toEqual([]);
  });

  test('is listed if it was cancelled while its write was under way', async () => {
    const gate = barrier();
    const { toolgate, model, ask, runs, ledger } = await bank({ debit: { before: gate.wait } });
    model.otherwise(playing([debit(), credit()]));
    const asked = failure(ask());
    await until(() => gate.waiting);
    const [{ workflowRunId: id }] = (await runs.list(T1)).items;
    await runs.cancel(id, SEEN);
    gate.open();
    expect((await asked).reason).toBe('cancelled');
    expect([ledger, await kindsOf(toolgate)]).toEqual([['debit a'], ['stopped']]);
  });

  test('gets new attempts from an operator once recovery has given up', async () => {
    const shop = await bank({ recovery: { intervalMs: 5, maxAttempts: 1 } });
    const id = await stopAfterDebit(shop);
    for (const last of ['interrupted', 'completed']) {
      if (last === 'completed') shop.model.says('ok');
      else shop.model.fails('bad-request');
      await shop.runs.continue(id, { by: bob });
      await reaches(shop.runs, id, last);
    }
    expect(await shop.runs.get(id)).toMatchObject({ result: 'ok', actions: { length: 2 } });
  });
});

describe('an approved call that policy keeps failing on', () => {
  async function interrupted() {
    const outage = { isOn: false };
    const decide = () => {
      if (outage.isOn) throw new Error('The ledger is down');
    };
    const recovery = { intervalMs: 5, maxAttempts: 1 };
    const shop = await desk({ rules: [{ tool: 'refund', decide }], recovery });
    shop.model.otherwise(refunding);
    const { workflowRunId: id, approvalId } = await failure(shop.ask());
    outage.isOn = true;
    await shop.approvals.approve(approvalId, { approver: bob });
    await reaches(shop.runs, id, 'interrupted');
    expect((await shop.toolgate.attention.list(T1)).items).toMatchObject([
      { kind: 'stopped', effects: [], owedTool: 'refund', canContinue: true },
    ]);
    outage.isOn = false;
    return { ...shop, id };
  }

  test('is listed, and is made under the same approval when its run is continued', async () => {
    const { runs, toolgate, id } = await interrupted();
    await runs.continue(id, SEEN);
    await reaches(runs, id, 'completed');
    expect(await runs.get(id)).toMatchObject({
      effects: [{ toolName: 'refund', status: 'done' }],
      approvals: { length: 1 },
    });
    expect(await kindsOf(toolgate)).toEqual([]);
  });

  test('leaves the list when its run is cancelled', async () => {
    const { runs, toolgate, id } = await interrupted();
    await runs.cancel(id, { by: ann });
    expect(await kindsOf(toolgate)).toEqual([]);
  });
});

describe('a run that no process takes', () => {
  async function approved(file) {
    const first = await file.desk();
    first.model.otherwise(refunding);
    const { workflowRunId: id, approvalId } = await failure(first.ask());
    await first.approvals.approve(approvalId, { approver: bob });
    await first.toolgate.close();
    return id;
  }
  const quick = { leaseMs: 150, recovery: { intervalMs: 5 } };
  const firstItem = ({ attention }) => until(async () => (await attention.list(T1)).items[0]);

  test('is listed with what is missing, until a process has that', async () => {
    const file = sharedFile();
    const id = await approved(file);
    const { toolgate } = await file.desk({ ...quick, operation: { tools: ['lookup'] } });
    expect(await firstItem(toolgate)).toMatchObject({
      kind: 'held-up',
      reason: 'unknown-tool',
      toolName: 'refund',
    });
    const able = await file.desk({ recovery: quick.recovery });
    able.model.otherwise(refunding);
    await reaches(able.runs, id, 'completed');
    expect(await kindsOf(toolgate)).toEqual([]);
  });

  test('is listed if its journal does not open', async () => {
    const file = sharedFile();
    await approved(file);
    file.sql("update toolgate_journal set sealed = x'0200' where version = 1");
    const { toolgate, logs } = await file.desk(quick);
    await until(() => logs.some((line) => line.includes('Recovery passes over')));
    expect(await firstItem(toolgate)).toMatchObject({ kind: 'held-up', reason: 'unreadable' });
  });
});

test('pages run through every kind, with nothing lost or twice', async () => {
  const before = ({ account }) => (account === 'lost' ? Promise.reject(new Error()) : undefined);
  const shop = await bank({ debit: { before, repeats: 'allow' } });
  const { attention } = shop.toolgate;
  for (let count = 0; count < 12; count++) await stopAfterDebit(shop);
  shop.model.otherwise(playing([debit('lost')]));
  for (let count = 0; count < 3; count++) await failure(shop.ask());

  const whole = (await attention.list(T1)).items;
  expect(whole.map(({ kind }) => kind[0]).join('')).toBe('uuu' + 's'.repeat(12));
  for (const limit of [1, 3, 11]) {
    let page = await attention.list({ ...T1, limit });
    const items = [...page.items];
    while (page.nextCursor) {
      page = await attention.list({ ...T1, limit, cursor: page.nextCursor });
      items.push(...page.items);
    }
    expect(items).toEqual(whole);
  }
  expect((await attention.list({ ...T1, kind: 'stopped' })).items).toEqual(whole.slice(3));
  for (const query of [{ cursor: 'x' }, { cursor: 'stopped.' }, { kind: 'x' }, { limit: 0 }])
    expect((await failure(attention.list(query as never))).name).toBe('InvalidRequestException');
});

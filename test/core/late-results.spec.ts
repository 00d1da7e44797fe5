import { expect, test } from '@jest/globals';
import { lastValueFrom, toArray } from 'rxjs';
import { runAs, ToolResult } from 'toolgate/standalone';
import { bank, barrier, credit, debit, playing } from '../support/bank.js';
import { ann, AUTO, bob, desk, failure, ORDER, reaches, until } from '../support/desk.js';
import { sharedFile } from '../support/temp-store.js';

const pending = (timeoutMs = 60_000) => ToolResult.Pending({ timeoutMs });
const REFUSED = ToolResult.PermanentFailure('The bank refused it.');
const recovery = { intervalMs: 5 };

async function started({ open = desk, refund = {}, ...options } = {}) {
  const shop = await open({
    refund: { security: AUTO, execute: () => pending(), ...refund },
    ...options,
  });
  shop.model.calls('refund', ORDER).otherwise(() => 'ok');
  const error = await failure(shop.ask());
  return { ...shop, error, id: error.workflowRunId, key: error.effects[0].idempotencyKey };
}
const types = (events) => events.map(({ type }) => type);

test('a webhook on another replica finishes the run, however often it comes', async () => {
  const file = sharedFile();
  const { error, id, key, runs, toolgate } = await started({ open: file.desk });
  expect(error).toMatchObject({
    name: 'RunPendingException',
    toolName: 'refund',
    outlook: 'continues',
    effects: [{ status: 'pending' }],
  });
  expect(await runs.verifyChallenge(error.challenge)).toBe(id);
  expect(await failure(runs.resume(id))).toMatchObject({ name: 'RunPendingException' });
  const settling = runs.settle(id, { operator: bob, idempotencyKey: key, happened: true });
  expect(await failure(settling)).toMatchObject({ reason: 'not-in-doubt' });
  expect((await runs.list({ tenantId: 't1', status: 'pending' })).items).toHaveLength(1);
  await toolgate.close();

  const other = await file.desk({ refund: { security: AUTO }, recovery });
  other.model.says('Paid');
  await Promise.all([1, 2].map(() => other.runs.complete(key, { payoutId: 'p1' })));
  await reaches(other.runs, id, 'completed');
  expect(await other.runs.complete(key, { payoutId: 'p2' })).toMatchObject({ result: 'Paid' });
  expect(other.model.lastResults).toMatchObject([{ content: '{"payoutId":"p1"}' }]);
  expect(other.refunds).toEqual([]);
  const executions = (await other.evidenceOf(id)).filter((e) => e.family === 'tool.execution');
  expect(executions.map(({ event }) => event)).toEqual(['intent', 'pending', 'completed']);
});

test('a result may come before the tool has returned', async () => {
  const file = sharedFile();
  const other = await file.desk();
  const execute = async (_, { idempotencyKey }) => {
    await other.runs.complete(idempotencyKey, 'early');
    return pending();
  };
  const { model, ask, refunds } = await file.desk({ refund: { security: AUTO, execute } });
  model.calls('refund', ORDER).says('Paid');
  expect(await ask()).toBe('Paid');
  expect([refunds.length, model.lastResults[0].content]).toEqual([1, 'early']);
});

test('a tool that succeeds after its write was said to have failed is believed', async () => {
  const execute = async (_, { idempotencyKey }) => {
    await runs.complete(idempotencyKey, REFUSED);
    return 'paid after all';
  };
  const { model, ask, runs, events } = await desk({ refund: { security: AUTO, execute } });
  model.calls('refund', ORDER).says('ok');
  await ask();
  expect(model.lastResults).toMatchObject([{ content: 'paid after all', isError: false }]);
  expect(types(events)).toContain('outcome.conflict');
});

test.each([
  ['made', 'done', ['credit b']],
  ['skipped', REFUSED, []],
])('the rest of the batch waits, and is then %s', async (_, result, made) => {
  const { model, ask, runs, ledger } = await bank({ debit: { before: () => pending() } });
  model.otherwise(playing([debit(), credit()]));
  const { workflowRunId, effects } = await failure(ask());
  expect(ledger).toEqual([]);
  await runs.complete(effects[0].idempotencyKey, result);
  await runs.resume(workflowRunId);
  expect(ledger).toEqual(made);
});

test('a pending write counts as a repeat and against limits until it has failed', async () => {
  const limits = [
    { name: 'one', per: 'tenant', max: 2, amount: (i) => i.amount / 40, windowMs: 1e6 },
  ];
  const { model, ask, runs, key, refunds } = await started({ refund: { limits } });
  model.calls('refund', ORDER).calls('refund', { ...ORDER, amount: 80 });
  expect((await failure(ask())).approvals).toMatchObject([{ repeatOf: { status: 'running' } }]);
  expect(await failure(ask())).toMatchObject({ reasonCode: 'limit-exceeded' });
  await runs.complete(key, REFUSED);
  model.calls('refund', { ...ORDER, amount: 80 });
  expect(await failure(ask())).toMatchObject({ name: 'RunPendingException' });
  expect(refunds).toHaveLength(2);
});

test('of results that contradict each other, "it happened" stands', async () => {
  const { runs, key, events } = await started();
  expect((await runs.complete(key, REFUSED)).effects).toEqual([]);
  await runs.complete(key, 'paid');
  expect((await runs.complete(key, REFUSED)).effects).toMatchObject([{ status: 'done' }]);
  expect(types(events)).toEqual(['outcome.conflict', 'outcome.conflict']);
});

test('at its timeout the outcome is unknown, and a late result settles it', async () => {
  const { runs, id, key, events, refunds } = await started({
    refund: { execute: () => pending(100) },
    recovery,
  });
  await reaches(runs, id, 'unknown');
  await until(() => events.some(({ type }) => type === 'outcome.unknown'));
  expect(types(events)).toEqual(['outcome.unknown']);
  await runs.complete(key, 'late');
  expect(await runs.resume(id)).toBe('ok');
  expect(refunds).toHaveLength(1);
});

test('a tool that says "pending" after its own timeout is no longer in doubt', async () => {
  const slow = barrier();
  const execute = () => slow.wait().then(() => pending());
  const { runs, id, error } = await started({ refund: { execute, timeoutMs: 200 } });
  expect(error.name).toBe('ToolOutcomeUnknownException');
  slow.open();
  await reaches(runs, id, 'pending');
  expect((await runs.get(id)).unknownOutcome).toBeUndefined();
});

test('a caller who leaves does not stop a pending write from being finished', async () => {
  const [slow, leaving] = [barrier(), new AbortController()];
  const execute = () => slow.wait().then(() => pending());
  const { model, ask, runs } = await desk({ refund: { security: AUTO, execute }, recovery });
  model.calls('refund', ORDER).says('ok');
  const asking = failure(ask({ signal: leaving.signal }));
  await until(() => slow.waiting);
  leaving.abort();
  slow.open();
  const { workflowRunId, effects } = await asking;
  await runs.complete(effects[0].idempotencyKey);
  await reaches(runs, workflowRunId, 'completed');
});

test('a cancelled run records the result, and stays cancelled', async () => {
  const { runs, id, key } = await started();
  await runs.cancel(id);
  expect(await runs.complete(key, 'paid')).toMatchObject({
    status: 'cancelled',
    effects: [{ status: 'done' }],
  });
});

test('a result that names no write, or does not say what happened, is refused', async () => {
  const { runs, id, key } = await started();
  for (const wrong of [`${id}-1`, `${id}-00`, `${id}-`])
    expect(await failure(runs.complete(wrong))).toMatchObject({ reason: 'no-such-write' });
  for (const wrong of ['', undefined, id])
    expect(await failure(runs.complete(wrong))).toMatchObject({ reason: 'not-found' });
  for (const vague of [pending(), ToolResult.TransientFailure('Later'), new Error('Declined')])
    expect(await failure(runs.complete(key, vague))).toMatchObject({ name: 'UsageException' });
  expect(await runs.get(id)).toMatchObject({ status: 'pending' });
});

test('a stream ends with "pending", and the resumed stream settles the call', async () => {
  const { model, toolgate, runs } = await desk({
    refund: { security: AUTO, execute: () => pending() },
  });
  model.calls('refund', ORDER).says('ok');
  const reply = toolgate.operation({ name: 'reply', model: 'm', tools: ['refund'] });
  const all = (stream) => lastValueFrom(stream.pipe(toArray()));
  const first = await all(runAs(ann, () => reply.stream('Help')));
  expect(types(first)).toEqual(['tool-started', 'pending']);
  const { workflowRunId } = first[1].data;
  await runs.complete(`${workflowRunId}-0`);
  expect(types(await all(runs.stream(workflowRunId)))).toEqual([
    'tool-finished',
    'step',
    'text',
    'result',
  ]);
});

test('a read cannot be pending', async () => {
  const { model, ask } = await desk({ lookup: { execute: () => pending() } });
  model.calls('lookup').says('ok');
  await ask();
  expect(model.lastResults).toMatchObject([{ content: 'Only a write can be pending.' }]);
});

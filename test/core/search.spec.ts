import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { sqliteStore } from 'toolgate/sqlite';
import { InvalidRequestException, PolicyDecision, UsageException } from 'toolgate/standalone';
import { scratchFolder } from '../store/processes.js';
import { barrier } from '../support/bank.js';
import { allowAll, ann, AUTO, bob, desk, failure, ORDER, until } from '../support/desk.js';

const dan = { ...ann, id: 'dan' };
const finder =
  (runs) =>
  async (filter = {}) =>
    (await runs.list({ tenantId: 't1', ...filter })).items.map((run) => run.workflowRunId);

test('runs are found by requester, tool, operation, status, date and id, within a tenant', async () => {
  const { runs, model, ask } = await desk();
  const find = finder(runs);
  model.calls('lookup', { orderId: 'o1' }).says('It is on its way');
  await ask();
  await sleep(2);
  const between = new Date();
  model.calls('lookup', { orderId: 'o1' }).calls('refund', ORDER);
  const { workflowRunId: waiting, approvalId } = await failure(ask({}, dan));
  model.calls('refund', ORDER);
  const elsewhere = await failure(ask({}, { ...ann, tenantId: 't2' }));
  const [, looked] = await find();

  expect(await find({ principalId: 'ann' })).toEqual([looked]);
  expect(await find({ toolName: 'lookup' })).toEqual([waiting, looked]);
  expect(await find({ toolName: 'refund' })).toEqual([waiting]);
  expect(await find({ toolName: 'refund', principalId: 'ann' })).toEqual([]);
  expect(await find({ operationName: 'resolve', status: 'completed' })).toEqual([looked]);
  expect(await find({ operationName: 'other' })).toEqual([]);
  expect(await find({ from: between })).toEqual([waiting]);
  expect(await find({ to: between.toISOString(), toolName: 'lookup' })).toEqual([looked]);
  for (const workflowRunId of [` ${waiting.toUpperCase()} `, approvalId, `${waiting}-1`])
    expect(await find({ workflowRunId })).toEqual([waiting]);
  for (const other of [{ principalId: 'ann' }, { status: 'failed' }, { to: between }])
    expect(await find({ workflowRunId: waiting, ...other })).toEqual([]);
  expect(await find({ workflowRunId: looked, toolName: 'refund' })).toEqual([]);
  expect(await find({ workflowRunId: elsewhere.workflowRunId })).toEqual([]);

  const first = await runs.list({ tenantId: 't1', toolName: 'lookup', limit: 1 });
  expect(first.items[0].calls).toEqual([
    { call: 0, toolName: 'lookup', outcome: 'done' },
    { call: 1, toolName: 'refund', outcome: 'waiting' },
  ]);
  expect(await find({ toolName: 'lookup', cursor: first.nextCursor })).toEqual([looked]);
});

test('ids that are numbers are found as they were given', async () => {
  const { runs, model, ask } = await desk();
  model.says('Hello');
  await ask({}, { ...ann, id: 7, tenantId: 0 });
  expect(await finder(runs)({ tenantId: 0, principalId: 7n })).toHaveLength(1);
});

test('a run is found while it runs, after it is resumed, and once it is erased', async () => {
  const paying = barrier();
  const { runs, approvals, model, ask } = await desk({ refund: { execute: paying.wait } });
  const outcomes = async (status) =>
    (await runs.list({ tenantId: 't1', toolName: 'lookup', status })).items.map(({ calls }) =>
      calls.map(({ outcome }) => outcome),
    );
  model.calls('lookup', {}).calls('refund', ORDER).says('Done');
  const { workflowRunId, approvalId } = await failure(ask());
  await approvals.approve(approvalId, { approver: bob });
  const resuming = runs.resume(workflowRunId);
  await until(() => paying.waiting);
  expect(await outcomes('running')).toEqual([['done', 'open']]);
  expect(await finder(runs)({ toolName: 'other' })).toEqual([]);
  paying.open();
  await resuming;
  await runs.erase(ann);
  expect([await outcomes('completed'), await outcomes('suspended')]).toEqual([
    [['done', 'done']],
    [],
  ]);
});

test('a call that did not run is found too, and a made-up name is not kept', async () => {
  const rules = [{ tool: 'refund', decide: () => PolicyDecision.Deny('No') }];
  const { runs, model, ask } = await desk({ rules });
  model.calls('made_up', {}).calls('refund', ORDER);
  await failure(ask());
  expect((await runs.list({ tenantId: 't1', toolName: 'refund' })).items).toMatchObject([
    { calls: [{ toolName: undefined }, { toolName: 'refund', outcome: 'denied' }] },
  ]);
  expect(await finder(runs)({ toolName: 'made_up' })).toEqual([]);
});

test('any name of a tool or an operation finds all of them, and a row says what is held up', async () => {
  const path = join(scratchFolder(), 'toolgate.db');
  const policy = allowAll({ allowedTools: ['*'] });
  const before = await desk({ store: sqliteStore({ path }), policy });
  before.model.calls('refund', ORDER);
  await failure(before.ask());
  const after = await desk({
    store: sqliteStore({ path }),
    policy,
    refund: { name: 'payBack', formerNames: ['refund'], security: AUTO },
    operation: { name: 'settle', formerNames: ['resolve'], tools: ['payBack'] },
  });
  after.model.calls('payBack', { ...ORDER, amount: 1 }).says('Done');
  await after.ask();
  for (const filter of [
    { toolName: 'refund' },
    { toolName: 'payBack' },
    { operationName: 'resolve' },
    { operationName: 'settle', toolName: 'refund' },
  ])
    expect(await finder(after.runs)(filter)).toHaveLength(2);

  const heldUp = async ({ runs }) =>
    (await runs.list({ tenantId: 't1' })).items.map((run) => run.heldUp?.reason);
  const operation = { name: 'other', formerNames: [] };
  expect(await heldUp(after)).toEqual([undefined, undefined]);
  expect(await heldUp(await desk({ store: sqliteStore({ path }), operation }))).toEqual([
    undefined,
    'unknown-operation',
  ]);
});

test('a filter that cannot be used is refused, and never widens the search', async () => {
  const { runs } = await desk();
  for (const [filter, message] of [
    [{ principalId: '' }, /`principalId` must be text/],
    [{ toolName: ['a'] }, /`toolName` must be text/],
    [{ operationName: 'a\0' }, /`operationName` must be text/],
    [{ status: 'done' }, /`status` must be one of/],
    [{ from: '2026-02-30' }, /`from` must be a date/],
    [{ to: '2026-03-01T09:00' }, /with its zone/],
    [{ from: '2026-03-02', to: '2026-03-01' }, /before `to`/],
    [{ workflowRunId: '0194' }, /whole id/],
    [{ cursor: 'x' }, /`cursor`/],
  ]) {
    const error = await failure(runs.list(filter));
    expect(error).toBeInstanceOf(InvalidRequestException);
    expect(error.message).toMatch(message);
  }
  await expect(runs.list({ requester: 'ann' })).rejects.toThrow(UsageException);
  expect(await runs.list({ from: '1960-01-01', to: '9999-12-31', toolName: 'a' })).toEqual({
    items: [],
  });
});

import { expect, test } from '@jest/globals';
import { createCache } from 'cache-manager';
import { defineListener } from 'toolgate/standalone';
import { ann, bob, failure, ORDER, until } from '../support/desk.js';
import { sqlitePayments, transactionalDesk } from '../support/payments-database.js';
import { sharedFile } from '../support/temp-store.js';

const fail = () => Promise.reject(new Error('No'));
const zed = { ...ann, tenantId: 't2' };

test.each([
  ['a person', (runs) => runs.erase(ann)],
  ['a tenant', (runs) => runs.eraseTenant('t1')],
])("erasing %s covers every replica's cache, which never held the answer", async (_, erase) => {
  const file = sharedFile();
  const stored = new Map();
  const cache = {
    get: async (key) => stored.get(key),
    set: async (...pair) => stored.set(...pair),
  };
  const operation = { cacheable: true, tools: [] };
  const [one, other] = [
    await file.desk({ operation, cache }),
    await file.desk({ operation, cache: createCache() }),
  ];
  const long = (word) => word.repeat(500);
  for (const { model, ask } of [one, other]) {
    model.otherwise(() => long('old'));
    for (const principal of [ann, ann, zed]) await ask({}, principal);
    expect(model.requests).toHaveLength(2);
    model.otherwise(() => 'new');
  }
  expect(Math.max(...[...stored.values()].map(({ length }) => length))).toBeLessThan(200);

  await erase((await file.desk()).runs);
  for (const { ask, logs } of [one, other])
    expect([await ask(), await ask({}, zed), logs]).toEqual(['new', long('old'), []]);
});

test("erasing a tenant leaves nothing sealed of anyone in it, and all of another's", async () => {
  const [file, database] = [sharedFile(), sqlitePayments()];
  const shop = await transactionalDesk(database, {
    open: file.desk,
    refund: { effectKey: ({ orderId }) => orderId },
    listeners: [defineListener({ name: 'down', events: ['run.completed'], handle: fail })],
    delivery: { maxAttempts: 1 },
  });
  const sealed = () => [
    ...['conversations', 'effects', 'deliveries'].map(
      (table) => file.sql(`select 1 from toolgate_${table} where sealed is not null`).length,
    ),
    database.sql('select * from toolgate_receipts where result is not null').length,
    file.sql(`select distinct id from toolgate_runs, toolgate_journal
      where run_id = id and sealed is not null and operation = 'resolve'`).length,
  ];
  for (const principal of [zed, ann, { ...ann, id: 'dee' }, { ...ann, id: 7 }]) {
    shop.model.calls('refund', { ...ORDER, orderId: `of ${principal.id}` });
    await shop.ask({ conversationId: 'c' }, principal);
  }
  await until(() => sealed().every((count) => count === 4));
  const usage = await shop.toolgate.usage({ by: 'principal' });

  await expect(shop.runs.eraseTenant('t2', { by: bob })).rejects.toThrow(/only within/);
  for (const slip of [undefined, null, '', ann])
    await expect(shop.runs.eraseTenant(slip)).rejects.toMatchObject({ name: 'UsageException' });
  expect(await shop.runs.eraseTenant('t1', { by: bob })).toEqual({ erased: 3, unfinished: [] });
  expect(sealed()).toEqual([1, 1, 1, 1, 1]);
  expect(await shop.toolgate.usage({ by: 'principal' })).toEqual(usage);

  await shop.runs.erase(zed, { by: { id: 'dpo' } });
  expect(sealed()).toEqual([0, 0, 0, 0, 0]);
  const recorded = [];
  for await (const {
    family,
    event,
    tenantId,
    actorId,
    subjectId,
  } of shop.toolgate.evidence.records())
    if (family === 'control') recorded.push([event, tenantId, actorId, subjectId]);
  expect(recorded).toEqual([
    ['erasure-started', 't1', 'bob', undefined],
    ['erased', 't1', 'bob', undefined],
    ['erasure-started', 't2', 'dpo', 'ann'],
    ['erased', 't2', 'dpo', 'ann'],
  ]);
});

test('erasing a tenant takes what operators wrote about it, and keeps the reason for that', async () => {
  const { toolgate, runs } = await sharedFile().desk();
  const root = { id: 'root' };
  for (const tenantId of ['t1', 't2']) {
    await runs.erase({ ...ann, tenantId }, { by: root, reason: 'Ann Lee wrote in' });
    await toolgate.controls.pause({ tenantId, by: root, reason: 'Ann Lee was paid twice' });
    await toolgate.controls.unpause({ tenantId, by: root, reason: 'Ann Lee paid it back' });
  }
  const reasonsIn = async (tenantId) => {
    const { items } = await runs.list({ tenantId });
    const found = await Promise.all(items.map(({ workflowRunId }) => runs.get(workflowRunId)));
    return found.flatMap(({ actions }) => actions.map(({ reason }) => reason));
  };
  await runs.eraseTenant('t1', { by: root, reason: 'They have left' });
  expect(await reasonsIn('t1')).toEqual(['They have left']);
  expect(await reasonsIn('t2')).toHaveLength(3);
});

test.each([
  ['erased', (runs) => runs.erase(ann)],
  ['pruned', (runs) => until(() => runs.prune())],
])('an interrupted run that is %s keeps no place among identical writes', async (_, drop) => {
  const file = sharedFile();
  const reloadPrincipal = () => Promise.reject(new Error('The directory is down'));
  const options = { retentionMs: 0, reloadPrincipal, recovery: { maxAttempts: 1, intervalMs: 5 } };
  const { model, ask, runs, approvals } = await file.desk(options);
  model.calls('refund', ORDER).calls('refund', { ...ORDER, orderId: 'o2' });
  const [stopped, waiting] = [await failure(ask()), await failure(ask())];
  await approvals.approve(stopped.approvalId, { approver: bob });
  await failure(runs.resume(stopped.workflowRunId));
  await until(async () => (await runs.get(stopped.workflowRunId)).status === 'interrupted');
  const open = () => file.sql('select holder from toolgate_writes where counts_until > 0');
  expect(open()).toHaveLength(2);
  await drop(runs);
  expect(open()).toEqual([{ holder: `${waiting.workflowRunId}-0` }]);
});

test('an exchange is kept for as long as its run works or waits, and no longer', async () => {
  const file = sharedFile();
  const { model, ask, runs, approvals, toolgate } = await file.desk({ retentionMs: 0 });
  const prune = async () => {
    await new Promise((resolve) => setTimeout(resolve, 3));
    await runs.prune();
  };
  const statuses = async () =>
    (await toolgate.conversations.get(ann, 'c'))?.exchanges.map(({ status }) => status);
  model.replies(async () => (await prune(), { calls: [{ name: 'refund', input: ORDER }] }));
  const { approvalId, workflowRunId } = await failure(ask({ conversationId: 'c' }));
  model.says('Later');
  await ask({ conversationId: 'c' });
  await prune();
  expect(await statuses()).toEqual(['suspended']);

  await approvals.approve(approvalId, { approver: bob });
  model.replies(async () => (await prune(), 'Refunded'));
  await runs.resume(workflowRunId);
  expect(await statuses()).toEqual(['completed']);
  await prune();
  for (const table of ['conversations', 'open_exchanges'])
    expect(file.sql(`select * from toolgate_${table}`)).toEqual([]);
});

test.each([
  ['a person', (runs, options?) => runs.erase(ann, options)],
  ['a tenant', (runs, options?) => runs.eraseTenant('t1', options)],
])('a process that cannot reach the receipts erases %s only if told to', async (_, erase) => {
  const [file, database] = [sharedFile(), sqlitePayments()];
  const { runs, toolgate } = await file.desk();
  const shop = await transactionalDesk(database, { open: file.desk });
  await shop.ask();
  const id = await shop.runId();

  await expect(erase(runs)).rejects.toThrow(/no `transactions` option.*withoutReceipts/);
  await expect(erase(runs, { withoutReceipts: 'no' })).rejects.toThrow(/true or false/);
  expect((await runs.get(id)).pruned).toBe(false);
  expect(await erase(runs, { withoutReceipts: true })).toEqual({ erased: 1, unfinished: [] });
  const results = () => database.sql('select 1 from toolgate_receipts where result is not null');
  expect(results()).toHaveLength(1);
  await erase(shop.runs, { withoutReceipts: true });
  expect(results()).toEqual([]);

  const codes = new Set();
  for await (const { event, reasonCode } of toolgate.evidence.records())
    if (event === 'erased') codes.add(reasonCode);
  expect(codes).toEqual(new Set(['without-receipts', undefined]));
});

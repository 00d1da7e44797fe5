import { expect, test } from '@jest/globals';
import { sqliteStore } from 'toolgate/sqlite';
import { defineListener, verifyEvidence } from 'toolgate/standalone';
import { SEALED_TABLES } from '../../libs/store/src/sql/rekey.js';
import { codesOf, exported, verified } from '../evidence/support.js';
import { AUTO, bob, failure, ORDER, SECRET, until } from '../support/desk.js';
import { sqlitePayments, transactionalDesk } from '../support/payments-database.js';
import { sharedFile } from '../support/temp-store.js';

const NEXT = 'the-next-secret-of-32-characters!';
const THIRD = 'and-a-third-secret-of-32-characters';
const BOTH = { secret: [NEXT, SECRET] };
const REVOKED = /secret has been revoked/;

function suspend({ model, ask }, orderId = 'o1') {
  model.calls('refund', { ...ORDER, orderId });
  return failure(ask());
}

/** Remembers some tables, and gives the function that puts those rows back. */
function copy(file, ...tables) {
  const saved = tables.map((table) => [table, file.sql(`select * from ${table}`)]);
  return (target = file) => {
    for (const [table, rows] of saved) {
      target.sql(`delete from ${table}`);
      for (const row of rows) {
        const marks = Object.keys(row).map(() => '?');
        target.sql(`insert into ${table} values (${marks.join()})`, ...Object.values(row));
      }
    }
  };
}

/** A file with the same rows, in which the old secret can go on as if nothing had happened. */
async function twinOf(file) {
  const twin = sharedFile();
  await (await twin.desk()).toolgate.close();
  copy(file, 'toolgate_settings', 'toolgate_runs', 'toolgate_journal')(twin);
  return twin;
}

test('what is stored outlives two revocations, and none of it opens with the old secret', async () => {
  const file = sharedFile();
  const heard = [];
  const listeners = (handle) => [defineListener({ name: 'slack', handle })];
  const first = await file.desk({
    listeners: listeners(() => Promise.reject(new Error('Down'))),
    delivery: { maxAttempts: 1 },
  });
  const waiting = await suspend(first);
  first.model.says('Hello');
  await first.ask({ conversationId: 'c', idempotencyKey: 'k' });
  const { pin } = await first.toolgate.evidence.checkpoint();
  const [oldExport, oldKey] = [await exported(first), await first.toolgate.evidence.publicKey()];
  await first.toolgate.close();
  const [{ sealed }] = file.sql('select sealed from toolgate_journal limit 1');

  const second = await file.desk(BOTH);
  const { publicKey, revoked } = await second.toolgate.revokeOldSecrets({ by: { id: 'ops' } });
  expect([revoked, publicKey === oldKey]).toEqual([1, false]);
  expect(await second.toolgate.revokeOldSecrets()).toEqual({ revoked: 0, publicKey });
  for (const table of Object.keys(SEALED_TABLES)) {
    const query = `select 1 from ${table} where substr(sealed, 2, 6) = ?`;
    expect(file.sql(query, sealed.subarray(1, 7))).toEqual([]);
  }
  await second.toolgate.close();
  const third = await file.desk({ secret: [THIRD, NEXT] });
  expect(await third.toolgate.evidence.publicKey()).toBe(publicKey);
  await third.toolgate.revokeOldSecrets();

  const last = await file.desk({
    secret: THIRD,
    listeners: listeners((event) => heard.push(event)),
  });
  expect(await last.ask({ conversationId: 'c', idempotencyKey: 'k' })).toBe('Hello');
  await last.approvals.approve(waiting.approvalId, { approver: bob });
  last.model.says('Refunded').says('Again');
  expect([await last.runs.resume(waiting.workflowRunId), last.refunds]).toEqual([
    'Refunded',
    [ORDER],
  ]);
  await last.ask({ conversationId: 'c' });
  expect(last.model.requests.at(-1).messages).toHaveLength(3);
  file.sql('update toolgate_deliveries set due_at = 0');
  await until(() => heard.some(({ type }) => type === 'approval.requested'));

  await last.toolgate.evidence.checkpoint();
  expect((await verified(last, { pin, retiredKey: [oldKey, publicKey] })).problems).toEqual([]);
  expect((await verifyEvidence(oldExport, { publicKey: oldKey, pin })).ok).toBe(true);
  // Whoever has the old secret can sign a file with the old key.
  const forged = await verified(last, { lines: oldExport, retiredKey: oldKey });
  expect(codesOf(forged)).toEqual(['unknown-key']);
  const records = Array.from(await exported(last), (line) => JSON.parse(line));
  expect(records.filter(({ actorId }) => actorId === 'ops').map(({ event }) => event)).toEqual([
    'revocation-started',
    'revoked',
  ]);
  expect(last.logs).toEqual([]);
});

test('every table that holds sealed data is moved', async () => {
  const file = sharedFile();
  await file.desk();
  const tables = file.sql(`select t.name from sqlite_schema t, pragma_table_info(t.name) c
    where t.type = 'table' and c.name = 'sealed'`);
  expect(tables.map(({ name }) => name).sort()).toEqual(Object.keys(SEALED_TABLES).sort());
});

test.each([[SECRET], [[SECRET, NEXT]]])(
  'a process whose secret is %j neither starts nor gets anything accepted',
  async (secret) => {
    const file = sharedFile();
    const [approver, starter, writer, eraser] = await Promise.all(
      [1, 2, 3, 4].map(() => file.desk({ secret, refund: { security: AUTO } })),
    );
    const waiting = await suspend(await file.desk());
    const next = await file.desk(BOTH);
    writer.model.replies(async () => {
      await next.toolgate.revokeOldSecrets();
      return { calls: [{ name: 'refund', input: { ...ORDER, orderId: 'o2' } }] };
    });

    await expect(writer.ask({ idempotencyKey: 'k' })).rejects.toThrow(REVOKED);
    starter.model.calls('refund', { ...ORDER, orderId: 'o3' });
    await expect(starter.ask()).rejects.toThrow(REVOKED);
    await expect(eraser.runs.eraseTenant('t1')).rejects.toThrow(REVOKED);
    const approving = approver.approvals.approve(waiting.approvalId, { approver: bob });
    await expect(approving).rejects.toThrow(REVOKED);
    await expect(file.desk({ secret })).rejects.toThrow(REVOKED);
    expect([writer.refunds, starter.refunds]).toEqual([[], []]);
    expect(await starter.toolgate.health()).toEqual({
      toolgate: { status: 'down', reason: 'secret-revoked' },
    });
    for (const old of [approver, starter, writer, eraser]) await old.toolgate.close();

    const { items } = await next.runs.list({ tenantId: 't1' });
    const runs = await Promise.all(items.map((run) => next.runs.get(run.workflowRunId)));
    expect(runs.map(({ status }) => status)).toEqual(['running', 'suspended']);
  },
);

test('rows that were made with the old secret are not believed, even by a replica that is running', async () => {
  const file = sharedFile();
  const first = await file.desk();
  const { approvalId, workflowRunId } = await suspend(first);
  await first.toolgate.close();
  const twin = await twinOf(file);
  const [revoking, bystander] = [await file.desk(BOTH), await file.desk(BOTH)];
  await revoking.toolgate.revokeOldSecrets();

  const old = await twin.desk();
  const { challenge } = await failure(old.runs.resume(workflowRunId));
  expect(await old.runs.verifyChallenge(challenge)).toBe(workflowRunId);
  expect(await revoking.runs.verifyChallenge(challenge)).toBeUndefined();

  // One record under the old seal, in a run whose row is genuine.
  copy(twin, 'toolgate_journal')(file);
  await expect(bystander.runs.get(workflowRunId)).rejects.toThrow(/has been revoked/);

  await old.approvals.approve(approvalId, { approver: bob });
  await old.toolgate.evidence.checkpoint();
  copy(twin, 'toolgate_runs', 'toolgate_journal', 'toolgate_checkpoints')(file);
  for (const shop of [bystander, await file.desk(BOTH), await file.desk({ secret: NEXT })]) {
    await expect(shop.runs.resume(workflowRunId)).rejects.toThrow(/signed with a revoked secret/);
    expect(shop.refunds).toEqual([]);
  }
  expect(codesOf(await verified(bystander))).toEqual(
    expect.arrayContaining(['checkpoint-altered', 'run-altered']),
  );
});

test('earlier settings that are put back undo nothing in a running process, or under a later secret', async () => {
  const file = sharedFile();
  const { workflowRunId } = await suspend(await file.desk());
  const next = await file.desk(BOTH);
  const putBack = copy(file, 'toolgate_settings', 'toolgate_runs', 'toolgate_journal');
  await next.toolgate.revokeOldSecrets();
  await file.desk({ secret: [THIRD, NEXT] });
  const [later] = file.sql(`select * from toolgate_settings where name like 'keyring.%'`);

  putBack();
  file.sql(`insert into toolgate_settings values ('keyring.later', ?)`, later.value);
  for (const shop of [next, await file.desk({ secret: THIRD })])
    await expect(shop.runs.get(workflowRunId)).rejects.toThrow(/revoked secret/);
});

test('only the newest secret can revoke, and a revocation that is cut short loses nothing', async () => {
  const file = sharedFile();
  const [old, behind] = [await file.desk(), await file.desk({ secret: [SECRET, NEXT] })];
  const { workflowRunId } = await suspend(old);
  expect(await behind.toolgate.revokeOldSecrets()).toMatchObject({ revoked: 0 });

  const store = sqliteStore({ path: file.path });
  const replaceSettings = () => Promise.reject(new Error('Cut short'));
  const next = await file.desk({ ...BOTH, store: { ...store, replaceSettings } });
  for (const { toolgate } of [old, behind])
    await expect(toolgate.revokeOldSecrets()).rejects.toThrow(/later secret/);
  await expect(next.toolgate.revokeOldSecrets({ by: bob })).rejects.toThrow(/no tenant/);
  await expect(next.toolgate.revokeOldSecrets()).rejects.toThrow('Cut short');

  const again = await file.desk({ secret: NEXT });
  expect((await again.runs.get(workflowRunId)).status).toBe('suspended');
  expect(await again.toolgate.revokeOldSecrets()).toMatchObject({ revoked: 1 });
  expect((await again.runs.get(workflowRunId)).status).toBe('suspended');
});

test("a receipt in the application's database is moved too", async () => {
  const [file, database] = [sharedFile(), sqlitePayments()];
  const options = { open: file.desk, refund: { effectKey: ({ orderId }) => orderId } };
  await (await transactionalDesk(database, options)).ask();
  const next = await transactionalDesk(database, { ...options, ...BOTH });
  const { toolgate: unable } = await file.desk(BOTH);
  await expect(unable.revokeOldSecrets()).rejects.toThrow(/unreadable.*withoutReceipts/);
  await next.toolgate.revokeOldSecrets();
  // Now only the receipt has the result.
  file.sql('delete from toolgate_effects');
  file.sql('delete from toolgate_writes');
  await next.ask();
  expect([next.told(), database.count()]).toEqual([[false, '{"payment":1}'], 1]);
});

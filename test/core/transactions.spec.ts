import { describe, expect, test } from '@jest/globals';
import { ConflictException } from '@nestjs/common';
import { copyFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { ConfigurationException, runAs, ToolResult, untrusted } from 'toolgate/standalone';
import { ann, bob, desk, failure, ORDER, reaches, SECRET, until } from '../support/desk.js';
import { sqlitePayments, transactionalDesk } from '../support/payments-database.js';
import { interceptedStore, sharedFile } from '../support/temp-store.js';

const RECOVERY = { recovery: { intervalMs: 5 } };
const NOT_MADE = [true, 'The call failed, and changed nothing.'];
const PAID = [false, '{"payment":1}'];
const coded = (code) => Object.assign(new Error('from the database'), { code });
const lostReply = (commit) => (commit(), Promise.reject(new Error('Connection terminated')));
const lostCommit = () => Promise.reject(new Error('Connection terminated'));

/** A desk whose refund inserts a payment, and then ends as `then` says. */
async function paying(then?, { refund, ...options } = {}) {
  const database = sqlitePayments();
  const execute = async (input, context) => {
    const paid = database.pay(input, context);
    return (await then?.(context, input)) ?? paid;
  };
  return {
    database,
    ...(await transactionalDesk(database, { refund: { execute, ...refund }, ...options })),
  };
}

describe('a transactional write', () => {
  test('commits with its receipt, whose result is sealed', async () => {
    const { ask, told, database, story } = await paying();
    await ask();
    expect([told(), database.count(), await story()]).toEqual([PAID, 1, ['intent', 'succeeded']]);
    const receipts = database.sql('select * from toolgate_receipts');
    expect(receipts).toHaveLength(1);
    expect(Buffer.from(receipts[0].result, 'base64').includes('payment')).toBe(false);
  });

  test.each([
    ['a bug', () => Promise.reject(new TypeError('secret')), NOT_MADE],
    ['a 409', () => Promise.reject(new ConflictException('Paid')), [true, 'Paid']],
    ['a failed result', () => ToolResult.PermanentFailure('Closed'), [true, 'Closed']],
    ['Pending', () => ToolResult.Pending({ timeoutMs: 1000 }), NOT_MADE],
  ])('is rolled back by %s, and parks nothing', async (_, then, expected) => {
    const { ask, told, database, refunds, runs, runId } = await paying(then);
    expect(await ask()).toBe('ok');
    expect([told(), database.count(), refunds.length]).toEqual([expected, 0, 1]);
    expect((await runs.get(await runId())).effects).toEqual([]);
  });

  test('commits even if its result cannot be sent', async () => {
    const { ask, told, database } = await paying(() => 'x'.repeat(100), {
      bounds: { maxResultBytes: 50 },
    });
    await ask();
    expect([told(), database.count()]).toEqual([[false, expect.stringMatching(/succeeded/)], 1]);
  });

  test('that fails gives back its effect key and its share, and is no repeat', async () => {
    let fails = true;
    const limits = [{ name: 'daily', per: 'principal', windowMs: 60_000, max: 1 }];
    const { ask, told, database } = await paying(
      () => (fails && Promise.reject(new Error())) || undefined,
      {
        refund: { effectKey: ({ orderId }) => orderId, limits },
      },
    );
    await ask();
    fails = false;
    await ask();
    await ask();
    expect([told(), database.count()]).toEqual([PAID, 1]);
  });

  test.each([
    ['pg', coded('40001')],
    ['TypeORM', Object.assign(new Error(), { driverError: coded('40P01') })],
    ['Drizzle', new Error('Failed query', { cause: coded('40001') })],
    ['Prisma', coded('P2034')],
    ['SQLite', coded('SQLITE_BUSY_SNAPSHOT')],
  ])('is retried after contention as %s reports it, with a fresh input', async (_, error) => {
    let failures = 4;
    const { ask, told, database, story } = await paying((_context, input) => {
      input.id = 'set by save()';
      if (failures-- > 0) throw error;
    });
    await ask();
    expect([told(), database.count(), await story()]).toEqual([PAID, 1, ['intent', 'succeeded']]);
  });

  test('is retried after a transient failure, and then fails with its message', async () => {
    const { ask, told, database, refunds } = await paying(() =>
      ToolResult.TransientFailure('Busy'),
    );
    await ask();
    expect([told(), database.count(), refunds.length]).toEqual([[true, 'Busy'], 0, 3]);
  });

  test('is not retried once its run has been cancelled', async () => {
    const shop = await paying(async ({ workflowRunId }) => {
      if (shop.refunds.length > 1) return undefined;
      await shop.runs.cancel(workflowRunId);
      return ToolResult.TransientFailure('Busy');
    });
    expect(await failure(shop.ask())).toMatchObject({ reason: 'cancelled', effects: [] });
    expect([shop.database.count(), shop.refunds.length]).toEqual([0, 1]);
  });

  test('has no transaction once it has returned, and other tools have none', async () => {
    let kept;
    const { ask } = await paying((context) => void (kept = context));
    await ask();
    expect(() => kept.transaction).toThrow(/has ended/);
    const other = await paying(undefined, { refund: { transactional: false } });
    expect((await failure(other.ask())).cause.message).toMatch(/transactional: true/);
  });
});

describe('the receipt decides', () => {
  test.each([
    ['is there after a lost reply', lostReply, 1, ['intent', 'unknown', 'reconciled']],
    ['is missing after a lost commit', lostCommit, 2, ['intent', 'unknown', 'intent', 'succeeded']],
  ])('it %s', async (_, fault, calls, events) => {
    const { ask, told, database, refunds, story } = await paying();
    database.faults.push(fault);
    await ask();
    expect([told(), database.count(), refunds.length]).toEqual([PAID, 1, calls]);
    expect(await story()).toEqual(events);
  });

  test('a tool that outlives its timeout is rolled back with what it did late, and runs again', async () => {
    const shop = await paying(
      async (context, input) => {
        if (context.attemptNumber > 1) return;
        await until(() => context.signal.aborted);
        await sleep(10);
        shop.database.pay(input, context);
      },
      { refund: { timeoutMs: 150 } },
    );
    await shop.ask();
    expect([shop.told(), shop.database.count()]).toEqual([PAID, 1]);
  });

  test('when attempts run out, the write is closed as not made, also in a pruned run', async () => {
    const { ask, told, database, refunds, runs, runId } = await paying();
    database.faults.push(lostCommit, lostCommit, lostCommit);
    await ask();
    expect([told(), database.count(), refunds.length]).toEqual([NOT_MADE, 0, 3]);
    const id = await runId();
    await runs.erase(ann);
    expect(await runs.get(id)).toMatchObject({ pruned: true, effects: [] });
  });

  test('a write that policy no longer allows is not run again', async () => {
    const rules = [{ tool: 'refund', decide: () => (shop.refunds.length > 0 ? DENY : undefined) }];
    const DENY = { type: 'DENY', reasonCode: 'closed', reason: 'Closed' };
    const shop = await paying(undefined, { rules });
    shop.database.faults.push(lostCommit);
    await shop.ask();
    expect([shop.told(), shop.database.count(), shop.refunds.length]).toEqual([NOT_MADE, 0, 1]);
  });

  test('a webhook cannot overrule it', async () => {
    let key;
    const { ask, runs, runId } = await paying(({ idempotencyKey }) => {
      key = idempotencyKey;
      throw new ConflictException();
    });
    await ask();
    expect(await failure(runs.complete(key, 'paid'))).toMatchObject({ reason: 'no-such-write' });
    expect((await runs.get(await runId())).effects).toEqual([]);
  });
});

describe("while the application's database is down", () => {
  test('a run that has not written fails, and says so', async () => {
    const { ask, database, refunds } = await paying(undefined, RECOVERY);
    database.isDown = true;
    const error = await failure(ask());
    expect(error).toMatchObject({ reason: 'database', effects: [] });
    expect(error.outlook).toBeUndefined();
    database.isDown = false;
    await ask();
    expect([database.count(), refunds.length]).toEqual([1, 1]);
  });

  test.each([
    ['ECONNREFUSED', 'It is Error ECONNREFUSED.'],
    ['42P01', 'It is Error 42P01.'],
    ['hunter2', 'It is Error.'],
  ])('the exception names the code %s only if it is one', async (code, ending) => {
    const { ask, database } = await paying();
    database.transactions.transaction = () => Promise.reject(coded(code));
    const { message } = await failure(ask());
    expect(message.split('cause. ')[1]).toBe(ending);
  });

  test('an approved write waits for it', async () => {
    const refund = { security: { permission: 'payment.refund' } };
    const { ask, database, approvals, runs, story } = await paying(undefined, {
      refund,
      ...RECOVERY,
    });
    const { approvalId, workflowRunId } = await failure(ask());
    database.isDown = true;
    await approvals.approve(approvalId, { approver: bob });
    await failure(runs.resume(workflowRunId));
    await until(async () => (await story()).filter((event) => event === 'not-started').length > 1);
    database.isDown = false;
    await reaches(runs, workflowRunId, 'completed');
    expect(database.count()).toBe(1);
  });

  /** The database goes down at the commit. */
  async function inDoubt(fault, options = RECOVERY) {
    const shop = await paying(undefined, options);
    shop.database.faults.push((commit) => ((shop.database.isDown = true), fault(commit)));
    const error = await failure(shop.ask());
    return { ...shop, error, id: error.workflowRunId };
  }

  test.each([lostReply, lostCommit])('recovery, not an operator, ends a %p', async (fault) => {
    const { error, id, runs, database, events, told } = await inDoubt(fault);
    expect(error).toMatchObject({ reason: 'database', outlook: 'continues' });
    const { idempotencyKey } = error.effects[0];
    const settling = runs.settle(id, { operator: bob, idempotencyKey, happened: true });
    expect(await failure(settling)).toMatchObject({ reason: 'not-in-doubt' });
    expect((await runs.get(id)).unknownOutcome).toBeUndefined();
    database.isDown = false;
    await reaches(runs, id, 'completed');
    expect([told(), database.count()]).toEqual([PAID, 1]);
    expect(events.map(({ type }) => type)).not.toContain('outcome.unknown');
  });

  test.each([
    [lostReply, ['done']],
    [lostCommit, []],
  ])(
    'a run that is cancelled after a %p learns the truth, and writes no more',
    async (fault, effects) => {
      const { id, runs, database, events } = await inDoubt(fault);
      await runs.cancel(id);
      await sleep(20);
      database.isDown = false;
      await until(async () => !(await runs.get(id)).unknownOutcome);
      const run = await runs.get(id);
      expect([run.status, run.effects.map(({ status }) => status)]).toEqual(['cancelled', effects]);
      await until(() => events.at(-1).type === 'outcome.known');
      expect(events.slice(-2)).toMatchObject([
        { type: 'run.failed', effects: [{ status: 'unknown' }] },
        { type: 'outcome.known', idempotencyKey: `${id}-0`, happened: effects.length > 0 },
      ]);
      expect(database.count()).toBe(effects.length);
    },
  );

  test.each([
    [lostReply, ['done']],
    [lostCommit, []],
  ])('a run that may not resume after a %p learns the truth, and stops', async (fault, effects) => {
    const { id, runs, database } = await inDoubt(fault, {
      ...RECOVERY,
      reloadPrincipal: () => null,
    });
    await sleep(20);
    database.isDown = false;
    await reaches(runs, id, 'interrupted');
    expect((await runs.get(id)).effects.map(({ status }) => status)).toEqual(effects);
    expect(database.count()).toBe(effects.length);
  });

  test.each([
    ['reloadPrincipal', lostReply, 'interrupted', ['done']],
    ['reloadPrincipal', lostCommit, 'interrupted', []],
    ['a rule', lostCommit, 'completed', []],
  ])('%s that keeps failing leaves no %p in doubt', async (what, fault, status, effects) => {
    let isBroken = false;
    const check = (value?) => (isBroken ? Promise.reject(new Error('No such row')) : value);
    const { id, runs, database } = await inDoubt((commit) => ((isBroken = true), fault(commit)), {
      recovery: { intervalMs: 1, maxAttempts: 2 },
      ...(what === 'a rule'
        ? { rules: [{ tool: 'refund', decide: () => check() }] }
        : { reloadPrincipal: check }),
    });
    database.isDown = false;
    await reaches(runs, id, status);
    expect((await runs.get(id)).effects.map((effect) => effect.status)).toEqual(effects);
    expect(database.count()).toBe(effects.length);
  });

  describe.each(['reloadPrincipal', 'a rule'])('%s that outlasts recovery', (what) => {
    async function stopped(fault) {
      const policy = { isBroken: false };
      const check = (value?) => (policy.isBroken ? Promise.reject(new Error('Down')) : value);
      const shop = await paying(undefined, {
        refund: { security: { permission: 'payment.refund' } },
        recovery: { intervalMs: 1, maxAttempts: 2 },
        ...(what === 'a rule'
          ? { rules: [{ tool: 'refund', decide: () => check() }] }
          : { reloadPrincipal: check }),
      });
      const { approvalId, workflowRunId: id } = await failure(shop.ask());
      shop.database.faults.push((commit) => {
        policy.isBroken = true;
        // The first lease has passed the resume gate, so it must end here.
        shop.database.isDown = true;
        return fault(commit);
      });
      await shop.approvals.approve(approvalId, { approver: bob });
      await failure(shop.runs.resume(id));
      shop.database.isDown = false;
      await until(() => shop.events.some(({ type }) => type.startsWith('run.')));
      const listed = async () => (await shop.toolgate.attention.list(ann)).items;
      return { ...shop, id, policy, listed };
    }

    test('leaves an approved write to an operator, who can have it made', async () => {
      const { id, runs, database, policy, listed, told } = await stopped(lostCommit);
      const failure = { reason: what === 'a rule' ? 'policy-error' : 'principal-reload-failed' };
      expect(await listed()).toMatchObject([{ kind: 'stopped', canContinue: true, failure }]);
      policy.isBroken = false;
      await runs.continue(id, { by: bob });
      await reaches(runs, id, 'completed');
      expect([told(), database.count(), await listed()]).toEqual([PAID, 1, []]);
      expect((await runs.get(id)).approvals).toMatchObject([{ outcome: { status: 'done' } }]);
    });

    test('lets an operator give that write up', async () => {
      const { id, runs, database, listed } = await stopped(lostCommit);
      await runs.cancel(id, { by: bob });
      await until(async () => (await runs.get(id)).effects.length === 0);
      expect([database.count(), await listed()]).toEqual([0, []]);
    });

    test('does not hide an approved write that was made', async () => {
      const { id, runs } = await stopped(lostReply);
      expect((await runs.get(id)).effects).toMatchObject([{ status: 'done' }]);
    });
  });

  test('a write in doubt is still made after a rule has failed once', async () => {
    let checks = 0;
    const decide = () => (++checks === 2 ? Promise.reject(new Error('Down')) : undefined);
    const rules = [{ tool: 'refund', decide }];
    const { id, runs, database } = await inDoubt(lostCommit, { ...RECOVERY, rules });
    database.isDown = false;
    await reaches(runs, id, 'completed');
    expect([database.count(), checks]).toEqual([1, 3]);
  });

  test('without recovery, a resume settles a cancelled run', async () => {
    const { id, runs, database } = await inDoubt(lostReply, {});
    await runs.cancel(id);
    database.isDown = false;
    const error = await failure(runs.resume(id));
    expect(error).toMatchObject({ reason: 'cancelled', effects: [{ status: 'done' }] });
  });

  test('the receipt of a run that has not ended outlives its retention', async () => {
    const refund = { timeoutMs: 200 };
    const { id, runs, database, refunds } = await inDoubt(lostReply, { retentionMs: 0, refund });
    database.isDown = false;
    await sleep(250);
    await runs.prune();
    await runs.resume(id);
    expect([database.count(), refunds.length]).toEqual([1, 1]);
    await sleep(5);
    await runs.prune();
    expect(database.sql('select * from toolgate_receipts')).toEqual([]);
  });
});

describe('a store that is restored from a backup', () => {
  /** Does `before`, backs the store up, does `after`, and opens the backup. */
  async function restored({ before, after, reopen, ...options }) {
    const [file, backup, database] = [sharedFile(), sharedFile(), sqlitePayments()];
    const open = (at, more?) => transactionalDesk(database, { open: at.desk, ...options, ...more });
    const first = await open(file);
    const kept = await before?.(first);
    await first.toolgate.close();
    copyFileSync(file.path, backup.path);
    await after(await open(file), kept);
    return { ...(await open(backup, reopen)), database, kept };
  }
  const approve = async ({ approvals, runs }, { approvalId, workflowRunId }) => {
    await approvals.approve(approvalId, { approver: bob });
    await runs.resume(workflowRunId);
  };
  const approved = {
    refund: { security: { permission: 'payment.refund' } },
    before: ({ ask }) => failure(ask()),
    after: approve,
  };

  test('does not repeat a write that is approved again', async () => {
    const shop = await restored(approved);
    await approve(shop, shop.kept);
    expect([shop.told(), shop.database.count(), shop.refunds]).toEqual([PAID, 1, []]);
  });

  test('does not repeat the write of a request that is sent again with its key', async () => {
    const shop = await restored({ after: ({ ask }) => ask({ idempotencyKey: 'k' }) });
    await shop.ask({ idempotencyKey: 'k' });
    expect([shop.told(), shop.database.count()]).toEqual([PAID, 1]);
  });

  test('still knows that a result drew on untrusted text', async () => {
    const seen = [];
    const rules = [{ at: 'BEFORE_RESPONSE_RETURN', decide: (context) => void seen.push(context) }];
    let summarize;
    const refund = { ...approved.refund, execute: () => summarize(untrusted('An email')) };
    const after = (shop, kept) => {
      summarize = shop.toolgate.operation({ name: 'summarize', model: 'm' });
      shop.model.says('A summary');
      return approve(shop, kept);
    };
    const shop = await restored({ ...approved, refund, rules, after });
    await approve(shop, shop.kept);
    expect([shop.told(), shop.refunds]).toEqual([[false, 'A summary'], []]);
    expect(seen.at(-1).sawUntrusted).toBe(true);
  });

  test('keeps its effect keys', async () => {
    const refund = { effectKey: ({ orderId }) => orderId };
    const shop = await restored({ refund, after: ({ ask }) => ask() });
    shop.model.calls('refund', { ...ORDER, amount: 1 });
    await shop.ask();
    expect(shop.told()).toEqual([true, expect.stringMatching(/^Conflict/)]);
    await shop.ask();
    expect([shop.told(), shop.database.count()]).toEqual([PAID, 1]);
  });

  test('does not repeat a write whose result was erased', async () => {
    const after = async (shop, kept) => (await approve(shop, kept), shop.runs.erase(ann));
    const shop = await restored({ ...approved, after });
    expect(shop.database.sql('select result from toolgate_receipts')).toEqual([{ result: null }]);
    await approve(shop, shop.kept);
    expect([shop.told(), shop.refunds]).toEqual([[false, expect.stringMatching(/no longer/)], []]);
  });

  test('reads a receipt after the secret has been rotated', async () => {
    const shop = await restored({ ...approved, reopen: { secret: ['n'.repeat(32), SECRET] } });
    await approve(shop, shop.kept);
    expect([shop.told(), shop.refunds]).toEqual([PAID, []]);
  });
});

test("a call from the function bridge commits its outcome with the run's end", async () => {
  let commits = 0;
  const store = interceptedStore((_, proceed) => (commits++, proceed()));
  const { toolgate, database } = await paying(undefined, { store });
  const selecting = () => toolgate.functions.select({ functions: ['refund'], trust: 'trusted' });
  const call = { name: 'refund', arguments: JSON.stringify(ORDER) };
  const message = {
    role: 'assistant',
    tool_calls: [{ id: 'a', type: 'function', function: call }],
  };
  const choices = [{ index: 0, finish_reason: 'tool_calls', message }];
  const reply = await (await runAs(ann, selecting)).chat.parse({ choices });
  commits = 0;
  expect(await reply.execute()).toMatchObject([{ content: PAID[1] }]);
  // The request's key, the intent and the end.
  expect([commits, database.count()]).toEqual([3, 1]);
});

test('a write in doubt is not run again while its tool is paused, and is made afterwards', async () => {
  const { ask, database, toolgate, runs, refunds } = await paying(undefined, RECOVERY);
  const pause = { toolName: 'refund', by: bob, reason: 'Checking' };
  database.faults.push(() => toolgate.controls.pause(pause).then(lostCommit));
  const { workflowRunId } = await failure(ask());
  expect([(await runs.get(workflowRunId)).unknownOutcome, refunds.length]).toEqual([undefined, 1]);
  await toolgate.controls.unpause(pause);
  await reaches(runs, workflowRunId, 'completed');
  expect(database.count()).toBe(1);
});

test('identical writes that a tool allows each get a receipt of their own', async () => {
  const { ask, model, database } = await paying(undefined, { refund: { repeats: 'allow' } });
  model.calls('refund', ORDER).calls('refund', ORDER);
  await ask({ idempotencyKey: 'k' });
  await ask({ idempotencyKey: 'l' });
  expect(database.count()).toBe(3);
});

test("the store syncs a transactional write's intent and the run's end, but not its outcome", async () => {
  const synced = [];
  const store = interceptedStore((commit, proceed) => (synced.push(commit.durable), proceed()));
  await (await paying(undefined, { store })).ask();
  expect(synced.filter(Boolean)).toHaveLength(2);
});

test.each([
  [{ refund: { transactional: true }, transactions: undefined }, /transactions option is not set/],
  [{ lookup: { transactional: true } }, /transactional applies only to writes/],
  [{ refund: { transactional: true, reconcile: () => undefined } }, /reconcile would never/],
  [{ refund: { transactional: 'yes' } }, /transactional/],
  [{ transactions: { query() {} } }, /not an adapter/],
  [{ classifyError: {} }, /not a function/],
])('start-up refuses %j', async (options, message) => {
  const error = await failure(desk({ transactions: sqlitePayments().transactions, ...options }));
  expect(error).toBeInstanceOf(ConfigurationException);
  expect(error.message).toMatch(message);
});

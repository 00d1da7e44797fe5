// Transactional tools on each library: that Toolgate's SQL runs there, and that it reads its errors.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { ann } from '../support/desk.js';
import { transactionalDesk } from '../support/payments-database.js';
import { onPostgres, onSqlite, signal } from './support/databases.js';

const customer = (n) => ({ ...ann, id: `customer ${n}` });

function anyDatabase(open) {
  test('a write is committed with its receipt, which is erased and pruned', async () => {
    const { transactions, insert, refs, outside } = await open();
    const pay = async ({ orderId }, { transaction }) => ({
      id: await insert(transaction, orderId),
    });
    const shop = await transactionalDesk({ transactions, pay });
    expect(await shop.ask()).toBe('ok');
    expect([shop.told(), await refs()]).toEqual([[false, '{"id":1}'], ['o1']]);

    const receipts = () => outside('select result from toolgate_receipts');
    expect(await receipts()).toEqual([{ result: expect.any(String) }]);
    await shop.runs.prune();
    await shop.runs.erase(ann);
    expect(await receipts()).toEqual([{ result: null }]);
  });

  test('a violated constraint rolls back, the model is told, and nothing parks', async () => {
    const { transactions, insert, run, refs } = await open();
    const pay = async (_, { transaction }) => {
      await insert(transaction, 'first');
      await run(transaction, "insert into payments (id, ref) values (1, 'same id')");
    };
    const shop = await transactionalDesk({ transactions, pay });
    expect(await shop.ask()).toBe('ok');
    expect([shop.told()[0], shop.refunds.length, await refs()]).toEqual([true, 1, []]);
  });

  test('sixteen calls at once make sixteen rows', async () => {
    const { transactions, insert, refs } = await open({ poolSize: 4 });
    const pay = (_, { transaction, principal }) =>
      sleep(2).then(() => insert(transaction, principal.id));
    const shop = await transactionalDesk({ transactions, pay });
    const customers = Array.from({ length: 16 }, (_, n) => customer(10 + n));
    await Promise.all(customers.map((each) => shop.ask({}, each)));
    expect(await refs()).toEqual(customers.map(({ id }) => id));
  });

  test('a handler that writes after its timeout leaves no row of its own', async () => {
    const { transactions, insert, refs } = await open();
    const late = signal();
    const pay = async (_, { transaction, attemptNumber, signal: aborted }) => {
      if (attemptNumber > 1) return insert(transaction, 'in time');
      await new Promise((resolve) => aborted.addEventListener('abort', resolve));
      await sleep(100);
      return insert(transaction, 'late').finally(late.give);
    };
    const shop = await transactionalDesk(
      { transactions, pay },
      { bounds: { toolTimeoutMs: 1000 } },
    );
    expect(await shop.ask()).toBe('ok');
    await late.given;
    expect([shop.told()[0], await refs()]).toEqual([false, ['in time']]);
  });
}

/** Has two customers' handlers run `before`, wait for each other, and run `after`. */
async function collide({ transactions, insert, refs }, before, after) {
  const arrivals = [signal(), signal()];
  const pay = async (_, { transaction, principal }) => {
    const n = Number(principal.id.at(-1));
    await before(transaction, n);
    arrivals[n].give();
    await arrivals[1 - n].given;
    await after(transaction, n);
    return insert(transaction, principal.id);
  };
  const shop = await transactionalDesk({ transactions, pay });
  await Promise.all([0, 1].map((n) => shop.ask({}, customer(n))));
  expect(await refs()).toEqual(['customer 0', 'customer 1']);
  expect(shop.refunds.length).toBeGreaterThan(2);
  // It was seen as contention, and not as a transaction whose end is in doubt.
  expect(await shop.story()).not.toContain('unknown');
}

onPostgres((open) => {
  anyDatabase(open);

  test('a serialization failure is retried', async () => {
    const library = await open({ isolationLevel: 'serializable' });
    const count = (tx) => library.run(tx, 'select count(*)::text from payments');
    await collide(library, count, async () => {});
  });

  test('a deadlock is retried', async () => {
    const library = await open();
    const lock = (tx, n) => library.run(tx, `select pg_advisory_xact_lock(${n})::text`);
    await collide(
      library,
      (tx, n) => library.run(tx, "set local deadlock_timeout = '20ms'").then(() => lock(tx, n)),
      (tx, n) => lock(tx, 1 - n),
    );
  });

  test.each([
    ['a deferred constraint that fails the commit', "(ref, parent_id) values ('orphan', 404)"],
    ['a failed statement that the handler catches', '(ref) values (null)'],
  ])('%s is a failure, and is not run again', async (_, row) => {
    const { transactions, insert, run, refs } = await open();
    const pay = async (_, { transaction }) => {
      await insert(transaction, 'first');
      await run(transaction, `insert into payments ${row}`).catch(() => {});
      return 'done';
    };
    const shop = await transactionalDesk({ transactions, pay });
    expect(await shop.ask()).toBe('ok');
    expect([shop.told()[0], shop.refunds.length, await refs()]).toEqual([true, 1, []]);
  });
});

onSqlite(anyDatabase);

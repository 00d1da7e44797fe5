// What each adapter promises of a transaction, with the real library and no Toolgate around it.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { onPostgres, onSqlite, signal } from './support/databases.js';

const failure = new Error('Declined.');
const outcomeOf = (promise) => promise.then(() => 'made').catch(() => 'refused');

function anyDatabase(open, name) {
  test('commits and gives the result, or rolls back and gives the same error', async () => {
    const { transactions, insert, refs } = await open();
    expect(await transactions.transaction((tx) => insert(tx, 'kept'))).toBe(1);
    await expect(
      transactions.transaction((tx) => insert(tx, 'lost').then(() => Promise.reject(failure))),
    ).rejects.toBe(failure);
    expect(await refs()).toEqual(['kept']);
  });

  test('gives the rows of every kind of statement, and keeps parameters as text', async () => {
    const { transactions } = await open();
    const first = transactions.dialect === 'postgres' ? '$1' : '?';
    const texts = [`'); drop table payments; -- $1 ? é😀`, '2027-01-02T03:04:05.000Z', '007', ''];
    await transactions.transaction(async (tx) => {
      const query = async (sql, ...values) =>
        (await transactions.query(tx, sql, values)).map((row) => ({ ...row }));
      expect(await query('create table notes (body text)')).toEqual([]);
      for (const body of texts) {
        expect(await query(`insert into notes values (${first})`, body)).toEqual([]);
        expect(await query('select body, null as other from notes')).toEqual([
          { body, other: null },
        ]);
        expect(await query(`update notes set body = ${first} returning body`, body)).toEqual([
          { body },
        ]);
        expect(await query(`delete from notes where body = ${first}`, body)).toEqual([]);
      }
    });
  });

  test('keeps transactions that overlap apart', async () => {
    const { transactions, insert, refs } = await open();
    const numbers = Array.from({ length: 24 }, (_, n) => 10 + n);
    const outcomes = numbers.map((n) =>
      outcomeOf(
        transactions.transaction(async (tx) => {
          await insert(tx, String(n));
          await sleep(n % 3);
          if (n % 2) throw failure;
        }),
      ),
    );
    expect(await Promise.all(outcomes)).toEqual(numbers.map((n) => (n % 2 ? 'refused' : 'made')));
    expect(await refs()).toEqual(numbers.filter((n) => n % 2 === 0).map(String));
  });

  test('refuses what a handler sends after the end, even amid the next transaction', async () => {
    const { transactions, insert, refs } = await open({ poolSize: 1 });
    const ended = [await transactions.transaction(async (tx) => ({ tx }))];
    await outcomeOf(
      transactions.transaction((tx) => (ended.push({ tx }), Promise.reject(failure))),
    );
    const late = () => Promise.all(ended.map(({ tx }) => outcomeOf(insert(tx, 'late'))));
    expect(await late()).toEqual(['refused', 'refused']);
    expect(await transactions.transaction(late)).toEqual(['refused', 'refused']);
    expect(await refs()).toEqual([]);
  });

  test.each(['directly', 'in a nested transaction'])(
    'keeps nothing of a branch that is still writing %s when another throws',
    async (where) => {
      const { transactions, insert, nest, refs } = await open({ poolSize: 1 });
      const [started, stopped] = [signal(), signal()];
      const keepWriting = async (tx) => {
        try {
          for (let n = 0; n < 1000; n++) started.give(await insert(tx, 'stray'));
        } finally {
          stopped.give();
        }
      };
      await expect(
        transactions.transaction((tx) =>
          Promise.all([
            where === 'directly' ? keepWriting(tx) : nest(tx, keepWriting),
            started.given.then(() => Promise.reject(failure)),
          ]),
        ),
      ).rejects.toBe(failure);
      await stopped.given;
      await transactions.transaction((tx) => insert(tx, 'next'));
      expect(await refs()).toEqual(['next']);
    },
  );

  test('rejects when a deferred constraint fails the commit, and goes on working', async () => {
    const { transactions, insert, run, refs } = await open({ poolSize: 1 });
    const orphan = "insert into payments (ref, parent_id) values ('orphan', 404)";
    expect(await outcomeOf(transactions.transaction((tx) => run(tx, orphan)))).toBe('refused');
    expect(await refs()).toEqual([]);
    // There the connection keeps its lock until it is collected. Prisma makes no such constraints.
    if (name === 'Prisma' && transactions.dialect === 'sqlite') return;
    await transactions.transaction((tx) => insert(tx, 'next'));
    expect(await refs()).toEqual(['next']);
  });
}

onPostgres((open, name) => {
  anyDatabase(open, name);

  test.each(['awaited', 'left running'])(
    'rejects when COMMIT is answered with ROLLBACK, after a failure that was %s',
    async (how) => {
      const { transactions, insert, run, refs } = await open();
      const transaction = transactions.transaction(async (tx) => {
        await insert(tx, 'lost');
        const failing = outcomeOf(run(tx, 'select 1 / length(pg_sleep(0.2)::text)'));
        await (how === 'awaited' ? failing : sleep(50));
      });
      expect(await outcomeOf(transaction)).toBe('refused');
      expect(await refs()).toEqual([]);
    },
  );

  test.each(['idle', 'in a statement'])(
    'survives connections that drop while %s, and loses none of its pool',
    async (when) => {
      const { transactions, insert, run, outside, refs } = await open({ poolSize: 1 });
      const KILL = `select pg_terminate_backend(pid, 5000) from pg_stat_activity
        where datname = current_database() and pid <> pg_backend_pid()`;
      for (const round of ['a', 'b']) {
        const [wrote, next, woke] = [signal(), signal(), signal()];
        const doomed = outcomeOf(
          transactions.transaction(async (tx) => {
            wrote.give(await insert(tx, 'lost'));
            try {
              await (when === 'idle' ? next.given : run(tx, 'select pg_sleep(30)::text'));
              await insert(tx, 'lost too');
            } finally {
              woke.give();
            }
          }),
        );
        await wrote.given;
        await outside(KILL);
        const follow = async (tx) => {
          await insert(tx, `${round}1`);
          next.give();
          await woke.given;
          await sleep(20);
          await insert(tx, `${round}2`);
        };
        // Postgres.js gives the old connection's error to the next BEGIN, which Toolgate tries again.
        const following = transactions
          .transaction(follow)
          .catch((error) =>
            name.endsWith('Postgres.js') ? transactions.transaction(follow) : Promise.reject(error),
          );
        // Some libraries free the connection only when the handler ends.
        void sleep(300).then(next.give);
        await following;
        expect(await doomed).toBe('refused');
      }
      expect(await refs()).toEqual(['a1', 'a2', 'b1', 'b2']);
    },
  );

  test.each([undefined, 'repeatable read', 'serializable'])(
    'runs at the isolation level %s',
    async (isolationLevel) => {
      const { transactions } = await open({ isolationLevel });
      const sql = "select current_setting('transaction_isolation') as level";
      const [{ level }] = await transactions.transaction((tx) => transactions.query(tx, sql, []));
      expect(level).toBe(isolationLevel ?? 'read committed');
    },
  );

  if (name !== 'Prisma') return;

  test("outlasts Prisma's five seconds for a transaction, and its two for a connection", async () => {
    const { transactions, insert, refs } = await open({ poolSize: 1 });
    await Promise.all([
      transactions.transaction((tx) => sleep(5300).then(() => insert(tx, 'slow'))),
      transactions.transaction((tx) => insert(tx, 'waited')),
    ]);
    expect(await refs()).toEqual(['slow', 'waited']);
  });

  test('keeps nothing of a nested write that is under way at the rollback', async () => {
    const { transactions, outside, refs } = await open();
    await outside('alter table payments drop constraint payments_parent_id_fkey');
    const parts = {
      create: Array.from({ length: 200 }, () => ({
        ref: 'part',
        parts: { create: { ref: 'part' } },
      })),
    };
    let writing: Promise<string>;
    await outcomeOf(
      transactions.transaction(async (tx) => {
        writing = outcomeOf(tx.payment.create({ data: { ref: 'whole', parts } }));
        while ((await tx.payment.count()) === 0);
        throw failure;
      }),
    );
    await writing;
    expect(await refs()).toEqual([]);
  });
});

onSqlite((open, name) => {
  anyDatabase(open, name);

  test("a rollback takes none of the application's other writes with it", async () => {
    const { transactions, root, insert, refs } = await open();
    let other: Promise<string>;
    await outcomeOf(
      transactions.transaction(async (tx) => {
        await transactions.query(tx, 'select 1', []);
        other = outcomeOf(insert(root, 'other'));
        await sleep(50);
        await insert(tx, 'lost');
        throw failure;
      }),
    );
    // Drizzle's libSQL takes the write lock at once, and does not make others wait for it.
    expect([await other, await refs()]).toEqual(
      name === 'Drizzle' ? ['refused', []] : ['made', ['other']],
    );
  });

  test("the application's rollback takes no committed transaction with it", async () => {
    const { transactions, root, insert, nest, refs } = await open();
    const began = signal();
    const other = outcomeOf(
      nest(root, async (tx) => {
        began.give(await insert(tx, 'other'));
        await sleep(100);
        throw failure;
      }),
    );
    await began.given;
    const write = () => transactions.transaction((tx) => insert(tx, 'kept'));
    // It waits, or is told that the database is busy, which Toolgate tries again.
    await write().catch(async (error) => {
      expect(error.code).toBe('SQLITE_BUSY');
      await other.then(write);
    });
    expect(await other).toBe('refused');
    expect(await refs()).toEqual(['kept']);
  });
});

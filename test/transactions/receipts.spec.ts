import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals';
import pg from 'pg';
import { postgresStore } from 'toolgate/postgres';
import { pgTransactions, receiptsSql } from 'toolgate/transactions';
import { describeWith } from '../support/describe-with.js';
import { ann, failure, reaches, until } from '../support/desk.js';
import { transactionalDesk } from '../support/payments-database.js';
import { queryPostgres, startPostgres } from '../support/postgres.js';

const PAYMENTS = 'create table payments (payer text)';
const INSERT = 'insert into payments values ($1)';

describeWith('postgres')('receipts on PostgreSQL', () => {
  let server;
  const pools = [];
  beforeAll(async () => (server = await startPostgres({ fsync: 'off' })));
  afterEach(() => Promise.all(pools.splice(0).map((pool) => pool.end())));
  afterAll(() => server.stop());

  async function payments({ setUp = '', role = '', session = '', max = 16, ...options } = {}) {
    const url = await server.createDatabase();
    await queryPostgres(url, `${PAYMENTS}; ${setUp}`);
    const pool = new pg.Pool({
      connectionString: url,
      options: role ? `-c role=${role}` : session,
      max,
    }).on('error', () => {});
    pools.push(pool);
    return {
      pool,
      transactions: pgTransactions(pool, options),
      pay: async (_, { transaction, principal }) =>
        (await transaction.query(INSERT, [principal.id])).rowCount,
      count: async () => (await queryPostgres(url, 'select * from payments')).length,
    };
  }

  test('replicas that start together make one table', async () => {
    const database = await payments();
    const shops = await Promise.all([1, 2, 3, 4].map(() => transactionalDesk(database)));
    await shops[3].ask();
    expect(await database.count()).toBe(1);
  });

  test('a table from receiptsSql needs no right to change the schema', async () => {
    const grant = 'grant select, insert, update, delete on payments, toolgate_receipts to clerk';
    const setUp = `create role clerk; ${receiptsSql('postgres')} ${grant}`;
    const database = await payments({ setUp, role: 'clerk' });
    await (await transactionalDesk(database)).ask();
    expect(await database.count()).toBe(1);
  });

  test.each([
    ['guest', '', /could not be created[^]*receiptsSql/],
    [
      'reader',
      `${receiptsSql('postgres')} grant select, insert on toolgate_receipts to reader`,
      /cannot be used/,
    ],
  ])('start-up says what the role %s lacks', async (role, more, message) => {
    const database = await payments({ setUp: `create role ${role}; ${more}`, role });
    const error = await failure(transactionalDesk(database));
    expect([error.message, error.cause.code]).toEqual([expect.stringMatching(message), '42501']);
  });

  test("its timeouts only shorten the application's, and only for the transaction", async () => {
    const database = await payments({ session: '-c lock_timeout=2s -c statement_timeout=1h' });
    const names = ['lock_timeout', 'statement_timeout', 'idle_in_transaction_session_timeout'];
    const read = async (client) => {
      const sql =
        'select setting::int from pg_settings where name = any($1) order by array_position($1, name)';
      return (await client.query(sql, [names])).rows.map(({ setting }) =>
        Math.ceil(setting / 20_000),
      );
    };
    const refund = { timeoutMs: 60_000, execute: (_, { transaction }) => read(transaction) };
    const { ask, told } = await transactionalDesk(database, { refund });
    await ask();
    expect(told()).toEqual([false, '[1,3,3]']);
    expect(await database.transactions.transaction(read)).toEqual([1, 180, 0]);
  });

  test('a handler that hangs loses its transaction, and the call is made without it', async () => {
    const database = await payments();
    let wake;
    const execute = async (input, context) => {
      await database.pay(input, context);
      if (context.attemptNumber === 1) await new Promise((resolve) => (wake = resolve));
      else wake();
    };
    const { ask, story } = await transactionalDesk(database, {
      refund: { execute, timeoutMs: 500 },
    });
    await ask();
    expect([await database.count(), await story()]).toEqual([
      1,
      ['intent', 'unknown', 'intent', 'succeeded'],
    ]);
  });

  test('a tool whose session is ended is run again, and one that ends its own transaction is not', async () => {
    const database = await payments();
    const statements = ['select pg_terminate_backend(pg_backend_pid())', 'select 1', 'rollback'];
    const execute = async (input, context) => {
      await database.pay(input, context);
      await context.transaction.query(statements.shift());
    };
    const { ask, told, logs } = await transactionalDesk(database, {
      refund: { execute, repeats: 'allow' },
    });
    await ask();
    expect([told()[0], await database.count()]).toEqual([false, 1]);
    await ask();
    expect([told()[0], await database.count()]).toEqual([true, 1]);
    expect(logs.at(-1)).toContain('must not end its transaction');
  });

  test('receipts make no serializable transactions conflict', async () => {
    const database = await payments({ isolationLevel: 'serializable' });
    let inside = 0;
    const execute = async (input, context) => {
      inside++;
      await until(() => inside >= 16);
      return database.pay(input, context);
    };
    const { ask, refunds } = await transactionalDesk(database, { refund: { execute } });
    await Promise.all(Array.from({ length: 16 }, (_, n) => ask({}, { ...ann, id: `payer ${n}` })));
    expect([refunds.length, await database.count()]).toEqual([16, 16]);
  });

  test('slow tools that hold every connection of a pool which the store shares do not block it', async () => {
    const database = await payments({ max: 2 });
    const execute = async (input, context) => {
      await context.transaction.query('select pg_sleep(0.6)');
      return database.pay(input, context);
    };
    const store = postgresStore({ pool: database.pool });
    const { ask } = await transactionalDesk(database, { store, refund: { execute } });
    await Promise.all(Array.from({ length: 6 }, (_, n) => ask({}, { ...ann, id: `payer ${n}` })));
    expect(await database.count()).toBe(6);
  }, 20_000);

  test('recovery finishes a write whose server crashed under it', async () => {
    const database = await payments();
    const execute = async (input, context) => {
      await database.pay(input, context);
      if (context.attemptNumber === 1) await server.crash();
    };
    const options = { refund: { execute }, recovery: { intervalMs: 20 } };
    const { ask, runs, events } = await transactionalDesk(database, options);
    const error = await failure(ask());
    expect(error).toMatchObject({ reason: 'database', outlook: 'continues' });
    await server.start();
    await reaches(runs, error.workflowRunId, 'completed');
    expect(await database.count()).toBe(1);
    expect(events.map(({ type }) => type)).not.toContain('outcome.unknown');
  });
});

import { afterAll, beforeAll, expect, test } from '@jest/globals';
import pg from 'pg';
import { postgresStore } from 'toolgate/postgres';
import { describeWith } from '../support/describe-with.js';
import { ann, AUTO, desk } from '../support/desk.js';
import { startPgbouncer, startPostgres, type TestPostgres } from '../support/postgres.js';
import { expectCancelled } from '../store/cancelling.js';
import { numbered, step } from '../store/records.js';

describeWith('postgres', 'pgbouncer')('behind PgBouncer in transaction mode', () => {
  let server: TestPostgres;
  let bouncer: Awaited<ReturnType<typeof startPgbouncer>>;
  beforeAll(async () => {
    server = await startPostgres({ fsync: 'off' });
    bouncer = await startPgbouncer(server.url);
  });
  afterAll(() => bouncer.stop().then(() => server.stop()));

  async function database() {
    const direct = await server.createDatabase();
    const pooled = Object.assign(new URL(bouncer.url), { pathname: new URL(direct).pathname });
    return { direct, pooled: pooled.href };
  }

  test('two replicas migrate, finish 100 runs and keep to a limit', async () => {
    const { pooled } = await database();
    const limits = [{ name: 'daily', per: 'tenant', max: 70, windowMs: 86_400_000 }];
    const replicas = await Promise.all(
      [1, 2].map(() =>
        desk({
          store: postgresStore({ connectionString: pooled }),
          refund: { security: AUTO, limits },
          operation: { onDenied: 'continue' },
        }),
      ),
    );
    for (const { model } of replicas) {
      model.otherwise(({ messages: [first, ...rest] }) =>
        rest.length > 0
          ? 'ok'
          : { calls: [{ name: 'refund', input: { orderId: first.text, amount: 1 } }] },
      );
    }
    const answers = numbered(100).map((id, index) => replicas[index % 2].ask({}, ann, id));
    expect(await Promise.all(answers)).toEqual(Array(100).fill('ok'));
    expect(replicas.flatMap(({ refunds }) => refunds)).toHaveLength(70);
  });

  test('a timeout cancels the statement on the server', async () => {
    const { direct, pooled } = await database();
    const store = postgresStore({ connectionString: pooled, timeoutMs: 1000 });
    await store.open();
    await expectCancelled(store, direct).finally(() => store.close());
  });

  test('statements are kept prepared only without it', async () => {
    const { direct, pooled } = await database();
    const prepared = async (connectionString: string) => {
      const pool = new pg.Pool({ connectionString, max: 1 });
      const store = postgresStore({ pool });
      await store.open();
      await store.commit(step('a', 1));
      const { rowCount } = await pool.query('select from pg_prepared_statements');
      await store.close().then(() => pool.end());
      return rowCount;
    };
    expect(await prepared(direct)).toBeGreaterThan(0);
    expect(await prepared(pooled)).toBe(0);
  });
});

import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { postgresStore } from 'toolgate/postgres';
import { verified } from '../evidence/support.js';
import { startCommitProxy } from '../support/commit-proxy.js';
import { describeWith } from '../support/describe-with.js';
import { ann, AUTO, bob, desk, failure, ORDER, SECRET, until } from '../support/desk.js';
import { queryPostgres, startPostgres, type TestPostgres } from '../support/postgres.js';

const NEXT = 'the-next-secret-of-32-characters!';
const usage = { inputTokens: 100, outputTokens: 1 };
const numbers = (count) => Array.from({ length: count }, (_, index) => index);

describeWith('postgres')('upkeep on PostgreSQL, under load', () => {
  let server: TestPostgres;
  beforeAll(async () => void (server = await startPostgres({ fsync: 'off' })));
  afterAll(() => server.stop());

  /** Its model refunds the order that the message names. */
  async function replica(connectionString, options = {}) {
    const store = postgresStore({ connectionString });
    const shop = await desk({ store, refund: { security: AUTO }, ...options });
    shop.model.otherwise(({ messages }) => {
      const { role, text: orderId } = messages.at(-1);
      if (role === 'tool') return { text: 'ok', usage };
      return { calls: [{ name: 'refund', input: { ...ORDER, orderId } }], usage };
    });
    return { ...shop, store };
  }

  test('usage is what the models were asked, though every fifth commit loses its reply', async () => {
    const url = await server.createDatabase();
    const proxy = await startCommitProxy(url);
    const shops = [await replica(proxy.url), await replica(proxy.url)];
    let commits = 0;
    proxy.fault = () => (++commits % 5 === 0 ? 'drop-reply' : undefined);
    await Promise.all(
      numbers(6).map(async (lane) => {
        const { ask, store } = shops[lane % 2];
        for (const n of numbers(10)) {
          await ask({}, ann, `${lane} ${n}`).catch(() => undefined);
          await store.compactUsage();
        }
      }),
    );
    for (const { toolgate } of shops) await toolgate.close();
    await proxy.close();

    const requests = shops.flatMap(({ model }) => model.requests).length;
    const { total } = await (await replica(url)).toolgate.usage({ by: 'day' });
    expect(proxy.faults).toBeGreaterThan(20);
    expect(total).toMatchObject({ runs: 60, calls: 60, requests, inputTokens: 100 * requests });
  });

  test('a revocation fails no run of the new secret, and damages none of the old', async () => {
    const url = await server.createDatabase();
    const asking = await replica(url, { refund: {} });
    const waiting = await Promise.all(
      numbers(120).map((n) => failure(asking.ask({}, ann, `w${n}`))),
    );
    const oldKey = await asking.toolgate.evidence.publicKey();
    await asking.toolgate.close();
    const secret = [NEXT, SECRET];
    const [old, next] = [await replica(url), await replica(url, { secret, refund: {} })];

    const stale = numbers(3).map(async (lane) => {
      for (let n = 0; ; n++) {
        const error = await old.ask({}, ann, `${lane} ${n}`).then(
          () => undefined,
          (thrown) => thrown,
        );
        if (error) return error.message;
      }
    });
    const approving = numbers(3).map(async (lane) => {
      for (const { approvalId, workflowRunId } of waiting.filter((_, n) => n % 3 === lane)) {
        await next.approvals.approve(approvalId, { approver: bob });
        await next.runs.resume(workflowRunId);
      }
    });
    await until(() => next.refunds.length > 5 && old.refunds.length > 5);
    await (await replica(url, { secret })).toolgate.revokeOldSecrets();
    await Promise.all(approving);
    for (const message of await Promise.all(stale)) expect(message).toMatch(/has been revoked/);
    await Promise.all([old.toolgate.close(), next.toolgate.close()]);

    const last = await replica(url, { secret: NEXT });
    const ids = await queryPostgres(url, 'select id from toolgate_runs');
    const runs = await Promise.all(ids.map(({ id }) => last.runs.get(id)));
    expect(next.refunds).toHaveLength(120);
    expect(runs.flatMap(({ effects }) => effects).length).toBeGreaterThanOrEqual(
      120 + old.refunds.length,
    );
    expect((await verified(last, { retiredKey: oldKey })).problems).toEqual([]);
  });

  test('a tenant of more people and runs than a page is erased', async () => {
    const url = await server.createDatabase();
    const { ask, runs, model } = await replica(url);
    model.otherwise(() => 'ok');
    await Promise.all(
      numbers(8).map(async (lane) => {
        for (const n of numbers(80)) {
          const principal = { ...ann, id: `user ${n}`, tenantId: lane === 0 ? 't2' : 't1' };
          await ask({ conversationId: `c${lane}` }, principal);
        }
      }),
    );
    expect(await runs.eraseTenant('t1')).toEqual({ erased: 560, unfinished: [] });
    expect(await queryPostgres(url, 'select from toolgate_conversations')).toHaveLength(80);
    const kept = `select distinct tenant_id from toolgate_runs join toolgate_journal on run_id = id
      where sealed is not null and operation = 'resolve'`;
    expect(await queryPostgres(url, kept)).toEqual([{ tenant_id: 't2' }]);
  });
});

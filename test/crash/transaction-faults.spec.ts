import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { StoreException } from 'toolgate/standalone';
import { until } from '../support/desk.js';
import { sqlitePayments, transactionalDesk } from '../support/payments-database.js';
import { interceptedStore } from '../support/temp-store.js';

const lost = () => Promise.reject(new Error('Connection terminated'));
const some = (...values) => fc.array(fc.constantFrom(...values), { maxLength: 5 });

const faults = fc.record({
  tool: some('works', 'works', 'throws', 'deadlocks', 'outage', 'cancel'),
  commits: some('reply lost', 'lost', 'reply lost in an outage'),
  store: some('works', 'works', 'lost', 'reply lost'),
});

/** One run through these faults, each of which is met once and in order. */
async function runThrough({ tool, commits, store: storeFaults }) {
  const database = sqlitePayments();
  const outage = () => {
    database.isDown = true;
    setTimeout(() => (database.isDown = false), 10);
  };
  database.faults = commits.map((fault) => (commit) => {
    if (fault !== 'lost') commit();
    if (fault.endsWith('outage')) outage();
    return lost();
  });
  // The store sends a commit three more times before it gives up.
  const storePlan = storeFaults.flatMap((fault) => Array(fault === 'works' ? 1 : 4).fill(fault));
  const store = interceptedStore(async (_, proceed) => {
    const fault = storePlan.shift() ?? 'works';
    const result = fault !== 'lost' && (await proceed());
    if (fault === 'works') return result;
    throw new StoreException('The store is down.');
  });
  const toolPlan = [...tool];
  const execute = async (input, context) => {
    const [paid, fault] = [database.pay(input, context), toolPlan.shift()];
    if (fault === 'cancel') await shop.runs.cancel(context.workflowRunId).catch(() => {});
    if (fault === 'outage') outage();
    if (fault === 'deadlocks') throw Object.assign(new Error(), { code: '40P01' });
    if (fault === 'throws' || fault === 'outage') throw new Error();
    return paid;
  };
  const options = { store, refund: { execute }, recovery: { intervalMs: 2 }, leaseMs: 500 };
  const shop = await transactionalDesk(database, options);

  const error = await shop.ask().then(
    () => undefined,
    (thrown) => thrown,
  );
  const id = await shop.runId();
  const run = await until(async () => {
    const latest = id && (await shop.runs.get(id));
    if (!latest) return { effects: [] };
    const isOpen = ['running', 'ready'].includes(latest.status) || latest.unknownOutcome;
    return !isOpen && latest;
  });
  await shop.toolgate.close();
  return { error, run, rows: database.count() };
}

test('whatever fails, a transactional write is made at most once and its run says whether', async () => {
  const property = fc.asyncProperty(faults, async (plan) => {
    const { error, run, rows } = await runThrough(plan);
    expect(rows).toBeLessThan(2);
    expect(run.effects.map(({ status }) => status)).toEqual(rows ? ['done'] : []);
    if (error && error.effects.length === 0 && !error.outlook) expect(rows).toBe(0);
    if (rows > 0) expect(run.status).toMatch(/completed|cancelled/);
  });
  await fc.assert(property, { seed: 16, numRuns: 40, endOnFailure: true });
}, 120_000);

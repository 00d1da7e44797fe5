import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { runIn, usePostgres } from '../crash/support/cluster.js';
import { call } from '../crash/support/plans.js';
import { describeWith } from '../support/describe-with.js';
import { startRedis } from '../support/redis.js';

describeWith('postgres', 'redis')('BullMQ', () => {
  const postgres = usePostgres();
  let redis;
  beforeAll(async () => void (redis = await startRedis()));
  afterAll(() => redis?.stop());

  test('a job whose worker died before it took the lease goes to another', async () => {
    const cluster = await postgres.cluster();
    const queue = { connection: redis.url };
    const victim = await cluster.start({ queue });
    const { error } = await victim.attempt('ask', 'ann', [[call('pay', 'a')]]);
    // The first commit is the approval's, and the second would take the lease.
    const held = victim.hold('ann', { point: 'before commit', skip: 1 });
    await victim.call('approve', error.approvals[0].approvalId);
    await held;
    await runIn(victim, 'ann', 'ready');
    await victim.kill();

    await runIn(await cluster.start({ queue }), 'ann', 'completed');
    expect(cluster.ledger.read()).toHaveLength(1);
  }, 120_000);
});

import { expect, jest, test } from '@jest/globals';
import { onBothDatabases, runIn, until } from '../crash/support/cluster.js';
import { killAtEveryBoundary, killAtRandom } from '../crash/support/kills.js';
import { checkAgainstReference } from '../crash/support/model.js';
import { call } from '../crash/support/plans.js';

jest.setTimeout(15 * 60_000);

const seed = Number(process.env.TOOLGATE_SEED ?? 2027);

onBothDatabases((newCluster) => {
  test(`SIGKILL at 200 random moments (seed ${seed}) breaks no promise`, async () => {
    const { recovered, doubted } = await killAtRandom(await newCluster(), { kills: 200, seed });
    // The kills have to land in runs, and in writes, to prove anything.
    expect(recovered).toBeGreaterThan(50);
    expect(doubted).toBeGreaterThan(10);
  });

  test('nor does SIGKILL at every boundary and again during the rescue', async () => {
    const thenAfter = Array.from({ length: 10 }, (_, points) => points);
    const { killedTwice } = await killAtEveryBoundary(await newCluster(), thenAfter);
    expect(killedTwice).toBeGreaterThan(200);
  });

  test(`100 random histories (seed ${seed}) go as the reference model says`, async () => {
    expect(await checkAgainstReference(await newCluster(), { seed, numRuns: 100 })).toEqual(
      expect.arrayContaining([
        'approve: expired',
        'approve: already-decided',
        'reject: ok',
        'crash: crashed',
        'resume: ok',
        'resume: cancelled',
        'resume: ToolOutcomeUnknownException',
        'cancel: not-parked',
        'settle: ok',
        'settle: too-early',
      ]),
    );
  });

  test('a live replica keeps its run for longer than one lease', async () => {
    const leaseMs = 3000;
    const cluster = await newCluster();
    const [replica] = await cluster.startMany(2, { leaseMs });
    const held = replica.hold('ann', { point: 'before effect' });
    const answer = replica.call('ask', 'ann', [[call('send', 'a')]]);
    await held;
    const heldAt = Date.now();
    await until(() => Date.now() > heldAt + 2 * leaseMs);
    await replica.release('ann');
    await answer;
    const { evidence } = await runIn(replica, 'ann', 'completed');
    expect(evidence.filter(({ event }) => event === 'recovered')).toEqual([]);
  });

  test('a run that kills every process that takes it is left to a person', async () => {
    const cluster = await newCluster();
    const options = { recovery: { intervalMs: 20, maxAttempts: 2 } };
    for (let death = 0; death < 3; death++) {
      const replica = await cluster.start(options);
      // It has written, or recovery would not take it at all.
      const held = replica.hold('ann', { point: 'model', skip: death === 0 ? 1 : 0 });
      if (death === 0) void replica.attempt('ask', 'ann', [[call('send', 'a')]]);
      else cluster.skip(31_000);
      await held;
      await replica.kill();
    }
    cluster.skip(31_000);
    const survivor = await cluster.start(options);
    const run = await runIn(survivor, 'ann', 'interrupted', 'completed');
    expect(run.failure).toMatchObject({ reason: 'recovery-exhausted' });
    await survivor.call('resume', run.workflowRunId);
    expect(cluster.ledger.read()).toHaveLength(1);
  });
});

import { expect, jest, test } from '@jest/globals';
import { audit } from './support/audit.js';
import { onBothDatabases } from './support/cluster.js';
import { killAtEveryBoundary, killAtRandom } from './support/kills.js';
import { checkAgainstReference } from './support/model.js';
import { call, LIMIT } from './support/plans.js';

jest.setTimeout(120_000);

onBothDatabases((newCluster) => {
  test('4 processes that race for one approval, one limit and one effect key overdo none', async () => {
    const cluster = await newCluster();
    const replicas = await cluster.startMany(4);
    const [first] = replicas;
    const race = (count, send) =>
      Promise.all(Array.from({ length: count }, (_, n) => send(replicas[n % 4], n)));
    const writesOf = (name) => cluster.ledger.read().filter(({ who }) => who.startsWith(name));

    const { error } = await first.attempt('ask', 'ann', [[call('pay', 'refund')]]);
    await race(4, (replica) => replica.call('approve', error.approvals[0].approvalId));
    const answers = await race(50, (replica) => replica.call('resume', error.workflowRunId));
    expect(writesOf('ann')).toHaveLength(1);
    expect(new Set(answers).size).toBe(1);
    expect(JSON.parse(answers[0]).results).toEqual([writesOf('ann')[0].receipt]);

    const spent = await race(100, (replica, n) =>
      replica.call('ask', `spender ${n}`, [
        [call('spend', `s${n}`, { account: 'shared', amount: LIMIT / 25 })],
      ]),
    );
    expect(writesOf('spender')).toHaveLength(25);
    expect(spent.filter((answer) => JSON.parse(answer).results[0])).toHaveLength(25);

    const vouchers = await race(20, (replica) =>
      replica.call('ask', 'dee', [[call('voucher', 'v')]]),
    );
    expect(writesOf('dee')).toHaveLength(1);
    expect(vouchers.map((answer) => JSON.parse(answer).results[0])).toEqual(
      Array(20).fill(writesOf('dee')[0].receipt),
    );

    await race(20, (replica) =>
      replica.call('ask', 'eve', [[call('send', 'e')]], { idempotencyKey: 'retried' }),
    );
    expect(writesOf('eve')).toHaveLength(1);
    await audit(cluster, first);
  });

  test('SIGKILL at every boundary repeats no write and loses no approval', async () => {
    const { boundaries } = await killAtEveryBoundary(await newCluster());
    expect(boundaries).toBeGreaterThan(60);
  });

  test('nor does SIGKILL at a few random moments', async () => {
    const { runs } = await killAtRandom(await newCluster(), { kills: 4, seed: 1 });
    expect(runs).toBeGreaterThan(0);
  });

  test('random decisions, resumes and crashes go as the reference model says', async () => {
    const seen = await checkAgainstReference(await newCluster(), { seed: 1, numRuns: 6 });
    expect(seen).toContain('crash: crashed');
  });
});

import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { describe, expect, jest, test } from '@jest/globals';
import { describeWith } from '../support/describe-with.js';
import { queryPostgres } from '../support/postgres.js';
import { folderWith } from '../support/server-process.js';
import { audit } from './support/audit.js';
import { Cluster, runIn, usePostgres } from './support/cluster.js';
import { testOutage } from './support/outages.js';
import { call, MINUTE } from './support/plans.js';

jest.setTimeout(120_000);

(folderWith(['prlimit']) ? describe : describe.skip)('SQLite', () => {
  testOutage('its file cannot grow', async () => ({
    cluster: new Cluster(),
    fail({ child }) {
      // This leaves room for the ledger, so a write that did start would show.
      const limit = (bytes) => execFileSync('prlimit', [`--pid=${child.pid}`, `--fsize=${bytes}:`]);
      limit(4096);
      return () => limit('unlimited');
    },
  }));
});

describe('a commit lands, but its answer is lost', () => {
  async function lostAt(point, fail) {
    const cluster = new Cluster();
    const replica = await cluster.start();
    await replica.call('trap', 'ann', { point, fail });
    // The refused call leads to a commit that comes before any write.
    const plan = [[call('absent', 'a')], [call('send', 'a'), call('send', 'b')]];
    const { error } = await replica.attempt('ask', 'ann', plan);
    await replica.call('reconnect', 'ann');
    await runIn(replica, 'ann', 'interrupted', 'unknown', 'completed');
    const [{ status }] = await audit(cluster, replica);
    const told = error && [error.name, error.outlook];
    return { told, status, made: cluster.ledger.read().map(({ ref }) => ref) };
  }

  test.each(['after commit', 'after intent', 'after outcome'])(
    '%s, it is sent again and the caller notices nothing',
    async (point) => {
      expect(await lostAt(point, 'once')).toEqual({ status: 'completed', made: ['a', 'b'] });
    },
  );

  test.each([
    ['after commit', undefined, { status: 'interrupted', made: [] }],
    ['after intent', 'unknown', { status: 'interrupted', made: [] }],
    ['after outcome', 'continues', { status: 'completed', made: ['a', 'b'] }],
  ])('%s, and the store stays away: the outlook is %s', async (point, outlook, expected) => {
    expect(await lostAt(point, 'for good')).toEqual({
      told: ['StoreException', outlook],
      ...expected,
    });
  });
});

describeWith('postgres')('PostgreSQL', () => {
  // Commits that did not ask to be durable then stay in memory long enough for a crash to lose them.
  const postgres = usePostgres({ wal_writer_delay: '10s', bgwriter_lru_maxpages: '0' });

  testOutage('it crashes', async () => ({
    cluster: await postgres.cluster(),
    async fail() {
      await postgres.server.crash();
      return () => postgres.server.start();
    },
  }));

  test('a restart during a write goes unnoticed', async () => {
    const cluster = await postgres.cluster();
    const replica = await cluster.start();
    const held = replica.hold('ann', { point: 'after effect' });
    const answer = replica.call('play', 'ann', [[call('pay', 'a'), call('pay', 'b')]]);
    await held;
    await postgres.server.restart();
    await runIn(replica, 'ann', 'running');
    await replica.release('ann');

    expect(JSON.parse(await answer).results).toEqual(
      cluster.ledger.read().map(({ receipt }) => receipt),
    );
    await audit(cluster, replica);
  });

  test.each([
    ['an approval', undefined, { approvals: [{ status: 'approved' }] }],
    ['an intent', 'after intent', { effects: [{ status: 'unknown' }] }],
    ['an outcome', 'after outcome', { effects: [{ status: 'done' }] }],
  ])('%s survives a crash of the server', async (_, point, expected) => {
    const cluster = await postgres.cluster();
    const replica = await cluster.start({ recovery: false });
    const { error } = await replica.attempt('ask', 'ann', [[call('pay', 'a')]]);
    await replica.call('approve', error.approvals[0].approvalId);
    if (point) {
      const held = replica.hold('ann', { point });
      void replica.attempt('resume', error.workflowRunId);
      await held;
    }
    await postgres.server.crash();
    await postgres.server.start();
    expect(await runIn(replica, 'ann', 'ready', 'running')).toMatchObject(expected);
  });

  test('so does the end of a run whose caller was told of a failure', async () => {
    const cluster = await postgres.cluster();
    const replica = await cluster.start({ recovery: false });
    const held = replica.hold('ann', { point: 'model' });
    const answer = replica.attempt('ask', 'ann', [[call('send', 'a')]]);
    await held;
    await queryPostgres(postgres.server.url, 'checkpoint');
    await replica.call('trap', 'ann', { point: 'before intent', fail: 'for good' });
    await replica.release('ann');
    await answer;
    await replica.call('reconnect', 'ann');
    await runIn(replica, 'ann', 'interrupted');
    await postgres.server.crash();
    await postgres.server.start();

    expect((await runIn(replica, 'ann', 'interrupted', 'running')).status).toBe('interrupted');
  });

  test('a replica whose clock runs 65 s ahead cannot settle a live write', async () => {
    const cluster = await postgres.cluster();
    const [writer, ahead] = await Promise.all([
      cluster.start({ recovery: false }),
      cluster.start({ clockSkewMs: 65_000 }),
    ]);
    const before = Date.now();
    expect(await ahead.call('wallClock')).toBeGreaterThanOrEqual(before + 65_000);
    // By that clock the lease, the deadline and the grace period are over, and `reconcile` says no.
    const held = writer.hold('ann', { point: 'before effect' });
    const answer = writer.call('ask', 'ann', [[call('ship', 'a')]]);
    await held;

    // Only its recovery can finish this run, so that has been round since the write began.
    const { error } = await writer.attempt('ask', 'bob', [[call('pay', 'b')]]);
    const { workflowRunId, effects } = await runIn(ahead, 'ann', 'running', 'unknown', 'completed');
    const resumed = ahead.call('resume', workflowRunId);
    await writer.call('approve', error.approvals[0].approvalId);
    await runIn(ahead, 'bob', 'completed');
    const settlement = { idempotencyKey: effects[0].idempotencyKey, happened: false };
    const refused = await ahead.attempt('settle', workflowRunId, settlement);
    expect(refused.error).toMatchObject({ reason: 'not-in-doubt' });
    expect(ahead.points.filter(({ who }) => who === 'ann')).toEqual([]);

    await writer.release('ann');
    expect(await resumed).toBe(await answer);
    expect(cluster.ledger.read().map(({ ref }) => ref)).toEqual(['b', 'a']);
    await audit(cluster, ahead);
  });

  test('a replica whose last commit was lost in a crash cannot write on top of another history', async () => {
    const cluster = await postgres.cluster();
    const [first, second] = await cluster.startMany(2, { recovery: false });
    const { error } = await first.attempt('ask', 'ann', [[call('pay', 'a')]]);
    await first.call('approve', error.approvals[0].approvalId);
    const resumeUpToIntent = async (replica) => {
      const held = replica.hold('ann', { point: 'before intent' });
      const answer = replica.attempt('resume', error.workflowRunId);
      await held;
      return { answer };
    };

    const early = await resumeUpToIntent(first);
    await postgres.server.crash();
    await postgres.server.start();
    await runIn(second, 'ann', 'ready', 'running');
    cluster.skip(MINUTE);
    const late = await resumeUpToIntent(second);
    const answered = Promise.race([once(first, 'refused'), early.answer]);
    await first.release('ann');
    await answered;
    await second.release('ann');

    await Promise.all([early.answer, late.answer]);
    await audit(cluster, second);
    expect(cluster.ledger.read()).toHaveLength(1);
  });
});

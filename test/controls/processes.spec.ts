import { expect, jest, test } from '@jest/globals';
import pg from 'pg';
import { audit } from '../crash/support/audit.js';
import { runIn, until, usePostgres } from '../crash/support/cluster.js';
import { call } from '../crash/support/plans.js';
import { describeWith } from '../support/describe-with.js';

jest.setTimeout(120_000);

describeWith('postgres')('replicas on PostgreSQL', () => {
  const postgres = usePostgres({ fsync: 'off' });
  const refs = ({ ledger }) => ledger.read().map(({ ref }) => ref);

  /** A run whose approved write its replica is about to make, held at a point. */
  async function heldAt(trap) {
    const cluster = await postgres.cluster();
    const [writer, operator] = await cluster.startMany(2, { recovery: false });
    const { error } = await writer.attempt('ask', 'ann', [[call('pay', 'a')]]);
    await writer.call('approve', error.approvals[0].approvalId);
    const held = writer.hold('ann', trap);
    const answer = writer.attempt('resume', error.workflowRunId);
    await held;
    return { cluster, writer, operator, answer, id: error.workflowRunId };
  }

  async function expectMadeOnlyAfterUnpause({ cluster, writer, operator, answer }) {
    expect((await answer).error).toMatchObject({ name: 'RunPausedException', effects: [] });
    await Promise.all([writer.kill(), operator.kill()]);
    const restarted = await cluster.start();
    expect([(await runIn(restarted, 'ann', 'paused')).approvals.length, refs(cluster)]).toEqual([
      1,
      [],
    ]);
    await restarted.call('unpause', {});
    const { evidence } = await runIn(restarted, 'ann', 'completed');
    expect(refs(cluster)).toEqual(['a']);
    return evidence.flatMap(({ family, event }) => (family === 'tool.execution' ? event : []));
  }

  test('an intent that is sent after the pause is refused', async () => {
    const run = await heldAt({ point: 'before intent' });
    await run.operator.call('pause', {});
    await run.writer.release('ann');
    expect(await expectMadeOnlyAfterUnpause(run)).toEqual(['paused', 'intent', 'succeeded']);
  });

  test('an intent whose statement began before the pause lands, and its tool is not called', async () => {
    const run = await heldAt({ point: 'before intent' });
    const client = new pg.Client(run.cluster.database);
    await client.connect();
    // The statement takes its snapshot, in which nothing is paused, and then waits for this lock.
    await client.query('begin');
    await client.query('select 1 from toolgate_runs where id = $1 for update', [run.id]);
    await run.writer.release('ann');
    await until(
      async () => (await client.query('select 1 from pg_locks where not granted')).rowCount,
    );
    await run.operator.call('pause', {});
    await client.end();
    expect((await expectMadeOnlyAfterUnpause(run)).slice(0, 3)).toEqual([
      'intent',
      'not-started',
      'paused',
    ]);
  });

  test('a replica that was frozen after its intent does not call the tool when it wakes', async () => {
    const run = await heldAt({ point: 'after intent', stop: true });
    await run.operator.call('pause', {});
    await run.writer.release('ann');
    expect((await expectMadeOnlyAfterUnpause(run)).slice(0, 3)).toEqual([
      'intent',
      'not-started',
      'paused',
    ]);
  });

  test('under load, nothing starts between pause and unpause, and no transfer stays half done', async () => {
    const cluster = await postgres.cluster();
    const [operator, ...writers] = await cluster.startMany(3);
    let [isBusy, asked] = [true, 0];
    const load = [...writers, ...writers].map(async (replica) => {
      while (isBusy) {
        const who = `u${++asked}`;
        const plan = [[call('send', `${who}/debit`), call('send', `${who}/credit`)]];
        await replica.attempt('ask', who, plan);
      }
    });
    const spans: [number, number][] = [];
    for (let round = 0; round < 3; round++) {
      const made = refs(cluster).length;
      await until(() => refs(cluster).length > made + 6);
      const from = await operator.call('pause', { toolName: 'send' });
      const askedBefore = asked;
      await until(() => asked > askedBefore + 8);
      spans.push([from, await operator.call('unpause', { toolName: 'send' })]);
    }
    isBusy = false;
    await Promise.all(load);
    await until(async () =>
      (await operator.call('list')).every((run) => run.status === 'completed'),
    );

    const starts = cluster.ledger.read().map(({ startedAt }) => startedAt);
    expect(starts.every(Number.isFinite)).toBe(true);
    expect(starts.filter((at) => spans.some(([from, to]) => from < at && at < to))).toEqual([]);
    const who = (half) =>
      refs(cluster).flatMap((ref) => (ref.endsWith(half) ? ref.split('/')[0] : []));
    expect(who('credit').sort()).toEqual(who('debit').sort());
    await audit(cluster, operator);
  });

  test.each([
    ['model', []],
    ['before intent', []],
    ['before effect', ['a']],
  ])('a run that is at "%s" on one replica is cancelled from another', async (point, made) => {
    const cluster = await postgres.cluster();
    const [writer, operator] = await cluster.startMany(2);
    const held = writer.hold('ann', { point });
    const plan = [[call('send', 'a'), call('send', 'b')]];
    const answer = writer.attempt('ask', 'ann', plan, { idempotencyKey: 'k' });
    await held;
    await operator.call('cancel', (await runIn(operator, 'ann', 'running')).workflowRunId);
    await writer.release('ann');
    expect((await answer).error).toMatchObject({ reason: 'cancelled' });
    expect(refs(cluster)).toEqual(made);
    expect((await runIn(operator, 'ann', 'cancelled')).effects).toHaveLength(made.length);
  });

  test('a run whose replica died before it wrote is continued from another', async () => {
    const cluster = await postgres.cluster();
    const writer = await cluster.start({ leaseMs: 200, recovery: false });
    const held = writer.hold('ann', { point: 'model' });
    void writer.attempt('ask', 'ann', [[call('send', 'a')]], { idempotencyKey: 'k' });
    await held;
    await writer.kill();
    const [operator, successor] = [await cluster.start({ recovery: false }), await cluster.start()];
    await operator.call('continue', (await runIn(operator, 'ann', 'interrupted')).workflowRunId);
    await runIn(successor, 'ann', 'completed');
    expect(refs(cluster)).toEqual(['a']);
  });
});

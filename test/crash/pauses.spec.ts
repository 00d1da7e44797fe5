import { expect, jest, test } from '@jest/globals';
import { audit } from './support/audit.js';
import { onBothDatabases, runIn, until } from './support/cluster.js';
import { call, MINUTE } from './support/plans.js';

jest.setTimeout(120_000);

onBothDatabases((newCluster) => {
  /** Stops a replica with SIGSTOP at a point. Its lease then runs out in real time. */
  async function stoppedAt(point, tool) {
    const cluster = await newCluster();
    const stopped = await cluster.start({ recovery: false, leaseMs: 200 });
    const held = stopped.hold('ann', { point, stop: true });
    // With a key, the run is stored before its first request, so a successor can find it.
    const answer = stopped.attempt('ask', 'ann', [[call(tool, 'a')]], { idempotencyKey: 'k' });
    await held;
    return { cluster, stopped, answer, successor: await cluster.start() };
  }

  async function settleAsNotHappened(cluster, successor) {
    const { workflowRunId, unknownOutcome } = await runIn(successor, 'ann', 'unknown');
    const settlement = { idempotencyKey: unknownOutcome.idempotencyKey, happened: false };
    expect((await successor.attempt('settle', workflowRunId, settlement)).error.reason).toBe(
      'too-early',
    );
    cluster.skip(2 * MINUTE);
    await successor.call('settle', workflowRunId, settlement);
    await runIn(successor, 'ann', 'completed');
  }

  test.each(['model', 'before intent'])(
    'a replica stopped at "%s" commits only its usage over its successor, and gives its answer',
    async (point) => {
      const { cluster, stopped, answer, successor } = await stoppedAt(point, 'send');
      // It has not written, so it goes on only when it is asked to.
      await successor.call('resume', (await runIn(successor, 'ann', 'interrupted')).workflowRunId);
      const run = await runIn(successor, 'ann', 'completed');
      await stopped.release('ann');

      expect(await answer).toMatchObject({ value: run.result });
      // All that it adds is the reply that it had paid for. At "model" it may find its lease lost
      // first, and abort the request.
      const fewest = run.turns.length + (point === 'model' ? 0 : 1);
      await until(
        async () => (await successor.call('timeline', run.workflowRunId)).turns.length >= fewest,
      );
      const oneMore = [...run.turns, expect.objectContaining({ modelName: 'm' })];
      const runs = await audit(cluster, successor);
      expect(runs).toEqual([
        runs[0].turns.length === run.turns.length
          ? run
          : { ...run, turns: oneMore, updatedAt: expect.any(String) },
      ]);
      expect(cluster.ledger.read()).toHaveLength(1);
    },
  );

  test('one stopped between intent and handler does not start a write that was written off', async () => {
    const { cluster, stopped, answer, successor } = await stoppedAt('after intent', 'send');
    await settleAsNotHappened(cluster, successor);
    await stopped.release('ann');

    expect(JSON.parse((await answer).value).results).toEqual([null]);
    expect(cluster.ledger.read()).toEqual([]);
    await audit(cluster, successor);
  });

  test.each(['after intent', 'before effect', 'after effect'])(
    'the late result of one stopped at "%s" settles the doubt',
    async (point) => {
      const { cluster, stopped, successor } = await stoppedAt(point, 'send');
      await runIn(successor, 'ann', 'unknown');
      await stopped.release('ann');

      const run = await runIn(successor, 'ann', 'completed');
      expect(JSON.parse(run.result).results).toEqual(
        cluster.ledger.read().map(({ receipt }) => receipt),
      );
      await audit(cluster, successor);
    },
  );

  test('a result that comes after "it did not happen" is recorded as a conflict', async () => {
    const { cluster, stopped, successor } = await stoppedAt('before effect', 'send');
    await settleAsNotHappened(cluster, successor);
    await stopped.release('ann');

    await until(() => stopped.events.some(({ type }) => type === 'outcome.conflict'));
    const [run] = await audit(cluster, successor);
    expect(run.effects).toMatchObject([{ status: 'done' }]);
  });

  test("a stopped attempt of an idempotent write and its successor's retry share one key", async () => {
    const { cluster, stopped, answer, successor } = await stoppedAt('before effect', 'credit');
    const run = await runIn(successor, 'ann', 'completed');
    await stopped.release('ann');

    expect(await answer).toMatchObject({ value: run.result });
    expect(cluster.ledger.read().map(({ attempt }) => attempt)).toEqual([2, 1]);
    await audit(cluster, successor);
  });
});

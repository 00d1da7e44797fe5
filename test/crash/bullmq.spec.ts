import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { Cluster, Redis } from 'ioredis';
import { bullmqRecovery } from 'toolgate/bullmq';
import { postgresStore } from 'toolgate/postgres';
import { ConfigurationException, runAs } from 'toolgate/standalone';
import { audit } from './support/audit.js';
import { runIn, until, usePostgres } from './support/cluster.js';
import { call, DAY, MINUTE } from './support/plans.js';
import { describeWith } from '../support/describe-with.js';
import { ann, bob, desk, failure, ORDER, reaches } from '../support/desk.js';
import { startRedisCluster } from '../support/redis-cluster.js';
import { startRedis } from '../support/redis.js';

jest.setTimeout(120_000);

describe('options', () => {
  const connection = 'redis://127.0.0.1:1';
  test.each([
    [undefined, '`connection`'],
    [{ connection: 'localhost:6379' }, '`connection`'],
    [{ connection: 'redis://:pass/word@127.0.0.1' }, '`connection`'],
    [{ connection, prefix: '' }, '`prefix`'],
    [{ connection, prefx: 'a' }, 'Did you mean "prefix"'],
    [{ connection, concurrency: 0 }, '`concurrency`'],
    [{ connection, sweepIntervalMs: '5' }, '`sweepIntervalMs`'],
  ])('%j is refused', (options, cause) => {
    expect(() => bullmqRecovery(options)).toThrow(cause);
  });
});

describeWith('postgres', 'redis')('recovery on BullMQ', () => {
  const postgres = usePostgres();
  let redis;
  beforeAll(async () => void (redis = await startRedis()));
  afterAll(() => redis?.stop());

  async function withClient(connection, use) {
    const client = new Redis(connection);
    try {
      return await use(client);
    } finally {
      client.disconnect();
    }
  }

  async function whileRedisIsDown(work) {
    await redis.crash();
    try {
      return await work();
    } finally {
      await redis.start();
    }
  }

  async function setUp(queueOptions?) {
    const queue = { connection: redis.createDatabase(), sweepIntervalMs: 20, ...queueOptions };
    return { cluster: await postgres.cluster(), queue };
  }

  async function suspend(replica, who) {
    const { error } = await replica.attempt('ask', who, [[call('pay', who)]]);
    return error.approvals[0].approvalId;
  }

  async function expectCleanExit(replica) {
    await replica.call('close');
    void replica.attempt('letGo');
    await until(() => !replica.isAlive);
    expect([replica.child.exitCode, replica.stderr]).toEqual([0, '']);
  }

  /** A Toolgate in this process, on a database that others may share. */
  function shop({ database }, queue, options?) {
    return desk({
      store: postgresStore(database),
      recovery: { driver: bullmqRecovery(queue) },
      ...options,
    });
  }

  test('workers continue decided, expired and orphaned runs, once each', async () => {
    const { cluster, queue } = await setUp();
    const victim = await cluster.start({ queue });
    const [approved, rejected] = await Promise.all(
      ['approved', 'rejected', 'expired'].map((who) => suspend(victim, who)),
    );
    const held = victim.hold('orphaned', { point: 'after outcome' });
    void victim.attempt('ask', 'orphaned', [[call('send', 'first'), call('send', 'second')]]);
    await held;
    await victim.kill();

    const workers = await cluster.startMany(2, { queue });
    await workers[0].call('approve', approved);
    await workers[1].call('reject', rejected);
    for (const who of ['approved', 'rejected']) await runIn(workers[0], who, 'completed');
    cluster.skip(2 * DAY);
    for (const who of ['expired', 'orphaned']) await runIn(workers[0], who, 'completed');

    expect(cluster.ledger.read().map(({ ref }) => ref)).toEqual(['first', 'approved', 'second']);
    await audit(cluster, workers[0]);
    await Promise.all(workers.map(expectCleanExit));
    expect(workers.flatMap(({ logs }) => logs)).toEqual([]);
  });

  // With the long interval, the job for the run's own first look is still delayed at the unpause.
  test.each([20, 60_000])(
    'an approved call waits out a pause, with recovery.intervalMs at %i',
    async (intervalMs) => {
      const { cluster, queue } = await setUp();
      const recovery = { driver: bullmqRecovery(queue), intervalMs };
      const { model, ask, approvals, runs, refunds, logs } = await shop(cluster, queue, {
        recovery,
      });
      // Like the command, the operator's process has no driver.
      const operator = await shop(cluster, queue, { recovery: false });
      const pause = { toolName: 'refund', by: bob, reason: 'An incident' };
      model.calls('refund', ORDER).says('Done');
      const { approvalId, workflowRunId } = await failure(ask());
      await operator.toolgate.controls.pause(pause);
      await approvals.approve(approvalId, { approver: bob });
      await reaches(runs, workflowRunId, 'paused');
      await sleep(200);
      expect([(await runs.get(workflowRunId)).status, refunds]).toEqual(['paused', []]);

      await operator.toolgate.controls.unpause(pause);
      await reaches(runs, workflowRunId, 'completed');
      expect([refunds, logs]).toEqual([[ORDER], []]);
    },
  );

  test('a run whose worker is killed in mid-job goes to another', async () => {
    const { cluster, queue } = await setUp();
    const victim = await cluster.start({ queue });
    const approvalId = await suspend(victim, 'ann');
    const held = victim.hold('ann', { point: 'after outcome' });
    await victim.call('approve', approvalId);
    await held;
    await victim.kill();

    cluster.skip(MINUTE);
    const survivor = await cluster.start({ queue });
    await runIn(survivor, 'ann', 'completed');
    expect(cluster.ledger.read()).toHaveLength(1);
  });

  test('a job holds only ids and waits for a process with its operation; a flush loses nothing', async () => {
    const { cluster, queue } = await setUp({ prefix: 'shop' });
    const operation = { name: 'billing:refunds', model: 'm', tools: ['refund'] };
    const origin = await desk({ store: postgresStore(cluster.database) });
    origin.model.calls('refund', ORDER);
    const { approvalId, workflowRunId } = await failure(
      runAs(ann, () => origin.toolgate.operation(operation)('Help')),
    );

    // This one lacks the operation, so only its commit, and no sweep, can have queued the job.
    const other = await shop(cluster, queue);
    await withClient(queue.connection, async (client) => {
      await until(async () => (await client.client('LIST')).includes('name=shop:'));
      await other.approvals.approve(approvalId, { approver: bob });
      const key = await until(async () => (await client.keys(`shop:*${workflowRunId}*`))[0]);
      expect(JSON.parse(await client.hget(key, 'data'))).toEqual({ workflowRunId });
      await client.flushdb();
    });
    expect((await other.runs.get(workflowRunId)).status).toBe('ready');

    other.model.says('Done');
    other.toolgate.operation(operation);
    await until(async () => (await other.runs.get(workflowRunId)).status === 'completed');
    expect([other.refunds, other.logs]).toEqual([[ORDER], []]);
  });

  test("a renamed operation's workers serve the queue of its former name", async () => {
    const { cluster, queue } = await setUp();
    const origin = await desk({ store: postgresStore(cluster.database) });
    origin.model.calls('refund', ORDER);
    const { approvalId } = await failure(origin.ask());

    const operation = { name: 'settle', formerNames: ['resolve'] };
    const renamed = await shop(cluster, queue, { operation });
    renamed.model.says('Done');
    await origin.approvals.approve(approvalId, { approver: bob });
    await until(() => renamed.refunds.length === 1);
  });

  test('Redis down at start-up, and again later, delays runs and blocks nothing', async () => {
    const { cluster, queue } = await setUp();
    let replica;
    for (const who of ['at start-up', 'later']) {
      await whileRedisIsDown(async () => {
        replica ??= await cluster.start({ queue });
        await replica.call('approve', await suspend(replica, who));
        await replica.call('play', `resumed ${who}`, [[call('pay', `resumed ${who}`)]]);
        await until(() => replica.logs.length > 0);
        await runIn(replica, who, 'ready');
      });
      await runIn(replica, who, 'completed');
    }
    expect(cluster.ledger.read()).toHaveLength(4);
    expect(replica.logs).toEqual(['Redis failed, so recovery may be delayed: ECONNREFUSED']);
    await audit(cluster, replica);
  });

  // After about six seconds a worker gives up its blocking read, and waits to reconnect.
  test.each([0, 8000])('with Redis down for %i ms, close() leaves nothing open', async (ms) => {
    const { cluster, queue } = await setUp();
    const connected = await cluster.start({ queue });
    await connected.call('approve', await suspend(connected, 'ann'));
    await runIn(connected, 'ann', 'completed');
    await whileRedisIsDown(async () => {
      await until(() => connected.logs.length > 0);
      await sleep(ms);
      await Promise.all([connected, await cluster.start({ queue })].map(expectCleanExit));
    });
  });

  test('a Redis that has stopped answering blocks neither a decision nor close()', async () => {
    const { cluster, queue } = await setUp();
    const replica = await cluster.start({ queue });
    await replica.call('approve', await suspend(replica, 'ann'));
    await runIn(replica, 'ann', 'completed');
    const pid = Number(
      /process_id:(\d+)/.exec(await withClient(queue.connection, (client) => client.info()))[1],
    );
    process.kill(pid, 'SIGSTOP');
    try {
      await replica.call('approve', await suspend(replica, 'dee'));
      await expectCleanExit(replica);
    } finally {
      process.kill(pid, 'SIGCONT');
    }
    await runIn(await cluster.start({ queue }), 'dee', 'completed');
  });

  test('a wrong password is named in the log, once, and is not shown', async () => {
    const { cluster, queue } = await setUp({
      connection: `redis://nobody:hunter2@${redis.host}:${redis.port}`,
    });
    const { logs } = await shop(cluster, queue);
    await until(() => logs.length > 0);
    expect(logs).toEqual(['Redis failed, so recovery may be delayed: WRONGPASS']);
  });

  test("the application's own client is used, with no more runs at once than `concurrency`, and left open", async () => {
    const { cluster, queue } = await setUp({ concurrency: 2 });
    await withClient({ ...queue.connection, maxRetriesPerRequest: null }, async (connection) => {
      const waiting = [];
      const execute = () => new Promise((resolve) => waiting.push(resolve));
      const { toolgate, model, ask, approvals, runs } = await shop(
        cluster,
        { ...queue, connection },
        { refund: { execute, repeats: 'allow' } },
      );
      model.otherwise(({ messages }) =>
        messages.length > 1 ? 'Done' : { calls: [{ name: 'refund', input: ORDER }] },
      );
      for (let n = 0; n < 3; n++)
        await approvals.approve((await failure(ask())).approvalId, { approver: bob });

      // A job is delayed if the store's clock is a moment ahead, and a full worker promotes none.
      const queued = async () =>
        (await connection.llen('toolgate:{resolve}:wait')) +
        (await connection.zcard('toolgate:{resolve}:delayed'));
      await until(async () => waiting.length > 2 || (waiting.length === 2 && (await queued()) > 0));
      const atOnce = waiting.length;
      await until(async () => {
        for (const finish of waiting) finish('paid');
        return (await runs.list({ tenantId: 't1', status: 'completed' })).items.length === 3;
      });
      await toolgate.close();
      expect([atOnce, await connection.ping()]).toEqual([2, 'PONG']);
    });
  });

  /** Approves a refund, and waits for a worker to make it. */
  async function expectRecovery({ toolgate, model, ask, approvals, runs, refunds }) {
    model.calls('refund', ORDER).says('Done');
    const { approvalId, workflowRunId } = await failure(ask());
    await approvals.approve(approvalId, { approver: bob });
    await until(async () => (await runs.get(workflowRunId)).status === 'completed');
    await toolgate.close();
    expect(refunds).toEqual([ORDER]);
  }

  const alone = (queue) =>
    desk({ recovery: { driver: bullmqRecovery({ sweepIntervalMs: 20, ...queue }) } });

  test('lazyConnect in the options starts, even if Redis comes up later', async () => {
    const connection = { ...redis.createDatabase(), lazyConnect: true };
    const made = await whileRedisIsDown(async () => {
      const started = await alone({ connection });
      await until(() => started.logs.length > 0);
      return started;
    });
    await expectRecovery(made);
  });

  test('a client with lazyConnect starts, and is left for the application to connect', async () => {
    const options = { ...redis.createDatabase(), lazyConnect: true, maxRetriesPerRequest: null };
    await withClient(options, async (connection) => {
      await expectRecovery(await alone({ connection }));
      await connection.connect();
      expect(await connection.ping()).toBe('PONG');
    });
  });

  test('on a cluster of three, with any prefix, lazy or not', async () => {
    const { nodes, stop } = await startRedisCluster();
    try {
      for (const [prefix, lazyConnect] of [
        [undefined, false],
        ['shop', true],
        ['{tagged}', false],
      ]) {
        const connection = new Cluster(nodes, { lazyConnect });
        try {
          const made = await alone({ connection, prefix });
          await expectRecovery(made);
          expect(made.logs.join()).not.toContain('Redis');
        } finally {
          connection.disconnect();
        }
      }
    } finally {
      await stop();
    }
  });

  test('a client that BullMQ cannot use stops start-up', async () => {
    const { cluster, queue } = await setUp();
    await withClient(queue.connection, async (connection) => {
      expect(await failure(shop(cluster, { connection }))).toBeInstanceOf(ConfigurationException);
    });
  });
});

import { afterEach, expect, test } from '@jest/globals';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { onBothDatabases, until } from './support/cluster.js';
import { Replica } from './support/replica.js';

const STORY = ['approval.requested', 'approval.decided', 'run.completed'];
const cleanUps = [];
afterEach(() => Promise.all(cleanUps.splice(0).map((cleanUp) => cleanUp())));

onBothDatabases((newCluster) => {
  /** A webhook that answers unless it `holds`, and a way to start replicas that post to it. */
  async function setUp() {
    const { database } = await newCluster();
    const hook = { holds: false, held: [], heard: [] };
    const server = createServer(async (request, response) => {
      const event = await json(request).catch(() => undefined);
      if (event) hook.heard.push(event);
      if (hook.holds) hook.held.push(response);
      else response.end();
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    cleanUps.push(() => server.close().closeAllConnections());
    async function start(options = {}) {
      const replica = new Replica('test/crash/support/notifier.ts');
      cleanUps.push(() => replica.kill());
      const webhook = `http://127.0.0.1:${server.address().port}`;
      await replica.call('open', { database, webhook, ...options });
      return replica;
    }
    const typesOf = (who) =>
      hook.heard.filter((each) => each.principalId === who).map(({ type }) => type);
    return { hook, start, typesOf };
  }

  test('SIGTERM waits for a post, and for the events behind it', async () => {
    const { hook, start, typesOf } = await setUp();
    const replica = await start({ shutdownGraceMs: 60_000 });
    hook.holds = true;
    await replica.call('play', 'ann');
    await until(() => hook.held[0]);
    replica.child.kill('SIGTERM');
    await once(replica, 'closing');
    hook.holds = false;
    hook.held[0].end();
    expect(await replica.exited).toEqual([0, null]);
    expect(typesOf('ann')).toEqual(STORY);
  });

  test('SIGTERM hands over a post that outlasts the grace, without waiting for its lease', async () => {
    const { hook, start, typesOf } = await setUp();
    const replica = await start({ shutdownGraceMs: 50, leaseMs: 3_600_000 });
    hook.holds = true;
    await replica.call('play', 'ann');
    await until(() => hook.held[0]);
    replica.child.kill('SIGTERM');
    expect(await replica.exited).toEqual([0, null]);

    hook.holds = false;
    await start();
    await until(() => hook.heard.length === 4);
    expect(typesOf('ann')).toEqual([STORY[0], ...STORY]);
    expect(hook.heard[1]).toEqual(hook.heard[0]);
  });

  test('SIGKILL loses neither the event just committed nor the one being posted', async () => {
    const { hook, start, typesOf } = await setUp();
    const replica = await start({ leaseMs: 600 });
    hook.holds = true;
    await replica.call('play', 'ann');
    await until(() => hook.held[0]);
    await replica.call('dieAfterCommit');
    expect((await replica.attempt('ask', 'dan')).error.name).toBe('Killed');
    expect(typesOf('dan')).toEqual([]);

    hook.holds = false;
    await start();
    await until(() => hook.heard.length === 5);
    expect(typesOf('ann')).toEqual([STORY[0], ...STORY]);
    expect(typesOf('dan')).toEqual([STORY[0]]);
    expect(new Set(hook.heard.map(({ eventId }) => eventId)).size).toBe(4);
  });

  test('three replicas deliver each event once and in order, whoever committed it', async () => {
    const { hook, start, typesOf } = await setUp();
    const silent = await start({ webhook: undefined });
    const replicas = [silent, ...(await Promise.all([start(), start(), start()]))];
    const people = Array.from({ length: 40 }, (_, index) => `p${index}`);
    await Promise.all(people.map((who, index) => replicas[index % 2].call('play', who)));
    await until(() => hook.heard.length >= 3 * people.length);
    await Promise.all(replicas.map((replica) => (replica.child.kill('SIGTERM'), replica.exited)));
    expect(people.map(typesOf)).toEqual(people.map(() => STORY));
  });
});

import { expect, jest, test } from '@jest/globals';
import { until } from '../crash/support/cluster.js';
import { startCommitProxy } from '../support/commit-proxy.js';
import { describeWith } from '../support/describe-with.js';
import { finishAndAudit } from './support/audit.js';
import { atEnd, usePayments } from './support/databases.js';
import { DOWNTIME_MS, Fleet, LIBRARIES, RECOVERING } from './support/fleet.js';
import { INSIDE, PLANS, requester } from './support/plans.js';

jest.setTimeout(180_000);

const everyPlan = (label) =>
  LIBRARIES.flatMap((library) => PLANS.map((_, plan) => requester(library, plan, label)));

describeWith('postgres')('with each library', () => {
  const newDatabase = usePayments();

  /** Stops a replica with SIGSTOP, with a run of each plan at each point inside its transaction. */
  async function frozen(toolTimeoutMs) {
    const fleet = await Fleet.on(newDatabase);
    const stopped = await fleet.start({ recovery: false, bounds: { toolTimeoutMs }, poolSize: 20 });
    const cases = INSIDE.flatMap((point) => everyPlan(point).map((who) => ({ who, point })));
    const held = cases.map(({ who, point }) => stopped.hold(who, { point }));
    const answers = cases.map(({ who }) => stopped.attempt('play', who));
    const reached = held.map((point, index) => Promise.race([point, answers[index]]));
    expect(await Promise.all(reached)).toEqual(cases.map(({ point }) => point));
    stopped.child.kill('SIGSTOP');
    fleet.skip(DOWNTIME_MS);
    const successor = await fleet.start({ ...RECOVERING, poolSize: 20 });
    const thaw = async () => {
      await Promise.all(cases.map(({ who }) => stopped.release(who)));
      return Promise.all(answers);
    };
    return { fleet, stopped, successor, cases, thaw };
  }

  /** The thawed replica's callers get the same answers as everyone else, and it is still well. */
  async function expectAgreement({ fleet, stopped, successor, cases }, answers) {
    const runs = await finishAndAudit(fleet, successor);
    const results = new Map(runs.map(({ principalId, result }) => [principalId, result]));
    expect(answers).toMatchObject(cases.map(({ who }) => ({ value: results.get(who) })));
    await Promise.all(everyPlan('afterwards').map((who) => stopped.call('play', who)));
    await finishAndAudit(fleet, successor);
  }

  test('a replica frozen inside its transaction is replaced, and adds nothing when it wakes', async () => {
    const scene = await frozen(8000);
    expect(await finishAndAudit(scene.fleet, scene.successor)).toHaveLength(scene.cases.length);
    await expectAgreement(scene, await scene.thaw());
  });

  test('one that wakes while its successor waits for its transaction makes no second row', async () => {
    const scene = await frozen(100_000);
    for (const library of LIBRARIES) await until(() => scene.fleet.isWaiting(library));
    // A run that nobody has taken over yet would fail its caller, since its tool's time is up.
    for (const library of LIBRARIES) {
      const isTaken = async ({ workflowRunId, principalId }) =>
        !principalId.endsWith('after BEGIN') ||
        (await scene.successor.call('timeline', library, workflowRunId)).evidence.some(
          ({ event }) => event === 'recovered',
        );
      for (const run of await scene.successor.call('list', library))
        await until(() => isTaken(run));
    }
    await expectAgreement(scene, await scene.thaw());
  });

  /** A replica that reaches each database through a proxy, which minds the commits of `marker`. */
  async function proxied(marker) {
    const fleet = await Fleet.on(newDatabase);
    const proxies = {};
    for (const library of LIBRARIES) {
      proxies[library] = await startCommitProxy(fleet.databases[library].url, marker);
      atEnd(() => proxies[library].close());
    }
    const replica = await fleet.start({
      ...RECOVERING,
      urlsOf: (each) => ({ url: proxies[each].url }),
    });
    return { fleet, replica, proxies };
  }

  const PAYMENTS = /insert into ("public"\.)?"?payments/i;

  test('every dropped reply to COMMIT is made up for by the receipt', async () => {
    const { fleet, replica, proxies } = await proxied(PAYMENTS);
    for (const proxy of Object.values(proxies)) proxy.fault = () => 'drop-reply';
    await Promise.all(everyPlan('dropped').map((who) => replica.call('play', who)));

    await finishAndAudit(fleet, replica);
    expect(Object.values(proxies).map(({ faults }) => faults)).toEqual(LIBRARIES.map(() => 4));
    // Four calls that work and one that is declined, each run once.
    const calls = replica.points.filter(({ point }) => point === 'before the row');
    expect(calls).toHaveLength(5 * LIBRARIES.length);
  });

  test('a COMMIT that arrives after its connection was lost is waited for', async () => {
    const { fleet, replica, proxies } = await proxied(PAYMENTS);
    const play = async (library) => {
      const proxy = proxies[library];
      proxy.fault = () => (proxy.faults === 0 ? 'hold' : undefined);
      const answer = replica.call('play', requester(library, 0, 'held'));
      await until(() => fleet.isWaiting(library));
      await proxy.release();
      await answer;
    };
    await Promise.all(LIBRARIES.map(play));

    await finishAndAudit(fleet, replica);
    const calls = replica.points.filter(({ point }) => point === 'before the row');
    expect(calls).toHaveLength(2 * LIBRARIES.length);
  });

  test("dropped replies to the store's commits as well lose no row and no event", async () => {
    const { fleet, replica, proxies } = await proxied(/toolgate_journal|toolgate_receipts/);
    for (const proxy of Object.values(proxies)) {
      let commits = 0;
      proxy.fault = (sql) =>
        /insert into/.test(sql) && ++commits % 3 === 0 ? 'drop-reply' : undefined;
    }
    const everyone = ['one', 'two', 'three'].flatMap(everyPlan);
    await Promise.all(everyone.map((who) => replica.attempt('play', who)));
    for (const proxy of Object.values(proxies)) proxy.fault = () => undefined;

    fleet.skip(DOWNTIME_MS);
    expect(await finishAndAudit(fleet, replica)).toHaveLength(everyone.length);
    expect(Math.min(...Object.values(proxies).map(({ faults }) => faults))).toBeGreaterThan(10);
  });
});

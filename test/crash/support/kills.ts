import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import fc from 'fast-check';
import { audit, awaitRecovery, settleAndFinish } from './audit.js';
import { MINUTE, PLANS } from './plans.js';

/** Past a lease, a tool's deadline and the grace period, at their defaults. */
const DOWNTIME_MS = 2 * MINUTE;

/** Plays each plan undisturbed, and gives one case for every point that it passed. */
async function boundariesOf(replica) {
  const cases = [];
  for (const [name, planFor] of Object.entries(PLANS)) {
    await replica.call('play', name, planFor(name));
    const points = replica.points.filter(({ who }) => who === name);
    const names = points.map(({ point }) => point);
    const firstIntent = names.indexOf('after intent');
    const firstCommit = names.findIndex((point) => /^after (commit|intent)$/.test(point));
    cases.push(
      ...names.map((point, skip) => ({
        name,
        planFor,
        point,
        skip,
        isEarly: skip < firstIntent,
        isStored: skip >= firstCommit,
      })),
    );
  }
  return cases;
}

async function recoverAll(cluster) {
  cluster.skip(DOWNTIME_MS);
  const [survivor] = await cluster.startMany(2, {
    recovery: { intervalMs: 20, maxAttempts: 1000 },
  });
  await awaitRecovery(survivor);
  return { survivor, runs: await audit(cluster, survivor) };
}

/**
 * Holds one run at each boundary of each plan, and kills the process under all of them. For each
 * number in `thenAfter` there is a further set of runs, whose rescuer is killed that many points in.
 */
export async function killAtEveryBoundary(cluster, thenAfter = []) {
  const victim = await cluster.start({ recovery: false, bounds: { toolTimeoutMs: MINUTE } });
  const boundaries = await boundariesOf(victim);
  const cases = (thenAfter.length > 0 ? thenAfter : [undefined]).flatMap((again) =>
    boundaries.map((each) => ({
      ...each,
      again,
      who: `${each.name}, killed at ${each.skip} (${each.point}), ${again ?? 'once'}`,
    })),
  );
  await Promise.all(
    cases.map(async ({ who, planFor, point, skip }) => {
      const held = victim.hold(who, { skip });
      const reached = await Promise.race([held, victim.attempt('play', who, planFor(who))]);
      // In so large a crowd, a run can be slow enough to move its deadline, which is one more commit.
      expect(reached).toEqual(thenAfter.length > 0 ? expect.any(String) : point);
    }),
  );
  await victim.kill();
  const killedTwice = thenAfter.length > 0 ? await killRescuer(cluster, cases) : 0;

  const { survivor, runs } = await recoverAll(cluster);
  const stored = new Map(runs.map((run) => [run.principalId, run]));
  // Only a run that was killed before its first commit is gone.
  expect(cases.filter(({ who }) => !stored.has(who))).toEqual(
    cases.filter(({ isStored }) => !isStored),
  );
  if (thenAfter.length === 0) {
    const inWrite = ['after intent', 'before effect', 'after effect', 'before outcome'];
    const mustPark = ({ name, point }) => inWrite.includes(point) && !name.includes('idempotent');
    expect(cases.filter(({ who }) => stored.get(who)?.status === 'unknown')).toEqual(
      cases.filter(mustPark),
    );
    // A run goes on without its caller only from its first intent, or once it has asked someone.
    const mustStop = ({ who, isEarly }) => isEarly && stored.get(who)?.approvals.length === 0;
    expect(cases.filter(({ who }) => stored.get(who)?.status === 'interrupted')).toEqual(
      cases.filter(mustStop),
    );
  }
  await settleAndFinish(cluster, survivor, runs);

  // A write that did not happen gives its effect key and its share back, so the second call makes it.
  const writers = new Set(cluster.ledger.read().map(({ who }) => who));
  const empty = cases.filter(
    ({ who, name }) => /key|limit/.test(name) && stored.has(who) && !writers.has(who),
  );
  if (thenAfter.length === 0) expect(empty).toEqual([]);
  return { boundaries: boundaries.length, killedTwice };
}

async function killRescuer(cluster, cases) {
  const rescuer = await cluster.start({ recovery: false, bounds: { toolTimeoutMs: MINUTE } });
  cluster.skip(DOWNTIME_MS);
  const ids = new Map(
    (await rescuer.call('list')).map((run) => [run.principalId, run.workflowRunId]),
  );
  const ends = await Promise.all(
    cases
      .filter(({ who }) => ids.has(who))
      .map(({ who, again }) =>
        Promise.race([rescuer.hold(who, { skip: again }), rescuer.attempt('resume', ids.get(who))]),
      ),
  );
  await rescuer.kill();
  return ends.filter((end) => typeof end === 'string').length;
}

/**
 * Kills one busy process after another from outside, each a seeded number of points and
 * milliseconds in. Every process also recovers the runs of those before it.
 */
export async function killAtRandom(cluster, { kills, seed }) {
  const moment = fc.record({
    points: fc.integer({ min: 1, max: 60 }),
    ms: fc.nat(3),
    plan: fc.nat(3),
  });
  const moments = fc.sample(fc.noBias(moment), { seed, numRuns: kills });
  for (const [round, { points, ms, plan }] of moments.entries()) {
    // So many kills in a row would rightly use up the default five attempts.
    const victim = await cluster.start({ recovery: { intervalMs: 1, maxAttempts: 1000 } });
    const due = new Promise((reached) =>
      victim.on('point', () => victim.points.length >= points && reached()),
    );
    const playing = [0, 1].map((lane) =>
      victim.attempt('playUntilKilled', `${round}.${lane}`, plan + lane),
    );
    await Promise.race([due, ...playing]);
    if (ms > 0) await sleep(ms);
    await victim.kill();
    for (const { error } of await Promise.all(playing))
      expect(error).toMatchObject({ name: 'Killed' });
    cluster.skip(DOWNTIME_MS);
  }
  const { survivor, runs } = await recoverAll(cluster);
  await settleAndFinish(cluster, survivor, runs);
  const withEvent = (name) =>
    runs.filter(({ evidence }) => evidence.some(({ event }) => event === name)).length;
  return { runs: runs.length, recovered: withEvent('recovered'), doubted: withEvent('unknown') };
}

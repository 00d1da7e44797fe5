import { setTimeout as sleep } from 'node:timers/promises';
import { expect, jest, test } from '@jest/globals';
import fc from 'fast-check';
import { describeWith } from '../support/describe-with.js';
import { finishAndAudit } from './support/audit.js';
import { usePayments } from './support/databases.js';
import { DOWNTIME_MS, Fleet, LIBRARIES, RECOVERING } from './support/fleet.js';
import { INSIDE, libraryOf, PLANS, requester } from './support/plans.js';

const KILLS = Number(process.env.TOOLGATE_KILLS ?? 200);
/** The points of a transactional write at which a kill leaves its outcome to the receipt. */
const IN_WRITE = ['after intent', 'before BEGIN', ...INSIDE, 'after COMMIT', 'before outcome'];

jest.setTimeout(1_800_000);

describeWith('postgres')('SIGKILL, with each library', () => {
  const newDatabase = usePayments();

  test('at every boundary leaves one row for each call, no parked run and no lost event', async () => {
    const fleet = await Fleet.on(newDatabase);
    const bounds = { toolTimeoutMs: 100_000 };
    const victim = await fleet.start({ recovery: false, bounds, poolSize: 40 });
    const undisturbed = LIBRARIES.flatMap((library) =>
      PLANS.map((_, plan) => ({ library, plan, who: requester(library, plan, 'undisturbed') })),
    );
    await Promise.all(undisturbed.map(({ who }) => victim.call('play', who)));
    await finishAndAudit(fleet, victim);

    // A listener runs beside its run, so a boundary is the nth time that a point is reached.
    const cases = undisturbed.flatMap(({ library, plan, who }) => {
      const points = victim.points.filter((each) => each.who === who).map(({ point }) => point);
      return points.map((point, index) => {
        const skip = points.slice(0, index).filter((earlier) => earlier === point).length;
        return { point, skip, who: requester(library, plan, `${point} ${skip}`) };
      });
    });
    let boundaries = 0;
    for (const library of LIBRARIES) {
      const own = cases.filter(({ who }) => libraryOf(who) === library);
      const reached = await Promise.all(
        own.map(({ who, point, skip }) => {
          const held = victim.hold(who, { point, skip });
          // Only a slow run makes an early commit or begins again, so a run may miss its point.
          // A listener's points are always reached, but perhaps after the answer.
          const isListener = point.includes('.');
          return Promise.race([held, victim.call('play', who).then(() => isListener && held)]);
        }),
      );
      expect(reached).toEqual(
        expect.arrayContaining([...IN_WRITE, 'before run.completed', 'after approval.requested']),
      );
      boundaries += reached.filter(Boolean).length;
    }
    await victim.kill();

    fleet.skip(DOWNTIME_MS);
    const [survivor] = await Promise.all([fleet.start(RECOVERING), fleet.start(RECOVERING)]);
    const stored = new Set((await finishAndAudit(fleet, survivor)).map((run) => run.principalId));
    // Only a run that was killed before its first commit may be gone.
    const committed = victim.points.filter(({ point }) => /^after (commit|intent)$/.test(point));
    expect(committed.filter(({ who }) => !stored.has(who))).toEqual([]);
    process.stderr.write(`Killed at ${boundaries} boundaries in all.\n`);
  });

  test('and so does one in each of more attempts than `retry.maxAttempts` allows', async () => {
    const fleet = await Fleet.on(newDatabase);
    const everyone = LIBRARIES.map((library) => requester(library, 0, 'unlucky'));
    const options = { ...RECOVERING, retry: { maxAttempts: 1 } };
    for (const isFirst of [true, false]) {
      let held;
      const trap = (victim) => {
        held = everyone.map((who) => victim.hold(who, { point: 'after the row' }));
      };
      const victim = await fleet.start({ ...options, beforeOpen: trap });
      if (isFirst) for (const who of everyone) void victim.attempt('play', who);
      await Promise.all(held);
      await victim.kill();
      fleet.skip(DOWNTIME_MS);
    }
    expect(await finishAndAudit(fleet, await fleet.start(options))).toHaveLength(everyone.length);
  });

  test(`and so does one at each of ${KILLS} seeded moments`, async () => {
    const fleet = await Fleet.on(newDatabase);
    const moment = fc.record({ points: fc.nat(60), ms: fc.nat(3), plan: fc.nat(PLANS.length - 1) });
    const moments = fc.sample(fc.noBias(moment), { seed: 1, numRuns: KILLS });
    const inWrite = Object.fromEntries(LIBRARIES.map((library) => [library, 0]));

    for (const [round, { points, ms, plan }] of moments.entries()) {
      // It also recovers the runs and events of those before it, and is killed at that too.
      const victim = await fleet.start(RECOVERING);
      const writing = new Set();
      let left = points;
      // The count starts once each library has got to its first write.
      const due = new Promise((reached) =>
        victim.on('point', ({ who, point }) => {
          if (point === 'before BEGIN') writing.add(libraryOf(who));
          if (writing.size === LIBRARIES.length && left-- === 0) reached();
        }),
      );
      const playing = LIBRARIES.map((each) => victim.attempt('playUntilKilled', each, plan, round));
      await Promise.race([due, ...playing]);
      if (ms > 0) await sleep(ms);
      await victim.kill();
      for (const { error } of await Promise.all(playing))
        expect(error).toMatchObject({ name: 'Killed' });

      const last = [...new Map(victim.points.map(({ who, point }) => [who, point]))];
      const struck = last.filter(([, point]) => IN_WRITE.includes(point));
      for (const library of new Set(struck.map(([who]) => libraryOf(who)))) inWrite[library]++;
      fleet.skip(DOWNTIME_MS);
    }

    const runs = await finishAndAudit(fleet, await fleet.start(RECOVERING));
    expect(Math.min(...Object.values(inWrite))).toBeGreaterThanOrEqual(Math.floor(KILLS / 10));
    process.stderr.write(`${runs.length} runs. Kills amid a write: ${JSON.stringify(inWrite)}\n`);
  });
});

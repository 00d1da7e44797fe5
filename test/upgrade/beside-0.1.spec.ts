import { afterEach, beforeEach, expect, test } from '@jest/globals';
import type { Store } from '#core';
import { ids, numbered, share, step, taking } from '../store/records.js';
import { queryPostgres } from '../support/postgres.js';
import { onBothFixtures } from './fixtures.js';
import { connectOldReplica, type OldReplica } from './old-replica.js';

const FAR_FUTURE = Number.MAX_SAFE_INTEGER;

onBothFixtures((fixture) => {
  let old: OldReplica;
  let store: Store;
  beforeEach(async () => {
    await fixture.restore();
    old = await connectOldReplica(fixture);
    store = fixture.store();
  });
  afterEach(() => Promise.all([old.close(), store.close()]));

  const row = (id: string, version: number, fields = {}) => step(id, version, fields).run;
  const oldCommit = async (statement: string, run: object) =>
    (await old.send(statement, run)).changed === 1;
  const query = (now: number) => ({ operations: ['resolve'], now, limit: 9 });
  const dueForOld = async (now: number) => ids((await old.send('dueRuns', query(now))).rows);
  const dueForNew = async (now: number) => ids(await store.dueRuns(query(now)));
  const oldTake = (holder: string, amount: number, takenAt = 100) =>
    old.send('putShare', { holder, key: '', amount, takenAt, expiresAt: FAR_FUTURE });
  const oldSum = async (since = 0) =>
    Number((await old.send('sumShares', { key: '', since, exceptHolder: '' })).rows[0].sum);

  test("0.1's runs and leases go on through the migration, and both releases see them", async () => {
    await oldCommit('insertRun', row('a', 1, { wakeAt: 10 }));
    await oldCommit('advanceRun', row('a', 2, { wakeAt: 20 }));
    expect(await dueForOld(20)).toEqual(['a']);
    await store.open();

    expect(await oldCommit('advanceRun', row('a', 3, { wakeAt: 30 }))).toBe(true);
    await old.send('setWakeAt', row('a', 3, { wakeAt: 40 }));
    expect(await store.findRun('a')).toEqual(row('a', 3, { wakeAt: 40 }));
    expect([await dueForOld(39), await dueForNew(39)]).toEqual([[], []]);
    expect([await dueForOld(40), await dueForNew(40)]).toEqual([['a'], ['a']]);
    const takeover = (leaseExpiredBy: number) =>
      store.commit(step('a', 4, { fence: 4, wakeAt: 90 }, { leaseExpiredBy }));
    expect(await takeover(39)).toEqual({ reason: 'stale' });

    // Putting a run off does not take it away from 0.1. A commit does.
    await store.setWakeAt(row('a', 3), 50);
    expect([await dueForOld(49), await dueForOld(50)]).toEqual([[], ['a']]);
    expect(await takeover(50)).toBeUndefined();
    expect(await oldCommit('advanceRun', row('a', 4))).toBe(false);
    expect((await old.send('setWakeAt', row('a', 3, { wakeAt: 60 }))).changed).toBe(0);
    expect(await dueForOld(FAR_FUTURE)).toEqual([]);
  });

  test('0.1 neither finds nor moves a run that this release committed last', async () => {
    await store.open();
    const runs = [row('a', 1, { wakeAt: 10 }), row('c', 1, { status: 'suspended' })];
    for (const run of runs) await store.commit(step(run.id, 1, run));
    await oldCommit('insertRun', row('b', 1, { wakeAt: 20 }));
    for (const run of runs) {
      await old.send('setWakeAt', { ...run, wakeAt: 3_600_000 });
      expect(await store.findRun(run.id)).toEqual(run);
    }
    for (const run of runs) await store.setWakeAt(run, run.wakeAt ?? 30);
    expect(await dueForOld(FAR_FUTURE)).toEqual(['b']);
    expect(await dueForNew(30)).toEqual(['a', 'b', 'c']);
    const takeover = { ...row('a', 2, { fence: 2 }), leaseExpiredBy: FAR_FUTURE };
    expect(await oldCommit('updateRun', takeover)).toBe(false);
  });

  test("each release counts the other's shares of a limit", async () => {
    await old.sql('begin');
    for (const holder of numbered(600)) await oldTake(holder, 1, 100 + Number(holder));
    await old.sql('commit');
    await store.open();
    const take = (holder: string, amount: number) =>
      store.commit(step(holder, 1, {}, taking(holder, share('', amount, 1000))));
    expect(await take('first', 100)).toBeUndefined();
    expect(await oldSum()).toBe(700);

    await oldTake('late', 50);
    await oldTake('0001', 11);
    await old.send('deleteShares', { holder: '0002', exceptKeys: [] });
    for (const since of [0, 100, 400, 0]) {
      expect(await store.sumShares('', since, '')).toBe(await oldSum(since));
    }
    expect(await take('second', 242)).toMatchObject({ reason: 'limit-exceeded' });
    expect(await take('second', 241)).toBeUndefined();
  });

  if (fixture.kind === 'postgres') {
    test('racing releases fill a limit exactly, though 0.1 has no grant on new tables', async () => {
      await old.sql(`create role old_replica;
        grant select, insert, update, delete on all tables in schema public to old_replica;
        set role old_replica`);
      await store.open();
      const asOld = async () => {
        for (let taken = 0; ; taken++) {
          await old.sql('begin');
          await oldTake(`old ${taken}`, 1);
          await old.send('lockLimits');
          const fits = (await oldSum()) <= 150;
          await old.sql(fits ? 'commit' : 'rollback');
          if (!fits) return taken;
        }
      };
      const asNew = async (name: string) => {
        for (let taken = 0; ; taken++) {
          const id = `${name} ${taken}`;
          if (await store.commit(step(id, 1, {}, taking(id, share('', 1, 150))))) return taken;
        }
      };
      const counts = await Promise.all([asOld(), asNew('a'), asNew('b')]);
      expect([counts[0] + counts[1] + counts[2], await oldSum()]).toEqual([150, 150]);
    });

    test('migrating waits for no reader, and lets writers past while it waits for one', async () => {
      const rival = await connectOldReplica(fixture);
      await rival.sql('begin; select from toolgate_runs, toolgate_shares; savepoint reading');
      await rival.send('insertRun', row('slow', 1));
      const opening = store.open();
      const waits = 'select from pg_locks where not granted';
      while ((await queryPostgres(fixture.location, waits)).length === 0);
      expect(await oldCommit('insertRun', row('a', 1))).toBe(true);
      await rival.sql('rollback to reading');
      expect(await opening).toBeUndefined();
      await rival.close();
    });
  }
});

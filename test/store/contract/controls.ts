import { expect, test } from '@jest/globals';
import type { TestDatabase } from '../databases.js';
import { bytes, effect, ids, share, step, taking } from '../records.js';

const pause = (runId: string, tenantId: string | null, tool: string | null, byTenant = false) => ({
  tenantId,
  tool,
  byTenant,
  runId,
  pausedBy: 'olga',
  pausedAt: 5,
  sealed: bytes('why'),
});
const raise = (flag: string, raised = true) => ({ setFlags: [{ flag, raised }] });

export function controls(db: TestDatabase) {
  const add = (addPause: ReturnType<typeof pause>) =>
    db.store.commit(step(addPause.runId, 1, {}, { addPause }));

  test('a commit is refused whole while a pause covers one of its tools', async () => {
    const { store } = db;
    const pauses = [pause('p1', null, 'mail'), pause('p2', 't1', null), pause('p3', 't2', 'pay')];
    for (const each of pauses) await add(each);
    const intent = (id: string, version: number, tenantId: string | null, ...tools: string[]) => {
      const takes = { reserveEffect: effect(id), ...taking(id, share('limit', 1, 9)) };
      return store.commit(step(id, version, { tenantId }, { unlessPaused: tools, ...takes }));
    };
    const paused = (...tools: string[]) => ({ reason: 'paused', tools });

    expect(await intent('a', 1, null, 'pay', 'mail')).toEqual(paused('mail'));
    expect(await intent('a', 1, 't1', 'pay', 'mail')).toEqual(paused('pay', 'mail'));
    await store.commit(step('a', 1, { tenantId: 't2' }));
    expect(await intent('a', 2, 't2', 'pay')).toEqual(paused('pay'));
    expect(await intent('a', 3, 't2', 'pay')).toEqual({ reason: 'stale' });
    expect([await db.count('toolgate_effects'), await db.count('toolgate_shares')]).toEqual([0, 0]);

    expect(await intent('b', 1, null, 'pay')).toBeUndefined();
    await store.commit(step('lift', 1, {}, { removePauses: [pauses[2]] }));
    expect(await intent('a', 2, 't2', 'pay')).toBeUndefined();
  });

  test('pauses are listed oldest first, and the first of two alike stays', async () => {
    const pauses = [
      pause('p1', 't1', 'pay'),
      pause('p2', null, null),
      pause('p3', 't1', 'pay', true),
    ];
    for (const each of [...pauses, pause('p4', 't1', 'pay')]) await add(each);
    expect(await db.store.listPauses()).toEqual(pauses);
    expect(await db.store.listPauses('t1')).toEqual(pauses);
    for (const other of ['t2', null]) expect(await db.store.listPauses(other)).toEqual([pauses[1]]);
  });

  test('the start horizon never goes back', async () => {
    expect(await db.store.readStartHorizon()).toBe(0);
    for (const until of [5, 9, 7]) await db.store.extendStartHorizon(until);
    expect(await db.store.readStartHorizon()).toBe(9);
  });

  test("waking brings forward only the paused runs, or one tenant's", async () => {
    const { store } = db;
    const waiting = { status: 'paused', wakeAt: 900 };
    await store.commit(step('a', 1, { ...waiting, tenantId: 't1' }, raise('paused')));
    await store.commit(step('b', 1, waiting, raise('paused')));
    await store.commit(step('c', 1, { status: 'ready', wakeAt: 900 }));
    const due = async () => ids(await store.dueRuns({ now: 100, limit: 9 })).sort();
    await store.wakePaused(50, 't1');
    expect(await due()).toEqual(['a']);
    await store.wakePaused(50);
    expect(await due()).toEqual(['a', 'b']);
  });

  test('runs are found by flag, by an unknown outcome and by being overdue', async () => {
    const { store } = db;
    const list = async (query: object) =>
      ids(await store.listAttention({ tenantId: null, limit: 9, ...query }));
    await store.commit(step('a', 1, { status: 'cancelled' }, raise('unknown-outcome')));
    await store.commit(step('b', 1, { status: 'unknown' }));
    await store.commit(step('c', 1, { status: 'unknown', tenantId: 't1' }, raise('conflict')));
    await store.commit(step('d', 1, { status: 'ready', wakeAt: 10 }));
    await store.commit(step('e', 1, { status: 'ready', wakeAt: 20 }));

    expect(await list({ flag: 'unknown-outcome' })).toEqual(['b', 'a']);
    expect(await list({ flag: 'unknown-outcome', limit: 1 })).toEqual(['b']);
    expect(await list({ flag: 'unknown-outcome', beforeId: 'b' })).toEqual(['a']);
    expect(await list({ dueBy: 15 })).toEqual(['d']);

    await store.raiseFlag({ id: 'd', version: 2 }, 'conflict');
    await store.raiseFlag({ id: 'e', version: 1 }, 'conflict');
    expect(await list({ flag: 'conflict' })).toEqual(['e']);
    const setFlags = [true, false].map((raised) => ({ flag: 'conflict', raised }));
    await store.commit(step('e', 2, {}, { setFlags }));
    expect(await list({ flag: 'conflict' })).toEqual([]);
    expect(await list({ flag: 'conflict', tenantId: 't1' })).toEqual(['c']);
  });
}

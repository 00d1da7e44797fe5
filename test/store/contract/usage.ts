import { expect, test } from '@jest/globals';
import { USAGE_COUNTERS } from '#core';
import type { TestDatabase } from '../databases.js';
import { numbered, step } from '../records.js';

const used = (fields = {}) => ({
  day: '2026-03-01',
  tenantId: 't1',
  principalId: 'ann',
  operation: 'resolve',
  provider: 'p',
  model: 'm',
  ...Object.fromEntries(USAGE_COUNTERS.map((name, index) => [name, index + 1])),
  ...fields,
});

export function usage(db: TestDatabase) {
  const add = (id, ...addUsage) => db.store.commit(step(id, 1, {}, { addUsage }));
  const runsBy = async (field, query = {}) =>
    Object.fromEntries(
      (await db.store.sumUsage({ groupBy: [field], ...query })).map((sum) => [
        sum[field],
        sum.runs,
      ]),
    );

  test('sums are the same before and after compacting, and a stale commit adds nothing', async () => {
    const long = '語'.repeat(2000);
    await add('a', used(), used({ day: '2026-03-03', model: long }));
    await add('b', used({ tenantId: '', principalId: '' }), used({ principalId: 'bob' }));
    expect(await add('b', used())).toEqual({ reason: 'stale' });
    for (const compacts of [false, true]) {
      if (compacts) await db.store.compactUsage();
      expect(await runsBy('tenantId')).toEqual({ t1: 3, '': 1 });
      expect(await runsBy('principalId', { tenantId: 't1' })).toEqual({ ann: 2, bob: 1 });
      expect(await runsBy('model', { from: '2026-03-02' })).toEqual({ [long]: 1 });
      expect(await runsBy('day', { to: '2026-03-03', tenantId: '' })).toEqual({ '2026-03-01': 1 });
      expect(await runsBy('day', { tenantId: 't2' })).toEqual({});
      const groupBy = ['day', 'tenantId', 'principalId', 'operation', 'provider', 'model'];
      expect(await db.store.sumUsage({ groupBy })).toContainEqual(used());
    }
    expect(await db.count('toolgate_usage_changes')).toBe(0);
  });

  test('nothing is lost or doubled while commits, two compactors and a reader race', async () => {
    const other = await db.connect();
    let landed = 0;
    const adding = numbered(6).map(async (worker) => {
      for (const id of numbered(25)) {
        await add(worker + id, used({ principalId: id }), used({ nanoCost: 2 ** 40 }));
        landed += 2;
      }
    });
    const compacting = [db.store, other].map(async (store) => {
      while (landed < 300) {
        await store.compactUsage();
        const before = landed;
        const { t1 = 0 } = await runsBy('tenantId');
        expect(t1).toBeGreaterThanOrEqual(before);
        await new Promise(setImmediate);
      }
    });
    await Promise.all([...adding, ...compacting]);
    await other.compactUsage();
    expect(await db.store.sumUsage({ groupBy: ['day'] })).toMatchObject([
      { runs: 300, nanoCost: 150 * (2 ** 40 + 15) },
    ]);
    expect(await db.count('toolgate_usage')).toBe(1);
  });
}

import { expect, test } from '@jest/globals';
import type { TestDatabase } from '../databases.js';
import { effect, numbered, share, step, taking } from '../records.js';

const DAY = 24 * 3_600_000;
const write = (position: number, holder: string, countsUntil: number | null = null, key = 'k') => ({
  key,
  position,
  holder,
  countsUntil,
});

export function writes(db: TestDatabase) {
  let runs = 0;
  const change = (changes: object) => db.store.commit(step(`run ${++runs}`, 1, {}, changes));
  const taken = { reason: 'write-taken' };

  test('gives those that count, by position, and the next position', async () => {
    expect(await db.store.findWrites('k', 0)).toEqual({ counting: [], nextPosition: 0 });
    await change({ addWrites: [write(0, 'a'), write(1, 'b'), write(2, 'c')] });
    await change({ endWrites: [write(1, 'b', 50), write(2, 'c', 40)] });
    await change({ addWrites: [write(7, 'x', null, 'other')] });
    expect(await db.store.findWrites('k', 39)).toEqual({
      counting: [write(0, 'a'), write(1, 'b', 50), write(2, 'c', 40)],
      nextPosition: 3,
    });
    expect(await db.store.findWrites('k', 50)).toEqual({
      counting: [write(0, 'a')],
      nextPosition: 3,
    });
  });

  test('refuses a position that exists, counting or not, and changes nothing', async () => {
    await change({ endWrites: [write(0, 'a', 1)], reserveEffect: effect('e') });
    const addWrites = [write(0, 'b', null, 'free'), write(0, 'b')];
    expect(await change({ addWrites })).toEqual(taken);
    expect(await change({ addWrites, ...taking('b', share('x', 2, 1)) })).toEqual(taken);
    expect(await change({ addWrites, reserveEffect: effect('e') })).toEqual({
      reason: 'effect-taken',
    });
    expect(await db.store.findWrites('free', 0)).toEqual({ counting: [], nextPosition: 0 });
  });

  test("ends only the holder's own, and can make one count again", async () => {
    await change({ addWrites: [write(0, 'a')] });
    await change({ endWrites: [write(0, 'other', 1), write(1, 'b', 1)] });
    expect((await db.store.findWrites('k', 5)).counting).toEqual([write(0, 'a')]);
    await change({ endWrites: [write(0, 'a', 1), write(0, 'other'), write(1, 'b')] });
    expect((await db.store.findWrites('k', 5)).counting).toEqual([write(1, 'b')]);
  });

  test('one of many racing commits gets a position', async () => {
    const stores = [db.store, await db.connect()];
    const refusals = await Promise.all(
      numbered(20).map((id, index) => {
        const both = [write(0, id), write(0, id, null, 'other')];
        const addWrites = index % 3 ? both : both.reverse();
        return stores[index % 2].commit(step(id, 1, {}, { addWrites }));
      }),
    );
    expect(refusals.filter(Boolean)).toEqual(Array(19).fill(taken));
  });

  test('are pruned a day after they stopped counting', async () => {
    const endWrites = numbered(150).map((id, position) => write(position + 1, id, 10));
    await change({ addWrites: [write(0, 'a')], endWrites });
    await db.store.prune(0, DAY + 9);
    expect((await db.store.findWrites('k', DAY)).nextPosition).toBe(151);
    await db.store.prune(0, DAY + 10);
    expect(await db.store.findWrites('k', 0)).toEqual({
      counting: [write(0, 'a')],
      nextPosition: 1,
    });
  });
}

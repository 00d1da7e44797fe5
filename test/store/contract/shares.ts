import { expect, test } from '@jest/globals';
import type { TestDatabase } from '../databases.js';
import { share, step, taking } from '../records.js';

export function shares(db: TestDatabase) {
  let runs = 0;
  const change = (changes: object, updatedAt = 100) =>
    db.store.commit(step(`run ${++runs}`, 1, { updatedAt }, changes));
  const exceeded = (...keys: string[]) => ({ reason: 'limit-exceeded', keys });

  test('allows up to the maximum, and names every limit passed', async () => {
    await change(taking('a', share('x', 60, 100), share('y', 1, 1)));
    expect(
      await change(taking('b', share('x', 41, 100), share('z', 1, 1), share('y', 1, 1))),
    ).toEqual(exceeded('x', 'y'));
    expect(await change(taking('b', share('x', 40, 100)))).toBeUndefined();
    expect(await change(taking('c', share('x', 5, null)))).toBeUndefined();
    expect(await db.store.sumShares('x', 0, 'b')).toBe(65);
  });

  test("replaces a holder's shares, and releases before taking", async () => {
    await change(taking('a', share('x', 90, 100), share('y', 1, 1)));
    expect(await change(taking('a', share('x', 100, 100)))).toBeUndefined();
    expect(await db.store.sumShares('y', 0, '')).toBe(0);
    const swap = { releaseShares: ['a', 'b'], ...taking('b', share('x', 70, 100)) };
    expect(await change(swap)).toBeUndefined();
    expect(await db.store.sumShares('x', 0, '')).toBe(70);
    await change({ releaseShares: ['b'] });
    expect(await db.store.sumShares('x', 0, '')).toBe(0);
  });

  test('counts only shares taken after the start of the window', async () => {
    await change(taking('a', share('x', 1, 1, { since: -Infinity, expiresAt: Infinity })), 100);
    expect(await change(taking('b', share('x', 1, 1, { since: 99 })), 200)).toEqual(exceeded('x'));
    expect(await change(taking('b', share('x', 1, 1, { since: 100 })), 200)).toBeUndefined();
    expect(await db.store.sumShares('x', 100, '')).toBe(1);
  });

  test('adds up shares of one holder under the same key', async () => {
    expect(await change(taking('a', share('x', 2, 3), share('x', 2, 3)))).toEqual(exceeded('x'));
    await change(taking('a', share('x', 2, 3), share('x', 1, 3)));
    expect(await db.store.sumShares('x', 0, '')).toBe(3);
  });

  test('neither overflows nor rounds a share away', async () => {
    await change(taking('a', share('x', 2 ** 70, 2 ** 71), share('y', 1e308, null)));
    await change(taking('b', share('x', 1, 2 ** 71), share('y', 1e308, null)));
    expect(await db.store.sumShares('x', 0, 'b')).toBe(2 ** 70);
    expect(await change(taking('c', share('x', 2 ** 70, 2 ** 71), share('y', 1, 9)))).toEqual(
      exceeded('x', 'y'),
    );
  });
}

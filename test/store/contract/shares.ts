import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import type { TestDatabase } from '../databases.js';
import { numbered, share, step, taking } from '../records.js';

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

  test('agrees with a plain sum through any takes, releases, windows and pruning', async () => {
    const action = fc.record({
      kind: fc.constantFrom('take', 'take', 'take', 'take', 'release', 'burst', 'prune'),
      holder: fc.nat(80).map(String),
      amount: fc.constantFrom(0, 1, 7, 2 ** 53, 2 ** 70),
      late: fc.nat(60),
      windowMs: fc.constantFrom(50, 50, 50, 5, 500),
      fits: fc.boolean(),
    });
    const held = new Map<string, { amount: number; takenAt: number }>();
    const sum = (since: number, except: string) =>
      [...held].reduce(
        (total, [holder, { amount, takenAt }]) =>
          holder !== except && takenAt > since ? total + BigInt(amount) : total,
        0n,
      );
    let now = 1000;
    for (const each of fc.sample(action, { seed: 13, numRuns: 120 })) {
      const { kind, holder, late, windowMs, fits } = each;
      // Huge amounts come and go early, and must leave no rounding behind.
      const amount = now < 1100 ? each.amount : each.amount % 1000;
      const [since, takenAt] = [(now += 5) - windowMs, now - late];
      const take = (name: string, max: number | null, size = amount) =>
        change(taking(name, share('x', size, max, { since, expiresAt: takenAt + 99 })), takenAt);
      if (kind === 'take') {
        const needed = sum(since, holder) + BigInt(amount);
        const max = Number(needed) - (fits ? 0 : 1);
        expect(await take(holder, max)).toEqual(needed > max ? exceeded('x') : undefined);
        if (needed <= max) held.set(holder, { amount, takenAt });
      } else if (kind === 'release') {
        await change({ releaseShares: [holder] });
        held.delete(holder);
      } else if (kind === 'burst') {
        const names = numbered(late * 4).map((name) => `${now} ${name}`);
        const rows = names.map((name) => `('${name}', 'x', 3, ${takenAt}, ${takenAt + 99})`);
        if (late > 0) await db.sql(`insert into toolgate_shares values ${rows.join()}`);
        for (const name of names) held.set(name, { amount: 3, takenAt });
      } else {
        await db.store.prune(0, now);
        for (const [name, taken] of held) if (taken.takenAt + 99 <= now) held.delete(name);
      }
      expect(await db.store.sumShares('x', since, holder)).toBe(Number(sum(since, holder)));
    }
    expect(await db.count('toolgate_share_totals')).toBe(1);
    await db.store.prune(0, now + 100);
    for (const table of ['shares', 'share_changes', 'share_totals']) {
      expect(await db.count(`toolgate_${table}`)).toBe(0);
    }
  });

  test('stays exact while shares are taken, given back and pruned at once', async () => {
    const stores = [db.store, await db.connect()];
    let kept = 0;
    await Promise.all(
      numbered(6).map(async (name, index) => {
        const store = stores[index % 2];
        for (let turn = 0; turn < 30; turn++) {
          const id = `${name} ${turn}`;
          if (await store.commit(step(id, 1, {}, taking(id, share('x', 1, 100))))) continue;
          if (turn % 3 === 0) await store.commit(step(id, 2, {}, { releaseShares: [id] }));
          else kept++;
          if (index === 0 && turn % 10 === 9) await store.prune(0, 0);
        }
      }),
    );
    expect(kept).toBeLessThanOrEqual(100);
    expect(await db.store.sumShares('x', 0, '')).toBe(kept);
    expect(await db.count('toolgate_shares')).toBe(kept);
  });

  test('is right again after a restore that lost a trigger', async () => {
    await Promise.all(numbered(30).map((id) => change(taking(id, share('x', 1, 99)))));
    const on = db.location.startsWith('postgres:') ? 'on toolgate_shares' : '';
    await db.sql(`drop trigger toolgate_shares_delete ${on}`);
    await change({ releaseShares: ['0000'] });
    await db.connect();
    expect(await change(taking('a', share('x', 70, 99)))).toBeUndefined();
    await change({ releaseShares: ['0001'] });
    expect(await db.store.sumShares('x', 0, '')).toBe(98);
  });
}

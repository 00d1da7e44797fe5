import { expect, test } from '@jest/globals';
import { StoreException } from '#core';
import type { TestDatabase } from '../databases.js';
import { race } from '../processes.js';
import { effect, numbered, share, step, taking } from '../records.js';

export function sharing(db: TestDatabase) {
  test('four processes migrate together, then never both win', async () => {
    const location = await db.unmigrated();
    const inputs = ['p', 'q', 'r', 's'].map((name, index) => {
      const limits = [share('x', 3, 100), share('y', 1, 1000)];
      const commits = numbered(25).flatMap((n) => [
        step(`same ${n}`, 1),
        step(`${name} request ${n}`, 1, { requestKey: n }),
        step(`${name} talk ${n}`, 1, { conversationKey: n }),
        step(`${name} effect ${n}`, 1, {}, { reserveEffect: effect(n) }),
        step(`${name} limit ${n}`, 1, {}, taking(name + n, ...limits.reverse())),
      ]);
      return { location, commits, together: index % 2 === 0 };
    });
    const counts = {};
    for (const outcome of (await race('commit', inputs)).flat()) {
      const name = outcome.error ?? outcome;
      counts[name] = (counts[name] ?? 0) + 1;
    }
    expect(counts).toEqual({
      landed: 4 * 25 + 33,
      stale: 75,
      'request-taken': 75,
      'conversation-taken': 75,
      'effect-taken': 75,
      'limit-exceeded': 67,
    });
  });

  test('one of many racing updates lands', async () => {
    await db.store.commit(step('a', 1));
    const stores = [db.store, await db.connect()];
    const refusals = await Promise.all(
      numbered(20).map((mac, index) => stores[index % 2].commit(step('a', 2, { mac }))),
    );
    expect(refusals.filter((refusal) => refusal?.reason === 'stale')).toHaveLength(19);
    expect(Number((await db.store.findRun('a'))!.mac)).toBe(refusals.indexOf(undefined));
  });

  test('tries again when the holder of a conversation has just let go', async () => {
    for (const key of numbered(20)) {
      await db.store.commit(step(`old ${key}`, 1, { conversationKey: key }));
      const [refusal] = await Promise.all([
        db.store.commit(step(`new ${key}`, 1, { conversationKey: key })),
        db.store.commit(step(`old ${key}`, 2)),
      ]);
      const outcome = refusal ?? (await db.store.findRun(`new ${key}`))?.conversationKey;
      expect([key, { reason: 'conversation-taken', runId: `old ${key}` }]).toContainEqual(outcome);
    }
  });

  test('refuses a newer schema', async () => {
    await db.sql('insert into toolgate_migrations values (999)');
    await expect(db.connect()).rejects.toThrow(/schema version 999, which is newer/);
  });

  test('finishes commits before it closes, and can be opened again', async () => {
    const commits = numbered(30).map((id) => db.store.commit(step(id, 1)));
    await Promise.all([db.store.close(), db.store.close()]);
    await expect(db.store.findRun('0000')).rejects.toThrow(/not open/);
    await Promise.all([db.store.open(), db.store.open(), ...commits]);
    expect(await db.store.listRuns({ tenantId: null, limit: 99 })).toHaveLength(30);
  });

  test("reports a failure with the driver's code and no values", async () => {
    await db.sql('drop table toolgate_journal');
    const error = await db.store.commit(step('canary', 1)).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(StoreException);
    expect(error.message).toContain(`could not commit (${error.cause.code})`);
    expect(error.message).not.toContain('canary');
    expect(await db.store.findRun('canary')).toBeUndefined();
  });
}

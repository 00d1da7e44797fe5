import { expect, test } from '@jest/globals';
import type { TestDatabase } from '../databases.js';
import { bytes, effect, ended, numbered, share, step, taking } from '../records.js';

export function retention(db: TestDatabase) {
  const sealed = async (id: string) =>
    (await db.store.loadRun(id))!.journal.map((entry) => entry.sealed !== null);
  const belongings = (key: string, owner = 'owner') => ({
    saveConversation: { key, sequence: 0, owner, sealed: bytes('history') },
    completeEffects: [effect(key, { owner, sealed: bytes('result') })],
    ...taking(key, share(key, 1, null, { expiresAt: key === 'old' ? 500 : 501 })),
  });

  test('prunes what has had its time, and keeps rows, evidence and effects', async () => {
    const old = step('old', 1, ended(99, { updatedAt: 99, conversationKey: 'c' }));
    await db.store.commit({ ...old, ...belongings('old') });
    await db.store.commit(step('new', 1, ended(100, { updatedAt: 100 }), belongings('new')));
    await db.store.commit(step('live', 1, { updatedAt: 1 }));
    expect(await db.store.prune(100, 500)).toBe(1);
    expect(await db.store.prune(100, 500)).toBe(0);
    expect(await db.store.loadRun('old')).toEqual({
      run: { ...old.run, conversationKey: null },
      journal: [{ version: 1, evidence: old.evidence, sealed: null }],
    });
    expect([await sealed('new'), await sealed('live')]).toEqual([[true], [true]]);
    expect(await db.store.findConversation('old', { limit: 9 })).toEqual([]);
    expect(await db.store.findConversation('new', { limit: 9 })).toHaveLength(1);
    expect(await db.store.sumShares('old', 0, '')).toBe(0);
    expect(await db.store.sumShares('new', 0, '')).toBe(1);
    expect(await db.store.findEffect('old')).toMatchObject({ sealed: bytes('result') });
  });

  test('lets a pruned run gain evidence, but never come alive', async () => {
    const interrupted = { status: 'interrupted', endedAt: 1, conversationKey: 'c' };
    await db.store.commit(step('a', 1, interrupted));
    await db.store.prune(9, 9);
    await db.store.commit(step('b', 1, { conversationKey: 'c' }));
    expect(await db.store.commit(step('a', 2))).toEqual({ reason: 'stale' });
    expect(await db.store.commit(step('a', 2, interrupted))).toBeUndefined();
    expect(await db.store.commit(step('a', 3))).toEqual({ reason: 'stale' });
    expect(await sealed('a')).toEqual([false, true]);
    expect(await db.store.prune(9, 9)).toBe(1);
    expect(await sealed('a')).toEqual([false, false]);
  });

  test('leaves each run whole and live, or pruned and ended, when resumes race it', async () => {
    const runs = numbered(250);
    await Promise.all(runs.map((id) => db.store.commit(step(id, 1, ended(1)))));
    const other = await db.connect();
    const pruning = other.prune(9, 9);
    const refusals = await Promise.all(runs.map((id) => db.store.commit(step(id, 2))));
    expect(await pruning).toBe(refusals.filter(Boolean).length);
    expect(await Promise.all(runs.map(sealed))).toEqual(
      refusals.map((refusal) => (refusal ? [false] : [true, true])),
    );
  });

  test("erases all of one owner's data and nobody else's", async () => {
    const runs = numbered(210);
    await Promise.all(runs.map((id) => db.store.commit(step(id, 1, ended(1), belongings(id)))));
    await db.store.commit(step('live', 1));
    await db.store.commit(step('bob', 1, ended(1, { owner: 'bob' }), belongings('bob', 'bob')));
    expect(await db.store.erase('owner')).toEqual({ erased: 210, unfinished: ['live'] });
    for (const id of runs) {
      expect(await sealed(id)).toEqual([false]);
      expect(await db.store.findConversation(id, { limit: 9 })).toEqual([]);
      expect(await db.store.findEffect(id)).toEqual({ ...effect(id), done: true, sealed: null });
    }
    expect([await sealed('live'), await sealed('bob')]).toEqual([[true], [true]]);
    expect(await db.store.findConversation('bob', { limit: 9 })).toHaveLength(1);
    expect(await db.store.findEffect('bob')).toMatchObject({ sealed: bytes('result') });
    expect(await db.store.sumShares('0000', 0, '')).toBe(1);
    expect(await db.store.erase('nobody')).toEqual({ erased: 0, unfinished: [] });
  });
}

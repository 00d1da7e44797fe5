import { expect, test } from '@jest/globals';
import { IntegrityException, StoreException } from '#core';
import type { TestDatabase } from '../databases.js';
import { approval, bytes, effect, ids, inbox, numbered, share, step, taking } from '../records.js';

const stale = { reason: 'stale' };

export function commits(db: TestDatabase) {
  test('stores a run and its journal exactly', async () => {
    const odd = `Zoë 🙂 '"\\ $1 ? {a,b} NULL`;
    const fields = { tenantId: odd, requestKey: 'r', conversationKey: 'c', wakeAt: 2 ** 53 - 1 };
    const every = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
    const view = new Uint8Array([9, ...every]).subarray(1);
    const first = step('a', 1, fields, { sealed: view, evidence: `${odd}\n`, durable: true });
    const second = step('a', 2, { ...fields, fence: 2 }, { sealed: bytes(''), evidence: '' });
    expect(await db.store.commit(first)).toBeUndefined();
    expect(await db.store.findRun('a')).toEqual(first.run);
    expect(await db.store.commit(second)).toBeUndefined();
    expect(await (await db.connect()).loadRun('a')).toEqual({
      run: second.run,
      journal: [
        { version: 1, evidence: `${odd}\n`, sealed: every },
        { version: 2, evidence: '', sealed: bytes('') },
      ],
    });
    expect(await db.store.findRun('b')).toBeUndefined();
    expect(await db.store.loadRun('b')).toBeUndefined();
  });

  test('takes only the next version', async () => {
    await db.store.commit(step('a', 1));
    await db.store.commit(step('a', 2));
    for (const commit of [step('a', 1), step('a', 2), step('a', 4), step('b', 2)]) {
      expect(await db.store.commit(commit)).toEqual(stale);
    }
  });

  test('refuses a commit that was built on another row of the same version', async () => {
    const first = step('a', 1);
    await db.store.commit(first);
    expect(await db.store.commit(step('a', 2, {}, { replaces: 'a lost row' }))).toEqual(stale);
    expect(await db.store.commit(step('a', 2, {}, { replaces: first.run.mac }))).toBeUndefined();
  });

  test('takes over a lease only once it has expired', async () => {
    const run = step('a', 1, { wakeAt: 100 }).run;
    await db.store.commit(step('a', 1, run));
    expect(await db.store.setWakeAt(run, 200)).toBe(true);
    expect(await db.store.commit(step('a', 2, {}, { leaseExpiredBy: 199 }))).toEqual(stale);
    const takeover = step('a', 2, { fence: 2 }, { leaseExpiredBy: 200 });
    expect(await db.store.commit(takeover)).toBeUndefined();
    expect(await db.store.setWakeAt(run, 300)).toBe(false);
    expect(await db.store.setWakeAt({ ...takeover.run, status: 'ready' }, 300)).toBe(false);
    expect(await db.store.commit(step('a', 3, {}, { leaseExpiredBy: 999 }))).toEqual(stale);
  });

  test('gives the first reason that applies, and a refusal changes nothing', async () => {
    const keys = { requestKey: 'r', conversationKey: 'c' };
    const held = { reserveEffect: effect('e'), openApprovals: [approval('old')] };
    await db.store.commit(step('a', 1, keys, { ...held, ...taking('h', share('k', 1, 1)) }));
    await db.store.commit(step('x', 1));
    const changes = {
      openApprovals: [approval('new')],
      closeApprovals: ['old'],
      reserveEffect: effect('e'),
      completeEffects: [effect('done', { sealed: bytes('result') })],
      saveConversation: { key: 'c', sequence: 0, owner: 'owner', sealed: bytes('history') },
      ...taking('other', share('free', 1, 5), share('k', 1, 1)),
    };
    for (const limits of [{}, { takeShares: undefined }]) {
      const refusal = (...args: [string, number, object]) =>
        db.store.commit(step(...args, { ...changes, ...limits }));
      const conversationTaken = { reason: 'conversation-taken', runId: 'a' };
      expect(await refusal('x', 1, keys)).toEqual(stale);
      expect(await refusal('b', 1, keys)).toEqual({ reason: 'request-taken', runId: 'a' });
      expect(await refusal('b', 1, { conversationKey: 'c' })).toEqual(conversationTaken);
      expect(await refusal('x', 2, { conversationKey: 'c' })).toEqual(conversationTaken);
      expect(await refusal('x', 2, {})).toEqual({ reason: 'effect-taken' });
    }
    expect(
      await db.store.commit(step('x', 2, {}, { ...changes, reserveEffect: undefined })),
    ).toEqual({ reason: 'limit-exceeded', keys: ['k'] });

    expect(await db.store.findRun('b')).toBeUndefined();
    expect(await db.store.loadRun('x')).toMatchObject({ run: { version: 1 }, journal: [{}] });
    expect(ids(await db.store.listInbox(inbox()))).toEqual(['old']);
    expect(await db.store.findEffect('done')).toBeUndefined();
    expect(await db.store.findConversation('c', { limit: 9 })).toEqual([]);
    expect(await db.store.sumShares('free', 0, '')).toBe(0);
  });

  test('frees a conversation when its run lets go, and adds, replaces, drops and lists exchanges', async () => {
    const exchange = (sequence: number, text: string) => ({
      key: 'c',
      sequence,
      owner: 'owner',
      sealed: bytes(text),
    });
    await db.store.commit(step('a', 1, { conversationKey: 'c' }));
    await db.store.commit(step('a', 2, {}, { saveConversation: exchange(0, 'zero') }));
    expect(
      await db.store.commit(
        step('b', 1, { conversationKey: 'c' }, { saveConversation: exchange(1, 'draft') }),
      ),
    ).toBeUndefined();
    await db.store.commit(step('b', 2, {}, { saveConversation: exchange(1, 'one') }));
    await db.store.commit(
      step('b', 3, {}, { saveConversation: { ...exchange(2, 'two'), dropped: [0] } }),
    );
    const update = (sequence: number, version: number) =>
      db.store.commit(
        step(
          'b',
          version,
          {},
          { saveConversation: { ...exchange(sequence, 'new'), onlyIfPresent: true } },
        ),
      );
    await update(0, 4);
    await update(1, 5);
    const find = (range: { before?: number; limit: number }) =>
      db.store.findConversation('c', range);
    expect(await find({ limit: 9 })).toMatchObject([exchange(1, 'new'), exchange(2, 'two')]);
    expect(await find({ limit: 1 })).toMatchObject([{ sequence: 2 }]);
    expect(await find({ before: 2, limit: 9 })).toMatchObject([{ sequence: 1 }]);

    const other = (key: string, updatedAt: number) =>
      db.store.commit(
        step(key, 1, { updatedAt }, { saveConversation: { ...exchange(0, key), key } }),
      );
    await Promise.all([other('d', 2 ** 50), other('e', 2 ** 50)]);
    const first = await db.store.listConversations({ owner: 'owner', limit: 1 });
    expect(first).toEqual([{ key: 'd', savedAt: 2 ** 50 }]);
    const rest = await db.store.listConversations({ owner: 'owner', after: first[0], limit: 9 });
    expect(rest.map(({ key }) => key)).toEqual(['e', 'c']);
    await db.store.deleteConversation('c');
    expect(await find({ limit: 9 })).toEqual([]);
  });

  test('reserves, releases and completes effects', async () => {
    let version = 0;
    const change = (changes: object) => db.store.commit(step('a', ++version, {}, changes));
    const result = (key: string, text: string) => effect(key, { sealed: bytes(text) });
    await change({ reserveEffect: effect('e') });
    expect(await db.store.findEffect('e')).toEqual({ ...effect('e'), done: false, sealed: null });
    await change({ releaseEffects: ['e'] });
    expect(await db.store.findEffect('e')).toBeUndefined();
    await change({ completeEffects: [result('e', 'first')], reserveEffect: effect('f') });
    await change({ completeEffects: [result('e', 'second'), result('f', 'first')] });
    await change({ releaseEffects: ['e'] });
    await change({ reserveEffect: effect('g'), completeEffects: [result('g', 'first')] });
    for (const key of ['e', 'f', 'g']) {
      expect(await db.store.findEffect(key)).toEqual({ ...result(key, 'first'), done: true });
    }
  });

  test('closes approvals after opening them, however many there are', async () => {
    const many = numbered(40);
    const openApprovals = many.map((id) => approval(id));
    await db.store.commit(step('a', 1, {}, { openApprovals }));
    expect(await db.store.listInbox(inbox())).toEqual(openApprovals);
    expect(await db.store.commit(step('a', 1, {}, { closeApprovals: many }))).toEqual(stale);
    await db.store.commit(step('a', 2, {}, { closeApprovals: many.slice(1) }));
    const changed = approval('0000', { expiresAt: 500 });
    const both = { openApprovals: [changed, approval('brief')], closeApprovals: ['brief'] };
    await db.store.commit(step('a', 3, {}, both));
    expect(await db.store.listInbox(inbox())).toEqual([changed]);
  });

  test('reports a row that is behind its journal as tampering', async () => {
    for (const commit of [step('a', 1), step('a', 2), step('b', 1)]) await db.store.commit(commit);
    await db.sql("update toolgate_runs set version = 1 where id = 'a'");
    await db.sql("delete from toolgate_runs where id = 'b'");
    await expect(db.store.commit(step('a', 2))).rejects.toThrow(IntegrityException);
    await expect(db.store.commit(step('b', 1))).rejects.toThrow(IntegrityException);
    expect(await db.store.findRun('a')).toMatchObject({ version: 1 });
    await db.sql('delete from toolgate_journal');
    expect(await db.store.loadRun('a')).toMatchObject({ journal: [] });
  });

  test('keeps a refusal or a failure from spoiling the commits beside it', async () => {
    const results = await Promise.allSettled([
      db.store.commit(step('a', 1)),
      db.store.commit(step('b', 2)),
      db.store.commit(step('c', 1, {}, { evidence: null })),
      db.store.commit(step('d', 1, {}, taking('h', share('k', 2, 1)))),
      db.store.commit(step('e', 1, {}, { durable: true })),
    ]);
    expect(results).toMatchObject([
      { value: undefined },
      { value: stale },
      { reason: expect.any(StoreException) },
      { value: { reason: 'limit-exceeded' } },
      { value: undefined },
    ]);
    expect(ids(await db.store.listRuns({ tenantId: null, limit: 9 }))).toEqual(['e', 'a']);
  });

  test.each([
    ['is stale', step('x', 3, {}, { replaces: 'another' }), { value: stale }],
    [
      'meets a conflict',
      step('x', 2, { conversationKey: 'held' }),
      { value: { reason: 'conversation-taken', runId: 'holder' } },
    ],
    ['fails', step('x', 2, {}, { evidence: null }), { reason: expect.any(StoreException) }],
  ])('lands a crowd of like commits, when one of them %s', async (_, odd, expected) => {
    const others = numbered(7);
    await db.store.commit(step('holder', 1, { conversationKey: 'held' }));
    await Promise.all([...others, 'x'].map((id) => db.store.commit(step(id, 1))));
    const crowd = others.map((id) => step(id, 2)).toSpliced(2, 0, odd);
    const results = await Promise.allSettled(crowd.map((commit) => db.store.commit(commit)));
    expect(results).toMatchObject(
      crowd.map((each) => (each === odd ? expected : { value: undefined })),
    );
    for (const id of others) expect((await db.store.loadRun(id)).journal).toHaveLength(2);
    expect((await db.store.loadRun('x')).journal).toHaveLength(1);
  });

  test('stores all that has changed, in a commit that keeps its lease', async () => {
    const fields = { wakeAt: 100, conversationKey: 'c' };
    await db.store.commit(step('a', 1, fields));
    for (const next of [step('a', 2, fields), step('a', 3, { wakeAt: 100 })]) {
      expect(await db.store.commit({ ...next, keepsLease: true })).toBeUndefined();
      expect(await db.store.findRun('a')).toEqual(next.run);
    }
  });

  test('refuses values that would not read back the same, without quoting them', async () => {
    for (const run of [{ tenantId: 'canary\0' }, { tenantId: 'canary\ud800' }, { wakeAt: 1.5 }]) {
      const error = await db.store.commit(step('a', 1, run)).catch((thrown) => thrown);
      expect(error).toBeInstanceOf(StoreException);
      expect(error.message).toContain(Object.keys(run)[0]);
      expect(error.message).not.toContain('canary');
    }
  });
}

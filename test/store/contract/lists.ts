import { expect, test } from '@jest/globals';
import type { TestDatabase } from '../databases.js';
import { approval, collect, ids, inbox, numbered, step } from '../records.js';

export function lists(db: TestDatabase) {
  const create = (runs: Record<string, object>) =>
    Promise.all(Object.entries(runs).map(([id, run]) => db.store.commit(step(id, 1, run))));

  test("pages through one tenant's runs in descending byte order", async () => {
    await create({
      a: { status: 'completed' },
      B: { status: 'suspended' },
      _: { status: 'completed' },
      c: { status: 'cancelled' },
      d: { tenantId: '' },
      e: { tenantId: 't' },
    });
    const list = async (query: object) =>
      ids(await db.store.listRuns({ tenantId: null, limit: 9, ...query }));
    expect(await list({})).toEqual(['c', 'a', '_', 'B']);
    expect(await list({ beforeId: 'c', limit: 2 })).toEqual(['a', '_']);
    expect(await list({ status: 'completed' })).toEqual(['a', '_']);
    expect(await list({ tenantId: '' })).toEqual(['d']);
    expect(await list({ tenantId: 't' })).toEqual(['e']);
  });

  test('finds due runs of the given operations, longest overdue first', async () => {
    const odd = 'a,"b\\}';
    await create({
      a: { wakeAt: 30 },
      b: { wakeAt: 20, operation: odd },
      c: { wakeAt: 10 },
      d: { wakeAt: 31 },
      e: { wakeAt: 1, operation: 'other' },
      f: {},
    });
    const operations = ['resolve', odd, 'resolve'];
    const due = async (query: object) =>
      ids(await db.store.dueRuns({ now: 30, limit: 9, ...query }));
    expect(await due({ operations })).toEqual(['c', 'b', 'a']);
    expect(await due({ operations, limit: 2 })).toEqual(['c', 'b']);
    expect(await due({ operations: [] })).toEqual([]);
    expect(await due({})).toEqual(['e', 'c', 'b', 'a']);
    const except = [...numbered(5000), 'c', 'e'];
    expect(await due({ except })).toEqual(['b', 'a']);
    expect(await due({ except, operations: ['resolve'], limit: 1 })).toEqual(['a']);
  });

  test('shows a viewer only the approvals that match', async () => {
    const openApprovals = [
      approval('a'),
      approval('B', { requesterId: null }),
      approval('c', { requesterId: 'bob', permission: 'other', expiresAt: 101 }),
      approval('d', { expiresAt: 100 }),
      approval('e', { tenantId: 't' }),
    ];
    await db.store.commit(step('a', 1, {}, { openApprovals }));
    const list = async (query: object) => ids(await db.store.listInbox(inbox(query)));
    const permissions = ['other', 'refund:approve', 'other'];
    expect(await list({})).toEqual(['B', 'a']);
    expect(await list({ permissions, exceptRequester: 'ann' })).toEqual(['B', 'c']);
    expect(await list({ permissions, afterId: 'B', limit: 1 })).toEqual(['a']);
    expect(await list({ tenantId: 't' })).toEqual(['e']);
    expect(await list({ tenantId: '' })).toEqual([]);
    expect(await list({ permissions: [] })).toEqual([]);
  });

  test('filters evidence by run, tenant and time', async () => {
    await create({
      a: { createdAt: 10, updatedAt: 20 },
      b: { createdAt: 30, updatedAt: 40, tenantId: 't' },
      c: {},
    });
    const versions = Array.from({ length: 11 }, (_, index) => step('c', index + 1));
    for (const commit of versions.slice(1)) await db.store.commit(commit);
    const read = async (query: object) =>
      (await collect(db.store.readEvidence(query))).map(({ run }) => run.id);
    expect(await collect(db.store.readEvidence({ runIds: ['c'] }))).toEqual([
      { run: versions[10].run, evidence: versions.map(({ evidence }) => evidence).join('') },
    ]);
    expect(await read({})).toEqual(['a', 'b', 'c']);
    expect(await read({ tenantId: null })).toEqual(['a', 'c']);
    expect(await read({ tenantId: 't' })).toEqual(['b']);
    expect(await read({ tenantId: 't', runIds: ['a'] })).toEqual([]);
    expect(await read({ from: 20, to: 30 })).toEqual(['a']);
    expect(await read({ from: 21, to: 31 })).toEqual(['b']);
  });

  test('exports across pages and long gaps, while commits go on', async () => {
    await db.sql(`with recursive n (i) as (select 10000 union all select i + 1 from n where i < 14500)
      insert into toolgate_runs (id, operation, tenant_id, owner, status, version, fence,
        evidence_count, evidence_head, mac, created_at, updated_at)
      select '' || i, 'o', case when i < 10120 or i > 14400 then 't' end, '', 'ready', 1, 1,
        0, '', '', 1, 1 from n`);
    const seen: string[] = [];
    for await (const { run } of db.store.readEvidence({ tenantId: 't' })) {
      if (seen.push(run.id) === 1) expect(await db.store.commit(step('z', 1))).toBeUndefined();
    }
    expect(seen).toHaveLength(220);
    expect(seen).toEqual([...new Set(seen)].sort());
  });

  test('tracks what checkpoints cover', async () => {
    await create({ a: {}, b: {}, c: { evidenceCount: 7 } });
    const waiting = async (afterId?: string, limit = 9) =>
      ids(await db.store.uncheckpointedRuns(afterId, limit));
    expect(await db.store.lastCheckpoint()).toBeUndefined();
    expect(await waiting('a', 1)).toEqual(['b']);
    const covered = await db.store.uncheckpointedRuns(undefined, 9);
    await db.store.commit(step('b', 2));
    expect(await db.store.addCheckpoint({ sequence: 1, text: 'one' }, covered)).toBe(true);
    expect(await waiting()).toEqual(['b']);
    const rival = { sequence: 1, text: 'rival' };
    expect(await db.store.addCheckpoint(rival, [{ id: 'b', evidenceCount: 2 }])).toBe(false);
    expect(await waiting()).toEqual(['b']);
    expect(await db.store.lastCheckpoint()).toEqual({ sequence: 1, text: 'one' });
  });

  test('reads every checkpoint in order', async () => {
    const all = numbered(100).map((text, index) => ({ sequence: index + 1, text }));
    await Promise.all(all.map((checkpoint) => db.store.addCheckpoint(checkpoint, [])));
    expect(await collect(db.store.readCheckpoints())).toEqual(all);
    expect(await db.store.lastCheckpoint()).toEqual(all[99]);
  });

  test('never changes a setting', async () => {
    await db.store.addSetting('key', 'first');
    await db.store.addSetting('key', 'second');
    expect([...(await db.store.readSettings())]).toEqual([['key', 'first']]);
  });
}

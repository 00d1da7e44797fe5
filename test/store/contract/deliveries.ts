import { beforeEach, expect, test } from '@jest/globals';
import type { TestDatabase } from '../databases.js';
import { bytes, ended, ids, numbered, step } from '../records.js';

const DAY = 24 * 3_600_000;
const slack = { name: 'slack', key: 's', types: ['asked', 'done'] };
const mail = { name: 'mail', key: 'm', types: ['asked'] };
const event = (id: string, type = 'asked', dueAt = 10) => ({ id, type, dueAt, sealed: bytes(id) });

export function deliveries(db: TestDatabase) {
  const add = (runId: string, addEvents: object[], run = {}) =>
    db.store.commit(step(runId, 1, { updatedAt: 5, ...run }, { addEvents }));
  const move = async (id: string, dueAt: number | null) =>
    db.store.deliveries.move(await db.store.deliveries.find(id), {
      attempts: 1,
      dueAt,
      error: 'E',
    });
  const stuck = async (query = {}) =>
    ids(
      await db.store.deliveries.listUndelivered({
        tenantId: null,
        unheardSince: 0,
        limit: 9,
        ...query,
      }),
    );
  beforeEach(async () => {
    for (const listener of [slack, mail]) await db.store.deliveries.saveListener(listener, 1, 0);
  });

  test('a commit makes one for each listener of the type, and a refused commit none', async () => {
    const { deliveries } = db.store;
    await add('a', [event('a1'), event('a2', 'done'), event('a3', 'other')], { tenantId: 't' });
    expect(await add('a', [event('a4')])).toEqual({ reason: 'stale' });

    expect(await db.count('toolgate_deliveries')).toBe(3);
    expect(ids(await deliveries.next(slack, 'a'))).toEqual(['a1_s', 'a2_s']);
    const [{ sealed, ...record }] = await deliveries.next(mail, 'a');
    expect(Buffer.from(sealed).toString()).toBe('a1');
    // prettier-ignore
    expect(record).toEqual({ id: 'a1_m', eventId: 'a1', runId: 'a', tenantId: 't', listener: 'mail', type: 'asked', createdAt: 5, attempts: 0, dueAt: 10, error: null });
  });

  test('a commit is refused if an event that it leaves out has a listener', async () => {
    const commit = (version: number, ...unlessHeard: string[]) =>
      db.store.commit(step('a', version, {}, { unlessHeard, unlessPaused: ['refund'] }));
    for (const version of [1, 2]) {
      expect(await commit(version, 'other', 'done')).toEqual({ reason: 'heard' });
      expect(await commit(version, 'other')).toBeUndefined();
      expect(await commit(version, 'done')).toEqual({ reason: 'stale' });
    }
    await db.store.deliveries.removeListener('slack');
    expect(await commit(3, 'done')).toBeUndefined();
    expect(await db.count('toolgate_journal')).toBe(3);
  });

  test('a run is due only when the first of its queue is', async () => {
    const { deliveries } = db.store;
    await add('a', [event('a1'), event('a2', 'done')]);
    await add('b', [event('b1', 'asked', 8)]);
    expect(await deliveries.dueRuns(slack, 7, 9)).toEqual([]);
    expect(await deliveries.dueRuns(slack, 10, 9)).toEqual(['b', 'a']);
    expect(await deliveries.dueRuns(slack, 10, 1)).toEqual(['b']);

    await move('a1_s', 99);
    expect(await deliveries.dueRuns(slack, 10, 9)).toEqual(['b']);
    expect(await deliveries.dueRuns(mail, 10, 9)).toEqual(['b', 'a']);
    expect(await deliveries.dueRuns({ ...slack, types: ['done'] }, 10, 9)).toEqual(['a']);

    await move('a1_s', null);
    await deliveries.remove('b1_s');
    expect(await deliveries.dueRuns(slack, 10, 9)).toEqual(['a']);
    expect(ids(await deliveries.next(slack, 'a'))).toEqual(['a2_s']);
  });

  test('one of many racing moves lands', async () => {
    await add('a', [event('a1')]);
    const stores = [db.store, await db.connect()];
    const found = await db.store.deliveries.find('a1_s');
    const moves = numbered(20).map((error, index) =>
      stores[index % 2].deliveries.move(found, { attempts: 1, dueAt: 10, error }),
    );
    expect((await Promise.all(moves)).filter(Boolean)).toHaveLength(1);
  });

  test('lists those given up or unheard, which a commit can retry, discard or give up', async () => {
    await add('a', [event('a1'), event('a2', 'done')]);
    await add('b', [event('b1', 'done')], { tenantId: 't' });
    for (const id of ['a1_s', 'a2_s', 'b1_s']) await move(id, null);
    expect(await stuck()).toEqual(['a1_s', 'a2_s']);
    expect(await stuck({ afterId: 'a1_s' })).toEqual(['a2_s']);
    expect(await stuck({ tenantId: 't' })).toEqual(['b1_s']);

    const changes = { retryDeliveries: ['a1_s'], discardDeliveries: ['a2_s'] };
    await db.store.commit(step('a', 2, { updatedAt: 50 }, changes));
    expect(await db.store.deliveries.findOf('slack', 9)).toHaveLength(2);
    expect(await db.store.deliveries.find('a1_s')).toMatchObject({
      attempts: 0,
      dueAt: 50,
      error: null,
    });
    await db.store.deliveries.saveListener(slack, 60, 0);
    expect(await stuck({ unheardSince: 60 })).toEqual(['a1_m']);

    await db.store.commit(step('a', 3, {}, { failDeliveries: [{ id: 'a1_s', error: 'F' }] }));
    expect(await db.store.deliveries.find('a1_s')).toMatchObject({ dueAt: null, error: 'F' });
  });

  test('a type that a listener no longer has goes once no process has had it', async () => {
    const { deliveries } = db.store;
    await add('a', [event('a1'), event('a2', 'done')]);
    await deliveries.saveListener({ ...slack, types: ['asked'] }, 9, 1);
    expect(await deliveries.findOf('slack', 9)).toHaveLength(2);
    await deliveries.saveListener({ ...slack, types: ['asked'] }, 9, 2);
    expect(ids(await deliveries.findOf('slack', 9))).toEqual(['a1_s']);
    await deliveries.removeListener('slack');
    await add('b', [event('b1'), event('b2', 'done')]);
    expect(await db.count('toolgate_deliveries')).toBe(3);
  });

  test('pruning drops old ones that are stuck, and listeners that are long gone', async () => {
    const { deliveries } = db.store;
    await add('a', [event('a1'), event('a2', 'done')]);
    await move('a2_s', null);
    await db.store.prune(5, DAY);
    expect(await db.count('toolgate_deliveries')).toBe(3);
    await db.store.prune(6, DAY);
    expect(await db.count('toolgate_deliveries')).toBe(2);

    await deliveries.saveListener(slack, 31 * DAY, 0);
    await db.store.prune(6, 31 * DAY);
    expect(await deliveries.findOf('mail', 9)).toEqual([]);
    expect(await deliveries.findOf('slack', 9)).toHaveLength(1);
    expect(await db.count('toolgate_listeners')).toBe(2);
  });

  test("erasure drops those of the owner's ended runs", async () => {
    await add('a', [event('a1', 'done')], ended(1));
    await db.store.prune(2, 2);
    await add('b', [event('b1', 'done')]);
    await add('c', [event('c1', 'done')], ended(1, { owner: 'other' }));
    await db.store.erase('owner');
    expect(ids(await db.store.deliveries.findOf('slack', 9)).sort()).toEqual(['b1_s', 'c1_s']);
  });
}

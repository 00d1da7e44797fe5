import { expect, test } from '@jest/globals';
import type { RunQuery } from '#core';
import type { TestDatabase } from '../databases.js';
import { ids, runId, step } from '../records.js';

export function search(db: TestDatabase) {
  const find = async (query: Partial<RunQuery>) =>
    ids(await db.store.listRuns({ tenantId: null, limit: 9, ...query }));

  test('finds what a look at every run would find, whatever is combined', async () => {
    let seed = 17;
    const below = (n: number) => (seed = (seed * 48271) % 2147483647) % n;
    const pick = <T>(...choices: T[]) => choices[below(choices.length)];
    const maybe = <T>(value: T) => pick(value, undefined);
    const [TOOLS, OPERATIONS] = [
      ['a', 'ab', 'b', 'c', 'd"', 'e'],
      ['x', 'y', 'x y'],
    ];
    const status = () => pick('completed', 'failed', 'suspended', 'interrupted' as const);

    const runs = [];
    const commits = Array.from({ length: 120 }, (_, n) => {
      const tenantId = pick(null, null, 't');
      const fields = { tenantId, owner: pick('x', 'y', 'z'), status: status() };
      const listUnder = n % 4 === 0 ? TOOLS.filter(() => below(3) > 0) : [pick(...TOOLS)];
      const commit = step(
        runId(n),
        1,
        { ...fields, operation: pick(...OPERATIONS) },
        { listUnder },
      );
      runs.unshift({ ...commit.run, tools: listUnder });
      return commit;
    });
    await Promise.all(commits.map((commit) => db.store.commit(commit)));

    let hits = 0;
    for (let n = 0; n < 60; n++) {
      const tenantId = pick(null, null, 't');
      const query = {
        tenantId,
        owner: maybe(pick('x', 'y', 'z')),
        status: maybe(status()),
        operations: maybe([pick(...OPERATIONS), pick(...OPERATIONS)]),
        tools: maybe([pick(...TOOLS), pick(...TOOLS)]),
        fromId: maybe(runId(below(50))),
        beforeId: maybe(runId(60 + below(60))),
        limit: pick(1, 3, 50),
      } as RunQuery;
      const expected = runs.filter(
        (run) =>
          run.tenantId === tenantId &&
          run.owner === (query.owner ?? run.owner) &&
          run.status === (query.status ?? run.status) &&
          (query.operations?.includes(run.operation) ?? true) &&
          (query.tools?.some((tool) => run.tools.includes(tool)) ?? true) &&
          run.id >= (query.fromId ?? '') &&
          run.id < (query.beforeId ?? 'z'),
      );
      expect([query, await find(query)]).toEqual([query, ids(expected).slice(0, query.limit)]);
      hits += Number(expected.length > 0);
    }
    expect(hits).toBeGreaterThan(40);
  });

  test('follows a run from status to status, and keeps one listing of it', async () => {
    const id = runId(1);
    const where = async (tool: string) => {
      const statuses = ['running', 'suspended', 'ready', 'completed'] as const;
      const found = await Promise.all(statuses.map((status) => find({ status, tools: [tool] })));
      return statuses.filter((_, index) => found[index].length > 0);
    };
    await db.store.commit(step(id, 1));
    expect(await where('a')).toEqual(['running']);
    await db.store.commit(step(id, 2, { status: 'suspended' }, { listUnder: ['a'] }));
    expect([await where('a'), await where('b')]).toEqual([['suspended'], []]);
    const stale = step(id, 2, { status: 'completed' }, { unlist: true, listUnder: ['b'] });
    expect(await db.store.commit(stale)).toEqual({ reason: 'stale' });
    await db.store.commit(step(id, 3, { status: 'ready' }, { unlist: true, listUnder: ['a'] }));
    expect([await where('a'), await where('b')]).toEqual([['ready'], []]);
    await db.store.commit(step(id, 4, { fence: 4 }, { unlist: true }));
    await db.store.commit(step(id, 5, { status: 'completed' }, { listUnder: ['a', 'b'] }));
    expect([await where('a'), await where('b')]).toEqual([['completed'], ['completed']]);
    expect(await db.count('toolgate_listings')).toBe(1);
  });
}

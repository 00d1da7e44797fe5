import type { RunQuery, Store } from '#core';
import { copiesOf } from '../support/copies.js';
import { runId, step } from './records.js';

/** One old run of a rare kind, and thousands in which each value is common but some never meet. */
export async function storeCrowd(
  store: Store,
  execute: (sql: string) => unknown,
  database: 'sqlite' | 'postgres',
) {
  const runs = [
    ['ann', 'resolve', 'completed', 'lookup'],
    ['bot', 'sync', 'failed', 'refund'],
    ['ann', 'sync', 'completed', 'refund'],
    ['eve', 'rare', 'cancelled', 'rare'],
  ];
  for (const [index, [owner, operation, status, tool]] of runs.entries()) {
    const run = { owner, operation, status, endedAt: 1 };
    await store.commit(step(runId(index), 1, run, { listUnder: [tool] }));
  }
  await execute(copiesOf([0, 1, 2].map(runId), { count: 1500, time: '00000001-0000', database }));
}

const searches: [Partial<RunQuery>, number][] = [
  [{}, 5],
  [{ owner: 'ann' }, 5],
  [{ owner: 'eve' }, 1],
  [{ owner: 'nobody' }, 0],
  [{ tools: ['refund'] }, 5],
  [{ tools: ['rare'] }, 1],
  [{ operations: ['rare'] }, 1],
  [{ tools: ['refund'], operations: ['resolve'] }, 0],
  [{ tools: ['lookup'], status: 'failed' }, 0],
  [{ tools: ['lookup'], owner: 'bot' }, 0],
  [{ owner: 'bot', status: 'completed' }, 0],
  [{ owner: 'bot', operations: ['resolve'] }, 0],
  [{ owner: 'ann', operations: ['sync'], status: 'completed', tools: ['refund'] }, 5],
  [{ tools: ['refund'], beforeId: runId(9) }, 2],
  [{ owner: 'bot', fromId: runId(2), beforeId: runId(9) }, 0],
  [{ fromId: runId(1), beforeId: runId(9) }, 3],
  [{ tenantId: 'other', tools: ['refund'] }, 0],
];

/** Each search of that crowd, with the number of runs that it finds. */
export const CROWD_SEARCHES = searches.map(
  ([query, found]) => [{ tenantId: null, limit: 5, ...query }, found] as const,
);

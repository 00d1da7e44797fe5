import { expect } from '@jest/globals';
import pg from 'pg';
import type { Store } from '#core';
import { until } from '../support/desk.js';
import { queryPostgres } from '../support/postgres.js';
import { share, step, taking } from './records.js';

/** Has a store time out on a locked table, and expects no backend to go on waiting for it. */
export async function expectCancelled(store: Store, directUrl: string) {
  const rival = new pg.Client(directUrl);
  await rival.connect();
  try {
    await rival.query('begin; lock toolgate_runs');
    const calls = [
      store.findRun('a'),
      store.commit(step('a', 1)),
      store.commit(step('b', 1, {}, taking('b', share('k', 1, 1)))),
    ];
    await Promise.all(calls.map((call) => expect(call).rejects.toThrow(/ETIMEDOUT/)));
    const waiting = () => queryPostgres(directUrl, 'select from pg_locks where not granted');
    await until(async () => (await waiting()).length === 0);
  } finally {
    await rival.end();
  }
  expect(await store.commit(step('a', 1))).toBeUndefined();
}

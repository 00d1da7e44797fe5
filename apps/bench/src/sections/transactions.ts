import assert from 'node:assert/strict';
import { queryPostgres, startPostgres } from '../../../../test/support/postgres.js';
import { BATCHES, interleave, perOperation } from '../harness/measure.js';
import { spawn } from '../harness/remote.js';
import { table, target } from '../harness/report.js';
import type * as Worker from '../workers/transactions.js';

const ENTRANTS = [
  { label: 'Toolgate', module: 'toolgate' },
  { label: 'DBOS', module: 'dbos' },
  { label: 'a transaction alone, with no guarantee', module: 'bare' },
] as const;

const HEATS = [
  { concurrency: 1, warmUp: 1000, batch: 150 },
  { concurrency: 16, warmUp: 1000, batch: 480 },
];

/**
 * One insert through Drizzle, made exactly once: a run of one call, and a workflow of one
 * transaction. They share a PostgreSQL server with its default settings, so every commit that they
 * wait for is on disk. Each has one database for both its own state and the application's.
 */
export async function transactions(): Promise<void> {
  const server = await startPostgres();
  try {
    const runners = [];
    for (const { label, module } of ENTRANTS) {
      const url = await server.createDatabase();
      await queryPostgres(
        url,
        'create table payments (id serial primary key, order_id text not null, cents int not null)',
      );
      const process = spawn<typeof Worker>('workers/transactions.js');
      await process.open(module, url);
      runners.push({ label, url, process });
    }

    const results = [];
    for (const { concurrency, warmUp, batch } of HEATS) {
      for (const { process } of runners) await process.pay(warmUp, concurrency);
      const samples = await interleave(runners, ({ process }) => process.pay(batch, concurrency));
      results.push(
        samples.map((each) => ({
          perSecond: 1e6 / perOperation(each, 'wall'),
          cpu: perOperation(each, 'cpu'),
        })),
      );
    }

    const calls = HEATS.reduce((sum, { warmUp, batch }) => sum + warmUp + BATCHES * batch, 0);
    for (const { label, url, process } of runners) {
      await process.close();
      const count = 'select count(*)::int as rows, count(distinct order_id)::int as orders';
      const counted = await queryPostgres(url, `${count} from payments`);
      assert.deepEqual(counted, [{ rows: calls, orders: calls }], `${label} must pay each once.`);
    }

    const [alone, together] = [results[0]!, results[1]!];
    table(
      ['', 'calls per second', '16 at once', 'client CPU µs per call', 'CPU, 16 at once'],
      runners.map(({ label }, index) => [
        label,
        alone[index]!.perSecond,
        together[index]!.perSecond,
        alone[index]!.cpu,
        together[index]!.cpu,
      ]),
    );
    const [ours, theirs] = together;
    target("Calls per second over DBOS's, 16 at once", ours!.perSecond / theirs!.perSecond, {
      least: 2,
    });
  } finally {
    await server.stop();
  }
}

import { startPostgres } from '../../../../test/support/postgres.js';
import { toolgate } from '../contenders/index.js';
import { fieldOf, race, type Result } from '../harness/race.js';
import { table, target } from '../harness/report.js';
import { S } from '../model/synthetic.js';

/** Suspend, approve and resume, on a PostgreSQL server with its default settings. */
export async function approvals(): Promise<void> {
  const server = await startPostgres();
  try {
    const entrants = [
      toolgate('Toolgate', { tools: 'approved write', postgres: await server.createDatabase() }),
      {
        label: 'LangGraph',
        module: 'langgraph',
        options: { postgres: await server.createDatabase() },
      },
    ];
    const field = fieldOf(entrants);
    const alone = await race(field, { workload: S, warmUp: 600, batch: 15, rounds: 30 });
    const together = await race(field, {
      workload: S,
      warmUp: 800,
      batch: 96,
      rounds: 16,
      concurrency: 16,
    });
    table(
      ['', 'cycles per second', '16 at once', 'client CPU µs per cycle'],
      entrants.map(({ label }, index) => [
        label,
        1e6 / alone[index]!.wall,
        1e6 / together[index]!.wall,
        alone[index]!.cpu,
      ]),
    );
    const lead = ([ours, theirs]: Result[]) => theirs!.wall / ours!.wall;
    target("Cycles over LangGraph's, one at a time", lead(alone), { least: 2.5 });
    target("Cycles over LangGraph's, 16 at once", lead(together), { least: 4 });
  } finally {
    await server.stop();
  }
}

import { toolgate } from '../contenders/index.js';
import { fieldOf, race } from '../harness/race.js';
import { table } from '../harness/report.js';
import { HEATS } from './heats.js';

/** What it costs that a write's intent and outcome are on disk before the run goes on. */
export async function writes(): Promise<void> {
  const entrants = [toolgate('read-only tool'), toolgate('write tool', { tools: 'write' })];
  const field = fieldOf(entrants);
  const alone = await race(field, HEATS.S);
  const together = await race(field, { ...HEATS.S, batch: 320, rounds: 8, concurrency: 32 });
  table(
    ['S, µs per operation', 'CPU', 'elapsed', 'CPU, 32 at once', 'elapsed, 32 at once'],
    entrants.map(({ label }, index) => [
      label,
      ...[alone, together].flatMap((results) => [results[index]!.cpu, results[index]!.wall]),
    ]),
  );
}

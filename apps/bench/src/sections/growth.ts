import { BARE, toolgate } from '../contenders/index.js';
import { fieldOf, race, type Result } from '../harness/race.js';
import { table, target } from '../harness/report.js';
import { M } from '../model/synthetic.js';

const BASE = { ...M, rounds: 10, callsPerRound: 1, resultBytes: 4096 };

/** Every request repeats the history, so ten times the steps send far more than ten times the bytes. */
export async function growth(): Promise<void> {
  const field = fieldOf([toolgate(), BARE]);
  const base = await race(field, { workload: BASE, warmUp: 200, batch: 20 });
  const grown: Record<string, Result[]> = {
    '100 steps': await race(field, { workload: { ...BASE, rounds: 100 }, warmUp: 2, batch: 2 }),
    '40 KB results': await race(field, {
      workload: { ...BASE, resultBytes: 40_960 },
      warmUp: 5,
      batch: 5,
    }),
  };
  table(
    ['Per operation', 'KB sent', 'Toolgate, CPU µs', 'bare loop, CPU µs'],
    Object.entries({ '10 steps, 4 KB results': base, ...grown }).map(([name, [ours, bare]]) => [
      name,
      ours!.bytesSent / 1024,
      ours!.cpu,
      bare!.cpu,
    ]),
  );
  const perByte = ([ours]: Result[]) => ours!.cpu / ours!.bytesSent;
  for (const [name, results] of Object.entries(grown)) {
    target(`CPU per byte sent with ${name}, over before`, perByte(results) / perByte(base), {
      most: 1,
    });
  }
}

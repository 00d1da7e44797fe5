import { BARE, PEERS, toolgate } from '../contenders/index.js';
import { fieldOf, race, type Result } from '../harness/race.js';
import { table, target } from '../harness/report.js';
import { HEATS } from './heats.js';

/** One operation at a time, against a model that answers at once. */
export async function loop(): Promise<void> {
  const entrants = [toolgate(), BARE, ...PEERS];
  const field = fieldOf(entrants);
  const heats: Result[][] = [];
  for (const heat of Object.values(HEATS)) heats.push(await race(field, heat));

  const names = Object.keys(HEATS);
  const rows = (cell: (result: Result) => number) =>
    entrants.map(({ label }, index) => [label, ...heats.map((heat) => cell(heat[index]!))]);
  table(
    ['CPU µs per operation', ...names],
    rows(({ cpu }) => cpu),
  );
  table(
    ['KB sent per operation', ...names],
    rows(({ bytesSent }) => bytesSent / 1024),
  );
  for (const [index, [ours, , ...theirs]] of heats.entries()) {
    const ratio = ours!.cpu / Math.min(...theirs.map(({ cpu }) => cpu));
    target(`${names[index]}, over the fastest peer`, ratio, { most: 1 });
  }
}

import { BARE, PEERS, toolgate, type Entrant } from '../contenders/index.js';
import { fieldOf, race, type Result } from '../harness/race.js';
import { figure, table, target } from '../harness/report.js';
import { HEATS } from './heats.js';

/** Races Toolgate and the peers through every scenario. Gives its CPU over the fastest peer's. */
async function compare(peers: readonly Entrant[]): Promise<[scenario: string, ratio: number][]> {
  const entrants = [toolgate(), BARE, ...peers];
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
  return heats.map(([ours, , ...theirs], index) => [
    names[index]!,
    ours!.cpu / Math.min(...theirs.map(({ cpu }) => cpu)),
  ]);
}

export async function loop(): Promise<void> {
  for (const [name, ratio] of await compare(PEERS)) {
    target(`${name}, over the fastest peer`, ratio, { most: 0.5 });
  }
}

export async function transport(): Promise<void> {
  const peers = PEERS.map((peer) => ({ ...peer, leanTransport: true }));
  for (const [name, ratio] of await compare(peers)) {
    console.log(`- ${name}, over the fastest peer on Toolgate's transport: ${figure(ratio)}`);
  }
}

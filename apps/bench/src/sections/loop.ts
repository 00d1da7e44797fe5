import {
  AI_SDK_WRAPPED,
  BARE,
  PEERS,
  RUN_TOOLS,
  toolgate,
  type Entrant,
} from '../contenders/index.js';
import { fieldOf, race, type Heat, type Result } from '../harness/race.js';
import { figure, table, target } from '../harness/report.js';
import { HEATS } from './heats.js';

/** Races Toolgate and the peers through scenarios. Gives its CPU over the fastest peer's. */
async function compare(
  peers: readonly Entrant[],
  scenarios: Record<string, Heat> = HEATS,
): Promise<[scenario: string, ratio: number][]> {
  const entrants = [toolgate(), BARE, ...peers];
  const field = fieldOf(entrants);
  const heats: Result[][] = [];
  for (const heat of Object.values(scenarios)) heats.push(await race(field, heat));

  const names = Object.keys(scenarios);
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

/** As on a busy server, where runs share commits and the process never sleeps. */
export async function concurrent(): Promise<void> {
  const scenarios = {
    S: { ...HEATS.S, warmUp: 3200, batch: 320, concurrency: 32 },
    M: { ...HEATS.M, warmUp: 320, batch: 64, concurrency: 32 },
  };
  for (const [name, ratio] of await compare([RUN_TOOLS, AI_SDK_WRAPPED], scenarios)) {
    console.log(`- ${name}, 32 at once, over the fastest peer: ${figure(ratio)}`);
  }
}

export async function transport(): Promise<void> {
  const peers = PEERS.map((peer) => ({ ...peer, leanTransport: true }));
  for (const [name, ratio] of await compare(peers)) {
    console.log(`- ${name}, over the fastest peer on bare undici: ${figure(ratio)}`);
  }
}

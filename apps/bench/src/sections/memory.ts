import { AI_SDK_WRAPPED, RUN_TOOLS, toolgate } from '../contenders/index.js';
import { fieldOf } from '../harness/race.js';
import { spawn } from '../harness/remote.js';
import { table, target } from '../harness/report.js';
import { S } from '../model/synthetic.js';
import type * as StoredRuns from '../workers/stored-runs.js';

const IN_FLIGHT = 1000;
const SUSPENDED = 20_000;
const STRETCH = 20_000;

/** Each operation has run its tool, and waits for the model's answer on a new connection. */
async function inFlight(): Promise<void> {
  const { server, runners } = fieldOf([toolgate(), RUN_TOOLS, AI_SDK_WRAPPED]);
  const url = await server.play(S);
  const rows: [string, number, number][] = [];
  for (const { entrant, process } of runners) {
    await process.open(entrant, S, url);
    await process.play(500);
    const before = await process.liveMemory();
    const allWaiting = server.hold(IN_FLIGHT);
    const playing = process.startAll(IN_FLIGHT);
    await Promise.race([allWaiting, playing]);
    const during = await process.liveMemory();
    await server.release();
    await playing;
    const each = (key: 'heap' | 'buffers') => (during[key] - before[key]) / IN_FLIGHT / 1024;
    rows.push([entrant.label, each('heap'), each('buffers')]);
  }
  table(['KB per operation in flight', 'heap', 'buffers'], rows);
  target('KB of heap per operation in flight', rows[0]![1], { most: 25 });
}

async function suspended(): Promise<void> {
  const { server } = fieldOf([]);
  const runs = spawn<typeof StoredRuns>('workers/stored-runs.js');
  await runs.open(await server.play(S));
  await runs.abandon(SUSPENDED);
  const before = await runs.liveMemory();
  await runs.abandon(SUSPENDED);
  const after = await runs.liveMemory();
  // Less than the smallest object, so nothing of a run can be there.
  target('Bytes of heap per suspended run', (after.heap - before.heap) / SUSPENDED, { most: 16 });
}

async function longRun(): Promise<void> {
  const { server, runners } = fieldOf([toolgate()]);
  const { entrant, process } = runners[0]!;
  await process.open(entrant, S, await server.play(S));
  const heaps: number[] = [];
  for (let stretch = 0; stretch <= 100_000 / STRETCH; stretch++) {
    await process.play(STRETCH, 32);
    heaps.push((await process.liveMemory()).heap);
  }
  target(
    'Bytes of heap gained per operation, over 100,000',
    (heaps.at(-1)! - heaps[0]!) / 100_000,
    {
      most: 16,
    },
  );
  console.log();
  table(
    ['Operations after the warm-up', ...heaps.map((_, index) => String(index * STRETCH))],
    [['heap, MB', ...heaps.map((heap) => heap / 2 ** 20)]],
  );
}

export async function memory(): Promise<void> {
  await inFlight();
  await suspended();
  await longRun();
}

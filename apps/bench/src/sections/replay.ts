import { startPostgres } from '../../../../test/support/postgres.js';
import { perOperation } from '../harness/measure.js';
import { spawn } from '../harness/remote.js';
import { table, target } from '../harness/report.js';
import { scratchFile } from '../harness/scratch.js';
import type * as Replay from '../workers/replay.js';

const SIZES = [1000, 10_000] as const;
const REPLAYS = 5;

/** The store grows to each size in one process, and another replays it, as the command would. */
async function measure(name: string, store: Replay.Location) {
  const writer = spawn<typeof Replay>('workers/replay.js');
  const rows = [];
  let stored = 0;
  await writer.open(store);
  for (const size of SIZES) {
    await writer.makeCalls(size - stored);
    stored = size;
    const reader = spawn<typeof Replay>('workers/replay.js');
    await reader.open(store);
    const samples = [];
    // The first replays of a small store would otherwise be mostly the compiler's work.
    for (let calls = 0; calls < SIZES[1]; calls += size) await reader.replay(size);
    for (let round = 0; round < REPLAYS; round++) samples.push(await reader.replay(size));
    const [cpu, wall] = [perOperation(samples, 'cpu'), perOperation(samples, 'wall')];
    rows.push({ name, size, cpu, wall, kib: (await reader.peakMemory()) / 1024 });
    await reader.close();
  }
  await writer.close();
  return rows;
}

export async function replay(): Promise<void> {
  const measured = [await measure('SQLite', { sqlite: scratchFile('replay.db') })];
  const server = await startPostgres({ fsync: 'off' });
  try {
    measured.push(await measure('PostgreSQL', { postgres: await server.createDatabase() }));
  } finally {
    await server.stop();
  }
  table(
    ['Store', 'Calls', 'CPU µs a call', 'Elapsed µs a call', 'Peak live KiB'],
    measured.flat().map(({ name, size, cpu, wall, kib }) => [name, size, cpu, wall, kib]),
  );
  for (const [small, large] of measured)
    target(`${small!.name}, CPU a call, large to small`, large!.cpu / small!.cpu, { most: 1.5 });
}

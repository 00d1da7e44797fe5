import type { Entrant } from '../contenders/index.js';
import type * as ModelServer from '../model/server.js';
import type { Workload } from '../model/workload.js';
import type * as LoopWorker from '../workers/loop.js';
import { interleave, perOperation } from './measure.js';
import { spawn, type Remote } from './remote.js';

export interface Runner {
  readonly entrant: Entrant;
  readonly process: Remote<typeof LoopWorker>;
}

/** A model server, and a process for each entrant. */
export interface Field {
  readonly server: Remote<typeof ModelServer>;
  readonly runners: readonly Runner[];
}

/** One scenario, and how much of it is played. The counts are of conversations. */
export interface Heat {
  readonly workload: Workload;
  readonly warmUp: number;
  readonly batch: number;
  readonly rounds?: number;
  readonly concurrency?: number;
  /** How long each tool takes. */
  readonly toolMs?: number;
}

/** What one operation costs an entrant. Times are in microseconds. */
export interface Result {
  readonly cpu: number;
  readonly wall: number;
  readonly bytesSent: number;
}

export function fieldOf(entrants: readonly Entrant[], env?: NodeJS.ProcessEnv): Field {
  return {
    server: spawn('model/server.js'),
    runners: entrants.map((entrant) => ({ entrant, process: spawn('workers/loop.js', env) })),
  };
}

/** Has every runner play a scenario, in interleaved batches. */
export async function race({ server, runners }: Field, heat: Heat): Promise<Result[]> {
  const { workload, concurrency } = heat;
  const url = await server.play(workload);
  let warmUpOperations = 0;
  for (const { entrant, process } of runners) {
    await process.open(entrant, workload, url, heat.toolMs);
    warmUpOperations = (await process.play(heat.warmUp, concurrency)).operations;
  }
  await server.takeBytesReceived();
  const batches = await interleave(
    runners,
    async ({ process }) => ({
      ...(await process.play(heat.batch, concurrency)),
      bytes: await server.takeBytesReceived(),
    }),
    heat.rounds,
  );

  const results: Result[] = [];
  for (const [index, samples] of batches.entries()) {
    const total = (key: 'operations' | 'bytes' | 'cpu') =>
      samples.reduce((sum, s) => sum + s[key], 0);
    // Periodic work counts too: in the batches that it falls in, or in the shutdown, which does it all.
    const deferred = await runners[index]!.process.close();
    results.push({
      cpu: total('cpu') / total('operations') + deferred / (warmUpOperations + total('operations')),
      wall: perOperation(samples, 'wall'),
      bytesSent: total('bytes') / total('operations'),
    });
  }
  return results;
}

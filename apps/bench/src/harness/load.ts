import type { Manner } from '../model/server.js';
import type { Workload } from '../model/workload.js';
import { interleave, median } from './measure.js';
import type { Field } from './race.js';

export const IN_FLIGHT = 400;
const THINK_MS = [200, 600] as const;

/** One scenario under load. The counts are of conversations. */
export interface Load {
  readonly workload: Workload;
  /** Played against a model that answers at once, so that the code is compiled. */
  readonly warmUp: number;
  readonly batch: number;
  readonly rounds: number;
  readonly streamed?: boolean;
  readonly tls?: Manner['tls'];
  readonly afterWarmUp?: () => Promise<void>;
}

export interface Loaded {
  /** Microseconds per operation. */
  readonly cpu: number;
  readonly medianMs: number;
  readonly operations: number;
}

/**
 * Has every runner carry a load in turns. All the CPU of its process counts, from the end of the
 * warm-up to the end of its shutdown, so that no periodic work is missed.
 */
export async function carry({ server, runners }: Field, load: Load): Promise<Loaded[]> {
  const { workload, streamed, tls } = load;
  const pace = { spreadMs: THINK_MS[1], streamed };
  const url = await server.play(workload, { tls });
  for (const { entrant, process } of runners) {
    await process.open(entrant, workload, url);
    await process.play(load.warmUp, 8, { streamed });
    // This opens the connections.
    await process.play(IN_FLIGHT, IN_FLIGHT, { streamed });
  }
  await server.slowDown(THINK_MS);
  await load.afterWarmUp?.();
  const before = await Promise.all(runners.map(({ process }) => process.cpuSoFar()));
  const batches = await interleave(
    runners,
    ({ process }) => process.play(load.batch, IN_FLIGHT, pace),
    load.rounds,
  );

  const results: Loaded[] = [];
  for (const [index, { process }] of runners.entries()) {
    await process.close();
    const durations = batches[index]!.flatMap((batch) => batch.durations);
    const cpu = ((await process.cpuSoFar()) - before[index]!) / durations.length;
    results.push({ cpu, medianMs: median(durations), operations: durations.length });
  }
  return results;
}

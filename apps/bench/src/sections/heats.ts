import type { Heat } from '../harness/race.js';
import { L, M, S } from '../model/synthetic.js';

/** Many short turns spread a shared machine's noise evenly. */
export const HEATS = {
  S: { workload: S, warmUp: 3000, batch: 40, rounds: 40 },
  M: { workload: M, warmUp: 300, batch: 8, rounds: 40 },
  L: { workload: L, warmUp: 15, batch: 1, rounds: 30 },
  // The batches are the whole corpus, twice.
  airline: { workload: 'airline', warmUp: 152, batch: 8, rounds: 38 },
} satisfies Record<string, Heat>;

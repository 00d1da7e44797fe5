import type { Heat } from '../harness/race.js';
import { L, M, S } from '../model/synthetic.js';

export const HEATS = {
  S: { workload: S, warmUp: 800, batch: 100 },
  M: { workload: M, warmUp: 60, batch: 20 },
  L: { workload: L, warmUp: 6, batch: 3 },
  // Eight batches of 19 are the whole corpus.
  airline: { workload: 'airline', warmUp: 19, batch: 19 },
} satisfies Record<string, Heat>;

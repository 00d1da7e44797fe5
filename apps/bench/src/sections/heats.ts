import type { Heat } from '../harness/race.js';
import { L, M, S } from '../model/synthetic.js';

export const HEATS = {
  S: { workload: S, warmUp: 2000, batch: 100 },
  M: { workload: M, warmUp: 150, batch: 20 },
  L: { workload: L, warmUp: 10, batch: 3 },
  // Eight batches of 19 are the whole corpus.
  airline: { workload: 'airline', warmUp: 57, batch: 19 },
} satisfies Record<string, Heat>;

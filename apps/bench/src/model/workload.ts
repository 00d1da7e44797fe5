import { airline } from './airline.js';
import type { Scenario } from './scenario.js';
import { synthetic, type Shape } from './synthetic.js';

/** Names a scenario, so that each process can build it for itself. */
export type Workload = Shape | 'airline';

export const scenarioOf = (workload: Workload): Scenario =>
  workload === 'airline' ? airline() : synthetic(workload);

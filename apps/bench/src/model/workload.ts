import { airline } from './airline.js';
import { refunds } from './refunds.js';
import type { Scenario } from './scenario.js';
import { synthetic, type Shape } from './synthetic.js';

const NAMED = { airline, refunds };

/** Names a scenario, so that each process can build it for itself. */
export type Workload = Shape | keyof typeof NAMED;

export const scenarioOf = (workload: Workload): Scenario =>
  typeof workload === 'string' ? NAMED[workload]() : synthetic(workload);

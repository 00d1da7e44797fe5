import { toolgate } from '../contenders/index.js';
import { fieldOf, race } from '../harness/race.js';
import { target } from '../harness/report.js';
import { S } from '../model/synthetic.js';

const TOOL_MS = 25;

/** The whole operation is timed, with both of its model requests. */
export async function parallel(): Promise<void> {
  const field = fieldOf([toolgate()]);
  const workload = { ...S, tools: 8, callsPerRound: 8 };
  await race(field, { workload, warmUp: 200, batch: 10 });
  const [result] = await race(field, { workload, warmUp: 5, batch: 5, toolMs: TOOL_MS });
  target(`8 reads of ${TOOL_MS} ms, over one`, result!.wall / 1000 / TOOL_MS, { most: 1.2 });
}

import type { Setup } from '../contenders/contender.js';
import { synthetic, type Shape } from '../model/synthetic.js';

/** A made-up scenario, with its one turn and a call that suits its first tool. */
export function fixtureOf(shape: Shape, url: string) {
  const scenario = synthetic(shape);
  const turn = scenario.conversations[0]![0]!;
  const call = turn.replies[0]!.calls[0]!;
  const setup: Setup = { scenario, url, runTool: async () => call.result };
  return { setup, turn, call };
}

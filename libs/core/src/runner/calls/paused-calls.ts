import { deny } from '../../contracts/reason-codes.js';
import { factsOf, type Tool } from '../../declare/tool.js';
import { refuseCall } from '../../journal/transitions.js';
import { pausedAmong } from '../../policy/pauses.js';
import { isIn, writeOf, type Call } from '../../state/call-state.js';
import { aboutCall } from '../../state/describe.js';
import { waitsOutPause } from '../../state/pause-state.js';
import type { LeasedRun } from '../leased-run.js';
import { EXECUTION } from './review-call.js';

const UNAVAILABLE =
  'This tool is temporarily unavailable, so this call did not run and nothing was changed. ' +
  'Do not work around it. Say that it can be asked for again later.';

/** The batch's writes that have yet to start. */
function openWrites(run: LeasedRun): { call: Call; tool: Tool }[] {
  const open: { call: Call; tool: Tool }[] = [];
  for (const call of run.state.batch) {
    const tool = isIn(call, 'proposed', 'cleared') && run.toolOf(call);
    if (tool && tool.writes) open.push({ call, tool });
  }
  return open;
}

/**
 * The tools that must not be paused if a write is to start. The first write of a batch answers for
 * the rest, so that no debit is made while its credit is paused.
 */
export function toolsAtStake(run: LeasedRun, { lineage }: Tool): string[] {
  const { batch } = run.state;
  if (batch.length === 1 || batch.some(writeOf)) return [lineage.storedAs];
  return [...new Set(openWrites(run).map(({ tool }) => tool.lineage.storedAs))];
}

/** The tools that must not be paused if people are to be asked about the batch. */
export function toolsBeforeAsking(run: LeasedRun): string[] | undefined {
  const tools = waitsOutPause(run.state) ? [] : openWrites(run);
  return tools.length > 0 ? tools.map(({ tool }) => tool.lineage.storedAs) : undefined;
}

/** For when there is no commit to carry the question. */
export async function findPaused({ context, journal }: LeasedRun, tools: readonly string[]) {
  const { tenantId } = journal.record;
  return pausedAmong(await context.store.listPauses(tenantId), { tenantId, tools });
}

/** Makes a call wait until none of these tools is paused. */
export function waitForPause(run: LeasedRun, call: Call, tools: readonly string[]): void {
  const tool = run.toolOf(call);
  const about = tool && aboutCall(factsOf(tool), call.index);
  run.journal.append({ type: 'paused', call: call.index, tools });
  run.journal.note({ family: 'tool.execution', event: 'paused', ...about });
}

/** Deals with a batch that a pause of these tools has stopped: it waits, or its model is told. */
export function meetPause(run: LeasedRun, tools: readonly string[], skip: (call: Call) => void) {
  const waits = waitsOutPause(run.state);
  for (const { call, tool } of openWrites(run)) {
    const isPaused = tools.includes(tool.lineage.storedAs);
    if (waits) {
      if (isPaused) waitForPause(run, call, tools);
    } else if (isPaused) {
      run.noteDecision(EXECUTION, deny('paused'), aboutCall(factsOf(tool), call.index));
      refuseCall(run.journal, call, UNAVAILABLE);
    } else skip(call);
  }
}

import type { CallState } from '../../state/run-state.js';
import { aboutCall, factsOf } from '../../journal/transitions.js';
import { toolCalled } from '../../declare/toolset.js';
import { violation, type ActiveRun, type GateFacts } from '../active-run.js';
import type { Tool } from '../../declare/tool.js';
import { successOutcome } from './classify.js';
import { prepare } from './prepare.js';
import { emitFinished } from './tool-events.js';
import type { PreparedCall } from './verdict.js';

const POINT = 'BEFORE_TOOL_RESULT_REINJECTION';

/** Asks policy about a call's outcome, and answers the call with as much of it as may be told. */
export async function reinject(
  run: ActiveRun,
  call: CallState,
  prepared?: PreparedCall,
): Promise<void> {
  const outcome = call.outcome!;
  const answer = (content?: string, permission?: string) =>
    run.journal.append({
      type: 'answered',
      call: call.index,
      isError: !outcome.ok,
      content,
      permission,
    });
  // The model must still learn that a write happened, or it would ask for it again.
  const withheld = `The call ${outcome.ok ? 'succeeded' : 'failed'}, but its result is withheld.`;

  const tool = toolCalled(run.operation, call.name);
  if (!tool) return answer(withheld);
  const ruling = await run.ask(
    POINT,
    tool,
    run.engine.guard.readsResults ? await factsFor(run, call, tool, prepared) : undefined,
  );
  run.record(
    POINT,
    ruling,
    aboutCall(factsOf(tool), call.index, () => ({ resultDigest: run.digest(outcome.content) })),
  );

  if (ruling.type === 'DENY' && run.operation.options.onDenied !== 'continue') {
    throw violation(POINT, ruling, tool.name);
  }
  const permission = tool.security?.permission;
  if (ruling.type === 'ALLOW') answer(undefined, permission);
  else if (ruling.type !== 'REDACT') answer(withheld);
  else
    answer(
      successOutcome(ruling.result, run.engine.settings.bounds, outcome.ok).content,
      permission,
    );
  emitFinished(run, call, tool);
}

async function factsFor(
  run: ActiveRun,
  call: CallState,
  tool: Tool,
  prepared?: PreparedCall,
): Promise<GateFacts> {
  const { ok, json, content } = call.outcome!;
  const source = prepared ?? (await prepare(run, call, tool, 'without guards'));
  return {
    input: 'input' in source ? source.input : call.intent?.pinned.input,
    result: json ? JSON.parse(content) : content,
    isError: !ok,
    approved: call.approval?.status === 'approved',
  };
}

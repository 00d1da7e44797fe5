import type { CompiledOperation } from '../declare/operation.js';
import { toolCalled } from '../declare/toolset.js';
import { wireName } from '../schema/index.js';
import { isDeclined } from './approval-state.js';
import type { RunState } from './run-state.js';

/** Why a process cannot take a run. One that can will, so no approval is lost. */
export interface HeldUp {
  /** It lacks the run's operation or the tool of an open call, or a later release wrote the run. */
  readonly reason: 'unknown-operation' | 'unknown-tool' | 'newer-format';
  readonly toolName?: string;
}

/** What this process lacks in order to continue a run, if anything. */
export function whatIsMissing(
  run: RunState,
  operation: CompiledOperation | undefined,
): HeldUp | undefined {
  if (!operation) return { reason: 'unknown-operation' };
  for (const call of run.batch) {
    const needsTool = call.state.is !== 'answered' && !isDeclined(call.approvals.at(-1));
    if (!needsTool || toolCalled(operation, call.name)) continue;
    // A name that the model made up is no tool anywhere.
    const toolName = run.exposed?.find(
      (name) => name === call.name || wireName(name) === call.name,
    );
    if (toolName !== undefined) return { reason: 'unknown-tool', toolName };
  }
  return undefined;
}

/** An approved call was put to people with another version of its tool than this process has. */
export function hasOtherVersion(run: RunState, operation: CompiledOperation): boolean {
  return run.batch.some(({ name, state, approvals }) => {
    const approval = approvals.at(-1);
    if (state.is !== 'proposed' || !approval || isDeclined(approval)) return false;
    return toolCalled(operation, name)?.definition() !== approval.request.pinned.definition;
  });
}

import type { CallState } from '../../state/run-state.js';
import type { ActiveRun } from '../active-run.js';
import type { Tool } from '../../declare/tool.js';
import type { PreparedCall } from './verdict.js';

export function emitStarted(
  { emit, operation }: ActiveRun,
  { call, tool, pinned }: PreparedCall,
): void {
  const input = operation.options.streamToolData && {
    input: structuredClone(pinned.shown ?? pinned.input),
  };
  emit?.({ type: 'tool-started', data: { toolName: tool.name, toolCallId: call.id, ...input } });
}

export function emitFinished(
  { emit, operation, journal }: ActiveRun,
  call: CallState,
  tool: Tool,
): void {
  if (!emit) return;
  const { isError, content } = call.answer!;
  const data = { toolName: tool.name, toolCallId: call.id, isError };
  if (!operation.options.streamToolData) return emit({ type: 'tool-finished', data });
  // A result leaves only once the decision that let it go is stored.
  journal.afterCommit(() => emit({ type: 'tool-finished', data: { ...data, result: content } }));
}

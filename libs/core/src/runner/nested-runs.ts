import type { ParentCall } from '../contracts/scope.js';
import { canWrite, type CompiledOperation } from '../declare/operation.js';
import { factsOf, type Tool } from '../declare/tool.js';
import { UsageException } from '../shared/errors/usage-exception.js';
import type { Call } from '../state/call-state.js';
import { aboutCall } from '../state/describe.js';
import type { LeasedRun } from './leased-run.js';

// A tool may call an operation that cannot write, such as a summariser.

const MAX_DEPTH = 3;

/** What an operation gets from the call inside which it is started. */
export function parentCall(
  run: LeasedRun,
  tool: Tool,
  { index: call, step }: Call,
  signal: () => AbortSignal,
): ParentCall {
  const { state, journal, operation, parent } = run;
  return {
    workflowRunId: state.id,
    call,
    depth: (parent?.depth ?? 0) + 1,
    principal: run.principal,
    attributes: state.start.attributes,
    signal,
    sawUntrusted: state.sawUntrustedBefore(step),
    tokensLeft: () =>
      Math.min(operation.tokenBudget - state.tokensUsed, parent?.tokensLeft() ?? Infinity),
    onStart(childRunId) {
      const about = aboutCall(factsOf(tool), call);
      journal.note({ family: 'tool.execution', event: 'nested', ...about, childRunId });
    },
    onProgress(tokens, untrusted) {
      journal.append({ type: 'nested', call, tokens, untrusted });
      parent?.onProgress(tokens, untrusted);
    },
  };
}

/** Throws unless the operation can do nothing that would escape the run that it belongs to. */
export function checkNested(
  { depth }: ParentCall,
  request: { operation: CompiledOperation; conversationId?: string },
): void {
  const problem = canWrite(request.operation)
    ? 'it lists a write, which would escape the approvals and limits of the run that called the tool'
    : request.conversationId !== undefined
      ? 'it was given a conversationId'
      : depth > MAX_DEPTH && `operations can be nested only ${MAX_DEPTH} deep`;
  if (problem)
    throw new UsageException(
      `${request.operation.name} cannot be called inside a tool: ${problem}.`,
    );
}

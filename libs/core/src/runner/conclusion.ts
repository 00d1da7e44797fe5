import { reviveFailure } from '../contracts/failure.js';
import {
  ApprovalSuspendedException,
  RunStateException,
  ToolOutcomeUnknownException,
} from '../shared/errors/run-exceptions.js';
import type { ToolgateException } from '../shared/errors/toolgate-exception.js';
import type { Keyring } from '../shared/crypto/keyring.js';
import { isRunId } from '../journal/run-record.js';
import { expiryOf, type RunState } from '../state/run-state.js';

export function challengeFor(keyring: Keyring, runId: string): string {
  return `${runId}.${keyring.digest('challenge', runId)}`;
}

export function runIdOfChallenge(keyring: Keyring, challenge: string): string | undefined {
  const [runId, digest, ...rest] = String(challenge).split('.');
  const valid =
    isRunId(runId) &&
    digest !== undefined &&
    rest.length === 0 &&
    keyring.verify('challenge', runId, digest);
  return valid ? runId : undefined;
}

/** Every exception from a run says which run, and what it had done. */
export function fromRun<E extends ToolgateException>(error: E, state: RunState): E {
  return Object.assign(error, { workflowRunId: state.id, effects: state.effects });
}

/** What a caller of a run that has not completed is told. */
export function exceptionFor(
  keyring: Keyring,
  state: RunState,
  cause?: unknown,
): ToolgateException {
  return fromRun(describe(keyring, state, cause), state);
}

function describe(keyring: Keyring, state: RunState, cause: unknown): ToolgateException {
  const { status, failure } = state.phase;
  if (status === 'suspended') {
    const approvals = state.pendingApprovals.map(({ request }) => {
      const expiry = expiryOf(request);
      return {
        approvalId: request.id,
        toolName: request.tool.name,
        toolCallId: state.calls[request.call]!.id,
        ...(expiry !== undefined && { expiresAt: new Date(expiry).toISOString() }),
      };
    });
    return new ApprovalSuspendedException(
      approvals,
      state.suspensions,
      challengeFor(keyring, state.id),
    );
  }
  if (status === 'unknown') {
    const call = state.doubt!;
    const options = cause === undefined ? undefined : { cause };
    return new ToolOutcomeUnknownException(
      call.intent!.tool.name,
      call.id,
      state.idempotencyKey(call),
      options,
    );
  }
  return failure ? reviveFailure(failure) : new RunStateException('cancelled');
}

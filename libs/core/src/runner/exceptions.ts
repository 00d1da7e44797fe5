import { reviveFailure } from '../contracts/failure.js';
import { isRunId } from '../journal/run-record.js';
import type { Keyring } from '../shared/crypto/keyring.js';
import {
  ApprovalSuspendedException,
  RunStateException,
  ToolOutcomeUnknownException,
} from '../shared/errors/run-exceptions.js';
import type { ToolgateException } from '../shared/errors/toolgate-exception.js';
import { expiryOf } from '../state/approval-state.js';
import type { UnsettledCall } from '../state/call-state.js';
import { fromRun, isoTime } from '../state/describe.js';
import type { RunState } from '../state/run-state.js';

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

export function unknownOutcome(run: RunState, call: UnsettledCall, cause?: unknown) {
  const { name } = call.state.write.intent.tool;
  const options = cause === undefined ? undefined : { cause };
  return new ToolOutcomeUnknownException(name, call.id, run.idempotencyKey(call), options);
}

/** What a caller of a run that has not completed is told. */
export function exceptionFor(keyring: Keyring, run: RunState, cause?: unknown): ToolgateException {
  const { phase, unsettled } = run;
  if (phase.status === 'suspended') return fromRun(suspension(keyring, run), run);
  if (phase.status === 'unknown' && unsettled)
    return fromRun(unknownOutcome(run, unsettled, cause), run);
  const { failure } = phase;
  return fromRun(failure ? reviveFailure(failure) : new RunStateException('cancelled'), run);
}

function suspension(keyring: Keyring, run: RunState): ApprovalSuspendedException {
  const approvals = run.pendingApprovals.map(({ request, toolCallId }) => {
    const expiry = expiryOf(request);
    return {
      approvalId: request.id,
      toolName: request.tool.name,
      toolCallId,
      ...(expiry !== undefined && { expiresAt: isoTime(expiry) }),
    };
  });
  return new ApprovalSuspendedException(approvals, run.suspensions, challengeFor(keyring, run.id));
}

import { reviveFailure } from '../contracts/failure.js';
import { isRunId } from '../journal/run-record.js';
import type { Keyring } from '../shared/crypto/keyring.js';
import {
  ApprovalSuspendedException,
  RunInterruptedException,
  RunPausedException,
  RunPendingException,
  RunStateException,
  ToolOutcomeUnknownException,
} from '../shared/errors/run-exceptions.js';
import { IntegrityException, StoreException } from '../shared/errors/store-exceptions.js';
import type { ToolgateException } from '../shared/errors/toolgate-exception.js';
import { expiryOf } from '../state/approval-state.js';
import type { UnsettledCall } from '../state/call-state.js';
import { fromRun, isoTime } from '../state/describe.js';
import type { RunState } from '../state/run-state.js';

export function challengeFor(keyring: Keyring, runId: string): string {
  return `${runId}.${keyring.sign('challenge', runId)}`;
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

/** Lets the caller of a run that goes on without them, or may, fetch its result. */
export function withChallenge(keyring: Keyring, error: ToolgateException): ToolgateException {
  const { workflowRunId, outlook, challenge } = error;
  const goesOn = outlook !== undefined || error instanceof ToolOutcomeUnknownException;
  if (!workflowRunId || challenge || !goesOn) return error;
  return Object.defineProperty(error, 'challenge', { value: challengeFor(keyring, workflowRunId) });
}

/** For a request about a run that may exist, when the store could not be asked about it. */
export function withUnknownOutlook(thrown: unknown): never {
  const isUnasked = [StoreException, IntegrityException, RunInterruptedException].some(
    (type) => thrown instanceof type,
  );
  const error = thrown as ToolgateException;
  if (isUnasked && (!error.workflowRunId || error instanceof IntegrityException))
    error.outlook ??= 'unknown';
  throw thrown;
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
  if (phase.status === 'pending' && unsettled) {
    const { tool, deadline } = unsettled.state.write.intent;
    return fromRun(new RunPendingException(tool.name, unsettled.id, isoTime(deadline)), run);
  }
  const paused =
    phase.status === 'paused' &&
    (unsettled ?? run.batch.find(({ state }) => state.is === 'waiting'));
  if (paused) {
    const toolName = paused.decided?.facts.tool.name ?? paused.name;
    return fromRun(new RunPausedException(toolName, paused.id), run);
  }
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
      kind: request.kind,
      toolName: request.tool.name,
      toolCallId,
      ...(request.repeatOf && { repeatOf: request.repeatOf }),
      ...(expiry !== undefined && { expiresAt: isoTime(expiry) }),
    };
  });
  return new ApprovalSuspendedException(approvals, run.suspensions, challengeFor(keyring, run.id));
}

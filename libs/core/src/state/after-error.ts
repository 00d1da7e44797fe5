import { storeFailure } from '../contracts/failure.js';
import { PolicyViolationException } from '../contracts/policy-exceptions.js';
import { isPolicyOutage } from '../contracts/reason-codes.js';
import type { Settings } from '../contracts/settings.js';
import { GATES } from '../policy/gates.js';
import { ProviderException, type ProviderFailure } from '../shared/errors/provider-exception.js';
import {
  LimitExceededException,
  RunInterruptedException,
  ToolOutcomeUnknownException,
  ToolSourceException,
  type Interruption,
} from '../shared/errors/run-exceptions.js';
import { StoreException } from '../shared/errors/store-exceptions.js';
import type { ToolgateException } from '../shared/errors/toolgate-exception.js';
import type { ApprovalState } from './approval-state.js';
import { isIn, settlesAt } from './call-state.js';
import type { StatusChange } from './entries.js';
import type { RunState } from './run-state.js';

/** Who holds a run's lease: the caller who started it, one who resumes it, or recovery. */
export type Holder = 'caller' | 'resumer' | 'recovery';

/** An error that stopped a run, and what else its next status depends on. */
export interface RunError {
  readonly error: ToolgateException;
  readonly holder: Holder;
  /** Whoever waited for the run has gone. */
  readonly abandoned: boolean;
  /** A retry or `reconcile` could settle its unknown write. */
  readonly canSettle: boolean;
  readonly now: number;
  /** How long recovery would wait before its next attempt. */
  readonly retryDelayMs: number;
}

/** Sending the same request again would fail in the same way. */
const LASTING = new Set<ProviderFailure>(['bad-request', 'context-length', 'refused', 'truncated']);

/**
 * The status of a run that an error has stopped. A run that has written goes to recovery, so that it
 * is finished. One that has not stays put, since its caller may ask again. It is pure.
 */
export function statusAfterError(
  run: RunState,
  stop: RunError,
  { recovery, settleGraceMs }: Settings,
): StatusChange {
  const { error, holder, now } = stop;
  const triesLeft = run.recoveries < recovery.maxAttempts;
  const isHandedOver = isInterruption(error, 'shutdown', 'aborted');
  const retryAt = now + (isHandedOver ? 0 : stop.retryDelayMs);
  const isOwed = run.effects.some(({ status }) => status === 'done') || owesApprovedCall(run);
  const abandoned = (stop.abandoned && !isOwed) || undefined;

  const { unsettled } = run;
  const deadline = unsettled?.state.write.intent.deadline ?? 0;
  if (unsettled?.state.is === 'pending' && now < deadline)
    return { status: 'pending', wakeAt: deadline };
  if (unsettled?.state.write.intent.receipt) {
    const [isPolicy, failure] = [error instanceof PolicyViolationException, storeFailure(error)];
    // An approved write that has no receipt keeps its approval until a person continues or cancels.
    if (isPolicy && !triesLeft) return { status: 'interrupted', failure };
    // Its receipt will say what became of a transactional write, however long that takes.
    const excused = isPolicy ? undefined : true;
    return { status: 'ready', wakeAt: retryAt, excused, failure, abandoned };
  }
  if (unsettled) {
    // Once `reconcile` has been asked, its next useful answer comes when "it did not" counts.
    const notBefore =
      error instanceof ToolOutcomeUnknownException ? settlesAt(unsettled, settleGraceMs) : 0;
    const wakeAt = triesLeft && stop.canSettle ? Math.max(retryAt, notBefore) : undefined;
    return { status: 'unknown', wakeAt, abandoned };
  }

  const failure = storeFailure(error);
  if (isFinal(error)) return { status: 'failed', failure };
  const interrupted = { status: 'interrupted', failure, abandoned } as const;
  if (isDenial(error) || abandoned || (run.abandoned && !isOwed)) return interrupted;

  const lostItsHolder =
    isHandedOver || error instanceof StoreException || isInterruption(error, 'recovery-busy');
  // These say nothing about the run itself, so they use up none of recovery's attempts.
  if (
    (lostItsHolder && (isOwed || run.hasWaited || holder === 'recovery')) ||
    (isOwed && isOutage(error))
  )
    return { status: 'ready', wakeAt: retryAt, excused: true };

  const isLasting = error instanceof ProviderException && LASTING.has(error.failure);
  const isRetried = triesLeft && (holder === 'recovery' || (isOwed && !isLasting));
  return isRetried ? { status: 'ready', wakeAt: retryAt } : interrupted;
}

/** Whether recovery would continue a run whose process has died, with nobody asking it to. */
export function goesOnAlone(run: RunState): boolean {
  return run.hasWaited || run.effects.length > 0;
}

/** People have said yes to a call that has not started. */
export function owesApprovedCall(run: RunState): boolean {
  return owedApproval(run) !== undefined;
}

/** The yes that people have given to the first such call. */
export function owedApproval({ batch }: RunState): ApprovalState | undefined {
  return batch
    .map((call) => (isIn(call, 'proposed', 'cleared') ? call.approvals.at(-1) : undefined))
    .find((approval) => approval?.status === 'approved' || approval?.status === 'confirmed');
}

/** Asking again could not end differently. */
function isFinal(error: ToolgateException): boolean {
  if (error instanceof LimitExceededException) return true;
  return isDenial(error) && GATES[error.enforcementPoint].denialIsFinal;
}

/** Policy said no, as opposed to failing to say. */
function isDenial(error: ToolgateException): error is PolicyViolationException {
  return error instanceof PolicyViolationException && !isPolicyOutage(error.reasonCode);
}

/** A service that the run needs is down, or hangs. */
function isOutage(error: ToolgateException): boolean {
  if (error instanceof ProviderException)
    return error.retryable || error.failure === 'authentication';
  return error instanceof ToolSourceException || isInterruption(error, 'timeout', 'database');
}

function isInterruption(error: ToolgateException, ...reasons: Interruption[]): boolean {
  return error instanceof RunInterruptedException && reasons.includes(error.reason);
}

import { storeFailure } from '../contracts/failure.js';
import { PolicyViolationException } from '../contracts/policy-exceptions.js';
import { isPolicyOutage } from '../contracts/reason-codes.js';
import type { Settings } from '../contracts/settings.js';
import { GATES } from '../policy/gates.js';
import {
  LimitExceededException,
  RunInterruptedException,
  ToolOutcomeUnknownException,
  type Interruption,
} from '../shared/errors/run-exceptions.js';
import { StoreException } from '../shared/errors/store-exceptions.js';
import type { ToolgateException } from '../shared/errors/toolgate-exception.js';
import { settlesAt } from './call-state.js';
import type { StatusChange } from './entries.js';
import type { RunState } from './run-state.js';

/** Who holds a run's lease: the caller who started it, one who resumes it, or recovery. */
export type Holder = 'caller' | 'resumer' | 'recovery';

/** An error that stopped a run, and what else its next status depends on. */
export interface RunError {
  readonly error: ToolgateException;
  readonly holder: Holder;
  /** Whoever waited for the run has gone, so it goes on only if it is resumed. */
  readonly abandoned: boolean;
  /** A retry or `reconcile` could settle its unknown write. */
  readonly canSettle: boolean;
  readonly now: number;
  /** How long recovery would wait before its next attempt. */
  readonly retryDelayMs: number;
}

/** The status from which the least is lost. It is pure. */
export function statusAfterError(
  run: RunState,
  stop: RunError,
  { recovery, settleGraceMs }: Settings,
): StatusChange {
  const { error, now } = stop;
  const triesLeft = run.recoveries < recovery.maxAttempts;
  const retryAt = now + (isInterruption(error, 'shutdown') ? 0 : stop.retryDelayMs);
  const abandoned = stop.abandoned || undefined;

  const { unsettled } = run;
  if (unsettled) {
    // Once `reconcile` has been asked, its next useful answer comes when "it did not" counts.
    const notBefore =
      error instanceof ToolOutcomeUnknownException ? settlesAt(unsettled, settleGraceMs) : 0;
    const wakeAt = triesLeft && stop.canSettle ? Math.max(retryAt, notBefore) : undefined;
    return { status: 'unknown', wakeAt, abandoned };
  }

  const failure = storeFailure(error);
  if (isFinal(error)) return { status: 'failed', failure };
  if (abandoned || run.abandoned || !goesOn(stop, triesLeft))
    return { status: 'interrupted', failure, abandoned };
  return { status: 'ready', wakeAt: retryAt };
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

function isInterruption(error: ToolgateException, reason: Interruption): boolean {
  return error instanceof RunInterruptedException && error.reason === reason;
}

/** Whether recovery should take the run up again by itself. */
function goesOn({ holder, error }: RunError, triesLeft: boolean): boolean {
  // A first caller has been told of the failure and may try again, so their run must stay put.
  if (holder === 'caller') return false;
  const lostItsHolder =
    isInterruption(error, 'shutdown') ||
    isInterruption(error, 'aborted') ||
    error instanceof StoreException;
  return lostItsHolder || (holder === 'recovery' && triesLeft && !isDenial(error));
}

import { canResolve } from '../calls/doubt.js';
import { storeFailure, summarizeFailure } from '../errors/failure.js';
import { PolicyViolationException } from '../errors/policy-exceptions.js';
import {
  LimitExceededException,
  RunInterruptedException,
  ToolOutcomeUnknownException,
} from '../errors/run-exceptions.js';
import { ToolgateException } from '../errors/toolgate-exception.js';
import type { RunJournal } from '../journal/run-journal.js';
import type { CallState } from '../journal/run-state.js';
import { endRun } from '../journal/transitions.js';
import { recordDoubt, settlesAt } from '../journal/write-outcomes.js';
import type { CompiledOperation } from '../operations/operation.js';
import { isPolicyOutage } from '../policy/reason-codes.js';
import { backoff } from '../support/time.js';
import type { Engine } from './engine.js';
import { Halted } from './halt.js';

/** Who is taking the run forward: its first caller, one who resumes it, or nobody but recovery. */
export type DriveMode = 'first' | 'resume' | 'background';

export function toException(error: unknown): ToolgateException {
  if (error instanceof ToolgateException) return error;
  if (error instanceof Halted && error.reason !== 'superseded')
    return new RunInterruptedException(error.reason);
  return new RunInterruptedException('error', { cause: error });
}

/** Asking again could not end differently. */
function isFinal(error: ToolgateException): boolean {
  if (error instanceof LimitExceededException) return true;
  return (
    error instanceof PolicyViolationException &&
    error.enforcementPoint !== 'BEFORE_WORKFLOW_RESUME' &&
    !isPolicyOutage(error.reasonCode)
  );
}

/** Puts a run that an error stopped into the status from which the least is lost. */
export function stopRun(
  engine: Engine,
  operation: CompiledOperation,
  journal: RunJournal,
  { error, mode, abandoned }: { error: ToolgateException; mode: DriveMode; abandoned: boolean },
): void {
  const { state } = journal;
  const { recovery } = engine.settings;
  const triesLeft = state.recoveries < recovery.maxAttempts;
  const retryAt = Date.now() + backoff(2 * state.recoveries + 1, recovery.intervalMs, 10 * 60_000);
  const change = { failure: storeFailure(error), ...(abandoned && { abandoned }) };
  const summary = summarizeFailure(error);
  const fact = { reasonCode: summary.reason ?? summary.error };

  const { doubt } = state;
  if (doubt) {
    const worthWaking = triesLeft && canResolve(operation, doubt, engine.settings);
    // Once `reconcile` has been asked, its next useful answer comes when "it did not" counts.
    const asked = error instanceof ToolOutcomeUnknownException;
    const wakeAt = asked
      ? Math.max(retryAt, settlesAt(doubt, engine.settings.settleGraceMs))
      : retryAt;
    return park(engine, journal, doubt, {
      wakeAt: worthWaking ? wakeAt : undefined,
      ...(abandoned && { abandoned }),
    });
  }
  if (isFinal(error)) return endRun(journal, { status: 'failed', ...change }, fact);

  // A first caller has been told of the failure and may try again, so their run must stay put.
  const isShutdown = error instanceof RunInterruptedException && error.reason === 'shutdown';
  const refusedResume =
    error instanceof PolicyViolationException &&
    !isPolicyOutage(error.reasonCode) &&
    error.reasonCode !== 'principal-reload-failed';
  const goesOn =
    !abandoned &&
    !state.abandoned &&
    (isShutdown ? mode !== 'first' : mode === 'background' && triesLeft && !refusedResume);
  journal.moveTo(
    goesOn
      ? { status: 'ready', wakeAt: isShutdown ? Date.now() : retryAt }
      : { status: 'interrupted', ...change },
    fact,
  );
}

function park(
  engine: Engine,
  journal: RunJournal,
  doubt: CallState,
  change: { wakeAt?: number; abandoned?: true },
): void {
  const { state } = journal;
  recordDoubt(journal, engine.keyring, doubt);
  if (state.parkedOn !== doubt) {
    const effect = state.effects.find(({ status }) => status === 'unknown')!;
    journal.announce({ type: 'outcome.unknown', effect });
  }
  journal.moveTo({ status: 'unknown', ...change });
}

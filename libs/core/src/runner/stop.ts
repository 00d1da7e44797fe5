import { canResolve } from './calls/doubt.js';
import { storeFailure, summarizeFailure } from '../contracts/failure.js';
import { PolicyViolationException } from '../contracts/policy-exceptions.js';
import {
  LimitExceededException,
  RunInterruptedException,
  ToolOutcomeUnknownException,
} from '../shared/errors/run-exceptions.js';
import { StoreException } from '../shared/errors/store-exceptions.js';
import { ToolgateException } from '../shared/errors/toolgate-exception.js';
import type { RunJournal } from '../journal/run-journal.js';
import type { CallState } from '../state/run-state.js';
import { endRun } from '../journal/transitions.js';
import { recordDoubt, settlesAt } from '../journal/write-outcomes.js';
import type { CompiledOperation } from '../declare/operation.js';
import { isPolicyOutage } from '../contracts/reason-codes.js';
import { backoff } from '../shared/time.js';
import type { Engine } from './engine.js';
import { Halted } from './halt.js';
import { persist } from './persist.js';

const MAX_RETRY_DELAY_MS = 10 * 60_000;
const MAX_UNCONFIRMED_RUNS = 500;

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

/** What stopped a drive. */
interface Stop {
  readonly operation: CompiledOperation;
  readonly mode: DriveMode;
  readonly error: ToolgateException;
  /** The caller has gone, so the run goes on only if it is resumed. */
  readonly abandoned?: boolean;
}

/** Whether recovery should take the run up again by itself. */
function goesOn({ mode, error }: Stop, triesLeft: boolean): boolean {
  // A first caller has been told of the failure and may try again, so their run must stay put.
  if (mode === 'first') return false;
  const isAborted = error instanceof RunInterruptedException && error.reason === 'aborted';
  if (isShutdown(error) || isAborted || error instanceof StoreException) return true;
  const isRefused = error instanceof PolicyViolationException && !isPolicyOutage(error.reasonCode);
  return mode === 'background' && triesLeft && !isRefused;
}

function isShutdown(error: ToolgateException): boolean {
  return error instanceof RunInterruptedException && error.reason === 'shutdown';
}

/** Puts a run that an error stopped into the status from which the least is lost. */
export function stopRun(engine: Engine, journal: RunJournal, stop: Stop): void {
  const { state } = journal;
  const { error, operation } = stop;
  const { settings } = engine;
  const triesLeft = state.recoveries < settings.recovery.maxAttempts;
  const delay = backoff(2 * state.recoveries + 1, settings.recovery.intervalMs, MAX_RETRY_DELAY_MS);
  const retryAt = Date.now() + (isShutdown(error) ? 0 : delay);
  const abandoned = stop.abandoned || undefined;

  const { doubt } = state;
  if (doubt) {
    // Once `reconcile` has been asked, its next useful answer comes when "it did not" counts.
    const notBefore =
      error instanceof ToolOutcomeUnknownException ? settlesAt(doubt, settings.settleGraceMs) : 0;
    const worthWaking = triesLeft && canResolve(operation, doubt, settings);
    return park(engine, journal, doubt, {
      wakeAt: worthWaking ? Math.max(retryAt, notBefore) : undefined,
      abandoned,
    });
  }

  const summary = summarizeFailure(error);
  const fact = { reasonCode: summary.reason ?? summary.error };
  const failure = storeFailure(error);
  if (isFinal(error)) endRun(journal, { status: 'failed', failure }, fact);
  else if (abandoned || state.abandoned || !goesOn(stop, triesLeft)) {
    journal.moveTo({ status: 'interrupted', failure, abandoned }, fact);
  } else journal.moveTo({ status: 'ready', wakeAt: retryAt }, fact);
}

/** Stops a run once the store is back, so that recovery does not take it for an orphan. */
export function stopLater(
  engine: Engine,
  journal: RunJournal,
  isOurs: (latest: RunJournal) => boolean,
  stop: Stop,
): void {
  // Only the first commits of an outage can have landed without an answer.
  if (journal.record.version === 0 && engine.unrecorded.size >= MAX_UNCONFIRMED_RUNS) return;
  void persist(engine, journal.id, 'The interruption', (latest) => {
    if (isOurs(latest)) stopRun(engine, latest, { ...stop, abandoned: stop.mode === 'first' });
  });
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

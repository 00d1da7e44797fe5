import { revivePrincipal, type Principal } from '../contracts/principal.js';
import { RunStateException, ToolOutcomeUnknownException } from '../shared/errors/run-exceptions.js';
import { StoreException } from '../shared/errors/store-exceptions.js';
import type { ToolgateException } from '../shared/errors/toolgate-exception.js';
import type { RunJournal } from '../journal/run-journal.js';
import type { RunState } from '../state/run-state.js';
import type { CompiledOperation } from '../declare/operation.js';
import { observe } from './telemetry/spans.js';
import { ActiveRun, type Attendant } from './active-run.js';
import { exceptionFor, fromRun } from './conclusion.js';
import type { Engine } from './engine.js';
import { Halt, Halted } from './halt.js';
import { keepLease, leaseOf } from './lease.js';
import { advance, type Completion } from './loop.js';
import { passResumeGate } from './resume-gate.js';
import { stopLater, stopRun, toException, type DriveMode } from './stop.js';

/** A run that completed. */
export interface Finished {
  readonly result: unknown;
  readonly state: RunState;
}

export interface Drive extends Attendant {
  readonly operation: CompiledOperation;
  readonly mode: DriveMode;
  /** The requester, when they are the caller: fresher than the stored one. */
  readonly principal?: Principal;
}

type DriveEnd =
  Finished | { readonly error: ToolgateException; readonly state: RunState } | undefined;

/**
 * Takes a run whose lease this process has just taken as far as it goes. Gives nothing if another
 * process took the run over, and throws if the run did not complete.
 */
export async function drive(
  engine: Engine,
  leased: RunJournal,
  request: Drive,
): Promise<Finished | undefined> {
  const { operation, halt } = request;
  const isOurs = leaseOf(leased);
  let journal = leased;
  const timeout = setTimeout(() => halt.trigger('timeout'), operation.timeoutMs).unref();
  try {
    for (;;) {
      const observed = {
        kind: 'invoke_agent' as const,
        subject: operation.name,
        runId: journal.id,
        describe,
      };
      const end = await observe(observed, () => driveOnce(engine, journal, request));
      if (end && 'error' in end) throw end.error;
      if (end) return end;
      // A late result also moves the run on, and leaves the lease where it is.
      const { state } = journal;
      journal = await engine.journals.load(journal.id).catch((error: unknown) => {
        const lost =
          error instanceof RunStateException && new StoreException('The store has lost the run.');
        throw fromRun(lost || toException(error), state);
      });
      if (!isOurs(journal)) return undefined;
    }
  } finally {
    clearTimeout(timeout);
  }
}

function describe(end: DriveEnd) {
  const outcome = end?.state.status ?? 'superseded';
  return {
    outcome,
    usage: end?.state.usage,
    failed: end !== undefined && 'error' in end && outcome !== 'suspended',
  };
}

async function driveOnce(engine: Engine, journal: RunJournal, request: Drive): Promise<DriveEnd> {
  const { state } = journal;
  const isOurs = leaseOf(journal);
  const run = new ActiveRun(engine, request.operation, journal, new Halt(), request.emit);
  const forgetCaller = request.halt.onHalt((reason) => run.halt.trigger(reason));
  const releaseLease = keepLease(run);
  try {
    return await advanceAndCommit(run, request);
  } catch (thrown) {
    if (thrown instanceof Halted) return undefined;
    const error = fromRun(toException(thrown), state);
    stopLater(engine, journal, isOurs, { ...request, error });
    return { error, state };
  } finally {
    forgetCaller();
    releaseLease();
  }
}

/** Throws only if how the run ended could not be committed. */
async function advanceAndCommit(run: ActiveRun, request: Drive): Promise<DriveEnd> {
  const { engine, journal, state } = run;
  let error: ToolgateException | undefined;
  let completion: Completion;
  try {
    const requester = state.start.principal;
    run.principal = request.principal ?? (requester && revivePrincipal(requester));
    if (request.mode !== 'first') await passResumeGate(run);
    completion = await advance(run);
  } catch (thrown) {
    const isSuperseded = thrown instanceof Halted && thrown.reason === 'superseded';
    if (isSuperseded || thrown instanceof StoreException) throw thrown;
    error = toException(thrown);
    // Whoever resumes an approved call is only waiting for it: recovery would have run it anyway.
    const isOwed = state.batch.some(
      ({ approval, intent, outcome }) => approval?.status === 'approved' && !intent && !outcome,
    );
    stopRun(engine, journal, {
      ...request,
      error,
      abandoned: request.halt.reason === 'aborted' && !isOwed,
    });
  }
  await run.commit();

  if (completion) return { result: completion.result, state };
  if (error && state.status !== 'unknown') return { error: fromRun(error, state), state };
  const cause =
    run.doubtCause ?? (error instanceof ToolOutcomeUnknownException ? undefined : error);
  return { error: exceptionFor(engine.keyring, state, cause), state };
}

import type { Principal } from '../caller/principal.js';
import { ToolOutcomeUnknownException } from '../errors/run-exceptions.js';
import { StoreException } from '../errors/store-exceptions.js';
import type { ToolgateException } from '../errors/toolgate-exception.js';
import type { RunJournal } from '../journal/run-journal.js';
import type { RunState } from '../journal/run-state.js';
import type { CompiledOperation } from '../operations/operation.js';
import { observe } from '../telemetry/spans.js';
import { ActiveRun, type Attendant } from './active-run.js';
import { exceptionFor, fromRun } from './conclusion.js';
import type { Engine } from './engine.js';
import { Halt, Halted } from './halt.js';
import { advance } from './loop.js';
import { persist } from './persist.js';
import { passResumeGate } from './resume-gate.js';
import { stopRun, toException, type DriveMode } from './stop.js';

/** A run that completed. */
export interface Finished {
  readonly result: unknown;
  readonly state: RunState;
}

export interface Drive extends Attendant {
  readonly operation: CompiledOperation;
  readonly mode: DriveMode;
  /** The caller, when they have come back themselves: fresher than the stored requester. */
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
      // A late result or a refused approver also moves the run on, and leaves the lease where it is.
      const { fence } = journal.record;
      const { state } = journal;
      journal = await engine.journals.load(journal.id).catch((error: unknown) => {
        throw fromRun(toException(error), state);
      });
      if (journal.record.fence !== fence || journal.state.status !== 'running') return undefined;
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
  const { operation, mode } = request;
  const { state } = journal;
  const run = new ActiveRun(engine, operation, journal, new Halt(), request.emit);
  const forgetCaller = request.halt.onHalt((reason) => run.halt.trigger(reason));
  const renewal = setInterval(renewLease, engine.settings.leaseMs / 3, run).unref();
  const stop = (target: RunJournal, error: ToolgateException) =>
    stopRun(engine, operation, target, {
      error,
      mode,
      abandoned: request.halt.reason === 'aborted',
    });

  try {
    let error: ToolgateException | undefined;
    let completion: Awaited<ReturnType<typeof advance>>;
    try {
      run.principal = request.principal ?? run.principal;
      if (mode !== 'first') await passResumeGate(run);
      completion = await advance(run);
    } catch (thrown) {
      if (
        thrown instanceof StoreException ||
        (thrown instanceof Halted && thrown.reason === 'superseded')
      )
        throw thrown;
      stop(journal, (error = toException(thrown)));
    }
    await run.commit();

    if (completion) return { ...completion, state };
    if (error && state.status !== 'unknown') return { error: fromRun(error, state), state };
    const cause =
      run.doubtCause ?? (error instanceof ToolOutcomeUnknownException ? undefined : error);
    return { error: exceptionFor(engine.keyring, state, cause), state };
  } catch (thrown) {
    if (thrown instanceof Halted) return undefined;
    const error = fromRun(toException(thrown), state);
    // The caller is told that the run failed, so recovery must not take it for an orphan.
    const { fence, version } = journal.record;
    if (version > 0) {
      void persist(engine, state.id, 'The interruption', (latest) => {
        if (latest.record.fence === fence && latest.state.status === 'running') stop(latest, error);
      });
    }
    return { error, state };
  } finally {
    forgetCaller();
    clearInterval(renewal);
  }
}

function renewLease({ engine, journal, halt }: ActiveRun): void {
  const { id, fence, version } = journal.record;
  if (version === 0) return;
  engine.store
    .setWakeAt({ id, fence, status: 'running' }, Date.now() + engine.settings.leaseMs)
    .then(
      (held) => held || halt.trigger('superseded'),
      // The next commit reports a store that is down.
      () => undefined,
    );
}

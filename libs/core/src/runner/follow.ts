import type { Principal } from '../contracts/principal.js';
import { canResolve } from './calls/doubt.js';
import { ConfigurationException } from '../shared/errors/configuration-exception.js';
import { RunInterruptedException, RunStateException } from '../shared/errors/run-exceptions.js';
import type { RunJournal } from '../journal/run-journal.js';
import { isOver, type RunState } from '../state/run-state.js';
import { expireApprovals } from '../journal/transitions.js';
import type { CompiledOperation } from '../declare/operation.js';
import { backoff } from '../shared/time.js';
import type { Attendant } from './active-run.js';
import { exceptionFor, fromRun } from './conclusion.js';
import { drive, type Finished } from './drive.js';
import type { Engine } from './engine.js';
import { resultOf } from './results.js';
import { stopRun, toException } from './stop.js';

/** The operation of a stored run, if this process has it. */
export function operationOf(
  { registry }: Engine,
  { record, state }: RunJournal,
): CompiledOperation | undefined {
  try {
    return state.start.direct
      ? registry.direct(state.start.direct)
      : registry.operations.get(record.operation);
  } catch (error) {
    if (error instanceof ConfigurationException) return undefined;
    throw error;
  }
}

/** Takes the lease, unless someone else gets there first. */
async function claim(journal: RunJournal, background: boolean): Promise<boolean> {
  const orphaned = journal.state.status === 'running';
  journal.moveTo(
    { status: 'running', ...(background && { background }) },
    { event: orphaned ? 'recovered' : 'resumed' },
  );
  return !(await journal.commit(orphaned ? { leaseExpiredBy: Date.now() } : undefined));
}

function isLeased({ status, wakeAt }: RunJournal['record']): boolean {
  return status === 'running' && (wakeAt ?? 0) > Date.now();
}

/** The run was interrupted by the troubles of whoever was driving it, not by its own. */
function lostItsDriver({ abandoned, phase: { failure } }: RunState): boolean {
  return abandoned || failure?.name === 'StoreException' || failure?.fields.reason === 'shutdown';
}

/** Waits, by polling only the row, until a run has stopped or lost its driver. */
async function awaitDriver({ store }: Engine, id: string, { halt }: Attendant): Promise<void> {
  for (let poll = 1; ; poll++) {
    await halt.sleep(backoff(poll, 4, 250));
    const record = await store.findRun(id);
    if (!record || !isLeased(record)) return;
  }
}

/**
 * Gets a stored run's result: by continuing it, by waiting for whoever is, or from its journal.
 * Any number of callers, in any number of processes, can do this at once.
 */
export async function follow(
  engine: Engine,
  id: string,
  attendant: Attendant & { principal?: Principal },
): Promise<Finished> {
  let journal = await engine.journals.load(id);
  try {
    for (let waited = false; ; journal = await engine.journals.load(id)) {
      const { state, record } = journal;
      if (journal.pruned) throw new RunStateException('pruned');
      if (expireApprovals(journal)) {
        await journal.commit();
        continue;
      }
      const operation = operationOf(engine, journal);
      if (state.status === 'completed') {
        if (!operation && !state.start.direct) throw new RunStateException('unknown-operation');
        return { result: await resultOf(engine, operation, state), state };
      }
      if (isLeased(record)) {
        await awaitDriver(engine, id, attendant);
        waited = true;
        continue;
      }

      // Those who raced for a run share its end.
      const parked =
        state.status === 'unknown'
          ? waited || !operation || !canResolve(operation, state.doubt!, engine.settings)
          : state.status === 'interrupted' && waited && !lostItsDriver(state);
      if (parked || state.status === 'suspended' || isOver(state.status))
        throw exceptionFor(engine.keyring, state);
      if (!operation) throw new RunStateException('unknown-operation');

      attendant.halt.check();
      const finished =
        (await claim(journal, false)) &&
        (await drive(engine, journal, { ...attendant, operation, mode: 'resume' }));
      if (finished) return finished;
      waited = true;
    }
  } catch (thrown) {
    const error = toException(thrown);
    throw error.workflowRunId && error.effects.length > 0 ? error : fromRun(error, journal.state);
  }
}

/** Continues a run that nobody is waiting for. It never waits, and a run's own failure is no error. */
export async function recover(
  engine: Engine,
  id: string,
  attendant: Attendant,
  onlyIfDue: boolean,
): Promise<void> {
  const { settings, store } = engine;
  if (engine.unrecorded.has(id)) return;
  let journal = await engine.journals.load(id);
  if (onlyIfDue && (journal.record.wakeAt ?? Infinity) > Date.now()) return;
  if (expireApprovals(journal)) {
    await journal.commit();
    journal = await engine.journals.load(id);
  }
  const { state, record } = journal;
  const wanted =
    state.status === 'ready' ||
    (state.status === 'running' && !isLeased(record)) ||
    (state.status === 'unknown' && onlyIfDue);
  if (!wanted) return;

  const operation = operationOf(engine, journal);
  if (!operation) {
    // Moving it back keeps it from crowding out the runs that this process can continue.
    if (onlyIfDue && state.status !== 'running')
      await store.setWakeAt(record, Date.now() + settings.recovery.intervalMs);
    return;
  }
  const exhausted = state.recoveries >= settings.recovery.maxAttempts;
  if (attendant.halt.reason || !(await claim(journal, true))) return;
  if (exhausted) {
    const error = new RunInterruptedException('recovery-exhausted');
    stopRun(engine, journal, { operation, error, mode: 'background' });
    await journal.commit();
    return;
  }
  // How it ended is in the journal, and has been published as an event.
  await drive(engine, journal, { ...attendant, operation, mode: 'background' }).catch(
    () => undefined,
  );
}

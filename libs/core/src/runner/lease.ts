import type { RunJournal } from '../journal/run-journal.js';
import type { ActiveRun } from './active-run.js';

/** Tests whether a run, as loaded later, is still under the lease that `leased` has just taken. */
export function leaseOf(leased: RunJournal): (latest: RunJournal) => boolean {
  // A new run takes its lease with its first commit.
  const fence = Math.max(leased.record.fence, 1);
  // A database that loses its last commits can hand out the same fence twice.
  const takenAt = leased.state.phase.at;
  return ({ record, state }) =>
    state.status === 'running' && record.fence === fence && state.phase.at === takenAt;
}

/** Renews a run's lease, and halts the run if it is lost. Returns the function that stops this. */
export function keepLease({ engine, journal, halt }: ActiveRun): () => void {
  const { leaseMs } = engine.settings;
  const renew = () => {
    const { id, fence, version } = journal.record;
    if (version === 0) return;
    engine.store.setWakeAt({ id, fence, status: 'running' }, Date.now() + leaseMs).then(
      (held) => held || halt.trigger('superseded'),
      // The next commit reports a store that is down.
      () => undefined,
    );
  };
  const timer = setInterval(renew, leaseMs / 3).unref();
  return () => clearInterval(timer);
}

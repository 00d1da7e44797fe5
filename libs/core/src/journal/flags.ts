import type { RunStatus } from '../contracts/store-records.js';
import type { Effect } from '../shared/errors/toolgate-exception.js';
import { owesApprovedCall } from '../state/after-error.js';
import type { RunState } from '../state/run-state.js';
import type { PendingCommit } from './pending-commit.js';

/** The run has made a write, or begun one, and will not reach its answer by itself. */
export function wroteAndStopped(status: RunStatus, effects: readonly Effect[]): boolean {
  // The open write of a cancelled run is listed as an unknown outcome.
  if (status === 'interrupted') return effects.length > 0;
  const hasStopped = status === 'failed' || status === 'cancelled';
  return hasStopped && effects.some((effect) => effect.status === 'done');
}

/** The run has written and stopped, or it was interrupted before a call that people approved. */
export function isLeftHalfDone(run: RunState): boolean {
  const { status } = run;
  return (
    wroteAndStopped(status, run.effects) || (status === 'interrupted' && owesApprovedCall(run))
  );
}

/** Brings a run's flags into line with its state. A run that never had one costs nothing. */
export function updateFlags(run: RunState, pending: PendingCommit): void {
  if (!run.mayBeFlagged) return;
  const { status } = run;
  const isStopped = isLeftHalfDone(run) && !run.isStopAcknowledged;
  pending.add('setFlags', { flag: 'stopped', raised: isStopped });
  pending.add('setFlags', { flag: 'paused', raised: run.pausedTools !== undefined });
  // A run whose status is `unknown` is found by that.
  const isInDoubt = status === 'cancelled' && run.unsettled !== undefined;
  pending.add('setFlags', { flag: 'unknown-outcome', raised: isInDoubt });
}

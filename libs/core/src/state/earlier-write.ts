import type { EarlierWrite } from '../shared/errors/toolgate-exception.js';
import { isDeclined } from './approval-state.js';
import { writeOf } from './call-state.js';
import { parseIdempotencyKey, type RunState } from './run-state.js';

/** Where one of a run's writes stands, for someone who is about to repeat it. */
export function statusOfWrite(run: RunState, idempotencyKey: string): EarlierWrite['status'] {
  const effect = run.effects.find((each) => each.idempotencyKey === idempotencyKey);
  const call = run.calls[parseIdempotencyKey(idempotencyKey).index];
  if (effect?.status === 'done') return 'done';
  // An erased run has no calls, and makes no more writes.
  if (!effect && (!call || call.state.is === 'answered' || isDeclined(call.approvals.at(-1))))
    return 'not-made';
  const isRunning = run.status === 'running' && call && writeOf(call);
  if (effect?.status === 'pending' || isRunning) return 'running';
  return effect ? 'unknown' : 'waiting';
}

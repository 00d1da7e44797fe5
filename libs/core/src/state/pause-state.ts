import { isDeclined } from './approval-state.js';
import type { RunState } from './run-state.js';

/**
 * Whether a run that meets a pause waits for it to be lifted. It does if it has written, since the
 * rest is owed, or if people have said yes to part of its batch. Otherwise its model is told.
 */
export function waitsOutPause({ effects, batch }: RunState): boolean {
  return (
    effects.length > 0 ||
    batch.some(
      ({ state, approvals }) =>
        state.is !== 'answered' && approvals.length > 0 && !isDeclined(approvals.at(-1)),
    )
  );
}

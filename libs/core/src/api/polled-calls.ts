import { awaitsCollection } from '../journal/projections.js';
import { withUnknownOutlook } from '../runner/exceptions.js';
import type { CallResult } from '../runner/results.js';
import { isOver, parseIdempotencyKey } from '../state/run-state.js';
import type { Runtime } from './runtime.js';

/** For a caller who repeats a call in order to get its outcome, as an MCP client does. */
export class PolledCalls {
  constructor(private readonly runtime: Runtime) {}

  /**
   * Waits for the call that this one repeats, and gives its result or throws what its run throws.
   * Gives nothing if that call came another way, or its result is no longer kept.
   */
  rejoin(idempotencyKey: string, signal?: AbortSignal): Promise<CallResult | undefined> {
    const { runId, index } = parseIdempotencyKey(idempotencyKey);
    const rejoining = this.runtime.track([signal], async ({ journals, runner }, stop) => {
      if (!(await journals.load(runId)).state.start.direct?.polled) return undefined;
      const { result } = await runner.resume(runId, { stop });
      return (result as CallResult[])[index];
    });
    return rejoining.catch(withUnknownOutlook);
  }

  /**
   * Records that the caller is being told how a run ended, if it has. Gives the time from which an
   * identical call is a new one, unless it is already.
   */
  async collect(workflowRunId: string): Promise<number | undefined> {
    const { journals, store } = await this.runtime.start();
    const held = await journals.update(workflowRunId, (journal) => {
      const { state } = journal;
      const [call] = state.calls;
      const place = (call?.beforeEdits?.[0] ?? call)?.place;
      if (!call || !place || !isOver(state.status) || state.unsettled) return undefined;
      if (awaitsCollection(state, call)) journal.append({ type: 'collected', call: call.index });
      return place;
    });
    const rows = held && (await store.findWrites(held.key, store.now())).counting;
    return rows?.find(({ position }) => position === held?.position)?.countsUntil ?? undefined;
  }
}

import type { EvidenceRecord } from '../contracts/evidence-record.js';
import type { RunStatus } from '../contracts/store-records.js';
import { recordedEffects } from './recorded-effects.js';
import { isOver } from './run-state.js';

/**
 * What became of a call.
 *
 * - `waiting`: for an approval or a confirmation.
 * - `paused`: it waits for a pause to be lifted.
 * - `open`: it has not ended, and its run may go on.
 * - `pending`: a write has started, and its result comes later.
 * - `unknown`: a write may or may not have happened.
 * - `done`, `failed`: the tool ran.
 * - `repeated`: it got the result of an identical call, and did not run.
 * - `denied`: by policy, or since it was not valid.
 * - `declined`: people rejected or withdrew it, or let it expire.
 * - `not-run`: for any other reason.
 */
export type CallOutcome =
  | 'waiting'
  | 'paused'
  | 'open'
  | 'pending'
  | 'unknown'
  | 'done'
  | 'failed'
  | 'repeated'
  | 'denied'
  | 'declined'
  | 'not-run';

/** A call as its evidence tells it, without content. */
export interface RecordedCall {
  /** Its position in the run, from 0. */
  readonly call: number;
  /** As it was at the time. Absent if the model made up a name. */
  readonly toolName?: string;
  readonly outcome: CallOutcome;
}

const AFTER_EVENT: Partial<Record<string, CallOutcome>> = {
  requested: 'waiting',
  approved: 'open',
  confirmed: 'open',
  rejected: 'declined',
  withdrawn: 'declined',
  expired: 'declined',
  cancelled: 'not-run',
  paused: 'paused',
  intent: 'unknown',
  'not-started': 'open',
  pending: 'pending',
  unknown: 'unknown',
  succeeded: 'done',
  failed: 'failed',
  repeated: 'repeated',
  skipped: 'not-run',
  'effect-conflict': 'not-run',
  'effect-pending': 'not-run',
};

function outcomeAfter(record: EvidenceRecord): CallOutcome | undefined {
  const { enforcementPoint, decision, event = '', reasonCode } = record;
  if (enforcementPoint === 'BEFORE_TOOL_EXECUTION') return decision === 'DENY' ? 'denied' : 'open';
  if (reasonCode === 'happened') return 'done';
  if (reasonCode === 'did-not-happen') return 'failed';
  return AFTER_EVENT[event.replace(/^(confirmation|late)-/, '')];
}

export function recordedCalls(
  records: readonly EvidenceRecord[],
  status: RunStatus,
): RecordedCall[] {
  const calls = new Map<number, RecordedCall>();
  const underWay = new Set<number>();
  for (const record of records) {
    const { call, family, event } = record;
    // A nested run's first record names a call of the run around it.
    if (call === undefined || family === 'run') continue;
    const known = calls.get(call);
    const outcome = outcomeAfter(record) ?? known?.outcome ?? 'open';
    calls.set(call, { call, toolName: record.toolName ?? known?.toolName, outcome });
    if (event === 'intent') underWay.add(call);
    else if (event === 'unknown') underWay.delete(call);
  }

  // A write's attempts can disagree, and a retry can be denied. Its effect is what counts.
  const effects = new Map(recordedEffects(records).map((each) => [each.idempotencyKey, each]));
  const finalOutcome = ({ call, outcome }: RecordedCall): CallOutcome => {
    const effect = effects.get(`${records[0]?.workflowRunId}-${call}`)?.status;
    if (effect === 'done') return 'done';
    if (effect && outcome === 'pending') return outcome;
    if (effect) return status === 'running' && underWay.has(call) ? 'open' : 'unknown';
    return (outcome === 'open' || outcome === 'paused') && isOver(status) ? 'not-run' : outcome;
  };
  return [...calls.values()]
    .sort((a, b) => a.call - b.call)
    .map((each) => ({ ...each, outcome: finalOutcome(each) }));
}

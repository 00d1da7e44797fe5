import type { EvidenceFact } from '../contracts/evidence-record.js';
import {
  isIn,
  outcomeOf,
  writeOf,
  type Call,
  type UnsettledCall,
  type Write,
} from '../state/call-state.js';
import { aboutCall } from '../state/describe.js';
import type { Entry, Outcome } from '../state/entries.js';
import type { RunJournal } from './run-journal.js';
import { releaseIfFree } from './transitions.js';

/** What one attempt of a write came to. */
export interface AttemptReport {
  readonly call: number;
  readonly attempt: number;
  readonly durationMs: number;
  /** Absent if it is unknown. */
  readonly outcome?: Outcome;
  /** The tool has started the write, and expects its result by this time. */
  readonly pendingUntil?: number;
  /** If it is unknown: the error, and when the handler ended, if it has. */
  readonly doubt?: Pick<Entry<'unknown'>, 'endedAt' | 'error'>;
  /** The attempt had been given up on. */
  readonly late?: boolean;
  /** Evidence from inside the attempt. */
  readonly facts: readonly EvidenceFact[];
}

function noteWrite(
  journal: RunJournal,
  { intent }: Write,
  outcome: Outcome | undefined,
  fact: Partial<EvidenceFact>,
): void {
  const digests = () => (outcome ? { resultDigest: journal.digest(outcome.content) } : {});
  const about = aboutCall(intent.tool, intent.call, digests);
  journal.note({ family: 'tool.execution', ...about, ...fact });
}

/** If a write counts as under way, records that its attempt has ended with an unknown outcome. */
export function recordUnknown(
  journal: RunJournal,
  index: number,
  durationMs?: number,
  doubt?: AttemptReport['doubt'],
): void {
  const { state } = journal.state.call(index);
  if (state.is !== 'started' && state.is !== 'pending') return;
  const { attempt } = state.write.intent;
  journal.append({ type: 'unknown', call: index, attempt, ...doubt });
  noteWrite(journal, state.write, undefined, { event: 'unknown', attempt, durationMs });
}

/**
 * Records what an attempt came to, whether it is on time or late and whoever holds the lease.
 * Recording the same report twice changes nothing.
 */
export function recordAttempt(journal: RunJournal, report: AttemptReport): void {
  const { call: index, attempt, outcome, durationMs } = report;
  const event = (report.late ? 'late-' : '') + (outcome?.ok ? 'succeeded' : 'failed');

  if (journal.unreadable) {
    if (!outcome) return;
    journal.note({ family: 'tool.execution', event, call: index, attempt });
    if (contradictsEvidence(journal, index, outcome))
      flagConflict(journal, { call: index, attempt }, outcome);
    return;
  }
  const call = journal.state.calls[index];
  const write = call && writeOf(call);
  if (!write || write.reportedBy === attempt || !write.openAttempts.includes(attempt)) return;
  for (const fact of report.facts) journal.note(fact);
  if (report.pendingUntil !== undefined) {
    if (!isIn(call, 'started', 'unknown')) return;
    journal.append({ type: 'pending', call: index, attempt, until: report.pendingUntil });
    noteWrite(journal, write, undefined, { event: 'pending', attempt, durationMs });
    return releaseIfFree(journal);
  }
  if (!outcome) return recordDoubt(journal, call, write, report);

  noteWrite(journal, write, outcome, { event, attempt, durationMs });
  if (!outcome.ok) {
    journal.append({ type: 'no-effect', call: index, attempt });
    // "Nothing happened this time" says nothing about another attempt.
    if (write.openAttempts.length > 1) return;
  }
  recordOutcome(journal, call, write, outcome, attempt);
}

/** For a run whose transcript is gone, and whose effects are those that its evidence shows. */
function contradictsEvidence({ state }: RunJournal, index: number, { ok }: Outcome): boolean {
  const key = state.idempotencyKey({ index });
  return state.effects.some(({ idempotencyKey }) => idempotencyKey === key) !== ok;
}

function flagConflict(
  journal: RunJournal,
  fact: Partial<EvidenceFact> & { call: number },
  { ok: happened }: Outcome,
): void {
  const idempotencyKey = journal.state.idempotencyKey({ index: fact.call });
  journal.note({ family: 'tool.execution', ...fact, event: 'conflict' });
  journal.flagConflict();
  journal.announce({ type: 'outcome.conflict', idempotencyKey, happened });
}

/** Like `recordCompletion`, for a run that has been pruned or erased. It keeps nothing of the result. */
export function recordCompletionOfPruned(
  journal: RunJournal,
  call: number,
  outcome: Outcome,
): void {
  if (!contradictsEvidence(journal, call, outcome)) return;
  const reasonCode = outcome.ok ? 'happened' : 'did-not-happen';
  journal.note({ family: 'tool.execution', event: 'completed', call, reasonCode });
  flagConflict(journal, { call }, outcome);
}

/** A report that is late, or was sent twice, adds what is new and undoes no later one. */
function recordDoubt(journal: RunJournal, call: Call, write: Write, report: AttemptReport): void {
  const { attempt, durationMs, doubt } = report;
  if (isIn(call, 'started') && write.intent.attempt === attempt)
    return recordUnknown(journal, call.index, durationMs, doubt);
  const known = write.doubts?.findLast((each) => each.attempt === attempt);
  const isNew = known?.endedAt === undefined && (!known?.error || doubt?.endedAt !== undefined);
  if (doubt && isNew && !outcomeOf(call))
    journal.append({ type: 'unknown', call: call.index, attempt, ...doubt });
}

/** Records a write's result from a webhook or the like. It speaks for every attempt, and can be repeated. */
export function recordCompletion(
  journal: RunJournal,
  call: Call,
  write: Write,
  outcome: Outcome,
): void {
  if (outcomeOf(call)?.ok === outcome.ok) return;
  const { attempt } = write.intent;
  const reasonCode = outcome.ok ? 'happened' : 'did-not-happen';
  noteWrite(journal, write, outcome, { event: 'completed', reasonCode, attempt });
  // It is no attempt's own report, so one that is still under way will be heard too.
  recordOutcome(journal, call, write, outcome);
}

/**
 * Records what a transactional write's receipt says. It speaks for every attempt, and can be
 * repeated. `by` is empty unless it comes from the attempt that wrote the receipt.
 */
export function recordReceipt(
  journal: RunJournal,
  index: number,
  outcome: Outcome,
  by: { attempt?: number; durationMs?: number },
): void {
  const call = journal.state.calls[index];
  const write = call && writeOf(call);
  if (!write || outcomeOf(call)?.ok === outcome.ok) return;
  const own = outcome.ok ? 'succeeded' : 'failed';
  const event = by.attempt ? own : 'reconciled';
  const reasonCode = outcome.ok ? 'happened' : 'did-not-happen';
  noteWrite(journal, write, outcome, {
    event,
    ...by,
    ...(event !== 'succeeded' && { reasonCode }),
  });
  recordOutcome(journal, call, write, outcome, by.attempt);
}

/** If the write already has another outcome, that is a conflict, and "it happened" wins. */
function recordOutcome(
  journal: RunJournal,
  call: Call,
  write: Write,
  outcome: Outcome,
  attempt?: number,
): void {
  const settled = outcomeOf(call);
  if (settled?.ok === outcome.ok) return;
  if (settled) {
    const idempotencyKey = journal.state.idempotencyKey(call);
    noteWrite(journal, write, undefined, { event: 'conflict', attempt });
    journal.flagConflict();
    journal.announce({ type: 'outcome.conflict', idempotencyKey, happened: outcome.ok });
    // A write that was said to have happened keeps its effect key and its shares.
    if (!outcome.ok) return;
    if (call.holdsShares) journal.retakeShares(idempotencyKey, write.intent.shares);
  }
  journal.append({ type: 'outcome', call: call.index, outcome, attempt });
  releaseIfFree(journal);
}

/** Records that the tool was never called for an intent, if that intent is in the journal at all. */
export function recordNotStarted(
  journal: RunJournal,
  { call: index, attempt, nonce }: Entry<'intent'>,
): void {
  const call = journal.state.calls[index];
  const write = call && writeOf(call);
  if (!write || write.intent.nonce !== nonce) return;
  if (attempt > 1 || !isIn(call, 'started', 'unknown')) {
    const outcome = { ok: false, content: 'The call was not started, and had no effect.' };
    return recordAttempt(journal, { call: index, attempt, outcome, durationMs: 0, facts: [] });
  }
  const { holdsShares } = call;
  journal.append({ type: 'not-started', call: index, effect: write.intent.effect, holdsShares });
  noteWrite(journal, write, undefined, { event: 'not-started', attempt });
  releaseIfFree(journal);
}

/** Records the word of an operator, or of `reconcile` if there is no `actor`. */
export function recordSettlement(
  journal: RunJournal,
  call: UnsettledCall,
  result: Outcome | undefined,
  actor?: Pick<EvidenceFact, 'actorId' | 'reasonDigest'>,
): void {
  const outcome = result ?? {
    ok: false,
    content: 'The call failed, and is confirmed to have had no effect.',
  };
  journal.append({ type: 'outcome', call: call.index, outcome });
  noteWrite(journal, call.state.write, result, {
    event: actor ? 'settled' : 'reconciled',
    reasonCode: outcome.ok ? 'happened' : 'did-not-happen',
    ...actor,
  });
  releaseIfFree(journal);
}

import type { Keyring } from '../shared/crypto/keyring.js';
import type { EvidenceFact } from '../contracts/evidence-record.js';
import type { Outcome } from '../state/entries.js';
import type { RunJournal } from './run-journal.js';
import type { CallState } from '../state/run-state.js';
import { aboutCall, unpark } from './transitions.js';

/** What one attempt of a write came to. */
export interface AttemptReport {
  readonly call: number;
  readonly attempt: number;
  readonly durationMs: number;
  /** Absent if it is unknown. */
  readonly outcome?: Outcome;
  /** The attempt had been given up on. */
  readonly late?: boolean;
  /** Evidence from inside the attempt. */
  readonly facts: readonly EvidenceFact[];
}

/** A keyed digest that is the same for equal text within one run only. */
export function digestIn(journal: RunJournal, keyring: Keyring, text: string): string {
  return keyring.digest(journal.id, text);
}

function noteExecution(
  journal: RunJournal,
  keyring: Keyring,
  call: CallState,
  outcome: Outcome | undefined,
  fact: Partial<EvidenceFact>,
): void {
  const digests = () =>
    outcome ? { resultDigest: digestIn(journal, keyring, outcome.content) } : {};
  journal.note({
    family: 'tool.execution',
    ...aboutCall(call.intent!.tool, call.index, digests),
    ...fact,
  });
}

/** Records that the latest attempt of a write may or may not have happened. */
export function recordDoubt(
  journal: RunJournal,
  keyring: Keyring,
  call: CallState,
  durationMs?: number,
): void {
  const { attempt } = call.intent!;
  if (call.doubted === attempt || !call.openAttempts.includes(attempt)) return;
  journal.append({ type: 'doubted', call: call.index, attempt });
  noteExecution(journal, keyring, call, undefined, { event: 'unknown', attempt, durationMs });
}

/**
 * Records what an attempt came to, whether it is on time or late and whoever holds the lease.
 * Recording the same report twice changes nothing.
 */
export function recordAttempt(journal: RunJournal, keyring: Keyring, report: AttemptReport): void {
  const { attempt, outcome, durationMs } = report;
  const call = journal.state.calls[report.call];
  const event = (report.late ? 'late-' : '') + (outcome?.ok ? 'succeeded' : 'failed');
  const conflict = (happened: boolean) =>
    journal.announce({
      type: 'outcome.conflict',
      idempotencyKey: `${journal.id}-${report.call}`,
      happened,
    });

  if (!call) {
    // The transcript is gone, so a person has to compare this with how the write was settled.
    if (!outcome) return;
    journal.note({ family: 'tool.execution', event, call: report.call, attempt });
    return conflict(outcome.ok);
  }
  if (call.outcomeOf === attempt || !call.openAttempts.includes(attempt)) return;
  for (const fact of report.facts) journal.note(fact);
  if (!outcome) return call.outcome ? undefined : recordDoubt(journal, keyring, call, durationMs);

  noteExecution(journal, keyring, call, outcome, { event, attempt, durationMs });
  if (!outcome.ok) {
    journal.append({ type: 'cleared', call: call.index, attempt });
    // "Nothing happened this time" says nothing about an earlier attempt.
    if (call.openAttempts.length > 0) return;
  }
  const settled = call.outcome;
  if (settled?.ok === outcome.ok) return;
  if (settled) {
    noteExecution(journal, keyring, call, undefined, { event: 'conflict', attempt });
    conflict(outcome.ok);
    // A write that was said to have happened keeps its effect key and its shares.
    if (!outcome.ok) return;
    if (call.holdsShares)
      journal.retakeShares(journal.state.idempotencyKey(call), call.intent!.shares);
  }
  journal.append({ type: 'outcome', call: call.index, outcome, attempt });
  unpark(journal);
}

/** The time from which "it did not happen" counts. */
export function settlesAt(call: CallState, settleGraceMs: number): number {
  return call.intent!.deadline + settleGraceMs;
}

/** Records the word of an operator, or of `reconcile` if there is no `actorId`. */
export function recordSettlement(
  journal: RunJournal,
  keyring: Keyring,
  call: CallState,
  result: Outcome | undefined,
  actorId?: string,
): void {
  const outcome = result ?? {
    ok: false,
    content: 'The call failed, and is confirmed to have had no effect.',
  };
  const reasonCode = outcome.ok ? 'happened' : 'did-not-happen';
  journal.append({ type: 'outcome', call: call.index, outcome });
  noteExecution(journal, keyring, call, result, {
    event: actorId ? 'settled' : 'reconciled',
    reasonCode,
    actorId,
  });
  unpark(journal);
}

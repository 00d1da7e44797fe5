import type { EvidenceFact } from '../contracts/evidence-record.js';
import { storeFailure } from '../contracts/failure.js';
import { RunInterruptedException } from '../shared/errors/run-exceptions.js';
import { isOverdue } from '../state/approval-state.js';
import { isIn, isUnsettled, outcomeOf, type Call } from '../state/call-state.js';
import { aboutCall } from '../state/describe.js';
import type { Entry, StatusChange } from '../state/entries.js';
import { isOver } from '../state/run-state.js';
import type { RunJournal } from './run-journal.js';

// Changes that anyone can make to a run, whether or not they hold its lease.

/** Lets a caller who resumes straight after deciding, perhaps to stream, get in before recovery. */
const HEAD_START_MS = 500;

/** Adds evidence of an approval. No event of a confirmation is named like one of an approval. */
export function noteApproval(
  journal: RunJournal,
  { id, kind, tool, call }: Entry<'requested'>,
  what: string,
  more?: Partial<EvidenceFact>,
): void {
  const event = kind === 'confirmation' && what !== 'confirmed' ? `confirmation-${what}` : what;
  journal.note({ family: 'approval', event, approvalId: id, ...aboutCall(tool, call), ...more });
}

/** Answers a call with words of Toolgate's own. */
export function refuseCall(
  journal: RunJournal,
  call: Call,
  message: string,
  { repeatOf, trust }: Pick<Entry<'answered'>, 'repeatOf' | 'trust'> = {},
): void {
  const content = message.toWellFormed();
  journal.append({ type: 'answered', call: call.index, isError: true, content, repeatOf, trust });
}

/** Makes a waiting run ready, if nothing holds it up any more. */
export function releaseIfFree(journal: RunJournal): void {
  const { state } = journal;
  if (!['suspended', 'unknown', 'pending', 'paused'].includes(state.status)) return;
  const { unsettled } = state;
  if (unsettled?.state.is === 'pending' && state.status === 'unknown')
    return journal.moveTo({ status: 'pending', wakeAt: unsettled.state.write.intent.deadline });
  if (state.unsettled || state.pendingApprovals.length > 0) return;
  if (state.abandoned) {
    const failure = storeFailure(new RunInterruptedException('aborted'));
    giveUpPlaces(journal);
    journal.moveTo({ status: 'interrupted', failure });
  } else {
    journal.moveTo({ status: 'ready', wakeAt: journal.now() + HEAD_START_MS });
  }
}

/** Closes a request that nobody has said yes or no to. */
export function lapse(
  journal: RunJournal,
  request: Entry<'requested'>,
  status: Entry<'lapsed'>['status'],
  fact?: Partial<EvidenceFact>,
): void {
  journal.append({ type: 'lapsed', id: request.id, at: journal.now(), status });
  noteApproval(journal, request, status, fact);
}

/** Closes the approvals whose time is up, and says whether there were any. */
export function expireApprovals(journal: RunJournal): boolean {
  const expired = journal.state.pendingApprovals.filter((each) => isOverdue(each, journal.now()));
  for (const { request } of expired) lapse(journal, request, 'expired');
  if (expired.length > 0) releaseIfFree(journal);
  return expired.length > 0;
}

/** A run that goes on only if it is resumed must not make its caller's retry look like a repeat. */
export function giveUpPlaces(journal: RunJournal): void {
  for (const call of journal.state.batch) {
    const { index, place, approvals } = call;
    if (place && approvals.length === 0 && isIn(call, 'proposed', 'cleared'))
      journal.append({ type: 'uncounted', call: index, ...place });
  }
}

/** Ends a run for good. Every open call gets a truthful answer, since a conversation may replay it. */
export function endRun(
  journal: RunJournal,
  change: StatusChange,
  fact?: Partial<EvidenceFact>,
): void {
  const { state } = journal;
  for (const { request } of state.pendingApprovals) lapse(journal, request, 'cancelled');
  for (const call of state.batch.filter((each) => each.state.is !== 'answered')) {
    if (outcomeOf(call)?.ok) {
      const content = 'The call succeeded. Its result is not available.';
      journal.append({ type: 'answered', call: call.index, isError: false, content });
    } else {
      const content = isUnsettled(call)
        ? 'It is not known whether this call took effect. Do not repeat it.'
        : 'This call had no effect: the run ended first.';
      refuseCall(journal, call, content);
    }
  }
  journal.moveTo(change, fact);
}

/**
 * A new message ends a run that was interrupted, and one that waits for its requester to confirm:
 * they have moved on. Its writes stay in the history.
 */
export function giveWayToMessage(journal: RunJournal): void {
  const { status, pendingApprovals, start } = journal.state;
  const confirmations = pendingApprovals.filter(({ request }) => request.kind === 'confirmation');
  if (journal.unreadable || (status !== 'interrupted' && confirmations.length === 0)) return;
  for (const { request } of confirmations) {
    lapse(journal, request, 'withdrawn', { actorId: start.principal?.id });
    const content = 'The user did not confirm this call, so it did not run.';
    refuseCall(journal, journal.state.call(request.call), content);
  }
  endRun(journal, { status: 'cancelled' }, { reasonCode: 'new-message' });
}

/**
 * An edit ends the run that it replaces, which would otherwise write unseen. One that has written,
 * or has a call before people, is finished, and its exchange is saved so that the edit knows of it.
 */
export function giveWayToEdit(journal: RunJournal): void {
  const { status, effects, batch } = journal.state;
  if (journal.unreadable || isOver(status)) return;
  if (effects.length > 0 || batch.some(({ approvals }) => approvals.length > 0))
    journal.append({ type: 'released', at: journal.now() });
  else endRun(journal, { status: 'cancelled' }, { reasonCode: 'new-message' });
}

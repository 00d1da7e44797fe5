import { escalationTimeOf, reminderTimeOf } from '../state/approval-state.js';
import type { Entry } from '../state/entries.js';
import type { RunJournal } from './run-journal.js';
import { noteApproval } from './transitions.js';

/** Lets the holders of a request's other permission decide it too, if it has one. */
export function escalate(journal: RunJournal, request: Entry<'requested'>): void {
  if (!request.escalation) return;
  const { permissions } = request.escalation;
  journal.append({ type: 'escalated', id: request.id, at: journal.now() });
  noteApproval(journal, request, 'escalated', {
    requirement: { permissions, quorum: request.quorum },
  });
}

function remind(journal: RunJournal, request: Entry<'requested'>): void {
  journal.append({ type: 'reminded', id: request.id, at: journal.now() });
  noteApproval(journal, request, 'reminded');
}

/**
 * Makes the escalations and reminders whose time has come, in the order in which they were due, and
 * says whether there were any. Reminders that were missed while nothing ran become one.
 */
export function followUpApprovals(journal: RunJournal): boolean {
  if (journal.state.status !== 'suspended') return false;
  const now = journal.now();
  let hasChanged = false;
  for (const approval of journal.state.pendingApprovals) {
    const followUps = [
      { at: reminderTimeOf(approval) ?? Infinity, make: remind },
      { at: escalationTimeOf(approval) ?? Infinity, make: escalate },
    ].filter(({ at }) => at <= now);
    for (const { make } of followUps.sort((a, b) => a.at - b.at)) make(journal, approval.request);
    hasChanged ||= followUps.length > 0;
  }
  return hasChanged;
}

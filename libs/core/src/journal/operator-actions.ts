import type { EvidenceFact } from '../contracts/evidence-record.js';
import { samePrincipal, type Principal } from '../contracts/principal.js';
import { InvalidRequestException } from '../shared/errors/usage-exception.js';
import type { Entry } from '../state/entries.js';
import { isLeftHalfDone } from './flags.js';
import type { RunJournal } from './run-journal.js';
import { endRun } from './transitions.js';

const MAX_REASON_LENGTH = 2000;

/** Checks why an operator says that they act. */
export function readReason(reason: unknown): string {
  if (typeof reason === 'string' && reason.trim() && reason.length <= MAX_REASON_LENGTH)
    return reason.trim().toWellFormed();
  throw new InvalidRequestException(
    'comment',
    `A reason must be text of 1 to ${MAX_REASON_LENGTH} characters.`,
  );
}

export function readOptionalReason(reason: unknown): string | undefined {
  return reason === undefined ? undefined : readReason(reason);
}

/** Journals what a person did, and gives its part of the evidence, which holds no text of theirs. */
export function recordAction(
  journal: RunJournal,
  action: Omit<Entry<'acted'>, 'type' | 'at'>,
): Pick<EvidenceFact, 'actorId' | 'reasonDigest'> {
  const { actorId, reason } = action;
  journal.append({ type: 'acted', at: journal.now(), ...action });
  return { actorId, reasonDigest: reason === undefined ? undefined : journal.digest(reason) };
}

/** Takes an item off the list of what needs a person. */
export function acknowledge(
  journal: RunJournal,
  about: 'conflict' | 'stopped',
  by: Principal,
  reason: string,
): void {
  const actor = recordAction(journal, { action: 'acknowledged', about, actorId: by.id, reason });
  journal.note({ family: 'control', event: 'acknowledged', reasonCode: about, ...actor });
}

export function cancelRun(journal: RunJournal, by?: Principal, reason?: string): void {
  const { state } = journal;
  // An operator who ends a run that had already stopped has dealt with it. Its requester has not.
  const isDealtWith = by && !samePrincipal(by, state.start.principal) && isLeftHalfDone(state);
  const about = isDealtWith ? 'stopped' : undefined;
  const actor = recordAction(journal, { action: 'cancelled', about, actorId: by?.id, reason });
  if (about)
    journal.note({ family: 'control', event: 'acknowledged', reasonCode: about, actorId: by?.id });
  endRun(journal, { status: 'cancelled' }, actor);
}

/** Makes a run that has stopped due now, with all of recovery's attempts. False for any other run. */
export function continueRun(journal: RunJournal, by: Principal, reason?: string): boolean {
  const { status } = journal.state;
  if (status !== 'interrupted' && status !== 'ready' && status !== 'unknown') return false;
  const actor = recordAction(journal, { action: 'continued', actorId: by.id, reason });
  journal.moveTo(
    { status: status === 'unknown' ? status : 'ready', wakeAt: journal.now() },
    { event: 'continued', ...actor },
  );
  return true;
}

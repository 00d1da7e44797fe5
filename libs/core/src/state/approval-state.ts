import type { ApprovalStatus } from '../contracts/approval.js';
import type { GivenApproval } from '../policy/decide-call.js';
import type { ApprovalKind } from '../shared/errors/run-exceptions.js';
import type { Entry } from './entries.js';

/** One request to people about one exact call, and what they have said. */
export interface ApprovalState {
  readonly request: Entry<'requested'>;
  readonly toolCallId: string;
  readonly status: ApprovalStatus;
  readonly closedAt?: number;
  /** The time of the latest reminder. */
  readonly remindedAt?: number;
  readonly escalatedAt?: number;
  readonly votes: readonly Entry<'voted'>[];
  /** People who tried to decide and may not. Each is recorded once. */
  readonly turnedAway: readonly string[];
}

export type ApprovalEntry = Entry<'voted' | 'turned-away' | 'lapsed' | 'reminded' | 'escalated'>;

export function nextApprovalState(approval: ApprovalState, entry: ApprovalEntry): ApprovalState {
  switch (entry.type) {
    case 'turned-away':
      return { ...approval, turnedAway: [...approval.turnedAway, entry.approverId] };
    case 'reminded':
      return { ...approval, remindedAt: entry.at };
    case 'escalated':
      return { ...approval, escalatedAt: entry.at };
    case 'lapsed':
      return { ...approval, status: entry.status, closedAt: entry.at };
    case 'voted': {
      const votes = [...approval.votes, entry];
      if (entry.approves && votes.length < approval.request.quorum) return { ...approval, votes };
      const given = approval.request.kind === 'approval' ? 'approved' : 'confirmed';
      const status = entry.approves ? given : 'rejected';
      return { ...approval, votes, status, closedAt: entry.at };
    }
  }
}

export function expiryOf({ at, timeoutMs }: Entry<'requested'>): number | undefined {
  return timeoutMs === undefined ? undefined : at + timeoutMs;
}

/** When its next reminder is due. */
export function reminderTimeOf({ request, remindedAt = 0 }: ApprovalState): number | undefined {
  return request.remindAfterMs?.map((ms) => request.at + ms).find((time) => time > remindedAt);
}

/** When it is due to escalate, unless it has. */
export function escalationTimeOf({ request, escalatedAt }: ApprovalState): number | undefined {
  const { at, escalation } = request;
  return escalation && escalatedAt === undefined ? at + escalation.afterMs : undefined;
}

/** The times at which something happens to a pending approval by itself. */
export function deadlinesOf(approval: ApprovalState): number[] {
  const times = [expiryOf(approval.request), reminderTimeOf(approval), escalationTimeOf(approval)];
  return times.filter((time) => time !== undefined);
}

/** Whether someone who holds these permissions has all that it takes, first or since it escalated. */
export function isQualified(
  { request, escalatedAt }: ApprovalState,
  held: readonly string[],
): boolean {
  const other = escalatedAt === undefined ? undefined : request.escalation?.permissions;
  return [request.permissions, other].some((needed) =>
    needed?.every((each) => held.includes(each)),
  );
}

/** Its time is up, though that may not be recorded yet. */
export function isOverdue({ status, request }: ApprovalState, now: number): boolean {
  return status === 'pending' && (expiryOf(request) ?? Infinity) <= now;
}

/** People were asked, and the call is not to run. */
export function isDeclined(approval: ApprovalState | undefined): boolean {
  const status = approval?.status;
  return status === 'rejected' || status === 'withdrawn' || status === 'expired';
}

/** A call's latest approval and latest confirmation, as far as they were given. */
export function givenFor(approvals: readonly ApprovalState[]) {
  const latest = (kind: ApprovalKind): GivenApproval | undefined => {
    const found = approvals.findLast(({ request }) => request.kind === kind);
    if (found?.status !== 'approved' && found?.status !== 'confirmed') return undefined;
    const { request, closedAt = Infinity } = found;
    return { request, waitedMs: closedAt - request.at };
  };
  return { approval: latest('approval'), confirmation: latest('confirmation') };
}

/** Opens a call's answer if its approvers changed it or said something, which the model has to know. */
export function reviewersNote(
  approvals: readonly ApprovalState[],
  changed: object | undefined,
): string {
  // What was said about the call before its last change no longer applies.
  const current = approvals.slice(
    approvals.findLastIndex(({ status }) => status === 'changed') + 1,
  );
  const notes = current.flatMap(({ votes }) => votes.flatMap(({ note }) => note ?? []));
  const parts = [
    changed &&
      `A reviewer changed this call before it ran. It ran with ${JSON.stringify(changed)}.`,
    ...notes.map((note) => `The reviewer's comment: ${JSON.stringify(note)}.`),
  ].filter(Boolean);
  return parts.length > 0 ? `${parts.join(' ')} The result: ` : '';
}

/** What the inbox files a confirmation under, in place of a permission. */
export function confirmationsOf(requesterId: string | null): string {
  return `toolgate:confirm:${requesterId}`;
}

const ESCALATED = '-escalated';

/** An escalated approval has a second row in the inbox, which sorts straight after its first. */
export function escalatedRowOf(approvalId: string): string {
  return approvalId + ESCALATED;
}

export function approvalIdOfRow(rowId: string): string {
  return rowId.replace(ESCALATED, '');
}

/** Approval ids extend their run's id, so that one look-up finds both. */
export function approvalIdOf(runId: string, position: number): string {
  return `${runId}_${String(position).padStart(3, '0')}`;
}

export function runIdOfApproval(approvalId: string): string {
  return String(approvalId).replace(/_.*/s, '');
}

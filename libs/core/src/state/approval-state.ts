import type { ApprovalStatus } from '../contracts/approval.js';
import type { GivenApproval } from '../policy/decide-call.js';
import type { Entry } from './entries.js';

/** One request to people about one exact call, and what they have said. */
export interface ApprovalState {
  readonly request: Entry<'requested'>;
  readonly toolCallId: string;
  readonly status: ApprovalStatus;
  readonly closedAt?: number;
  readonly votes: readonly Entry<'voted'>[];
  /** People who tried to decide and may not. Each is recorded once. */
  readonly turnedAway: readonly string[];
}

export type ApprovalEntry = Entry<'voted' | 'turned-away' | 'lapsed'>;

export function nextApprovalState(approval: ApprovalState, entry: ApprovalEntry): ApprovalState {
  switch (entry.type) {
    case 'turned-away':
      return { ...approval, turnedAway: [...approval.turnedAway, entry.approverId] };
    case 'lapsed':
      return { ...approval, status: entry.status, closedAt: entry.at };
    case 'voted': {
      const votes = [...approval.votes, entry];
      if (entry.approves && votes.length < approval.request.quorum) return { ...approval, votes };
      const status = entry.approves ? 'approved' : 'rejected';
      return { ...approval, votes, status, closedAt: entry.at };
    }
  }
}

export function expiryOf({ at, timeoutMs }: Entry<'requested'>): number | undefined {
  return timeoutMs === undefined ? undefined : at + timeoutMs;
}

/** Its time is up, though that may not be recorded yet. */
export function isOverdue({ status, request }: ApprovalState, now: number): boolean {
  return status === 'pending' && (expiryOf(request) ?? Infinity) <= now;
}

export function ifGiven(approval: ApprovalState | undefined): GivenApproval | undefined {
  if (approval?.status !== 'approved') return undefined;
  const { request, closedAt = Infinity } = approval;
  return { request, waitedMs: closedAt - request.at };
}

/** Approval ids extend their run's id, so that one look-up finds both. */
export function approvalIdOf(runId: string, position: number): string {
  return `${runId}_${String(position).padStart(3, '0')}`;
}

export function runIdOfApproval(approvalId: string): string {
  return String(approvalId).replace(/_.*/s, '');
}

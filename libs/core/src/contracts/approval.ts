import {
  expiryOf,
  type ApprovalState,
  type ApprovalStatus,
  type RunState,
} from '../state/run-state.js';
import type { RiskLevel } from './tool-security.js';
import type { Json } from '../shared/types.js';

/** One person's decision. */
export interface ApprovalDecision {
  readonly approverId: string;
  readonly approved: boolean;
  /** The comment, or the reason for a rejection. */
  readonly note?: string;
  readonly decidedAt: string;
}

/** One exact call that people are asked to approve. Times are ISO strings. */
export interface Approval {
  readonly approvalId: string;
  readonly workflowRunId: string;
  readonly operationName: string;
  readonly status: ApprovalStatus;
  readonly toolName: string;
  readonly toolCallId: string;
  readonly risk?: RiskLevel;
  /** From the tool's `summary`. */
  readonly summary?: string;
  /** Exactly what the tool will get, after defaults, transforms and pipes. */
  readonly input: Json;
  readonly requesterId?: string;
  readonly tenantId?: string;
  /** When the requester's permissions are read: at `resume`, or only at the `request`. */
  readonly permissionsAsOf: 'resume' | 'request';
  /** Each approver needs all of these. */
  readonly permissions: readonly string[];
  readonly quorum: number;
  /** Why policy asks. */
  readonly reasons: readonly string[];
  /** The cumulative limits that this call would pass. */
  readonly exceededLimits: readonly string[];
  readonly decisions: readonly ApprovalDecision[];
  readonly requestedAt: string;
  readonly expiresAt?: string;
}

/** Approval ids extend their run's id, so that one look-up finds both. */
export function nextApprovalId(state: RunState): string {
  return `${state.id}_${String(state.approvals.size + 1).padStart(3, '0')}`;
}

export function runIdOfApproval(approvalId: string): string {
  return String(approvalId).split('_')[0]!;
}

export function describeApproval(
  { request, status, votes }: ApprovalState,
  state: RunState,
  operationName: string,
): Approval {
  const expiresAt = expiryOf(request);
  return structuredClone({
    approvalId: request.id,
    workflowRunId: state.id,
    operationName,
    status,
    toolName: request.tool.name,
    toolCallId: state.calls[request.call]!.id,
    risk: request.tool.risk,
    summary: request.summary,
    input: request.pinned.shown ?? request.pinned.input,
    requesterId: state.start.principal?.id,
    tenantId: state.start.principal?.tenantId,
    permissionsAsOf: request.reloadsRequester ? 'resume' : 'request',
    permissions: request.permissions,
    quorum: request.quorum,
    reasons: request.reasons,
    exceededLimits: request.exceededLimits,
    decisions: votes.map(({ approverId, approves, note, at }) => ({
      approverId,
      approved: approves,
      note,
      decidedAt: new Date(at).toISOString(),
    })),
    requestedAt: new Date(request.at).toISOString(),
    expiresAt: expiresAt === undefined ? undefined : new Date(expiresAt).toISOString(),
  });
}

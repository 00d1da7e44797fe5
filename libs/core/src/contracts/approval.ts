import type { RiskLevel } from './tool-security.js';
import type { Json } from '../shared/types.js';

/** Where an approval stands. */
export type ApprovalStatus = 'pending' | 'approved' | 'rejected' | 'expired' | 'cancelled';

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

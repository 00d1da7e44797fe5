import type { EnforcementPoint } from './policy-context.js';
import type { RiskLevel } from './tool-security.js';

/** The kinds of evidence. Each record belongs to exactly one. */
export type EvidenceFamily =
  | 'tool.permission'
  | 'policy.decision'
  | 'approval'
  | 'tool.execution'
  | 'network.egress'
  | 'run'
  | 'control';

/** What happened. It holds no text from a user, a model or a tool. */
export interface EvidenceFact {
  readonly family: EvidenceFamily;
  /** For the families that are not decisions, such as `requested`, `intent` or `completed`. */
  readonly event?: string;
  readonly enforcementPoint?: EnforcementPoint;
  readonly decision?:
    'ALLOW' | 'DENY' | 'REQUIRE_APPROVAL' | 'REQUIRE_CONFIRMATION' | 'REDACT' | 'WITHHOLD';
  readonly reasonCode?: string;
  readonly toolName?: string;
  /** At exposure: the tools that were shown. */
  readonly exposed?: readonly string[];
  /** At exposure: the tools that were not. */
  readonly hidden?: readonly { readonly toolName: string; readonly reasonCode: string }[];
  /** The call's position in the run, from 0. Its idempotency key is `<workflowRunId>-<call>`. */
  readonly call?: number;
  readonly attempt?: number;
  readonly durationMs?: number;
  /** For an operation inside a tool: the run of that tool's call, and the run that it started. */
  readonly parentRunId?: string;
  readonly childRunId?: string;
  /** For a value that does not trace: the call in whose result it stands, and its run if another. */
  readonly sourceCall?: number;
  readonly sourceRunId?: string;
  readonly approvalId?: string;
  /** For `viewed`: the run whose content was shown. */
  readonly viewedRunId?: string;
  /** On a request for approval, and on its escalation: what it takes. */
  readonly requirement?: {
    /** Each approver needs all of them. */
    readonly permissions: readonly string[];
    readonly quorum: number;
    readonly timeoutMs?: number;
    /** The names of the limits that the call would pass. */
    readonly exceededLimits?: readonly string[];
  };
  /** For an event that was given up, retried or discarded: its delivery, and the listener's name. */
  readonly deliveryId?: string;
  readonly listener?: string;
  /** For a repeat: the idempotency key of the first write. */
  readonly repeatOf?: string;
  /** The person who did it, such as an approver or an operator. */
  readonly actorId?: string;
  /** Stands for the reason that they gave. */
  readonly reasonDigest?: string;
  /** For an erasure: whose data it is. Absent if it is the whole tenant's. */
  readonly subjectId?: string;
  /** For `exported`: what the export was limited to. Its times are ISO. */
  readonly filter?: {
    readonly workflowRunId?: string;
    readonly tenantId?: string | null;
    readonly from?: string;
    readonly to?: string;
  };
  readonly providerName?: string;
  readonly modelName?: string;
  readonly permission?: string;
  readonly risk?: RiskLevel;
  readonly inputDigest?: string;
  readonly resultDigest?: string;
  readonly hostDigest?: string;
}

/** One link of a run's evidence chain. */
export interface EvidenceRecord extends EvidenceFact {
  readonly workflowRunId: string;
  /** Counts from 1 within the run. */
  readonly sequence: number;
  /** An ISO time. */
  readonly time: string;
  readonly operationName: string;
  readonly principalId: string | null;
  readonly tenantId: string | null;
  readonly policyVersion: string;
  /** SHA-256, in base64url, of the hash before it and this record's JSON without this field. */
  readonly hash: string;
}

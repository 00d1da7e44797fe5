import type { ApprovalKind } from '../shared/errors/run-exceptions.js';
import type { EarlierWrite } from '../shared/errors/toolgate-exception.js';
import type { RiskLevel } from './tool-security.js';
import type { Json } from '../shared/types.js';

/**
 * Where an approval stands. A confirmation is never `approved` or `rejected`. `changed` means that an
 * approver changed the call, and that a new approval has taken this one's place.
 */
export type ApprovalStatus =
  | 'pending'
  | 'approved'
  | 'rejected'
  | 'confirmed'
  | 'withdrawn'
  | 'changed'
  | 'expired'
  | 'cancelled';

/** One person's decision. */
export interface ApprovalDecision {
  readonly approverId: string;
  readonly approved: boolean;
  /** The comment, or the reason for a rejection. */
  readonly note?: string;
  readonly decidedAt: string;
}

/** Where a value in a call's arguments came from. */
export interface ValueOrigin {
  /** `model` means that it stands nowhere in the text that the model was given. */
  readonly from:
    | 'message'
    | 'system'
    | 'principal'
    | 'result'
    | 'approver'
    | 'untrusted-message'
    | 'history'
    | 'model';
  /** For a message or a result. It is an earlier run's if that was earlier in the conversation. */
  readonly workflowRunId?: string;
  /** For a result: the call's position in that run, and its tool. */
  readonly call?: number;
  readonly toolName?: string;
  /** The value with the text around it. A requester is not shown it. */
  readonly passage?: { readonly before: string; readonly value: string; readonly after: string };
}

/** An argument that chooses whom or what a call acts on. */
export interface AuthorityValue {
  readonly path: string;
  readonly value: string;
  /** It comes from the caller's words or a trusted field. */
  readonly traced: boolean;
  readonly origin: ValueOrigin;
}

/** What has become of a call since people said yes to it. Policy is asked again before it runs. */
export interface ApprovalOutcome {
  /**
   * `repeated`: an earlier call had done the same. `asked-again`: this yes no longer covered the
   * call. `not-run`: it was skipped or refused, or its run ended first.
   */
  readonly status:
    | 'waiting'
    | 'running'
    | 'done'
    | 'repeated'
    | 'failed'
    | 'unknown'
    | 'denied'
    | 'asked-again'
    | 'not-run';
  /** While it is `waiting`, unless it is simply next. */
  readonly waitsFor?: 'approval' | 'confirmation' | 'other-calls' | 'pause' | 'resume';
  /** For `denied`, or if a denial has interrupted the run. */
  readonly reasonCode?: string;
  /** Policy's reason for that, or what the model was told of `not-run`. Its requester is not shown it. */
  readonly reason?: string;
  /** For `asked-again`: the request that took this one's place. */
  readonly approvalId?: string;
}

/** One exact call that people are asked to approve, or its requester to confirm. Times are ISO strings. */
export interface Approval {
  readonly approvalId: string;
  readonly kind: ApprovalKind;
  readonly workflowRunId: string;
  readonly operationName: string;
  readonly status: ApprovalStatus;
  /** Once it is `approved`, `confirmed` or `changed`. */
  readonly outcome?: ApprovalOutcome;
  /** Present if people had said yes to this call before: that request, and why it is not enough. */
  readonly askedAgain?: { readonly approvalId: string; readonly reasons: readonly string[] };
  readonly toolName: string;
  readonly toolCallId: string;
  readonly risk?: RiskLevel;
  /** From the tool's `summary`. */
  readonly summary?: string;
  /** Exactly what the tool will get, after defaults, transforms and pipes. */
  readonly input: Json;
  /** What an approver may change, by place, as the call's arguments have it now. */
  readonly editable?: Readonly<Record<string, Json>>;
  /** Present if an approver changed the call: who did last, what to, and the approval that this replaces. */
  readonly changed?: {
    readonly approverId: string;
    readonly values: Readonly<Record<string, Json>>;
    /** The editable values as the model had given them. */
    readonly proposed: Readonly<Record<string, Json>>;
    readonly approvalId: string;
  };
  /** What the user asked for, cut at 4,000 characters. Its requester is not shown it. */
  readonly request?: string;
  /** Where its authority values came from. Those that do not trace come first, and 50 at most. */
  readonly authority?: readonly AuthorityValue[];
  readonly requesterId?: string;
  readonly tenantId?: string;
  /** When the requester's permissions are read: at `resume`, or only at the `request`. */
  readonly permissionsAsOf: 'resume' | 'request';
  /** Present if the call repeats an earlier write. */
  readonly repeatOf?: EarlierWrite;
  /** Each approver needs all of these. A confirmation has none. */
  readonly permissions: readonly string[];
  /** Present once it has escalated: since `at`, an approver may have all of these instead. */
  readonly escalated?: { readonly permissions: readonly string[]; readonly at: string };
  readonly quorum: number;
  /** Why policy asks. */
  readonly reasons: readonly string[];
  /** The cumulative limits that this call would pass. */
  readonly exceededLimits: readonly string[];
  readonly decisions: readonly ApprovalDecision[];
  readonly requestedAt: string;
  readonly expiresAt?: string;
}

import type { Principal } from '../contracts/principal.js';
import type { StoredFailure } from '../contracts/failure.js';
import type {
  AssistantMessage,
  ModelToolResult,
  TokenUsage,
  UserMessage,
} from '../contracts/model-provider.js';
import type { DirectSelection } from '../declare/operation.js';
import type { RunStatus, Share } from '../contracts/store-records.js';
import type { AuditDetail, RiskLevel } from '../contracts/tool-security.js';
import type { Attributes, Json } from '../shared/types.js';

// These shapes are the stored format of a journal. A change needs a way to read the old shape.

/** A model reply, with what decides whether its `native` part can be replayed. */
export interface StoredReply extends AssistantMessage {
  readonly origin?: {
    readonly providerName: string;
    readonly model: string;
    readonly prefix: string;
  };
}

export interface StoredResult extends ModelToolResult {
  /** What a caller needs in order to have this result replayed. */
  readonly permission?: string;
}

export type TranscriptMessage =
  UserMessage | StoredReply | { readonly role: 'tool'; readonly results: readonly StoredResult[] };

export interface Started {
  readonly type: 'started';
  readonly principal?: Principal;
  readonly attributes: Attributes;
  readonly conversationId?: string;
  /** Absent in a direct run. */
  readonly message?: UserMessage;
  readonly direct?: DirectSelection;
  /** Of the conversation and the calls, which a retry under the same idempotency key must share. */
  readonly requestDigest?: string;
}

/** One exact call: what a person approved, or what a write was started with. */
export interface PinnedCall {
  readonly definition: string;
  /** As the tool gets it. */
  readonly input: Json;
  /** Before pipes, if they changed it. */
  readonly parsed?: Json;
  /** For people, if pipes ran: `input` without the hidden fields of what they loaded. */
  readonly shown?: Json;
}

/** What is still needed of a tool after a deploy has removed it. */
export interface ToolFacts {
  readonly name: string;
  readonly permission?: string;
  readonly risk?: RiskLevel;
  readonly audit?: AuditDetail;
}

/** What a call needs from people, after merging every requirement. */
export interface Demand {
  /** Each approver needs all of them. */
  readonly permissions: readonly string[];
  readonly quorum: number;
  readonly timeoutMs?: number;
  readonly reasons: readonly string[];
  /** The cumulative limits that the call would pass. */
  readonly exceededLimits: readonly string[];
}

export interface Requested extends Demand {
  readonly type: 'requested';
  readonly id: string;
  readonly at: number;
  readonly call: number;
  readonly tool: ToolFacts;
  readonly pinned: PinnedCall;
  readonly summary?: string;
  /** The requester will be loaded again before the call runs. */
  readonly reloadsRequester: boolean;
}

export interface EffectClaim {
  readonly key: string;
  readonly fingerprint: string;
}

export interface Intent {
  readonly type: 'intent';
  readonly call: number;
  readonly attempt: number;
  readonly deadline: number;
  readonly tool: ToolFacts;
  readonly pinned: PinnedCall;
  readonly effect?: EffectClaim;
  readonly shares: readonly Share[];
}

/** How a call ended, before policy has seen it. */
export interface Outcome {
  readonly ok: boolean;
  readonly content: string;
  /** `content` is JSON, not plain text. */
  readonly json?: true;
  /** An earlier call made the effect; this one only got its result. */
  readonly repeated?: true;
  /** A read failed without saying that it did nothing, so it still counts against limits. */
  readonly counts?: true;
}

export interface StatusChange {
  readonly type: 'status';
  readonly status: RunStatus;
  readonly at: number;
  /** For `ready` and `unknown`. */
  readonly wakeAt?: number;
  readonly failure?: StoredFailure;
  readonly answer?: string;
  /** For `running`: nobody is waiting for the result. */
  readonly background?: true;
  /** The caller went away, so only a resume continues the run. */
  readonly abandoned?: true;
}

export type Entry =
  | Started
  /** The run's place in its conversation, and the first exchange that it was sent. */
  | { readonly type: 'joined'; readonly sequence: number; readonly keepFrom: number }
  | { readonly type: 'exposed'; readonly tools: readonly string[] }
  | { readonly type: 'said'; readonly text: string }
  | {
      readonly type: 'spent';
      readonly at: number;
      readonly durationMs: number;
      readonly providerName: string;
      readonly model: string;
      readonly usage: TokenUsage;
      readonly cost?: number;
      /** Counts against the token budget when the server reported no usage. */
      readonly estimatedTokens?: number;
    }
  | { readonly type: 'replied'; readonly message: StoredReply; readonly paused?: true }
  | Requested
  | {
      readonly type: 'voted';
      readonly id: string;
      readonly at: number;
      readonly approverId: string;
      readonly approves: boolean;
      /** The comment, or the reason for a rejection. */
      readonly note?: string;
    }
  | { readonly type: 'turned-away'; readonly id: string; readonly approverId: string }
  | {
      readonly type: 'lapsed';
      readonly id: string;
      readonly at: number;
      readonly status: 'expired' | 'cancelled';
    }
  | { readonly type: 'took-shares'; readonly call: number }
  | Intent
  /** An attempt is known to have changed nothing. */
  | { readonly type: 'cleared'; readonly call: number; readonly attempt: number }
  | { readonly type: 'doubted'; readonly call: number; readonly attempt: number }
  | {
      readonly type: 'outcome';
      readonly call: number;
      readonly outcome: Outcome;
      readonly attempt?: number;
    }
  | {
      readonly type: 'answered';
      readonly call: number;
      readonly isError: boolean;
      /** Absent when it is the outcome's own content. */
      readonly content?: string;
      readonly permission?: string;
    }
  | StatusChange;

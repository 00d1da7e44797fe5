import type { ApprovalKind } from '../shared/errors/run-exceptions.js';
import type { EarlierWrite } from '../shared/errors/toolgate-exception.js';
import type { Json } from '../shared/types.js';
import type { ApprovalStatus, AuthorityValue } from './approval.js';
import type { FailureSummary } from './failure.js';
import type { RunStatus } from './store-records.js';

// A conversation as its owner may see it. Times are ISO strings.

/** A call's latest approval or confirmation. Only a confirmation says what the call is. */
export interface ExchangeApproval {
  readonly approvalId: string;
  readonly kind: ApprovalKind;
  readonly status: ApprovalStatus;
  readonly expiresAt?: string;
  readonly summary?: string;
  readonly input?: Json;
  readonly reasons?: readonly string[];
  readonly repeatOf?: EarlierWrite;
  readonly authority?: readonly AuthorityValue[];
}

/** One call of an exchange. */
export interface ExchangeCall {
  /** Its position in the run. Unlike `toolCallId`, it is unique there. */
  readonly position: number;
  readonly toolCallId: string;
  readonly toolName: string;
  /** `queued` means that it has not started, and waits for nobody itself. */
  readonly state:
    | 'queued'
    | 'waiting'
    | 'paused'
    | 'running'
    | 'pending'
    | 'unknown'
    | 'done'
    | 'failed'
    | 'not-run';
  /** It has made a write, or may have. */
  readonly wrote: boolean;
  /** An approver changed its input. */
  readonly changed?: true;
  /** Its latest confirmation and its latest approval, in that order. */
  readonly approvals: readonly ExchangeApproval[];
  /** With `streamToolData`: the input, and what the model was told. */
  readonly input?: Json;
  readonly result?: string;
}

/** One reply of the model. */
export interface ExchangeStep {
  /** Empty if the reply had none, or policy has not let it out. */
  readonly text: string;
  readonly calls: readonly ExchangeCall[];
}

/** One message, and all that its run has added so far. */
export interface Exchange {
  /** The client's id for the message, if it gave one. */
  readonly messageId: string;
  /** The message that this one edits or regenerates. That is still there only if it wrote or waits. */
  readonly replaces?: string;
  /** Absent for an exchange that release 0.1 stored. */
  readonly workflowRunId?: string;
  readonly status: RunStatus;
  /** An outage or a shutdown has set the run back, and it has got no further since. */
  readonly delayed?: true;
  /** The message. From a chat, it is what the customer typed, whatever the model was sent. */
  readonly text: string;
  readonly attachments: readonly { readonly mediaType: string; readonly filename?: string }[];
  readonly steps: readonly ExchangeStep[];
  readonly failure?: FailureSummary;
}

/** A conversation in a list. */
export interface ConversationHeader {
  readonly conversationId: string;
  /** The start of its first message. */
  readonly title: string;
  readonly updatedAt: string;
}

/** The latest exchanges of a conversation, oldest first. */
export interface Conversation {
  readonly conversationId: string;
  readonly exchanges: readonly (Exchange & { readonly updatedAt: string })[];
  /** Gives the exchanges before these. Absent if there are none. */
  readonly nextCursor?: string;
}

/** A chat client's new message. */
export interface ChatRequest {
  readonly conversationId: string;
  /** The client's id for it. */
  readonly messageId: string;
  /** The id of the message or the run that it replaces, along with all that came after. */
  readonly replaces?: string;
  /** As it was typed. The operation may add to it what its writer must not see. */
  readonly text: string;
}

/** Follows the runs that a chat streams. */
export interface ChatObserver {
  /** The message was sent before, and this is its run. */
  joined(workflowRunId: string): void;
  committed(exchange: Exchange): void;
  /** A read starts without a commit. */
  started(call: ExchangeCall): void;
  /** A model request failed, and will be made again or to another model. */
  retrying(): void;
}

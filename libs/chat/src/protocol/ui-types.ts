// The part of the AI SDK's message format that the chat uses. It is declared here so that a server
// does not need the `ai` package.
import type { AuthorityValue, Json } from '#core';

/** Where an answer stands. It is the `metadata` of each assistant message. */
export interface ChatMetadata {
  /** Absent for an answer that release 0.1 stored. */
  readonly workflowRunId?: string;
  /** `retrying` means that an outage or a shutdown has set the run back, and that it goes on. */
  readonly status: 'working' | 'retrying' | 'waiting' | 'done' | 'stopped' | 'failed';
  /** Empty unless it is `waiting`. Only a `confirmation` is the customer's to give. */
  readonly waitsFor: readonly ('confirmation' | 'approval' | 'pause' | 'outcome')[];
  /** Whether the run has written. `uncertain` means that a write is under way or in doubt. */
  readonly effects: 'none' | 'uncertain' | 'made';
  /** The same in plain English, for a customer. Empty if there is nothing to say. */
  readonly notice: string;
}

/** Where a call stands. It is the `toolMetadata` of each tool part. */
export type ChatCallMetadata = {
  readonly status:
    | 'needs-confirmation'
    | 'waiting'
    | 'paused'
    | 'queued'
    | 'running'
    | 'pending'
    | 'unknown'
    | 'done'
    | 'failed'
    | 'declined'
    | 'withdrawn'
    | 'expired'
    | 'not-run';
  /** The same in plain English, for a customer. */
  readonly notice: string;
  /** It has made a write, or may have. */
  readonly wrote: boolean;
  /** The tool's `summary`, if the customer was asked to confirm the call. */
  readonly summary?: string;
  /** An approver changed its input. */
  readonly changed?: true;
  /** While it waits: until when, as an ISO time. */
  readonly expiresAt?: string;
  /** While it needs confirmation: why policy asks. */
  readonly reasons?: string[];
  /** For a confirmation: whom or what the call acts on, and where each value came from. */
  readonly authority?: {
    readonly path: string;
    readonly value: string;
    readonly traced: boolean;
    readonly from: AuthorityValue['origin']['from'];
  }[];
  /** While it needs confirmation: the earlier write that it repeats. */
  readonly repeatOf?: {
    readonly requestedAt: string;
    readonly status: string;
  };
};

export type ToolPart = {
  readonly type: `tool-${string}`;
  readonly toolCallId: string;
  /** Tells the client that the call is not its to run. */
  readonly providerExecuted: true;
  readonly toolMetadata: ChatCallMetadata;
  readonly input: Json;
} & (
  | { readonly state: 'input-available' }
  | { readonly state: 'approval-requested'; readonly approval: ApprovalRequest }
  | { readonly state: 'approval-responded'; readonly approval: Answered<true> }
  | { readonly state: 'output-denied'; readonly approval: Answered<false> }
  | { readonly state: 'output-available'; readonly output: string | null }
  | { readonly state: 'output-error'; readonly errorText: string }
);

interface ApprovalRequest {
  readonly id: string;
  readonly requestReason: string;
}

interface Answered<Approved> extends ApprovalRequest {
  readonly approved: Approved;
}

type Part =
  | { readonly type: 'step-start' }
  | { readonly type: 'text'; readonly text: string; readonly state?: 'done' }
  | {
      readonly type: 'data-attachment';
      readonly data: { readonly mediaType: string; readonly filename?: string };
    }
  | ToolPart;

/** A message as `useChat` holds it. An assistant message has its run's id. */
export interface ChatUIMessage {
  readonly id: string;
  readonly role: 'user' | 'assistant';
  readonly metadata?: ChatMetadata;
  readonly parts: Part[];
}

/** The latest messages of a conversation, oldest first. */
export interface ChatHistory {
  readonly conversationId: string;
  readonly messages: ChatUIMessage[];
  /** Gives the messages before these. Absent if there are none. */
  readonly nextCursor?: string;
}

/** What one reply of the model shows. */
export interface ShownStep {
  readonly text: string;
  readonly tools: readonly ToolPart[];
}

/** What a run shows. */
export interface ShownAnswer {
  readonly metadata: ChatMetadata;
  readonly steps: readonly ShownStep[];
}

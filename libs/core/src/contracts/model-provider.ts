import type { ToolgateLogger } from '../shared/logger.js';
import type { Caller } from './principal.js';
import type { Json, JsonSchema } from '../shared/types.js';

/** An image or a PDF in a user message: base64 `data`, or a `url` that the provider fetches. */
export type MessageAttachment = { readonly mediaType: string; readonly filename?: string } & (
  { readonly data: string } | { readonly url: string }
);

/** A call as the model made it. */
export interface ModelToolCall {
  /** Never empty. Providers reuse ids, so it is not unique. */
  readonly id: string;
  /** The name on the wire, which may be one that was never offered. */
  readonly name: string;
  /** The argument text, unrepaired. It may be blank or broken. */
  readonly arguments: string;
}

/** What the caller said. */
export interface UserMessage {
  readonly role: 'user';
  readonly text: string;
  readonly attachments?: readonly MessageAttachment[];
}

/** What the model said. */
export interface AssistantMessage {
  readonly role: 'assistant';
  readonly text: string;
  readonly calls: readonly ModelToolCall[];
  /** The reply's `native` value. Present only if the same provider and model produced it. */
  readonly native?: Json;
  /** The system text, tools or history before this message have changed since it was produced. */
  readonly prefixChanged?: boolean;
}

/** The answer to one call. */
export interface ModelToolResult {
  readonly callId: string;
  /** Never empty, and well-formed Unicode. */
  readonly content: string;
  readonly isError: boolean;
}

/** Follows each assistant message that has calls: one result per call, in the same order. */
export interface ToolMessage {
  readonly role: 'tool';
  readonly results: readonly ModelToolResult[];
}

/** One turn of a transcript. */
export type ModelMessage = UserMessage | AssistantMessage | ToolMessage;

/** A tool as a model sees it. */
export interface ModelTool {
  /** Matches `[a-zA-Z0-9_-]{1,64}`. */
  readonly name: string;
  readonly description: string;
  readonly parameters: JsonSchema;
  /** Ask the provider to constrain generation to the schema. */
  readonly strict: boolean;
}

/** Whether the model may, must or must not call a tool, or which one it must call. */
export type ToolChoice = 'auto' | 'none' | 'required' | { readonly tool: string };

/** The shape that a final answer must have. */
export interface ModelOutput {
  /** Matches `[a-zA-Z0-9_-]{1,64}`. */
  readonly name: string;
  /** Has an object at its root. */
  readonly schema: JsonSchema;
}

/**
 * One request to a model. Messages, tools, the `tools` array and `output` are immutable and keep
 * their identity from one request to the next, so a provider can cache their encoding by identity.
 */
export interface ModelRequest {
  readonly model: string;
  /** Empty when there is no system message. */
  readonly system: string;
  readonly messages: readonly ModelMessage[];
  readonly tools: readonly ModelTool[];
  readonly toolChoice?: ToolChoice;
  /** The provider enforces it natively where it can, and otherwise asks for it in the prompt. */
  readonly output?: ModelOutput;
  readonly maxTokens?: number;
  /** Extra fields for the request body, in this provider's own terms. */
  readonly providerOptions?: Readonly<Record<string, unknown>>;
  /** For choosing a key. Nothing of it is sent to the model. */
  readonly caller?: Caller;
  readonly signal: AbortSignal;
  /** When given, the provider streams and passes each piece of visible text here. */
  readonly onText?: (text: string) => void;
  /**
   * The provider calls this whenever any part of the reply arrives, reasoning and arguments
   * included. A request times out after `bounds.modelTimeoutMs` without such a sign of life.
   */
  readonly onActivity?: () => void;
  /** For what an operator should know, such as a part of the request that the service refused. */
  readonly logger?: ToolgateLogger;
}

/** Tokens used. The cache and reasoning counts are parts of the first two, not additions. */
export interface TokenUsage {
  readonly inputTokens: number;
  readonly outputTokens: number;
  readonly cacheReadTokens: number;
  readonly cacheWriteTokens: number;
  readonly reasoningTokens: number;
}

/**
 * Why a reply ended. `calls` and `end` are whole replies, with and without calls. After `paused`
 * the transcript is sent again to let the model go on. `malformed` means that the model tried and
 * failed to form a call or an answer, so it is asked again. Nothing in a `malformed`, `truncated`
 * or `refused` reply is used, but its tokens count.
 */
export type StopReason = 'end' | 'calls' | 'paused' | 'malformed' | 'truncated' | 'refused';

/** One reply from a model. */
export interface ModelReply {
  readonly text: string;
  readonly calls: readonly ModelToolCall[];
  readonly stop: StopReason;
  readonly usage: TokenUsage;
  /** Whatever the provider needs in order to replay this reply exactly, such as reasoning items. */
  readonly native?: Json;
}

/** Where a provider processes data, as the application declares it. */
export interface ProviderResidency {
  /** The model runs on the application's own infrastructure. */
  readonly local?: boolean;
  readonly region?: string;
}

/** The seam between the run loop and a model service. */
export interface ModelProvider {
  /**
   * Makes exactly one attempt: the loop owns retries and fallbacks. Rejects with a
   * `ProviderException`, or with anything at all once `request.signal` has aborted.
   */
  generate(request: ModelRequest): Promise<ModelReply>;
  /** Called at start-up. Throws a `ConfigurationException` if no request could work. */
  check?(): void;
  /** Called at start-up with each operation's tools. Returns why the service would refuse them. */
  checkTools?(tools: readonly ModelTool[]): string[];
  /** The service's well-known OpenTelemetry `gen_ai.provider.name`, such as `openai`, if it has one. */
  readonly telemetryName?: string;
  /** Read by the `sovereign` profile. */
  readonly residency?: ProviderResidency;
  /** Releases connections. */
  close?(): Promise<void>;
}

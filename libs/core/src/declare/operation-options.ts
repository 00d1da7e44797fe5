import type { ToolChoice } from '../contracts/model-provider.js';
import type { AnswerType } from '../schema/schema.js';

/** The options of `@AiService`. */
export interface AiServiceOptions {
  /** Opens the system message of each operation. */
  readonly system?: string;
}

/** The options of `@Operation`. */
export interface OperationOptions {
  /**
   * Identifies the operation in evidence and in stored runs. The default is `Class.method`, so
   * renaming either one renames the operation.
   */
  readonly name?: string;
  /** Earlier names, whose runs and idempotency keys it keeps. `[]` says that it replaces no other operation. */
  readonly formerNames?: readonly string[];
  /** A model id or an alias. The default is the alias `default`. */
  readonly model?: string;
  /** Follows the service's `system` in the system message. */
  readonly prompt?: string;
  /** The only tools that the model sees and can run. */
  readonly tools?: readonly string[];
  /** MCP servers whose tools are all listed too. */
  readonly mcpServices?: readonly string[];
  /** A DTO class, `[Dto]` or a Standard Schema. Without it, the answer is text. */
  readonly returns?: AnswerType;
  /** The most model replies in one run. The default is `bounds.maxSteps`. */
  readonly maxSteps?: number;
  /** How long one call or resume may work. The default is `bounds.operationTimeoutMs`. */
  readonly timeoutMs?: number;
  /** Output tokens per reply. */
  readonly maxTokens?: number;
  /** Input and output tokens per run. The default is `bounds.tokenBudget`. */
  readonly tokenBudget?: number;
  /** With `'continue'`, a denied tool is hidden or refused to the model, and the run goes on. */
  readonly onDenied?: 'throw' | 'continue';
  /** `'required'` and `{ tool }` apply to the first reply only, so that the run can end. */
  readonly toolChoice?: ToolChoice;
  /** With `'pass-through'`, the caller gets the model's validated calls and nothing runs. */
  readonly toolExecution?: 'execute' | 'pass-through';
  /** Keeps answers in the `cache`. An operation with tools or a conversation is never cached. */
  readonly cacheable?: boolean;
  /** Puts tools' arguments and results into stream events. */
  readonly streamToolData?: boolean;
  /** Extra request fields, by provider name. */
  readonly providerOptions?: Readonly<Record<string, Readonly<Record<string, unknown>>>>;
}

/** A validated call that was not run. */
export interface ProposedCall {
  readonly id: string;
  readonly name: string;
  readonly input: unknown;
}

/** What a pass-through operation returns. */
export interface ProposedCalls {
  readonly text: string;
  /** Empty if the model simply answered. */
  readonly calls: readonly ProposedCall[];
}

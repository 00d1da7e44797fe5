/** How far a run may go. */
export interface Bounds {
  /** Model replies per run: 32. */
  readonly maxSteps: number;
  /** Calls in one reply: 64. */
  readonly maxCallsPerStep: number;
  /** Input and output tokens per run: 2,000,000. */
  readonly tokenBudget: number;
  /** One call's arguments: 256 KiB. */
  readonly maxArgumentBytes: number;
  /** Nesting of arguments and answers: 32. */
  readonly maxArgumentDepth: number;
  /** One call's result: 256 KiB. */
  readonly maxResultBytes: number;
  /** A user message with its attachments: 32 MiB. */
  readonly maxInputBytes: number;
  /** Times per run that the model is asked again after a reply that cannot be used: 2. */
  readonly maxRepairs: number;
  /** One attempt of a tool: 30 seconds. */
  readonly toolTimeoutMs: number;
  /** How long a model may be silent during a request: 5 minutes. */
  readonly modelTimeoutMs: number;
  /** One call or resume of an operation: 15 minutes. */
  readonly operationTimeoutMs: number;
  /** Exchanges kept in a conversation: 50. */
  readonly maxHistoryExchanges: number;
  /** Text kept in a conversation, besides its latest exchange: 400 KiB. */
  readonly maxHistoryBytes: number;
}

/** How model requests and idempotent tools are retried. */
export interface RetryOptions {
  /** Attempts in all, per model or per call: 3. */
  readonly maxAttempts: number;
  /** The first wait, which then doubles: 500. */
  readonly initialDelayMs: number;
  /** The longest wait: 60,000. A provider that asks for more is not retried. */
  readonly maxDelayMs: number;
}

/** How events are taken to listeners. */
export interface DeliveryOptions {
  /** Attempts in all, before a delivery is left to a person: 20, which take over two hours. */
  readonly maxAttempts: number;
  /** The first wait, which then doubles: 1,000. */
  readonly initialDelayMs: number;
  /** The longest wait: 15 minutes. */
  readonly maxDelayMs: number;
  /** One attempt: 30 seconds. */
  readonly timeoutMs: number;
  /** How often a process that has listeners looks for events that are due: 1,000. */
  readonly intervalMs: number;
}

/** The part of a cache-manager cache that Toolgate uses. */
export interface AnswerCache {
  get(key: string): Promise<unknown>;
  set(key: string, value: string, ttlMs?: number): Promise<unknown>;
}

/** Every number in the options, checked and with its default filled in. */
export interface Settings {
  readonly policyTimeoutMs: number;
  readonly leaseMs: number;
  readonly approvalTimeoutMs: number;
  readonly settleGraceMs: number;
  readonly repeatWindowMs: number;
  readonly shutdownGraceMs: number;
  readonly retentionMs: number;
  readonly cacheTtlMs: number;
  readonly checkpointIntervalMs: number;
  readonly bounds: Bounds;
  readonly retry: RetryOptions;
  readonly delivery: DeliveryOptions;
  readonly recovery: { readonly intervalMs: number; readonly maxAttempts: number };
}

/** How much of a call's arguments is accepted. */
export function parseLimitsOf({ bounds }: Settings): { maxBytes: number; maxDepth: number } {
  return { maxBytes: bounds.maxArgumentBytes, maxDepth: bounds.maxArgumentDepth };
}

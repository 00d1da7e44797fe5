import type { MaybePromise } from '../shared/types.js';

/** How a call ended, for a tool that wants to say more than a return value can. */
export type ToolResult<T = unknown> =
  | { readonly type: 'SUCCESS'; readonly value: T }
  | { readonly type: 'PENDING'; readonly timeoutMs: number }
  | {
      readonly type: 'INVALID_INPUT' | 'TRANSIENT_FAILURE' | 'PERMANENT_FAILURE';
      /** Sent to the model. */
      readonly message: string;
      /** The real error, for the application only. */
      readonly cause?: unknown;
    };

// Data from a database or a remote server can have any shape, but it cannot carry a symbol.
const BRAND = Symbol.for('toolgate.toolResult');
const branded = <T>(result: ToolResult<T>): ToolResult<T> =>
  Object.defineProperty(result, BRAND, { value: true });

/** Makes a `ToolResult`. A plain return value counts as `Success`. */
export const ToolResult = {
  Success: <T>(value: T): ToolResult<T> => branded({ type: 'SUCCESS', value }),
  /**
   * The write has started, and `runs.complete` will bring its result. The run waits without holding
   * a worker. After `timeoutMs` the outcome is unknown.
   */
  Pending: ({ timeoutMs }: { timeoutMs: number }): ToolResult<never> =>
    branded({ type: 'PENDING', timeoutMs }),
  /** Nothing happened, and the model may correct its arguments. */
  InvalidInput: (message: string): ToolResult<never> => branded({ type: 'INVALID_INPUT', message }),
  /** It may work later. An idempotent tool is retried; for a write, the outcome is unknown. */
  TransientFailure: (message: string, cause?: unknown): ToolResult<never> =>
    branded({ type: 'TRANSIENT_FAILURE', message, cause }),
  /** Nothing happened, and trying again will not help. */
  PermanentFailure: (message: string, cause?: unknown): ToolResult<never> =>
    branded({ type: 'PERMANENT_FAILURE', message, cause }),
};

export function isToolResult(value: unknown): value is ToolResult {
  return typeof value === 'object' && value !== null && BRAND in value;
}

/** What really became of a write whose outcome was unknown. */
export type Settlement =
  | { readonly happened: true; /** What the model is told. */ readonly result?: unknown }
  | { readonly happened: false };

/**
 * Says what an error that a tool threw means, with a failed `ToolResult`. Returning nothing leaves it
 * as it is.
 */
export type ErrorClassifier = (
  error: unknown,
  about: { readonly toolName: string },
) => MaybePromise<ToolResult<never> | undefined | void>;

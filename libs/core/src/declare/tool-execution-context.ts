import type { Principal } from '../contracts/principal.js';
import type { Attributes } from '../shared/types.js';

/**
 * What a tool knows about the call. Nothing here comes from the model. `Tx` is the type of a
 * transactional tool's transaction, such as TypeORM's `EntityManager`.
 */
export abstract class ToolExecutionContext<Tx = unknown> {
  abstract readonly workflowRunId: string;
  abstract readonly operationName: string;
  /** The model that made the call. Absent for calls from the function bridge or over MCP. */
  abstract readonly modelName: string | undefined;
  /** Counts from 1. */
  abstract readonly attemptNumber: number;
  abstract readonly conversationId: string | undefined;
  /** Unique to this call, and the same for each attempt. Pass it to the downstream system. */
  abstract readonly idempotencyKey: string;
  /** The time that this attempt has, in milliseconds. */
  abstract readonly timeout: number;
  abstract readonly attributes: Attributes;
  abstract readonly principal: Principal | undefined;
  /** Aborts at the timeout. For a read-only tool it also aborts when the caller goes away. */
  abstract readonly signal: AbortSignal;
  /** A `fetch` that obeys the tool's `managedNetworkEgress`, and `signal`. */
  abstract readonly fetch: typeof globalThis.fetch;
  /** Only for a tool with `transactional: true`, while it runs. Reading it anywhere else throws. */
  abstract readonly transaction: Tx;
}

// Recognises the class in a decorated signature, whichever build it came from.
const BRAND = Symbol.for('toolgate.executionContext');
Object.defineProperty(ToolExecutionContext, BRAND, { value: true });

/** Whether a reflected parameter type is `ToolExecutionContext`. */
export function isContextType(type: unknown): boolean {
  return typeof type === 'function' && BRAND in type;
}

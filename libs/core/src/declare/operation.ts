import type { ModelOutput } from '../contracts/model-provider.js';
import type { Route } from '../contracts/routes.js';
import type { Schema } from '../schema/schema.js';
import type { Lineage } from './lineage.js';
import type { Tool } from './tool.js';
import type { OperationOptions } from './operation-options.js';

/**
 * What a run is for: a model's loop, calls that came from outside (the function bridge and MCP), or
 * a model whose calls go to the caller unrun.
 */
export type RunKind = 'loop' | 'direct' | 'pass-through';

/** A checked operation, with its tools and models resolved. */
export interface CompiledOperation {
  readonly name: string;
  readonly lineage: Lineage;
  readonly kind: RunKind;
  readonly options: OperationOptions;
  readonly system: string;
  /** By name, in the order listed. */
  readonly tools: ReadonlyMap<string, Tool>;
  /** The model and its fallbacks. Empty for a direct run, whose calls come from the caller. */
  readonly routes: readonly Route[];
  readonly answer?: { readonly schema: Schema; readonly output: ModelOutput };
  readonly maxSteps: number;
  readonly timeoutMs: number;
  readonly tokenBudget: number;
}

export function canWrite({ kind, tools }: CompiledOperation): boolean {
  return kind !== 'pass-through' && [...tools.values()].some((tool) => tool.writes);
}

/** The operation names of runs that have no model. */
export const DIRECT_OPERATIONS = ['toolgate:functions', 'toolgate:mcp'] as const;
export type DirectOperationName = (typeof DIRECT_OPERATIONS)[number];

/** Which tools a direct run may use. */
export interface DirectSelection {
  readonly operation: DirectOperationName;
  readonly tools?: readonly string[];
  readonly mcpServices?: readonly string[];
  readonly onDenied?: 'throw' | 'continue';
  /**
   * The caller cannot confirm a repeat, and repeats a call in order to get its outcome. So a call
   * that had to wait counts as the first until its outcome has been collected.
   */
  readonly polled?: true;
  /** With `'trusted'`, the application says that nothing untrusted can have led to these calls. */
  readonly trust?: 'trusted' | 'untrusted';
}

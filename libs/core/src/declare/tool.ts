import type { Caller } from '../contracts/principal.js';
import type { DenyDecision } from '../contracts/policy-decision.js';
import type { InputType, Schema } from '../schema/schema.js';
import type { MaybePromise } from '../shared/types.js';
import type { ToolDefinition } from './define-tool.js';
import type { Lineage } from './lineage.js';
import type {
  AuditDetail,
  RiskLevel,
  ToolSecurity,
  ToolSecurityMetadata,
} from '../contracts/tool-security.js';
import type { ToolExecutionContext } from './tool-execution-context.js';
import type { ToolOptions } from './tool-options.js';

/**
 * A tool made ready for one call. The loop uses the members in the order given here, and may stop
 * after any of them.
 */
export interface ToolBinding {
  /** `this` for the tool's `reconcile`. */
  readonly instance?: object;
  /** Guards. Returning false or throwing denies the call. */
  authorize?(): MaybePromise<boolean>;
  /** Pipes. Gives the input that policy, the approver and `execute` see. A 4xx goes to the model. */
  transform?(input: unknown): MaybePromise<unknown>;
  /**
   * Interceptors and filters. `next` runs `execute`, and rejects with what it threw or with the
   * failed `ToolResult` that it returned. The loop sees to it that a write's `execute` runs at most
   * once per attempt, and that nothing done here can hide what became of it.
   */
  around?(input: unknown, context: ToolExecutionContext, next: () => Promise<unknown>): unknown;
  /** If it awaits anything before it calls the tool's own code, it makes that call through `gate`. */
  execute(
    input: unknown,
    context: ToolExecutionContext,
    gate?: { pass(start: () => unknown): unknown },
  ): unknown;
}

/** A tool as a host hands it to the registry, however it was declared. */
export interface ToolDeclaration {
  readonly name: string;
  /** Where it was declared, for start-up errors: `PaymentTools.refund`. */
  readonly where: string;
  readonly inputType: InputType | undefined;
  readonly security: ToolSecurityMetadata | undefined;
  readonly options: ToolOptions<unknown>;
  /** Decides which names `options` may have. A `ToolSource` leaves it out. */
  readonly declaredBy?: 'defineTool' | 'decorator';
  /** Things worth a warning at start-up. */
  readonly warnings?: readonly string[];
  /** Its binding has guards or pipes, so a call's arguments alone do not say what becomes of it. */
  readonly hasChecks?: boolean;
  /** `input` is validated but not yet transformed. */
  bind(caller: Caller, input: unknown): MaybePromise<ToolBinding>;
  /**
   * For a tool defined elsewhere: called before it is exposed and before each call. Denies if its
   * definition has changed; throws a `ToolSourceException` if that cannot be told.
   */
  verify?(): MaybePromise<DenyDecision | undefined>;
}

/** A server that supplies tools. `toolgate/mcp` makes these. */
export interface ToolSource {
  /** Connects and lists the tools. `name` is the server's key in `mcpServers`. */
  load(name: string): Promise<ToolDeclaration[]>;
  close(): Promise<void>;
}

/** A checked, compiled tool. */
export interface Tool extends ToolDeclaration {
  readonly security: ToolSecurity | undefined;
  readonly wireName: string;
  readonly lineage: Lineage;
  readonly schema: Schema;
  readonly writes: boolean;
  readonly timeoutMs: number;
  /** Changes when the schema or the security metadata does. Approvals are bound to it. */
  definition(this: void): string;
}

/** What a journal keeps of a tool, so that its calls make sense after a deploy has removed it. */
export interface ToolFacts {
  readonly name: string;
  readonly permission?: string;
  readonly risk?: RiskLevel;
  readonly audit?: AuditDetail;
}

export function factsOf({ name, security }: Tool): ToolFacts {
  return { name, permission: security?.permission, risk: security?.risk, audit: security?.audit };
}

export function declareTool(definition: ToolDefinition): ToolDeclaration {
  const binding: ToolBinding = {
    instance: definition,
    execute: (input, context) => definition.execute(input, context),
  };
  return {
    name: definition.name,
    where: `defineTool("${definition.name}")`,
    inputType: definition.inputType,
    security: definition.security,
    options: definition,
    declaredBy: 'defineTool',
    bind: () => binding,
  };
}

/** The permission that lets a person approve or settle a tool's calls, unless policy names another. */
export function approvePermissionOf(tool: { name: string; permission?: string }): string {
  return `${tool.permission ?? tool.name}:approve`;
}

import type { ApprovalRequirement } from '../contracts/policy-decision.js';
import { actsOutside } from '../policy/authority.js';
import { GATES } from '../policy/gates.js';
import type { Application } from '../registry/application.js';
import { unattendedTools } from '../registry/check-trust.js';
import type { CompiledOperation } from '../declare/operation.js';
import type { SideEffectLevel, ToolSecurity } from '../contracts/tool-security.js';
import type { Tool } from '../declare/tool.js';
import type { JsonSchema } from '../shared/types.js';

/** What a tool is, and what the allowlists make of it. */
export interface CatalogueTool {
  readonly name: string;
  readonly description: string;
  readonly sideEffectLevel: SideEffectLevel;
  readonly idempotent: boolean;
  /** For a write: whether a repeat waits for its requester. */
  readonly repeats?: 'ask' | 'allow';
  /** For a write: it has an `effectKey`, which goes before `repeats`. */
  readonly hasEffectKey?: boolean;
  /** Whether its results can hold other people's text. A tool that does not say is `untrusted`. */
  readonly trust: 'trusted' | 'untrusted' | { readonly trusted: readonly string[] };
  /** The paths of the input that choose its target. Null if it does not say. */
  readonly authority: readonly string[] | null;
  /** For a write, or a read that can send data anywhere: what becomes of a call that does not trace. */
  readonly untraced?: 'approve' | 'confirm' | 'deny';
  readonly timeoutMs: number;
  readonly security: ToolSecurity | null;
  readonly limits: readonly {
    name: string;
    per: string;
    /** Null if it depends on the caller. */
    max: number | null;
    windowMs: number;
    counts: 'amount' | 'calls';
    beyond: 'deny' | 'approve';
    /** Who approves beyond it, if the limit says. */
    requirement?: ApprovalRequirement;
  }[];
  /**
   * For a caller who holds the permission, before rules and limits. `CUSTOM` if only a call can
   * tell. With a `security.approval` of `CONFIRM`, a confirmation comes before any approval.
   */
  readonly decision: 'ALLOW' | 'REQUIRE_CONFIRMATION' | 'REQUIRE_APPROVAL' | 'DENY' | 'CUSTOM';
  /** Why it is denied. */
  readonly reasonCode?: string;
  /** How many rules apply to it. */
  readonly rules: number;
  readonly inputSchema: JsonSchema;
}

/** What each operation of an application may do. It is sorted, so that it diffs well. */
export interface Catalogue {
  readonly policyVersion: string;
  readonly operations: readonly {
    readonly name: string;
    /** The model and its fallbacks. */
    readonly models: readonly { provider: string; model: string }[];
    readonly tools: readonly string[];
    readonly maxSteps: number;
    /** The tools whose results can hold other people's text. A message or a conversation can too. */
    readonly untrustedSources: readonly string[];
    /** What such text can reach: the tools that can write, or send data anywhere, with nobody asked. */
    readonly unattended: readonly Pick<CatalogueTool, 'name' | 'authority'>[];
  }[];
  readonly tools: readonly CatalogueTool[];
}

const byName = (a: { name: string }, b: { name: string }) => (a.name < b.name ? -1 : 1);

export function catalogueOf(application: Application): Catalogue {
  const { operations } = application.registry;
  const tools = [...application.registry.tools.values()]
    .sort(byName)
    .map((tool) => describeTool(tool, application));
  const denied = new Set(tools.flatMap(({ name, decision }) => (decision === 'DENY' ? name : [])));
  return {
    policyVersion: application.policy.guard.version,
    operations: [...operations.values()].sort(byName).map((operation) => ({
      name: operation.name,
      models: operation.routes.map(({ providerName, model }) => ({
        provider: providerName,
        model,
      })),
      tools: [...operation.tools.keys()],
      maxSteps: operation.maxSteps,
      ...describeReach(operation, denied, application),
    })),
    tools,
  };
}

/** Where untrusted text can enter an operation, and what it can reach. Only a tool that runs counts. */
function describeReach(operation: CompiledOperation, denied: Set<string>, { policy }: Application) {
  const runs = ({ name }: Tool) => operation.kind !== 'pass-through' && !denied.has(name);
  return {
    untrustedSources: [...operation.tools.values()]
      .filter((tool) => runs(tool) && tool.options.trust !== 'trusted')
      .map(({ name }) => name),
    unattended: unattendedTools(operation, policy.allowlists?.configuration)
      .filter(runs)
      .map(({ name, options }) => ({ name, authority: options.authority ?? null })),
  };
}

function describeTool(tool: Tool, { policy, registry }: Application): CatalogueTool {
  const { name, options, security } = tool;
  const decision = policy.allowlists?.evaluate({
    enforcementPoint: 'BEFORE_TOOL_EXECUTION',
    workflowRunId: '',
    operationName: '',
    principal: undefined,
    attributes: {},
    history: [],
    sawUntrusted: false,
    toolName: name,
    toolSecurity: security,
  });
  const isOnlyConfirmed = decision?.type === 'ALLOW' && security?.approval === 'CONFIRM';
  const rules = (registry.options.rules ?? []).filter(
    (rule) => (rule.tool ?? name) === name && (!rule.at || GATES[rule.at].concernsTool),
  );
  return {
    name,
    description: options.description,
    sideEffectLevel: options.sideEffectLevel ?? 'UNKNOWN',
    idempotent: options.idempotent ?? false,
    ...(tool.writes && {
      repeats: options.repeats ?? 'ask',
      hasEffectKey: options.effectKey !== undefined,
    }),
    trust: options.trust ?? 'untrusted',
    authority: options.authority ?? null,
    ...(actsOutside(tool) && {
      untraced: options.untraced ?? (isOnlyConfirmed ? 'confirm' : 'approve'),
    }),
    timeoutMs: tool.timeoutMs,
    security: security ?? null,
    limits: (options.limits ?? []).map(
      ({ name: limit, per, max, windowMs, beyond = 'deny', ...rest }) => ({
        name: limit,
        per: typeof per === 'function' ? 'key' : per,
        max: typeof max === 'function' ? null : max,
        windowMs,
        counts: rest.amount ? 'amount' : 'calls',
        beyond: beyond === 'deny' ? 'deny' : 'approve',
        ...(typeof beyond === 'object' && { requirement: beyond }),
      }),
    ),
    decision: isOnlyConfirmed
      ? 'REQUIRE_CONFIRMATION'
      : ((decision?.type ?? 'CUSTOM') as CatalogueTool['decision']),
    ...(decision?.type === 'DENY' && { reasonCode: decision.reasonCode }),
    rules: rules.length,
    inputSchema: tool.schema.jsonSchema,
  };
}

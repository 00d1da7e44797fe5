import type { EnforcementPoint } from '../contracts/policy-context.js';
import type { ApprovalRequirement, PolicyDecision } from '../contracts/policy-decision.js';
import { actsOutside } from '../policy/authority.js';
import { GATES } from '../policy/gates.js';
import { fixedDecisionOf, type PolicyRule } from '../policy/rule.js';
import type { Application } from '../registry/application.js';
import { unattendedTools } from '../registry/check-trust.js';
import type { CompiledOperation } from '../declare/operation.js';
import type { SideEffectLevel, ToolSecurity } from '../contracts/tool-security.js';
import { approvePermissionOf, factsOf, type Tool } from '../declare/tool.js';
import type { Escalation, ToolLimit } from '../declare/tool-options.js';
import type { JsonSchema } from '../shared/types.js';
import {
  forecastOf,
  gateOf,
  isAbout,
  type CatalogueApproval,
  type Forecast,
  type ToolForecast,
} from './tool-forecast.js';

/** A rule, as far as can be told without asking it. */
export interface CatalogueRule {
  /** Its own, or its place in the options, such as `rules[2]`. */
  readonly name: string;
  readonly description?: string;
  readonly at: EnforcementPoint;
  /** Its decision, if it was made with `always`. */
  readonly always?: PolicyDecision['type'];
}

/** One of a tool's cumulative limits. */
export interface CatalogueLimit {
  readonly name: string;
  readonly per: 'principal' | 'tenant' | 'key';
  /** Null if it depends on the caller. */
  readonly max: number | null;
  readonly windowMs: number;
  readonly counts: 'amount' | 'calls';
  readonly unit?: string;
  readonly beyond: 'deny' | 'approve';
  /** Who approves beyond it, as the limit declares that. */
  readonly requirement?: ApprovalRequirement;
  /** The same, together with what every call of the tool needs. */
  readonly approval?: CatalogueApproval;
}

/** What a tool is, and what happens to its calls. */
export interface CatalogueTool extends ToolForecast {
  readonly name: string;
  readonly description: string;
  readonly sideEffectLevel: SideEffectLevel;
  readonly idempotent: boolean;
  readonly transactional: boolean;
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
  /** When a call that still waits is reminded of, counted from its request. */
  readonly remindAfterMs: readonly number[];
  readonly escalate: Required<Escalation> | null;
  readonly limits: readonly CatalogueLimit[];
  /** The rules that apply to it, in their order. */
  readonly rules: readonly CatalogueRule[];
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
  /** The rules at gates that concern no tool. */
  readonly rules: readonly CatalogueRule[];
}

const byName = (a: { name: string }, b: { name: string }) => (a.name < b.name ? -1 : 1);

export function catalogueOf(application: Application): Catalogue {
  const { operations } = application.registry;
  const tools = [...application.registry.tools.values()]
    .sort(byName)
    .map((tool) => describeTool(tool, application));
  const decisions = new Map(tools.map(({ name, decision }) => [name, decision]));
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
      ...describeReach(operation, decisions, application),
    })),
    tools,
    rules: describeRules(application, (rule) => !GATES[gateOf(rule)].concernsTool),
  };
}

/** Where untrusted text can enter an operation, and what it can reach. Only a tool that runs counts. */
function describeReach(
  operation: CompiledOperation,
  decisions: Map<string, CatalogueTool['decision']>,
  { policy }: Application,
) {
  const runs = ({ name }: Tool) =>
    operation.kind !== 'pass-through' && decisions.get(name) !== 'DENY';
  return {
    untrustedSources: [...operation.tools.values()]
      .filter((tool) => runs(tool) && tool.options.trust !== 'trusted')
      .map(({ name }) => name),
    unattended: unattendedTools(operation, policy.allowlists?.configuration)
      .filter((tool) => runs(tool) && !decisions.get(tool.name)?.startsWith('REQUIRE'))
      .map(({ name, options }) => ({ name, authority: options.authority ?? null })),
  };
}

function describeRules({ registry }: Application, wanted: (rule: PolicyRule) => boolean) {
  return (registry.options.rules ?? []).flatMap((rule, index): CatalogueRule | [] => {
    if (!wanted(rule)) return [];
    const { name = `rules[${index}]`, description } = rule;
    return { name, description, at: gateOf(rule), always: fixedDecisionOf(rule)?.type };
  });
}

function describeLimit(
  limit: ToolLimit<unknown>,
  approvalWith: Forecast['approvalWith'],
): CatalogueLimit {
  const { name, per, max, windowMs, unit, beyond = 'deny' } = limit;
  const requirement = typeof beyond === 'object' ? beyond : undefined;
  return {
    name,
    per: typeof per === 'function' ? 'key' : per,
    max: typeof max === 'function' ? null : max,
    windowMs,
    counts: limit.amount ? 'amount' : 'calls',
    unit,
    beyond: beyond === 'deny' ? 'deny' : 'approve',
    requirement,
    approval: beyond === 'deny' ? undefined : approvalWith(beyond),
  };
}

function describeTool(tool: Tool, application: Application): CatalogueTool {
  const { name, options, security } = tool;
  const { approvalWith, ...forecast } = forecastOf(tool, application);
  const isOnlyConfirmed = forecast.decision === 'REQUIRE_CONFIRMATION';
  return {
    name,
    description: options.description,
    sideEffectLevel: options.sideEffectLevel ?? 'UNKNOWN',
    idempotent: options.idempotent ?? false,
    transactional: options.transactional ?? false,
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
    remindAfterMs: options.remindAfterMs?.toSorted((a, b) => a - b) ?? [],
    escalate: options.escalate
      ? { ...options.escalate, from: options.escalate.from ?? approvePermissionOf(factsOf(tool)) }
      : null,
    limits: (options.limits ?? []).map((limit) => describeLimit(limit, approvalWith)),
    ...forecast,
    rules: describeRules(application, (rule) => isAbout(rule, tool)),
    inputSchema: tool.schema.jsonSchema,
  };
}

import type { EnforcementPoint } from '../contracts/policy-context.js';
import {
  PolicyDecision,
  type ApprovalRequirement,
  type DenyDecision,
} from '../contracts/policy-decision.js';
import { deny } from '../contracts/reason-codes.js';
import { approvePermissionOf, factsOf, type Tool } from '../declare/tool.js';
import type { ToolLimit } from '../declare/tool-options.js';
import { GATES } from '../policy/gates.js';
import { PolicyGuard } from '../policy/policy-guard.js';
import { mergeRequirements } from '../policy/requirement.js';
import { fixedDecisionOf, type PolicyRule } from '../policy/rule.js';
import type { Application } from '../registry/application.js';

/** Who approves a call, how many of them, and by when. */
export interface CatalogueApproval {
  /** Each approver needs all of these. */
  readonly permissions: readonly string[];
  readonly quorum: number;
  /** Null if it waits until it is decided. */
  readonly timeoutMs: number | null;
}

/** What is known, before any call, of a tool's calls by someone who holds its permission. */
export interface ToolForecast {
  /**
   * The least that every call meets. `CUSTOM` if nothing is sure but that your own engine decides.
   * A limit, a repeat or an untraced value can still make it stricter.
   */
  readonly decision: 'ALLOW' | 'REQUIRE_CONFIRMATION' | 'REQUIRE_APPROVAL' | 'DENY' | 'CUSTOM';
  /** Your own code that looks at each call, and can deny it or ask for more people. */
  readonly dependsOn: readonly ('engine' | 'rules')[];
  /** Why it is denied. */
  readonly reasonCode?: string;
  readonly reason?: string;
  /** Its requester confirms every call, before any approval. */
  readonly confirms: boolean;
  /** Whenever a call needs approval, unless the rule, engine or limit that asks names other terms. */
  readonly approval: CatalogueApproval;
}

export interface Forecast extends ToolForecast {
  /** The approval of a call that also passes a limit. */
  readonly approvalWith: (beyond: ToolLimit<unknown>['beyond']) => CatalogueApproval;
}

export const gateOf = (rule: PolicyRule) => rule.at ?? 'BEFORE_TOOL_EXECUTION';

export const isAbout = (rule: PolicyRule, { name }: Tool) =>
  (rule.tool ?? name) === name && GATES[gateOf(rule)].concernsTool;

/** Asks the real guard, with only what is known to answer alike for every call. No code of the application's runs. */
export function forecastOf(tool: Tool, { policy, registry }: Application): Forecast {
  const { security, options } = tool;
  const { rules = [] } = registry.options;
  const guard = new PolicyGuard({
    engine: policy.allowlists ?? { evaluate: () => PolicyDecision.Allow },
    rules: rules.filter(fixedDecisionOf),
    version: '',
    requirePrincipal: false,
    timeoutMs: registry.settings.policyTimeoutMs,
    engineReadsData: false,
  });
  const ask = (enforcementPoint: EnforcementPoint) =>
    guard.decide({
      enforcementPoint,
      workflowRunId: '',
      operationName: '',
      principal: undefined,
      attributes: {},
      ...(GATES[enforcementPoint].concernsTool && { toolName: tool.name, toolSecurity: security }),
    }) as Awaited<ReturnType<PolicyGuard['decide']>>;

  const execution = ask('BEFORE_TOOL_EXECUTION');
  const usual = approvePermissionOf(factsOf(tool));
  const ofLimit = (beyond: ToolLimit<unknown>['beyond']) => {
    const named = typeof beyond === 'object' ? beyond : {};
    return { ...named, permission: named.permission ?? usual };
  };
  // Every call passes a limit of no calls.
  const passed = (options.limits ?? []).filter((limit) => limit.max === 0 && !limit.amount);
  const requirements = [
    ...('requirements' in execution ? execution.requirements : []),
    ...passed.map(({ beyond }) => ofLimit(beyond)),
  ];
  const timeoutMs =
    security?.approval === 'HUMAN_REQUIRED_WITH_TIMEOUT'
      ? (options.approvalTimeoutMs ?? registry.settings.approvalTimeoutMs)
      : undefined;
  const approvalOf = (more: ApprovalRequirement): CatalogueApproval => {
    const merged = mergeRequirements([...requirements, { timeoutMs }, more], usual, []);
    const { permissions, quorum } = merged;
    return { permissions, quorum, timeoutMs: merged.timeoutMs ?? null };
  };
  const terms = {
    approval: approvalOf({}),
    approvalWith: (beyond: ToolLimit<unknown>['beyond']) => approvalOf(ofLimit(beyond)),
  };
  const confirms = 'confirmation' in execution;
  const waits = confirms || requirements.length > 0;

  const denial = [
    ask('BEFORE_TOOL_EXPOSURE'),
    execution,
    passed.some(({ beyond = 'deny' }) => beyond === 'deny') ? deny('limit-exceeded') : undefined,
    waits ? ask('BEFORE_WORKFLOW_RESUME') : undefined,
  ].find((each): each is DenyDecision => each?.type === 'DENY');
  if (denial) {
    const { reasonCode, reason } = denial;
    return { decision: 'DENY', dependsOn: [], reasonCode, reason, confirms: false, ...terms };
  }

  const decidesCalls = (rule: PolicyRule) =>
    isAbout(rule, tool) && !fixedDecisionOf(rule) && !GATES[gateOf(rule)].editsResult;
  const unattended = policy.allowlists ? 'ALLOW' : 'CUSTOM';
  return {
    decision:
      requirements.length > 0 ? 'REQUIRE_APPROVAL' : confirms ? 'REQUIRE_CONFIRMATION' : unattended,
    dependsOn: [
      ...(policy.allowlists ? [] : (['engine'] as const)),
      ...(rules.some(decidesCalls) ? (['rules'] as const) : []),
    ],
    confirms,
    ...terms,
  };
}

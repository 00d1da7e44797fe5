import type { EvidenceFamily } from '../contracts/evidence-record.js';
import type { PolicyConfiguration } from '../contracts/policy-configuration.js';
import type { EnforcementPoint, PolicyContext } from '../contracts/policy-context.js';
import { PolicyDecision } from '../contracts/policy-decision.js';
import { deny } from '../contracts/reason-codes.js';
import { needsApprover } from '../contracts/tool-security.js';

/** A `PolicyConfiguration` whose lists can be asked about a name. */
export interface Allowlists {
  readonly configuration: PolicyConfiguration;
  allowsTool(name: string | undefined): boolean;
  allowsPermission(name: string): boolean;
  allowsModel(name: string | undefined): boolean;
  allowsProvider(name: string | undefined): boolean;
}

/** All that differs from one enforcement point to another. */
export interface Gate {
  /** Its context names a tool, so a rule at it may name one too. */
  readonly concernsTool: boolean;
  /** The family of its evidence. */
  readonly family: EvidenceFamily;
  /** What it means here when policy asks for a person: the call waits, it will later, or it cannot. */
  readonly person: 'waits' | 'later' | 'impossible';
  /** Policy may redact or withhold here. */
  readonly editsResult: boolean;
  /** A denial ends the run for good. Otherwise it can be resumed once policy allows. */
  readonly denialIsFinal: boolean;
  /** What the default engine decides. */
  byDefault(context: PolicyContext, lists: Allowlists): PolicyDecision;
}

const TOOL_GATE = {
  concernsTool: true,
  family: 'tool.permission',
  editsResult: false,
  denialIsFinal: true,
  byDefault: isToolListed,
} as const;

const RUN_GATE = {
  concernsTool: false,
  family: 'policy.decision',
  person: 'impossible',
  editsResult: false,
  denialIsFinal: true,
} as const;

/** Every gate, in the order in which a run meets them. */
export const GATES: Readonly<Record<EnforcementPoint, Gate>> = {
  BEFORE_TOOL_EXPOSURE: { ...TOOL_GATE, person: 'later' },
  BEFORE_PROVIDER_INVOCATION: {
    ...RUN_GATE,
    byDefault({ providerName, modelName }, lists) {
      if (!lists.allowsProvider(providerName)) return deny('provider-not-allowed');
      return lists.allowsModel(modelName) ? PolicyDecision.Allow : deny('model-not-allowed');
    },
  },
  BEFORE_TOOL_EXECUTION: {
    ...TOOL_GATE,
    person: 'waits',
    byDefault(context, lists) {
      const decision = isToolListed(context, lists);
      const { toolSecurity } = context;
      if (decision.type === 'DENY' || !toolSecurity) return decision;
      const needsPerson =
        needsApprover(toolSecurity.approval) ||
        lists.configuration.requireApprovalForRiskLevel.includes(toolSecurity.risk);
      return needsPerson ? PolicyDecision.RequireApproval() : decision;
    },
  },
  BEFORE_WORKFLOW_RESUME: {
    ...RUN_GATE,
    denialIsFinal: false,
    byDefault: (_, { configuration }) =>
      configuration.allowWorkflowResume ? PolicyDecision.Allow : deny('resume-not-allowed'),
  },
  BEFORE_TOOL_RESULT_REINJECTION: { ...TOOL_GATE, person: 'impossible', editsResult: true },
  BEFORE_RESPONSE_RETURN: { ...RUN_GATE, byDefault: () => PolicyDecision.Allow },
};

function isToolListed(
  { toolName, toolSecurity }: PolicyContext,
  lists: Allowlists,
): PolicyDecision {
  if (!lists.allowsTool(toolName)) return deny('tool-not-allowed');
  if (!toolSecurity) {
    return lists.configuration.allowLegacyToolsWithoutSecurityMetadata
      ? PolicyDecision.Allow
      : deny('tool-metadata-missing');
  }
  return lists.allowsPermission(toolSecurity.permission)
    ? PolicyDecision.Allow
    : deny('permission-not-allowed');
}

import { ConfigurationException } from '../shared/errors/configuration-exception.js';
import { RiskLevel } from '../contracts/tool-security.js';
import { fingerprint } from '../shared/values/canonical.js';
import type { PolicyContext } from '../contracts/policy-context.js';
import { PolicyDecision } from '../contracts/policy-decision.js';
import { ALLOWLISTS, PolicyConfiguration } from './policy-configuration.js';
import type { PolicyEngine } from './policy-engine.js';
import { deny } from '../contracts/reason-codes.js';

type Allowlist = (name: string | undefined) => boolean;

function allowlist(names: readonly string[]): Allowlist {
  const allowed = new Set<string | undefined>(names);
  return allowed.has('*') ? () => true : (name) => allowed.has(name);
}

/** Decides by a `PolicyConfiguration`. A custom engine can delegate to one. */
export class DefaultPolicyEngine implements PolicyEngine {
  readonly configuration: PolicyConfiguration;
  readonly version: string;
  /** A subclass that overrides `evaluate` is taken to read answers. */
  readonly readsAnswers: boolean = this.evaluate !== DefaultPolicyEngine.prototype.evaluate;

  private readonly tools: Allowlist;
  private readonly permissions: Allowlist;
  private readonly models: Allowlist;
  private readonly providers: Allowlist;

  constructor(configuration: PolicyConfiguration) {
    this.configuration = PolicyConfiguration.secure(configuration);
    check(this.configuration);
    this.version = fingerprint(this.configuration).slice(0, 12);
    this.tools = allowlist(this.configuration.allowedTools);
    this.permissions = allowlist(this.configuration.allowedPermissions);
    this.models = allowlist(this.configuration.allowedModels);
    this.providers = allowlist(this.configuration.allowedProviders);
  }

  evaluate(context: PolicyContext): PolicyDecision {
    switch (context.enforcementPoint) {
      case 'BEFORE_TOOL_EXPOSURE':
      case 'BEFORE_TOOL_EXECUTION':
      case 'BEFORE_TOOL_RESULT_REINJECTION':
        return this.evaluateTool(context);
      case 'BEFORE_PROVIDER_INVOCATION':
        if (!this.providers(context.providerName)) return deny('provider-not-allowed');
        return this.models(context.modelName) ? PolicyDecision.Allow : deny('model-not-allowed');
      case 'BEFORE_WORKFLOW_RESUME':
        return this.configuration.allowWorkflowResume
          ? PolicyDecision.Allow
          : deny('resume-not-allowed');
      case 'BEFORE_RESPONSE_RETURN':
        return PolicyDecision.Allow;
    }
  }

  private evaluateTool({
    enforcementPoint,
    toolName,
    toolSecurity,
  }: PolicyContext): PolicyDecision {
    if (!this.tools(toolName)) return deny('tool-not-allowed');
    if (!toolSecurity) {
      return this.configuration.allowLegacyToolsWithoutSecurityMetadata
        ? PolicyDecision.Allow
        : deny('tool-metadata-missing');
    }
    if (!this.permissions(toolSecurity.permission)) return deny('permission-not-allowed');
    const needsPerson =
      enforcementPoint === 'BEFORE_TOOL_EXECUTION' &&
      (toolSecurity.approval !== 'AUTO' ||
        this.configuration.requireApprovalForRiskLevel.includes(toolSecurity.risk));
    return needsPerson ? PolicyDecision.RequireApproval() : PolicyDecision.Allow;
  }
}

function check(configuration: PolicyConfiguration): void {
  const listOf = (value: unknown, accepts: (item: unknown) => boolean) =>
    Array.isArray(value) && value.every(accepts);
  const expectations: Record<string, [holds: boolean, expected: string]> = {
    requireApprovalForRiskLevel: [
      listOf(configuration.requireApprovalForRiskLevel, (risk) =>
        Object.hasOwn(RiskLevel, risk as string),
      ),
      `an array of ${Object.keys(RiskLevel).join(', ')}`,
    ],
  };
  for (const list of ALLOWLISTS) {
    const holds = listOf(configuration[list], (name) => typeof name === 'string');
    expectations[list] = [holds, 'an array of strings'];
  }
  for (const flag of ['allowLegacyToolsWithoutSecurityMetadata', 'allowWorkflowResume'] as const) {
    expectations[flag] = [typeof configuration[flag] === 'boolean', 'true or false'];
  }
  const problems = Object.keys(configuration).flatMap((field) => {
    const [holds, expected] = expectations[field] ?? [false];
    if (holds) return [];
    return expected
      ? {
          where: `policy.${field}`,
          problem: 'Its value is not valid.',
          remedy: `Give ${expected}.`,
        }
      : {
          where: `policy.${field}`,
          problem: 'There is no such field.',
          remedy: 'Check its spelling.',
        };
  });
  if (problems.length > 0) throw new ConfigurationException(problems);
}

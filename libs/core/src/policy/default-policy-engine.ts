import { ConfigurationException } from '../shared/errors/configuration-exception.js';
import { RiskLevel } from '../contracts/tool-security.js';
import { fingerprint } from '../shared/values/canonical.js';
import type { PolicyContext } from '../contracts/policy-context.js';
import type { PolicyDecision } from '../contracts/policy-decision.js';
import { ALLOWLISTS, PolicyConfiguration } from '../contracts/policy-configuration.js';
import type { PolicyEngine } from './policy-engine.js';
import { GATES, type Allowlists } from './gates.js';

function allowlist(names: readonly string[]): (name: string | undefined) => boolean {
  const allowed = new Set<string | undefined>(names);
  return allowed.has('*') ? () => true : (name) => allowed.has(name);
}

/** Decides by a `PolicyConfiguration`. A custom engine can delegate to one. */
export class DefaultPolicyEngine implements PolicyEngine {
  readonly configuration: PolicyConfiguration;
  readonly version: string;
  /** A subclass that overrides `evaluate` is taken to read answers. */
  readonly readsAnswers: boolean = this.evaluate !== DefaultPolicyEngine.prototype.evaluate;

  private readonly lists: Allowlists;

  constructor(configuration: PolicyConfiguration) {
    this.configuration = PolicyConfiguration.secure(configuration);
    check(this.configuration);
    this.version = fingerprint(this.configuration).slice(0, 12);
    this.lists = {
      configuration: this.configuration,
      allowsTool: allowlist(this.configuration.allowedTools),
      allowsPermission: allowlist(this.configuration.allowedPermissions),
      allowsModel: allowlist(this.configuration.allowedModels),
      allowsProvider: allowlist(this.configuration.allowedProviders),
    };
  }

  evaluate(context: PolicyContext): PolicyDecision {
    return GATES[context.enforcementPoint].byDefault(context, this.lists);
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

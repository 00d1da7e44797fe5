import { EnforcementPoint, type PolicyContext } from '../contracts/policy-context.js';
import { DefaultPolicyEngine } from '../policy/default-policy-engine.js';
import { wildcardsIn, type PolicyConfiguration } from '../contracts/policy-configuration.js';
import { GATES } from '../policy/gates.js';
import type { PolicyEngine } from '../policy/policy-engine.js';
import { PolicyGuard } from '../policy/policy-guard.js';
import { fixedDecisionOf, type PolicyRule } from '../policy/rule.js';
import type { CompiledOperation } from '../declare/operation.js';
import { fingerprint } from '../shared/values/canonical.js';
import { suggest, type Diagnostics } from './diagnostics.js';
import type { SharedOptions } from './options.js';
import type { Registry } from './registry.js';

/** The policy of an application, ready to use. */
export interface PolicySetup {
  readonly guard: PolicyGuard;
  /** The default engine, if that is what decides. Only then can start-up foresee decisions. */
  readonly allowlists: DefaultPolicyEngine | undefined;
  /** The configuration behind the engine, where it shows one. */
  readonly configuration: PolicyConfiguration | undefined;
}

export function setUpPolicy(
  registry: Registry,
  diagnostics: Diagnostics,
  /** A replay gives its candidate. */
  { policy, rules = [] }: Pick<SharedOptions, 'policy' | 'rules'> = registry.options,
): PolicySetup | undefined {
  const { policyVersion, requirePrincipal } = registry.options;
  diagnostics.oneOf('options', 'requirePrincipal', requirePrincipal, [true, false]);
  checkRules(rules, registry, diagnostics);
  const engine = engineOf(policy, registry, diagnostics);
  if (!engine) return undefined;

  const isDefault = engine.evaluate === DefaultPolicyEngine.prototype.evaluate;
  const { configuration } = engine as Partial<DefaultPolicyEngine>;
  if (configuration && isDefault && wildcardsIn(configuration).length > 0) {
    diagnostics.warn(
      'policy',
      `${wildcardsIn(configuration).join(', ')} allow everything, as in PolicyConfiguration.preview(). ` +
        'Use secure() with explicit lists before real data or money is involved.',
    );
  }
  const ruleSources = rules.map((rule) => [
    rule.tool,
    rule.at,
    fixedDecisionOf(rule) ? JSON.stringify(fixedDecisionOf(rule)) : rule.decide?.toString(),
  ]);
  const derivedVersion =
    (engine.version ?? 'unversioned') +
    (rules.length > 0 ? `+${fingerprint(ruleSources).slice(0, 8)}` : '');
  return {
    configuration: configuration?.allowedTools && configuration,
    allowlists: isDefault ? (engine as DefaultPolicyEngine) : undefined,
    guard: new PolicyGuard({
      engine,
      rules,
      requirePrincipal: requirePrincipal !== false,
      version: policyVersion ?? derivedVersion,
      timeoutMs: registry.settings.policyTimeoutMs,
      engineReadsData: !isDefault,
    }),
  };
}

function engineOf(
  policy: SharedOptions['policy'],
  registry: Registry,
  diagnostics: Diagnostics,
): PolicyEngine | undefined {
  if (typeof policy === 'function') return { evaluate: policy };
  if (typeof policy !== 'object' || policy === null) {
    const remedy = `This application needs:\n${neededPolicy(registry)}`;
    diagnostics.problem('policy', 'It is required: nothing runs unless it is allowed.', remedy);
    return undefined;
  }
  if ('evaluate' in policy) return policy;
  return diagnostics.collect('policy', () => new DefaultPolicyEngine(policy));
}

function neededPolicy({ operations, tools, options }: Registry): string {
  const compiled = [...operations.values()];
  const routes = compiled.flatMap((operation) => operation.routes);
  const listed =
    compiled.length > 0
      ? compiled.flatMap((each) => [...each.tools.values()])
      : [...tools.values()];
  const aliased = Object.entries(options.models ?? {}).map(([id, to]) =>
    typeof to === 'string' ? id : to.model,
  );
  const lists = {
    allowedProviders:
      routes.length > 0
        ? routes.map((route) => route.providerName)
        : Object.keys(options.providers ?? {}),
    allowedModels: routes.length > 0 ? routes.map((route) => route.model) : aliased,
    allowedTools: listed.map((tool) => tool.name),
    allowedPermissions: listed.flatMap((tool) => tool.security?.permission ?? []),
  };
  return [
    '    policy: PolicyConfiguration.secure({',
    ...Object.entries(lists).map(
      ([name, values]) =>
        `      ${name}: [${[...new Set(values)].map((value) => `'${value}'`).join(', ')}],`,
    ),
    '    })',
  ].join('\n');
}

function checkRules(
  rules: readonly PolicyRule[],
  { tools }: Registry,
  diagnostics: Diagnostics,
): void {
  rules.forEach((rule, index) => {
    const where = `rules[${index}]`;
    diagnostics.oneOf(where, 'at', rule.at, Object.keys(EnforcementPoint));
    for (const field of ['name', 'description'] as const) {
      if (rule[field] !== undefined && (typeof rule[field] !== 'string' || !rule[field].trim()))
        diagnostics.problem(where, `Its ${field} is empty, or not text.`, 'Give some words.');
    }
    if (typeof rule.decide !== 'function')
      diagnostics.problem(where, 'It has no decide function.', 'Add one.');
    if (rule.tool === undefined) {
      if (rule.inputType)
        diagnostics.problem(where, 'It has an inputType but no tool.', 'Name the tool.');
      return;
    }
    const tool = tools.get(rule.tool);
    if (!tool) {
      const remedy = suggest(rule.tool, [...tools.keys()]) ?? 'Name a declared tool.';
      diagnostics.problem(
        where,
        `It is about the tool "${rule.tool}", which does not exist.`,
        remedy,
      );
    } else if (rule.inputType && rule.inputType !== tool.inputType) {
      diagnostics.problem(
        where,
        `Its inputType is not that of ${tool.where}.`,
        'Use the same class or schema.',
      );
    }
    if (rule.at && GATES[rule.at]?.concernsTool === false) {
      diagnostics.problem(
        where,
        `It names a tool, but ${rule.at} concerns none.`,
        'Remove its tool.',
      );
    }
  });
}

/** Warns of what the allowlists are sure to deny to an operation. */
export function warnOfDenials(
  operation: CompiledOperation,
  engine: DefaultPolicyEngine,
  diagnostics: Diagnostics,
): void {
  const { name } = operation;
  const foresee = (facts: Partial<PolicyContext> & Pick<PolicyContext, 'enforcementPoint'>) =>
    engine.evaluate({
      workflowRunId: '',
      operationName: name,
      principal: undefined,
      attributes: {},
      history: [],
      sawUntrusted: false,
      ...facts,
    });

  for (const { providerName, model } of operation.routes) {
    const decision = foresee({
      enforcementPoint: 'BEFORE_PROVIDER_INVOCATION',
      providerName,
      modelName: model,
    });
    if (decision.type === 'DENY') {
      diagnostics.warn(
        name,
        `"${model}" on "${providerName}" will always be denied. ${decision.reason}`,
      );
    }
  }
  for (const { name: toolName, security: toolSecurity, options } of operation.tools.values()) {
    const decision = foresee({ enforcementPoint: 'BEFORE_TOOL_EXECUTION', toolName, toolSecurity });
    const maySuspend =
      decision.type === 'REQUIRE_APPROVAL' ||
      toolSecurity?.approval === 'CONFIRM' ||
      options.limits?.some(({ beyond = 'deny' }) => beyond !== 'deny');
    if (decision.type === 'DENY') {
      diagnostics.warn(name, `The tool "${toolName}" will always be denied. ${decision.reason}`);
    } else if (maySuspend && !engine.configuration.allowWorkflowResume) {
      diagnostics.warn(
        name,
        `The tool "${toolName}" needs approval, but an approved run could never be resumed. ` +
          'Remove allowWorkflowResume: false from the policy.',
      );
    }
  }
}

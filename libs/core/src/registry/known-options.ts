// The names of all options. Any other name stops start-up: a misspelt `limits` would be no limit.
import type { ToolChoice } from '../contracts/model-provider.js';
import type { ApprovalRequirement } from '../contracts/policy-decision.js';
import type { ModelAlias, ModelPrices } from '../contracts/routes.js';
import type { ToolSecurityMetadata } from '../contracts/tool-security.js';
import type { ToolDefinition } from '../declare/define-tool.js';
import type { AiServiceOptions, OperationOptions } from '../declare/operation-options.js';
import type { AiToolOptions } from '../declare/tool-decorators.js';
import type { Escalation, ToolLimit, ToolOptions } from '../declare/tool-options.js';
import type { PolicyRule } from '../policy/rule.js';
import {
  checkEach,
  optionCheck,
  type OptionCheck,
  type OptionNames,
} from '../shared/option-names.js';
import type { Bounds, DeliveryOptions, RetryOptions } from '../contracts/settings.js';
import type { EvidenceOptions, RecoveryOptions, SharedOptions } from './options.js';

const SECURITY: OptionNames<ToolSecurityMetadata> = {
  permission: true,
  risk: true,
  approval: true,
  managedNetworkEgress: true,
  allowedHosts: true,
  audit: true,
  compatibilityMode: true,
};

export const checkLimit = optionCheck<ToolLimit<unknown>>({
  name: true,
  per: true,
  windowMs: true,
  max: true,
  amount: true,
  unit: true,
  beyond: optionCheck<ApprovalRequirement>({
    permission: true,
    quorum: true,
    timeoutMs: true,
    reason: true,
  }),
});

export const checkRule = optionCheck<PolicyRule>({
  name: true,
  description: true,
  tool: true,
  inputType: true,
  at: true,
  decide: true,
});

const TOOL: OptionNames<ToolOptions<unknown>> = {
  description: true,
  formerNames: true,
  idempotent: true,
  transactional: true,
  sideEffectLevel: true,
  timeoutMs: true,
  approvalTimeoutMs: true,
  remindAfterMs: true,
  escalate: optionCheck<Escalation>({ afterMs: true, to: true, from: true }),
  strict: true,
  limits: checkEach(checkLimit),
  trust: optionCheck<{ trusted: unknown }>({ trusted: true }),
  authority: true,
  untraced: true,
  editable: true,
  summary: true,
  repeats: true,
  effectKey: true,
  reconcile: true,
};

function sameRemedy(names: object, remedy: string): Record<string, string> {
  return Object.fromEntries(Object.keys(names).map((name) => [name, remedy]));
}

type ToolObject = ToolOptions<unknown> & Pick<ToolDefinition, 'security'>;

/** For a tool that is an object, with its metadata under `security`. `own` is what `T` adds. */
function toolObjectCheck<T>(own: OptionNames<Omit<T, keyof ToolObject>>): OptionCheck {
  const security = optionCheck<ToolSecurityMetadata>(
    SECURITY,
    sameRemedy(TOOL, 'Move it out of security.'),
  );
  return optionCheck<ToolObject>(
    { ...TOOL, security, ...own },
    sameRemedy(SECURITY, 'Move it into security: { … }.'),
  );
}

/** By the way in which a tool was declared. */
export const checkToolOptions = {
  defineTool: toolObjectCheck<ToolDefinition>({ name: true, inputType: true, execute: true }),
  // Core cannot import the MCP client's options, so a types test keeps these in step with them.
  source: toolObjectCheck<{ isRefusal: unknown }>({ isRefusal: true }),
  decorator: optionCheck<AiToolOptions>(
    { ...TOOL, ...SECURITY, name: true, inputType: true },
    { security: 'On a decorator, permission, risk and the rest stand beside description.' },
  ),
};

const SERVICE: OptionNames<AiServiceOptions> = { system: true };

const OPERATION: OptionNames<OperationOptions> = {
  name: true,
  formerNames: true,
  model: true,
  prompt: true,
  tools: true,
  mcpServices: true,
  returns: true,
  maxSteps: true,
  timeoutMs: true,
  maxTokens: true,
  tokenBudget: true,
  onDenied: true,
  toolChoice: optionCheck<Exclude<ToolChoice, string>>({ tool: true }),
  toolExecution: true,
  cacheable: true,
  streamToolData: true,
  providerOptions: true,
};

const ONLY_IN_NEST = "Only Nest's @AiService takes it. Import that from 'toolgate'.";

export const checkServiceOptions = optionCheck<AiServiceOptions>(SERVICE, {
  ...sameRemedy(OPERATION, 'Move it to each @Operation.'),
  scope: ONLY_IN_NEST,
  durable: ONLY_IN_NEST,
});

/** An operation's options, together with its service's. */
export const checkOperationOptions = optionCheck<OperationOptions & AiServiceOptions>({
  ...OPERATION,
  ...SERVICE,
});

const checkModelAlias: OptionCheck = optionCheck<ModelAlias>({
  provider: true,
  model: true,
  fallbacks: checkEach((...args) => checkModelAlias(...args)),
  maxTokens: true,
  prices: optionCheck<ModelPrices>({
    input: true,
    output: true,
    cacheRead: true,
    cacheWrite: true,
  }),
  providerOptions: true,
});

const BOUNDS: OptionNames<Bounds> = {
  maxSteps: true,
  maxCallsPerStep: true,
  tokenBudget: true,
  maxArgumentBytes: true,
  maxArgumentDepth: true,
  maxResultBytes: true,
  maxInputBytes: true,
  maxRepairs: true,
  toolTimeoutMs: true,
  modelTimeoutMs: true,
  operationTimeoutMs: true,
  maxHistoryExchanges: true,
  maxHistoryBytes: true,
};

const SHARED: OptionNames<SharedOptions> = {
  providers: true,
  models: checkEach(checkModelAlias),
  defaultProvider: true,
  // The default engine checks its own configuration.
  policy: true,
  rules: checkEach(checkRule),
  policyVersion: true,
  policyTimeoutMs: true,
  reloadPrincipal: true,
  requirePrincipal: true,
  transactions: true,
  classifyError: true,
  mcpServers: true,
  store: true,
  secret: true,
  leaseMs: true,
  approvalTimeoutMs: true,
  settleGraceMs: true,
  repeatWindowMs: true,
  shutdownGraceMs: true,
  retentionMs: true,
  recovery: optionCheck<RecoveryOptions>({ intervalMs: true, maxAttempts: true, driver: true }),
  evidence: optionCheck<EvidenceOptions>({ checkpointIntervalMs: true, signingKey: true }),
  bounds: optionCheck<Bounds>(BOUNDS),
  retry: optionCheck<RetryOptions>({ maxAttempts: true, initialDelayMs: true, maxDelayMs: true }),
  cache: true,
  cacheTtlMs: true,
  profile: true,
  allowedRegions: true,
  onEvent: true,
  listeners: true,
  delivery: optionCheck<DeliveryOptions>({
    maxAttempts: true,
    initialDelayMs: true,
    maxDelayMs: true,
    timeoutMs: true,
    intervalMs: true,
  }),
  logger: true,
};

/** For the options of `ToolgateModule` or `createToolgate`. `own` is what that host adds. */
export function hostOptionsCheck<T>(
  own: OptionNames<Omit<T, keyof SharedOptions>>,
  misplaced?: Readonly<Record<string, string>>,
): OptionCheck {
  return optionCheck<SharedOptions>(
    { ...SHARED, ...own },
    { ...sameRemedy(BOUNDS, 'Move it into bounds: { … }.'), ...misplaced },
  );
}

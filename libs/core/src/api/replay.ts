import { readFilter, queryOf } from '../audit/filter.js';
import type { Candidate, ReplaySource } from '../audit/replay/context.js';
import { Findings } from '../audit/replay/findings.js';
import { replayRuns } from '../audit/replay/replay.js';
import type { ReplayChange, ReplayProgress, ReplayReport } from '../audit/replay/report.js';
import { outsideScope } from '../contracts/scope.js';
import type { ToolLimit } from '../declare/tool-options.js';
import type { Application } from '../registry/application.js';
import { checkLimits } from '../registry/compile-tool.js';
import { Diagnostics, suggest } from '../registry/diagnostics.js';
import { checkLimit, checkRule } from '../registry/known-options.js';
import type { SharedOptions } from '../registry/options.js';
import { setUpPolicy } from '../registry/policy-setup.js';
import { ConfigurationException } from '../shared/errors/configuration-exception.js';
import type { ToolgateLogger } from '../shared/logger.js';
import { checkEach, optionCheck } from '../shared/option-names.js';
import type { MaybePromise } from '../shared/types.js';
import { isObject } from '../shared/values/snapshot.js';
import type { Runtime } from './runtime.js';

const MAX_LISTED = 1000;

/** What to try, and on which calls. Whatever is left out is as the application has it. */
export interface ReplayOptions extends Partial<Pick<SharedOptions, 'policy' | 'rules'>> {
  /** By tool name. Each list replaces that tool's limits. */
  readonly limits?: Readonly<Record<string, readonly ToolLimit<never>[]>>;
  /** Decisions made at or after this: a date, or an ISO date or time with its zone. */
  readonly from?: Date | string;
  /** Decisions made before this. The default is now. */
  readonly to?: Date | string;
  /** `null` selects the runs that have no tenant. Leave the key out to select every tenant. */
  readonly tenantId?: string | null;
  /** How many changes the report lists: 1,000. All of them are counted. */
  readonly maxListed?: number;
  /** Is told of every change, oldest first. The replay waits for it. */
  readonly onChange?: (change: ReplayChange) => MaybePromise<unknown>;
  readonly onProgress?: (progress: ReplayProgress) => void;
  /** Makes the replay reject with the signal's reason. */
  readonly signal?: AbortSignal;
}

const checkOptions = optionCheck<ReplayOptions>({
  policy: true,
  rules: checkEach(checkRule),
  limits: checkEach(checkEach(checkLimit)),
  from: true,
  to: true,
  tenantId: true,
  maxListed: true,
  onChange: true,
  onProgress: true,
  signal: true,
});

/** Replays the application's own runs or, without starting it, those of another `source`. */
export async function replay(
  runtime: Runtime,
  options: ReplayOptions,
  source?: ReplaySource,
): Promise<ReplayReport> {
  const { from, to, maxListed = MAX_LISTED, onChange, onProgress, signal } = options;
  const tenant = 'tenantId' in options && { tenantId: options.tenantId };
  const range = queryOf(readFilter({ from, to, ...tenant }));
  const stored = source ?? (await runtime.start());
  const candidate = candidateOf(await runtime.application(), options, runtime.logger);
  const findings = new Findings(maxListed, onChange);
  // Rules must not take whoever asked for the replay for the caller.
  await outsideScope(() =>
    replayRuns(stored, candidate, { ...range, findings, signal, onProgress }),
  );
  return findings.report();
}

/** A candidate is checked as it would be at start-up. */
function candidateOf(
  { registry }: Application,
  options: ReplayOptions,
  logger: ToolgateLogger,
): Candidate {
  const diagnostics = new Diagnostics();
  diagnostics.unknownOptions('replay', checkOptions(options));
  diagnostics.count('replay', 'maxListed', options.maxListed, { min: 0 });
  const { policy = registry.options.policy, rules = registry.options.rules ?? [] } = options;
  if (!Array.isArray(rules) || !rules.every(isObject))
    diagnostics.problem('rules', 'It is not a list of rules.', 'Give [] for none.');
  if (!isPolicy(policy))
    diagnostics.problem(
      'policy',
      'It is not a policy.',
      "Give a configuration, a function or an engine's instance.",
    );

  const limits = new Map(Object.entries(options.limits ?? {}) as [string, ToolLimit<unknown>[]][]);
  for (const [name, own] of limits) {
    const where = `limits.${name}`;
    if (!registry.tools.has(name))
      diagnostics.problem(
        where,
        'There is no such tool.',
        suggest(name, [...registry.tools.keys()]) ?? 'Name a declared tool.',
      );
    if (Array.isArray(own) && own.every(isObject))
      checkLimits({ where, options: { limits: own } }, diagnostics);
    else diagnostics.problem(where, 'It is not a list of limits.', 'Give [] for none.');
  }
  const setup =
    diagnostics.problems.length === 0 && setUpPolicy(registry, diagnostics, { policy, rules });
  if (!setup || diagnostics.problems.length > 0)
    throw new ConfigurationException(diagnostics.problems);
  return {
    registry,
    settings: registry.settings,
    logger,
    guard: setup.guard,
    limitsOf: (tool) => limits.get(tool.name) ?? tool.options.limits ?? [],
  };
}

/** A pasted policy may be any JSON, and Nest's container is not at hand to make an engine of a class. */
function isPolicy(policy: unknown): boolean {
  if (typeof policy === 'function') return !/^class\b/.test(String(policy));
  if (!isObject(policy) || Array.isArray(policy)) return false;
  return !('evaluate' in policy) || typeof policy.evaluate === 'function';
}

import { resolveRoutes } from '../contracts/routes.js';
import type { AiServiceOptions, OperationOptions } from '../declare/operation-options.js';
import { lineageOf } from '../declare/lineage.js';
import type { CompiledOperation } from '../declare/operation.js';
import { modelToolOf } from '../declare/toolset.js';
import { compileAnswer } from '../schema/index.js';
import type { Tool } from '../declare/tool.js';
import type { Diagnostics } from './diagnostics.js';
import type { SharedOptions } from './options.js';
import type { Settings } from '../contracts/settings.js';
import { CENTURY_MS } from './settings.js';

/** An operation as it was declared. */
export interface OperationDeclaration {
  readonly name: string;
  readonly where: string;
  readonly options: OperationOptions & AiServiceOptions;
}

export function boundsOf(options: OperationOptions, { bounds }: Settings) {
  return {
    maxSteps: options.maxSteps ?? bounds.maxSteps,
    timeoutMs: options.timeoutMs ?? bounds.operationTimeoutMs,
    tokenBudget: options.tokenBudget ?? bounds.tokenBudget,
  };
}

export function compileOperation(
  { name, where, options }: OperationDeclaration,
  tools: ReadonlyMap<string, Tool>,
  setup: { options: SharedOptions; settings: Settings },
  diagnostics: Diagnostics,
): CompiledOperation {
  const problem = diagnostics.problem.bind(diagnostics, where);
  for (const field of ['maxSteps', 'timeoutMs', 'maxTokens'] as const) {
    diagnostics.count(where, field, options[field]);
  }
  diagnostics.count(where, 'tokenBudget', options.tokenBudget, { max: CENTURY_MS });
  diagnostics.names(where, 'formerNames', options.formerNames);
  diagnostics.oneOf(where, 'onDenied', options.onDenied, ['throw', 'continue']);
  diagnostics.oneOf(where, 'toolExecution', options.toolExecution, ['execute', 'pass-through']);

  const { toolChoice, returns } = options;
  if (typeof toolChoice !== 'object') {
    diagnostics.oneOf(where, 'toolChoice', toolChoice, ['auto', 'none', 'required']);
  }
  if (
    typeof toolChoice === 'object'
      ? !tools.has(toolChoice.tool)
      : toolChoice === 'required' && !tools.size
  ) {
    problem('Its toolChoice asks for a tool that it does not list.', 'Add the tool to tools.');
  }
  if (returns && options.toolExecution === 'pass-through') {
    problem('A pass-through operation returns calls, not an answer.', 'Remove returns.');
  }
  if (options.cacheable && tools.size > 0) {
    diagnostics.warn(where, 'It has tools, so it is never cached.');
  } else if (options.cacheable && !setup.options.cache) {
    problem(
      'It is cacheable, but there is no cache.',
      'Pass a cache-manager cache as the cache option.',
    );
  }
  for (const providerName of Object.keys(options.providerOptions ?? {})) {
    if (!setup.options.providers?.[providerName]) {
      problem(
        `Its providerOptions are for "${providerName}", which is no provider.`,
        'Key them by provider name.',
      );
    }
  }

  const routes = resolveRoutes(options.model ?? 'default', setup.options, problem);
  const modelTools = [...tools.values()].map(modelToolOf);
  for (const [providerName, provider] of new Map(
    routes.map((route) => [route.providerName, route.provider]),
  )) {
    for (const refusal of provider.checkTools?.(modelTools) ?? []) {
      problem(`Provider "${providerName}" would refuse its tools.`, refusal);
    }
  }

  const schema = returns && diagnostics.collect(where, () => compileAnswer(returns));
  return {
    name,
    lineage: lineageOf(name, options.formerNames),
    kind: options.toolExecution === 'pass-through' ? 'pass-through' : 'loop',
    options,
    tools,
    routes,
    system: [options.system, options.prompt].filter(Boolean).join('\n\n'),
    answer: schema && { schema, output: { name: schema.name, schema: schema.jsonSchema } },
    ...boundsOf(options, setup.settings),
  };
}

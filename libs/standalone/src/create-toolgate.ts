import {
  declareTool,
  hostOptionsCheck,
  readMethodTools,
  Runtime,
  toolMethodsOf,
  versionsOf,
  type Class,
  type ConfigurationProblem,
  type Declarations,
  type SharedOptions,
  type ToolDeclaration,
  type ToolDefinition,
} from '#core';
import { defaultStorage } from '#store';
import { Toolgate } from './toolgate.js';

/** The options of `createToolgate`. */
export interface ToolgateOptions extends SharedOptions {
  /** `defineTool` objects, and instances of classes with `@AiTool` methods or `@FunctionCall`. */
  readonly tools?: readonly (ToolDefinition | object)[];
}

const checkOptions = hostOptionsCheck<ToolgateOptions>(
  { tools: true },
  { principal: 'Without Nest, name the caller with runAs().' },
);

/** Where Nest keeps `@UseGuards`, `@UsePipes` and `@UseInterceptors`. */
const NEST_CHECKS = { __guards__: 'guards', __pipes__: 'pipes', __interceptors__: 'interceptors' };

const logger = {
  warn: (message: string) => console.warn(`[Toolgate] ${message}`),
  error: (message: string) => console.error(`[Toolgate] ${message}`),
};

/**
 * Sets up Toolgate without Nest. Rejects with a `ConfigurationException` that lists every problem.
 *
 * @example
 * ```ts
 * const toolgate = await createToolgate({
 *   providers: { openai: new OpenAiProvider() },
 *   policy: PolicyConfiguration.preview(),
 *   tools: [refund],
 * });
 * const help = toolgate.operation({ name: 'help', model: 'gpt-5.5', tools: ['refund'] });
 * const answer = await runAs(user, () => help('Please refund order 42.'));
 * await toolgate.close();
 * ```
 */
export async function createToolgate(options: ToolgateOptions): Promise<Toolgate> {
  const runtime = new Runtime(options, {
    declarations: () => declarationsOf(options),
    identifiesCallers: false,
    defaultStorage,
    logger,
  });
  await (runtime.isDormant ? runtime.application() : runtime.start());
  return new Toolgate(runtime);
}

function declarationsOf(options: ToolgateOptions): Declarations {
  const problems = checkOptions(options).map((found) => ({ where: 'options', ...found }));
  const tools = (options.tools ?? []).flatMap((tool, index): ToolDeclaration[] => {
    const isObject = typeof tool === 'object' && tool !== null;
    if (isObject && toolMethodsOf(tool.constructor as Class).size > 0)
      return methodTools(tool, problems);
    if (isObject && typeof (tool as ToolDefinition).execute === 'function')
      return [declareTool(tool as ToolDefinition)];
    problems.push({
      where: `tools[${index}]`,
      problem: 'It is not a tool.',
      remedy:
        'Pass a defineTool() object, or an instance (not the class) that has @AiTool methods.',
    });
    return [];
  });
  return { tools, services: [], problems };
}

function methodTools(instance: object, problems: ConfigurationProblem[]): ToolDeclaration[] {
  const type = instance.constructor as Class;
  return readMethodTools(type, problems).map((tool) => {
    const decorated = [type, ...versionsOf(type, tool.method)];
    for (const [key, name] of Object.entries(NEST_CHECKS)) {
      if (decorated.some((target) => Reflect.hasMetadata(key, target))) {
        problems.push({
          where: tool.declaration.where,
          problem: `It has Nest ${name}, which would be skipped without Nest.`,
          remedy: 'Use ToolgateModule, or move the check into a rule.',
        });
      }
    }
    return {
      ...tool.declaration,
      bind: () => ({
        instance,
        execute: (input, context) => tool.call(instance, tool.argumentsFor(input, context)),
      }),
    };
  });
}

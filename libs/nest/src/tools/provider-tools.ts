import type { PipeTransform, Type } from '@nestjs/common';
import {
  readMethodTools,
  type Class,
  type ConfigurationProblem,
  type MethodTool,
  type ToolBinding,
  type ToolDeclaration,
} from '#core';
import { isSingleton, type ProviderEntry } from '../discovery/container.js';
import { whyNotCreated } from '../discovery/unlisted-classes.js';
import { ToolCallExecutionContext, type ToolRequest } from './tool-call-context.js';
import { enhancedBinding } from './enhanced-binding.js';
import { enhancersOf, handlerOf, type EnhancerSource } from './enhancer-metadata.js';
import { findUnreadMetadata } from './global-guards.js';
import { enhancerSupplier, supplierOf, type InstanceSupplier } from './instance-suppliers.js';
import { decoratedParameters } from './parameters.js';

/** A provider or a controller that has tools. */
export interface ToolProvider extends ProviderEntry {
  /** The class that declares them. */
  readonly type: Class;
  /** Tells it from another provider of that class, in start-up errors. */
  readonly label: string;
  readonly warnings: string[];
}

/** Reads a provider's tools for the registry, adding what is wrong to `problems`. */
export async function declareProviderTools(
  provider: ToolProvider,
  globalGuards: readonly EnhancerSource[],
  problems: ConfigurationProblem[],
): Promise<ToolDeclaration[]> {
  const filledByNest = (method: string) =>
    decoratedParameters(provider.type, method)
      .filter(({ role }) => role !== 'input')
      .map(({ index }) => index);
  const declarations: ToolDeclaration[] = [];
  for (const tool of readMethodTools(provider.type, problems, filledByNest)) {
    const { where } = tool.declaration;
    const warnings = [...(tool.declaration.warnings ?? []), ...provider.warnings];
    const report = (problem: string, remedy: string) => problems.push({ where, problem, remedy });
    const handler = handlerOf(provider.type, tool.method);

    const unread = findUnreadMetadata(provider.type, handler, globalGuards);
    if (unread?.hasOwnReader) warnings.push(`${unread.problem} ${unread.remedy}`);
    else if (unread) report(unread.problem, unread.remedy);

    declarations.push({
      ...tool.declaration,
      where: where + provider.label,
      warnings,
      ...(await bindFunctionOf(provider, tool, handler, report)),
    });
  }
  return declarations;
}

/** Makes the function that, for each call, finds the provider's instance and the tool's enhancers. */
async function bindFunctionOf(
  provider: ToolProvider,
  tool: MethodTool,
  handler: Function,
  report: (problem: string, remedy: string) => void,
): Promise<Pick<ToolDeclaration, 'bind' | 'hasChecks'>> {
  const { type, module, wrapper } = provider;
  const decorated = decoratedParameters(type, tool.method);
  for (const { index } of decorated.filter(({ role }) => role === 'unavailable')) {
    report(
      `Parameter ${index} reads a part of an HTTP request, which a tool call does not have.`,
      'Put the value in the input DTO, or read the caller with a custom parameter decorator.',
    );
  }

  const guards = enhancersOf('guard', type, handler);
  const pipes = enhancersOf('pipe', type, handler);
  const interceptors = enhancersOf('interceptor', type, handler);
  const filters = enhancersOf('filter', type, handler);
  const bodyPipes = decorated.find(({ role }) => role === 'input')?.pipes ?? [];
  const inputPipes = tool.inputIndex < 0 ? [] : [...pipes, ...bodyPipes];
  const parameters = decorated.filter(({ role }) => role === 'caller');
  const sources = new Set([
    ...guards,
    ...pipes,
    ...interceptors,
    ...filters,
    ...decorated.flatMap((parameter) => parameter.pipes),
  ]);
  if (sources.size === 0 && parameters.length === 0)
    return { bind: plainBindFunction(provider, tool) };

  const suppliers = new Map<EnhancerSource, InstanceSupplier>();
  for (const source of sources) {
    try {
      suppliers.set(source, await enhancerSupplier(module, source));
    } catch (error) {
      report(
        `${(source as Class).name} could not be made. ${whyNotCreated(error)}`,
        `See that ${module.name} has what it injects.`,
      );
    }
  }
  const target = { name: tool.declaration.name, type: type as Type, handler };
  const supplyInstance = supplierOf(module, wrapper);

  const bind: ToolDeclaration['bind'] = async ({ principal, attributes }, input) => {
    const request: ToolRequest = { user: principal, attributes };
    const instance = await supplyInstance(request);
    const supplied = new Map<EnhancerSource, object>();
    for (const [source, supply] of suppliers) supplied.set(source, await supply(request));
    const instancesOf = <T>(list: EnhancerSource[]) => list.map((each) => supplied.get(each) as T);

    return enhancedBinding(tool, instance, new ToolCallExecutionContext(target, request, input), {
      guards: instancesOf(guards),
      inputPipes: instancesOf(inputPipes),
      interceptors: instancesOf(interceptors),
      filters: instancesOf(filters),
      parameters: parameters.map((parameter) => ({
        parameter,
        pipes: instancesOf<PipeTransform>(parameter.piped ? [...pipes, ...parameter.pipes] : []),
      })),
    });
  };
  return { bind, hasChecks: guards.length > 0 || inputPipes.length > 0 };
}

/** For a tool without enhancers. A singleton's binding is made once. */
function plainBindFunction(
  { module, wrapper }: ToolProvider,
  tool: MethodTool,
): ToolDeclaration['bind'] {
  const bindingOf = (instance: object): ToolBinding => ({
    instance,
    execute: (input, context) => tool.call(instance, tool.argumentsFor(input, context)),
  });
  const supply = supplierOf(module, wrapper);
  let shared: ToolBinding | undefined;
  return ({ principal, attributes }) => {
    if (shared) return shared;
    if (isSingleton(wrapper)) return (shared = bindingOf(wrapper.instance as object));
    return Promise.resolve(supply({ user: principal, attributes })).then(bindingOf);
  };
}

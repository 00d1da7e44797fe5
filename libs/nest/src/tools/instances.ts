import type { Type } from '@nestjs/common';
import { ContextIdFactory, type ContextId } from '@nestjs/core';
import { REQUEST_CONTEXT_ID } from '@nestjs/core/router/request/request-constants.js';
import type { Class, MaybePromise } from '#core';
import { isSingleton, moduleRefOf, type NestModule, type Wrapper } from '../discovery/container.js';
import { dependsOnRequest } from '../discovery/unregistered.js';
import type { ToolRequest } from './call-context.js';
import type { EnhancerSource } from './enhancer-metadata.js';

/** Gives the instance that serves one call. */
export type Supplier<T = object> = (request: ToolRequest) => MaybePromise<T>;

/** The injection context of a call, kept where `ContextIdFactory.getByRequest` looks for it. */
function contextIdOf(request: ToolRequest, module: NestModule): ContextId {
  const known: ContextId | undefined = Reflect.get(request, REQUEST_CONTEXT_ID);
  if (known) return known;
  const contextId = ContextIdFactory.create();
  Object.defineProperty(request, REQUEST_CONTEXT_ID, { value: contextId });
  moduleRefOf(module).registerRequestByContextId(request, contextId);
  return contextId;
}

/** Supplies a provider, a controller or an enhancer that Nest knows. */
export function supplierOf(module: NestModule, wrapper: Wrapper): Supplier {
  return (request) =>
    isSingleton(wrapper)
      ? (wrapper.instance as object)
      : moduleRefOf(module).resolve(wrapper.token as Class, contextIdOf(request, module));
}

/** Enhancers that Toolgate made, by module, so that a module has one of each as it has in Nest. */
const created = new WeakMap<NestModule, Map<Class, Promise<object>>>();

/**
 * Supplies an enhancer. Nest does not make those of a class that is provided by `useClass`,
 * `useValue` or `useFactory`. They are made here, so that no guard is ever skipped.
 */
export async function enhancerSupplier(
  module: NestModule,
  source: EnhancerSource,
): Promise<Supplier> {
  if (typeof source !== 'function') return () => source;
  const type = source as Type<object>;
  const wrapper = module.injectables.get(type) ?? module.providers.get(type);
  if (wrapper) return supplierOf(module, wrapper as Wrapper);

  const moduleRef = moduleRefOf(module);
  if (dependsOnRequest(type, moduleRef)) {
    return (request) => moduleRef.create(type, contextIdOf(request, module));
  }
  const instances = created.get(module) ?? new Map<Class, Promise<object>>();
  created.set(module, instances);
  if (!instances.has(type)) instances.set(type, moduleRef.create(type));
  const instance = await instances.get(type)!;
  return () => instance;
}

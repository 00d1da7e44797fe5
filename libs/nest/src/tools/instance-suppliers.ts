import type { Type } from '@nestjs/common';
import type { Class, MaybePromise } from '#core';
import {
  isSingleton,
  moduleRefOf,
  type NestModule,
  type InstanceWrapper,
} from '../discovery/container.js';
import { dependsOnRequest } from '../discovery/unlisted-classes.js';
import type { ToolRequest } from './tool-call-context.js';
import type { EnhancerSource } from './enhancer-metadata.js';
import { resolveInCall } from './injection-context.js';

/** Gives the instance that serves one call. */
export type InstanceSupplier<T = object> = (request: ToolRequest) => MaybePromise<T>;

/** Supplies a provider, a controller or an enhancer that Nest knows. */
export function supplierOf(module: NestModule, wrapper: InstanceWrapper): InstanceSupplier {
  const moduleRef = moduleRefOf(module);
  return (request) =>
    isSingleton(wrapper)
      ? (wrapper.instance as object)
      : resolveInCall(request, moduleRef, wrapper.isDependencyTreeDurable(), (contextId) =>
          moduleRef.resolve(wrapper.token as Class, contextId),
        );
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
): Promise<InstanceSupplier> {
  if (typeof source !== 'function') return () => source;
  const type = source as Type<object>;
  const wrapper = module.injectables.get(type) ?? module.providers.get(type);
  if (wrapper) return supplierOf(module, wrapper as InstanceWrapper);

  const moduleRef = moduleRefOf(module);
  if (dependsOnRequest(type, moduleRef)) {
    return (request) =>
      resolveInCall(request, moduleRef, false, (contextId) => moduleRef.create(type, contextId));
  }
  const instances = created.get(module) ?? new Map<Class, Promise<object>>();
  created.set(module, instances);
  const creating = instances.get(type) ?? moduleRef.create(type);
  instances.set(type, creating);
  const instance = await creating;
  return () => instance;
}

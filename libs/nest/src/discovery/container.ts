import { ModuleRef, type DiscoveryService } from '@nestjs/core';
import type { Class } from '#core';

/** Nest's record of a provider, a controller or an enhancer. */
export type InstanceWrapper = ReturnType<DiscoveryService['getProviders']>[number];

/** Nest's record of a module. */
export type NestModule = NonNullable<InstanceWrapper['host']>;

/** A provider or a controller, and the module that holds it. */
export interface ProviderEntry {
  readonly module: NestModule;
  readonly wrapper: InstanceWrapper;
}

/** Every provider and controller, without `useExisting` aliases. */
export function providersOf(discovery: DiscoveryService): ProviderEntry[] {
  return [...discovery.getProviders(), ...discovery.getControllers()].flatMap((wrapper) =>
    wrapper.host && !wrapper.isAlias ? { module: wrapper.host, wrapper } : [],
  );
}

/** The class of a provider's instance. It is unknown for a factory that has not run. */
export function classOf({ wrapper }: ProviderEntry): Class | undefined {
  const { metatype, inject } = wrapper;
  if (metatype && !inject) return metatype as Class;
  const instance: unknown = wrapper.instance;
  // Read from the prototype, since a value may be a proxy that answers to any property.
  const type: unknown =
    typeof instance === 'object' && instance && Object.getPrototypeOf(instance)?.constructor;
  return typeof type === 'function' ? (type as Class) : undefined;
}

/** The `ModuleRef` that sees what this module sees. */
export function moduleRefOf(module: NestModule): ModuleRef {
  return module.getProviderByKey<ModuleRef>(ModuleRef).instance;
}

/** One instance serves every call. */
export function isSingleton(wrapper: InstanceWrapper): boolean {
  return wrapper.isDependencyTreeStatic() && !wrapper.isTransient;
}

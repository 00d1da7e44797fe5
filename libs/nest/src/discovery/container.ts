import { ModuleRef, type ModulesContainer } from '@nestjs/core';
import type { Class } from '#core';

/** Nest's record of a module. */
export type NestModule = ModulesContainer extends Map<string, infer Module> ? Module : never;

/** Nest's record of a provider, a controller or an enhancer. */
export type Wrapper = ReturnType<NestModule['getProviderByKey']>;

/** A provider or a controller, and the module that holds it. */
export interface Member {
  readonly module: NestModule;
  readonly wrapper: Wrapper;
}

/** Every provider and controller, without `useExisting` aliases. */
export function membersOf(modules: ModulesContainer): Member[] {
  return [...modules.values()].flatMap((module) =>
    [...module.providers.values(), ...module.controllers.values()]
      .filter((wrapper) => !wrapper.isAlias)
      .map((wrapper) => ({ module, wrapper })),
  );
}

/** The class of what a member gives. It is unknown for a factory that has not run. */
export function classOf({ wrapper }: Member): Class | undefined {
  const { metatype, inject } = wrapper;
  if (metatype && !inject) return metatype as Class;
  const instance: unknown = wrapper.instance;
  // Read from the prototype, since a value may be a proxy that answers to any property.
  const type: unknown =
    typeof instance === 'object' && instance && Object.getPrototypeOf(instance)?.constructor;
  return typeof type === 'function' ? (type as Class) : undefined;
}

export function moduleRefOf(module: NestModule): ModuleRef {
  return module.getProviderByKey<ModuleRef>(ModuleRef).instance;
}

/** One instance serves every call. */
export function isSingleton(wrapper: Wrapper): boolean {
  return wrapper.isDependencyTreeStatic() && !wrapper.isTransient;
}

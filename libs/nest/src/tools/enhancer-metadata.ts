import {
  EXCEPTION_FILTERS_METADATA,
  GUARDS_METADATA,
  INTERCEPTORS_METADATA,
  PIPES_METADATA,
} from '@nestjs/common/constants.js';
import { versionsOf, type Class } from '#core';

const KEYS = {
  guard: GUARDS_METADATA,
  pipe: PIPES_METADATA,
  interceptor: INTERCEPTORS_METADATA,
  filter: EXCEPTION_FILTERS_METADATA,
};

/** An enhancer as it is written in a decorator: a class or an instance. */
export type EnhancerSource = Class | object;

/**
 * The function that carries a tool method's metadata. An override is still the tool, so it keeps
 * the guards of the method that it overrides, and any other metadata that it does not set itself.
 */
export function handlerOf(type: Class, method: string): Function {
  const versions = versionsOf(type, method);
  if (versions.length === 1) return versions[0]!;

  const handler = Object.defineProperty(() => undefined, 'name', { value: method });
  for (const version of versions) {
    for (const key of Reflect.getOwnMetadataKeys(version)) {
      Reflect.defineMetadata(key, Reflect.getOwnMetadata(key, version), handler);
    }
  }
  const guards = versions.flatMap((version) => Reflect.getMetadata(GUARDS_METADATA, version) ?? []);
  Reflect.defineMetadata(GUARDS_METADATA, [...new Set(guards)], handler);
  return handler;
}

/** The class's enhancers of one kind, then the method's. Global ones belong to requests. */
export function enhancersOf(
  kind: keyof typeof KEYS,
  type: Class,
  handler: Function,
): EnhancerSource[] {
  return [type, handler].flatMap((target) => Reflect.getMetadata(KEYS[kind], target) ?? []);
}

import 'reflect-metadata';
import type { Class } from './types.js';

/** Records `value` for one method of a class. */
export function markMethod<T>(
  key: symbol,
  prototype: object,
  method: string | symbol,
  value: T,
): void {
  const marked: Map<string, T> = Reflect.getOwnMetadata(key, prototype) ?? new Map();
  Reflect.defineMetadata(key, marked.set(String(method), value), prototype);
}

/** Every marked method of a class and its ancestors. A subclass's mark wins. */
export function markedMethods<T>(key: symbol, type: Class): Map<string, T> {
  const found = new Map<string, T>();
  for (let prototype = type.prototype; prototype; prototype = Object.getPrototypeOf(prototype)) {
    const marked: Map<string, T> | undefined = Reflect.getOwnMetadata(key, prototype);
    for (const [method, value] of marked ?? []) if (!found.has(method)) found.set(method, value);
  }
  return found;
}

/** A method and every one that it overrides, the oldest first. */
export function versionsOf(type: Class, method: string): Function[] {
  const versions: Function[] = [];
  for (let prototype = type.prototype; prototype; prototype = Object.getPrototypeOf(prototype)) {
    if (Object.hasOwn(prototype, method)) versions.unshift(prototype[method]);
  }
  return versions;
}

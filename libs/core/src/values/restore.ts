import { types } from 'node:util';
import type { Json } from '../types.js';
import { hasToJson } from './snapshot.js';

/**
 * Puts pinned values back into a freshly parsed input, keeping its classes. A default such as
 * `new Date()` or a random id differs at each parse, and what runs must be what was approved.
 * Whatever cannot be put back is left as it is, for the caller's comparison to find.
 */
export function restore(fresh: unknown, pinned: Json | undefined): unknown {
  if (pinned === undefined || pinned === null || fresh === null) return fresh;
  if (typeof fresh !== 'object') return typeof fresh === typeof pinned ? pinned : fresh;
  if (types.isDate(fresh)) return typeof pinned === 'string' ? new Date(pinned) : fresh;
  if (typeof pinned !== 'object' || hasToJson(fresh)) return fresh;

  const fields = fresh as Record<string, unknown>;
  const copy = Object.isFrozen(fresh) ? thaw(fields) : fields;
  for (const key of Object.keys(fields)) {
    if (!Object.hasOwn(pinned, key)) continue;
    Reflect.set(copy, key, restore(fields[key], (pinned as Record<string, Json>)[key]));
  }
  return copy;
}

function thaw(frozen: object): object {
  if (Array.isArray(frozen)) return [...(frozen as unknown[])];
  return Object.setPrototypeOf({ ...frozen }, Object.getPrototypeOf(frozen));
}

import { types } from 'node:util';
import type { Json } from '../types.js';
import { hasToJson } from './snapshot.js';

type Fields = Record<string, unknown>;

const isObject = (value: unknown): value is Fields => typeof value === 'object' && value !== null;

/**
 * Gives an input the generated values that it had when it was pinned, such as a random id or the
 * time. They are the scalars and dates in which two parses, `fresh` and `again`, differ. Any other
 * change is real, and is left for the caller's comparison to find. Nothing is changed in place.
 */
export function restore(fresh: unknown, again: unknown, pinned: Json | undefined): unknown {
  if (fresh === again) return fresh;
  if (types.isDate(fresh) && types.isDate(again)) {
    return fresh.getTime() !== again.getTime() && typeof pinned === 'string'
      ? new Date(pinned)
      : fresh;
  }
  if (!isObject(fresh)) return typeof fresh === typeof pinned && fresh !== null ? pinned : fresh;
  if (!isObject(again) || !isObject(pinned) || hasToJson(fresh)) return fresh;

  let copy: Fields | undefined;
  for (const [key, value] of Object.entries(fresh)) {
    const restored = restore(value, again[key], (pinned as Record<string, Json>)[key]);
    if (restored !== value) (copy ??= shallowCopy(fresh))[key] = restored;
  }
  return copy ?? fresh;
}

function shallowCopy(source: Fields): Fields {
  return Object.assign(
    Array.isArray(source) ? [] : Object.create(Object.getPrototypeOf(source)),
    source,
  );
}

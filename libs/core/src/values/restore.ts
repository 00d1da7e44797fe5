import { types } from 'node:util';
import type { Json } from '../types.js';
import { hasToJson } from './snapshot.js';

type Fields = Record<string, unknown>;

const isContainer = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null;

/**
 * Gives a freshly parsed input the generated values that it had when it was pinned: a default such
 * as `new Date()` or a random id differs at each parse, and what runs must be what was approved.
 *
 * Only dates and scalars that the model's own arguments (`given`) left out are put back. Anything
 * else may be the application's live data, whose change the caller's comparison must find. Nothing
 * is changed in place.
 */
export function restore(fresh: unknown, pinned: Json | undefined, given: unknown): unknown {
  if (!isContainer(fresh) || !isContainer(pinned) || hasToJson(fresh)) return fresh;

  let copy: Fields | undefined;
  for (const [key, value] of Object.entries(fresh)) {
    if (!Object.hasOwn(pinned, key)) continue;
    const earlier = (pinned as Record<string, Json>)[key];
    const written = isContainer(given) ? given[key] : undefined;
    let restored = value;
    if (isContainer(value) && !types.isDate(value)) restored = restore(value, earlier, written);
    else if (written == null && types.isDate(value) && typeof earlier === 'string') {
      restored = value.toJSON() === earlier ? value : new Date(earlier);
    } else if (
      written == null &&
      isContainer(given) &&
      value !== null &&
      typeof value === typeof earlier
    )
      restored = earlier;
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

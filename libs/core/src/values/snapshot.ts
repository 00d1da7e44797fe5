import { UsageException } from '../errors/usage-exception.js';
import type { Json } from '../types.js';

/** Chooses what is kept of an object. `declared` is the class that its parent says it has. */
export type FieldReader = (
  value: object,
  declared: unknown,
) => Iterable<readonly [key: string, value: unknown, declared?: unknown]> | undefined;

const MAX_DEPTH = 200;
/** Shared references can make the JSON form of a small graph enormous. */
const MAX_VALUES = 2_000_000;

export function hasToJson(value: object): value is { toJSON(): unknown } {
  return typeof (value as { toJSON?: unknown }).toJSON === 'function';
}

/**
 * Copies a value as JSON would, except that it loses less: cycles are marked, maps and sets keep
 * their contents, and big or non-finite numbers become text.
 */
export function snapshot(root: unknown, readFields?: FieldReader): Json | undefined {
  const ancestors: object[] = [];
  let remaining = MAX_VALUES;

  function copy(value: unknown, declared?: unknown): Json | undefined {
    if (--remaining < 0 || ancestors.length > MAX_DEPTH) {
      throw new UsageException('A value is too large or too deeply nested to be stored as JSON.');
    }
    if (value === null || typeof value === 'string' || typeof value === 'boolean') return value;
    if (typeof value === 'number') return Number.isFinite(value) ? value : String(value);
    if (typeof value === 'bigint') return String(value);
    if (typeof value !== 'object') return undefined;
    if (ancestors.includes(value)) return '[Circular]';
    ancestors.push(value);
    const result = copyObject(value, declared);
    ancestors.pop();
    return result;
  }

  function copyObject(value: object, declared: unknown): Json | undefined {
    if (Array.isArray(value) || value instanceof Set) {
      return Array.from(value, (item) => copy(item, declared) ?? null);
    }
    if (value instanceof Map)
      return copyFields(Array.from(value, ([k, v]) => [`${k}`, v, declared]));
    const fields = readFields?.(value, declared);
    if (fields) return copyFields(fields);
    const own = hasToJson(value) ? value.toJSON() : value;
    return own === value ? copyFields(Object.entries(value)) : copy(own);
  }

  function copyFields(fields: NonNullable<ReturnType<FieldReader>>): Json {
    const result: Record<string, Json> = {};
    for (const [key, value, declared] of fields) {
      const field = copy(value, declared);
      if (field === undefined) continue;
      if (key !== '__proto__') result[key] = field;
      else Object.defineProperty(result, key, { value: field, enumerable: true });
    }
    return result;
  }

  return copy(root);
}

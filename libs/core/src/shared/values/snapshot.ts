import { UsageException } from '../errors/usage-exception.js';
import type { Json } from '../types.js';

/** Chooses what is kept of an object. `declared` is the class that its parent says it has. */
export type FieldReader = (
  value: object,
  declared: unknown,
) => Iterable<readonly [key: string, value: unknown, declared?: unknown]> | undefined;

interface SnapshotRules {
  /** Gives what to copy in place of an object, which is usually the object itself. */
  readonly screen?: (value: object) => unknown;
  readonly readFields?: FieldReader;
}

const MAX_DEPTH = 200;
/** Shared references can make the JSON form of a small graph enormous. */
const MAX_VALUES = 2_000_000;

/** An object of no class, from whichever realm. */
export function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value) as object | null;
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

export function hasToJson(value: object): value is { toJSON(): unknown } {
  return typeof (value as { toJSON?: unknown }).toJSON === 'function';
}

type Fields = Record<string, unknown>;

function put(target: Fields, key: string, value: Json | undefined): void {
  if (value === undefined) return;
  if (key !== '__proto__') target[key] = value;
  else Object.defineProperty(target, key, { value, enumerable: true });
}

/**
 * Copies a value as JSON would, except that it loses less: cycles are marked, maps and sets keep
 * their contents, and big or non-finite numbers become text.
 */
export function snapshot(
  root: unknown,
  { screen, readFields }: SnapshotRules = {},
): Json | undefined {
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
      const items: Json[] = [];
      for (const item of value) items.push(copy(item, declared) ?? null);
      return items;
    }
    if (value instanceof Map)
      return copyFields(Array.from(value, ([k, v]) => [`${k}`, v, declared]));
    const screened = screen ? screen(value) : value;
    if (screened !== value) return copy(screened);
    const fields = readFields?.(value, declared);
    if (fields) return copyFields(fields);
    const own = hasToJson(value) ? value.toJSON() : value;
    if (own !== value) return copy(own);
    const result = {};
    for (const key of Object.keys(value)) put(result, key, copy((value as Fields)[key]));
    return result;
  }

  function copyFields(fields: NonNullable<ReturnType<FieldReader>>): Json {
    const result = {};
    for (const [key, value, declared] of fields) put(result, key, copy(value, declared));
    return result;
  }

  return copy(root);
}

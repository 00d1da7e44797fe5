import { types } from 'node:util';
import { UsageException } from '../errors/usage-exception.js';
import type { Json } from '../types.js';

/** A hint is whatever the rules want to be told when they come to that value. */
export type Field<Hint> = readonly [key: string, value: unknown, hint?: Hint | undefined];

export type Replacement<Hint> = { readonly instead: unknown; readonly hint?: Hint };

/** The fields to keep of an object, or another value to copy in its place. */
export type Reading<Hint> = Field<Hint>[] | Replacement<Hint>;

export interface SnapshotRules<Hint> {
  /** Gives what to copy in place of an object, which is usually the object itself. */
  screen?(value: object): unknown;
  readFields?(value: object, hint?: Hint): Reading<Hint> | undefined;
  /** Gives what to copy in place of an array, a set or a map, unless that is its items. */
  readCollection?(value: object, hint?: Hint): Replacement<Hint> | undefined;
  /** Passes the hint for an array, a set or a map on to one of its items. */
  hintForItem?(hint: Hint, key: unknown, size: number): Hint;
  /** Called for a function or a symbol, which is left out. */
  onOmitted?(value: unknown, isField: boolean): void;
}

const MAX_DEPTH = 200;
/** Shared references can make the JSON form of a small graph enormous. */
export const MAX_VALUES = 2_000_000;

export const tooLarge = () =>
  new UsageException('A value is too large or too deeply nested to be stored as JSON.');

export const isObject = (value: unknown): value is object =>
  typeof value === 'object' && value !== null;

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
export function snapshot<Hint = never>(
  root: unknown,
  rules: SnapshotRules<Hint> = {},
  rootHint?: Hint,
): Json | undefined {
  const ancestors: object[] = [];
  let remaining = MAX_VALUES;

  function copy(value: unknown, hint?: Hint, isField = false): Json | undefined {
    if (--remaining < 0 || ancestors.length > MAX_DEPTH) throw tooLarge();
    if (value === null || typeof value === 'string' || typeof value === 'boolean') return value;
    if (typeof value === 'number') return Number.isFinite(value) ? value : String(value);
    if (typeof value === 'bigint') return String(value);
    if (typeof value !== 'object') {
      if (value !== undefined) rules.onOmitted?.(value, isField);
      return undefined;
    }
    if (ancestors.includes(value)) return '[Circular]';
    ancestors.push(value);
    const result = copyObject(value, hint);
    ancestors.pop();
    return result;
  }

  function copyObject(value: object, hint: Hint | undefined): Json | undefined {
    if (Array.isArray(value) || ('size' in value && (types.isSet(value) || types.isMap(value)))) {
      const other = rules.readCollection?.(value, hint);
      if (other) return copy(other.instead, other.hint);
      if (Array.isArray(value)) return copyItems(value, hint);
      return types.isMap(value) ? copyMap(value, hint) : copyItems([...value], hint);
    }
    const screened = rules.screen ? rules.screen(value) : value;
    if (screened !== value) return copy(screened);

    const result = {};
    const reading = rules.readFields?.(value, hint);
    if (Array.isArray(reading)) {
      for (const [key, field, inner] of reading) put(result, key, copy(field, inner, true));
      return result;
    }
    if (reading) return copy(reading.instead, reading.hint);
    const own = hasToJson(value) ? value.toJSON() : value;
    if (own !== value) return copy(own);
    for (const key of Object.keys(value)) {
      put(result, key, copy((value as Fields)[key], undefined, true));
    }
    return result;
  }

  function copyItems(items: readonly unknown[], hint: Hint | undefined): Json {
    const result: Json[] = [];
    for (const item of items) {
      const inner = hint && rules.hintForItem?.(hint, result.length, items.length);
      result.push(copy(item, inner) ?? null);
    }
    return result;
  }

  /** A map whose keys make no distinct names becomes a list of pairs. */
  function copyMap(map: ReadonlyMap<unknown, unknown>, hint: Hint | undefined): Json {
    // A key is copied like any value. Its `toString` would show the fields that the rules hide.
    const pairs = Array.from(map, ([key, item]) => ({
      name: Object(key) === key ? copy(key) : String(key),
      key,
      item: copy(item, hint && rules.hintForItem?.(hint, key, map.size)),
    }));
    const names = new Set(pairs.map(({ name }) => name).filter((name) => typeof name === 'string'));
    if (names.size < map.size) {
      return pairs.map(({ name, key, item }) => [
        (Object(key) === key ? name : copy(key)) ?? null,
        item ?? null,
      ]);
    }
    const result = {};
    for (const { name, item } of pairs) put(result, name as string, item);
    return result;
  }

  return copy(root, rootHint);
}

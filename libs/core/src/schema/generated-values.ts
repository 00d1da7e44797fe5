import { types } from 'node:util';
import type { Json } from '../shared/types.js';
import { hasToJson } from '../shared/values/snapshot.js';
import { isRecord, propertiesOf } from './json-schema/nodes.js';
import type { Shape, Shapes } from './json-schema/shapes.js';

// A schema can make values up: a default, a random id, the time. They differ from one parse to the
// next, although the call is the same. A scalar or a date counts as generated if it fills a field
// that the model left out, if it is a time, or if two parses disagree on it. No test depends on
// whether the clock has moved between the parses.

type Fields = Record<string, unknown>;

/** One call's input, three ways. */
export interface Parses {
  /** From `Schema.asSent`. */
  readonly sent: unknown;
  readonly first: unknown;
  readonly second: unknown;
}

const ISO_TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d/;

const isObject = (value: unknown): value is Fields => typeof value === 'object' && value !== null;
const fieldOf = (value: unknown, key: string) =>
  isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;

/** A date, ISO text, or seconds or milliseconds since 1970 that fall between 2020 and 2100. */
function isTime(value: unknown): boolean {
  if (typeof value === 'string') return ISO_TIME.test(value);
  if (typeof value !== 'number') return types.isDate(value);
  return [value, value / 1000].some((seconds) => seconds > 1.58e9 && seconds < 4.1e9);
}

const WEEK_MS = 7 * 86_400_000;

/** Text to which the schema added a date or a time, such as `REF-1767225600000` or `mjuohs00`. */
function isStamped(value: unknown, sent: unknown): boolean {
  if (typeof value !== 'string' || value === sent) return false;
  const digitsIn = (text: unknown) => String(text).replace(/\D/g, '').length;
  const isNow = (word: string) =>
    [16, 36].some((base) => Math.abs(parseInt(word, base) - Date.now()) < WEEK_MS);
  return digitsIn(value) >= digitsIn(sent) + 4 || value.split(/[^a-z\d]/i).some(isNow);
}

/** A copy of valid arguments in which each declared field that is missing is `undefined`. */
export function withOmittedFields(
  value: unknown,
  forms: readonly Shape[],
  shapes: Shapes,
): unknown {
  const inner = (field: unknown, key: string | number) =>
    isObject(field) ? withOmittedFields(field, shapes.within(forms, key), shapes) : field;
  if (Array.isArray(value)) return value.map(inner);
  if (!isRecord(value)) return value;
  const declared = forms.flat().flatMap((node) => Object.keys(propertiesOf(node)));
  return Object.fromEntries([
    ...declared.map((key) => [key, undefined]),
    ...Object.entries(value).map(([key, field]) => [key, inner(field, key)]),
  ]);
}

/**
 * Gives an input the generated values that it had when it was pinned. Any other difference is real,
 * such as a record that a transform looked up, and stays. Nothing is changed in place.
 */
export function restoreGenerated(
  { sent, first, second }: Parses,
  pinned: Json | undefined,
  isDefault = false,
): unknown {
  if (types.isDate(first)) return isTime(pinned) ? new Date(pinned as string) : first;
  if (!isObject(first)) {
    const isGenerated = isDefault || first !== second || (isTime(first) && isTime(pinned));
    return isGenerated && typeof first === typeof pinned && first !== null ? pinned : first;
  }
  // The very same object in both parses was looked up, not made.
  if (first === second || !isObject(pinned) || hasToJson(first)) return first;

  let copy: Fields | undefined;
  for (const [key, value] of Object.entries(first)) {
    const field = { sent: fieldOf(sent, key), first: value, second: fieldOf(second, key) };
    const isOmitted = isObject(sent) && Object.hasOwn(sent, key) && field.sent === undefined;
    const restored = restoreGenerated(field, fieldOf(pinned, key) as Json, isDefault || isOmitted);
    if (restored !== value) (copy ??= shallowCopy(first))[key] = restored;
  }
  return copy ?? first;
}

function shallowCopy(source: Fields): Fields {
  return Object.assign(
    Array.isArray(source) ? [] : Object.create(Object.getPrototypeOf(source)),
    source,
  );
}

/**
 * What makes two calls the same: their input without its generated values. Where the schema made
 * something else of an argument than a plain value, the argument itself stands in for it.
 */
export function withoutGenerated({ sent, first, second }: Parses): unknown {
  if (!isObject(first) || types.isDate(first)) {
    const isPlain = first === second && first !== undefined && !isTime(first);
    return isPlain && !isObject(sent) && !isStamped(first, sent) ? first : sent;
  }
  if (!isObject(sent)) return sent ?? (Array.isArray(first) && first.length === 0 ? [] : undefined);

  // Fields that only a transform added follow from the arguments, or were looked up.
  const inner = (key: string) =>
    withoutGenerated({ sent: sent[key], first: fieldOf(first, key), second: fieldOf(second, key) });
  if (!Array.isArray(sent))
    return Object.fromEntries(Object.keys(sent).map((key) => [key, inner(key)]));
  const isAligned = Array.isArray(first) && first.length === sent.length;
  return isAligned ? sent.map((_, index) => inner(String(index))) : sent;
}

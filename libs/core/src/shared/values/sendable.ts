import { Stream } from 'node:stream';
import { types } from 'node:util';
import { UsageException } from '../errors/usage-exception.js';
import { isThenable } from '../time.js';
import type { Json } from '../types.js';
import { ownRules } from './objects.js';
import { Serializer, type Origin } from './serialization-rules.js';
import {
  hasToJson,
  isObject,
  isPlain,
  MAX_VALUES,
  snapshot,
  tooLarge,
  type Replacement,
} from './snapshot.js';

const HANDLES = new Set(['Request', 'Response', 'ReadableStream', 'Blob', 'File']);

const PRIVATE_FIELD = /[\s.;{]#[\p{L}_$]/u;

/** The prototypes of objects that were found to be of no built-in kind. */
const ordinary = new WeakSet<object>();

const holds = (what: string) =>
  new UsageException(`A value for the model holds ${what} instead of its data.`);

/** What `HttpService` and axios give. Its `config` and `request` hold the downstream credentials. */
function isHttpResponse(value: object): value is { data: unknown } {
  return (
    'data' in value &&
    'status' in value &&
    'statusText' in value &&
    'headers' in value &&
    'config' in value
  );
}

/** Whether its data is yet to come. To fetch it could run the application's code without end. */
function isDeferred(value: object): boolean {
  const { next, subscribe } = value as { next?: unknown; subscribe?: unknown };
  return (
    (typeof next === 'function' && Symbol.iterator in value) ||
    (typeof subscribe === 'function' && 'pipe' in value) ||
    Symbol.asyncIterator in value
  );
}

/** Bytes take the form that a Buffer gives itself, and other typed arrays are lists of numbers. */
function binary(value: ArrayBufferLike | ArrayBufferView): unknown {
  const isNumbers = types.isTypedArray(value) && !types.isUint8Array(value);
  if ((isNumbers ? value.length : value.byteLength) > MAX_VALUES) throw tooLarge();
  if (isNumbers) return [...value];
  const bytes = ArrayBuffer.isView(value)
    ? Buffer.from(value.buffer, value.byteOffset, value.byteLength)
    : Buffer.from(value);
  return bytes.toJSON();
}

/** Whether it would come out as `{}`, although it has methods or keeps its state out of sight. */
function isOpaque(value: object, isBare: boolean): boolean {
  let hasMembers = false;
  let hasBlanks = false;
  for (const key in value) {
    const field = (value as Record<string, unknown>)[key];
    if (typeof field === 'function' || !Object.hasOwn(value, key)) hasMembers = true;
    else if (field === undefined) hasBlanks = true;
    else return false;
  }
  if (hasToJson(value)) return false;
  if (!isBare && ownRules(value, []).some((each) => each.exposedOnly || each.exposed.length > 0)) {
    return false;
  }
  if (hasMembers || Symbol.iterator in value) return true;
  if (isBare) return false;
  if (!hasBlanks && Reflect.ownKeys(value).length > 0) return true;
  for (let owner = value; !isPlain(owner);) {
    owner = Object.getPrototypeOf(owner);
    const hasMethods = Reflect.ownKeys(owner).length > 1;
    if ((hasMethods && !hasBlanks) || PRIVATE_FIELD.test(String(owner.constructor))) return true;
  }
  return false;
}

class Sender extends Serializer {
  screen(value: object): unknown {
    if (isHttpResponse(value)) return value.data;
    const isBare = isPlain(value);
    if (!isBare && !ordinary.has(Object.getPrototypeOf(value))) {
      if (types.isDate(value))
        return Number.isNaN(value.getTime()) ? String(value) : value.toJSON();
      if (types.isNativeError(value) || value instanceof Error) return '[Error]';
      if (ArrayBuffer.isView(value) || types.isAnyArrayBuffer(value)) return binary(value);
      if (types.isBoxedPrimitive(value)) return value.valueOf();
      if (types.isRegExp(value)) return String(value);
      ordinary.add(Object.getPrototypeOf(value));
    }
    if (
      value instanceof Stream ||
      isThenable(value) ||
      HANDLES.has(Reflect.get(value, Symbol.toStringTag))
    ) {
      throw holds('a stream, a file, a Response or a promise');
    }
    if (isDeferred(value)) throw holds('an iterator, a generator or an Observable');
    if (isOpaque(value, isBare)) {
      throw holds(`an object with no public fields and no toJSON() (${value.constructor?.name})`);
    }
    return value;
  }

  /** A collection's own `toJSON` may leave items out. That of Mongoose's maps only drops classes. */
  readCollection(value: object, origin?: Origin): Replacement<Origin> | undefined {
    if (!hasToJson(value) || '$isMongooseMap' in value) return undefined;
    // As in JSON, what `toJSON` gave is not asked again. A `slice()` is of the same class.
    if (origin?.source && origin.source === origin.original) return undefined;
    const instead = value.toJSON();
    const hint = { declared: origin?.declared, source: value, original: value };
    return instead === value ? undefined : { instead, hint };
  }

  /** A function beside an object's data is a method, and nothing is lost with it. */
  onOmitted(value: unknown, isField: boolean): void {
    if (typeof value !== 'function' || !isField) throw holds(`a ${typeof value}`);
  }
}

const received = new WeakSet<object>();

/** Notes that a value is another service's JSON, however much it looks like an entity or a response. */
export function markAsReceived<T>(value: T): T {
  if (isObject(value)) received.add(value);
  return value;
}

/**
 * A value as JSON data that may leave for a model: without hidden fields, errors or connections.
 * Throws `UsageException` if JSON would misstate it, or if what it hides cannot be told.
 */
export function sendable(value: unknown): Json | undefined {
  if (isObject(value) && received.has(value)) return snapshot(value);
  return snapshot(value, new Sender('model'));
}

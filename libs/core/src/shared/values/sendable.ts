import { Stream } from 'node:stream';
import { types } from 'node:util';
import { UsageException } from '../errors/usage-exception.js';
import { isThenable } from '../time.js';
import type { Json } from '../types.js';
import { serializedFields } from './serialization-rules.js';
import { snapshot } from './snapshot.js';

const HANDLES = new Set(['Request', 'Response', 'ReadableStream']);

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

function screen(value: object): unknown {
  if (isHttpResponse(value)) return value.data;
  if (types.isNativeError(value) || value instanceof Error) return '[Error]';
  if (
    value instanceof Stream ||
    isThenable(value) ||
    HANDLES.has(Reflect.get(value, Symbol.toStringTag))
  ) {
    throw new UsageException(
      'A value for the model holds a stream, a Response or a promise instead of its data.',
    );
  }
  return value;
}

/** A value as JSON data that may leave for a model: without hidden fields, errors or connections. */
export function sendable(value: unknown): Json | undefined {
  return snapshot(value, { screen, readFields: serializedFields });
}

import { hash } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { isThenable } from '../shared/time.js';
import { canonical } from '../shared/values/canonical.js';
import { snapshot } from '../shared/values/snapshot.js';
import { showingUntrusted } from './untrusted.js';

/** A live object differs from one try to the next. Of an HTTP request, only the body counts. */
function screen(value: object): unknown {
  if (ArrayBuffer.isView(value))
    return hash('sha256', new Uint8Array(value.buffer, value.byteOffset, value.byteLength));
  const { raw, body } = value as { raw?: unknown; body?: unknown };
  // Fastify wraps Node's request.
  if (value instanceof EventEmitter || raw instanceof EventEmitter) return body ?? null;
  return value instanceof EventTarget || isThenable(value) ? null : value;
}

/** The data in what an operation was called with, as text that a retry has to match. */
export function argumentsText(args: readonly unknown[]): string {
  const data = showingUntrusted(() => args.map((arg) => snapshot(arg, { screen }) ?? null));
  // A client may leave out an optional argument one time, and pass undefined the next.
  return canonical(data.slice(0, data.findLastIndex((each) => each !== null) + 1));
}

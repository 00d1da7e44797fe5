import { hash } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';

const incidentals = new WeakSet<object>();

/** JSON with sorted keys, so that equal values give equal text. */
export function canonical(value: unknown): string {
  return stringify(value) ?? 'null';
}

/** Marks a part of a definition that changes nothing, and may differ from one process to the next. */
export function incidental<T extends object>(part: T): T {
  incidentals.add(part);
  return part;
}

/** A short, unkeyed hash of something that is no secret, such as a tool's definition. */
export function fingerprint(value: unknown): string {
  const text = stringify(value, (_, part) => (incidentals.has(part as object) ? undefined : part));
  return hash('sha256', text ?? 'null', 'base64url').slice(0, 22);
}

import { hash } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';

const incidentals = new WeakSet<object>();

/** JSON with sorted keys, so that equal values give equal text. */
export function canonical(value: unknown): string {
  return stringify(value) ?? 'null';
}

type Fields = Record<string, unknown>;

/** Whether two JSON values would give the same `canonical` text. It writes neither out. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (typeof a !== 'object' || typeof b !== 'object' || !a || !b) return false;
  if (Array.isArray(a) || Array.isArray(b)) {
    const areAligned = Array.isArray(a) && Array.isArray(b) && a.length === b.length;
    return areAligned && a.every((item, index) => sameJson(item, b[index]));
  }
  const keysOf = (value: object) =>
    Object.keys(value).filter((key) => (value as Fields)[key] !== undefined);
  const keys = keysOf(a);
  return (
    keys.length === keysOf(b).length &&
    keys.every((key) => Object.hasOwn(b, key) && sameJson((a as Fields)[key], (b as Fields)[key]))
  );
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

import { hash } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';

/** JSON with sorted keys, so that equal values give equal text. */
export function canonical(value: unknown): string {
  return stringify(value) ?? 'null';
}

/** A short, unkeyed hash of something that is no secret, such as a tool's definition. */
export function fingerprint(value: unknown): string {
  return hash('sha256', canonical(value), 'base64url').slice(0, 22);
}

import { createHash } from 'node:crypto';

const MAX_LENGTH = 64;
const DIGEST_LENGTH = 8;
const LEGAL = /^[\w-]{1,64}$/;

/**
 * Maps a tool name to one that every provider accepts. A legal name is unchanged. Any other ends
 * in a digest of the original, so that `a.b`, `a/b` and `a_b` stay apart.
 */
export function wireName(name: string): string {
  if (LEGAL.test(name)) return name;
  const digest = createHash('sha256').update(name).digest('hex').slice(0, DIGEST_LENGTH);
  const readable = name.replaceAll(/[^\w-]/g, '_').slice(0, MAX_LENGTH - DIGEST_LENGTH - 1);
  return `${readable}_${digest}`;
}

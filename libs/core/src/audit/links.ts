import { linkHash } from '../journal/evidence-chain.js';

/** `,"hash":"`, 43 characters and `"}`. */
const HASH_FIELD_LENGTH = 54;

/** The hash of a record's line, if the line follows from `previous` byte for byte. */
export function followLink(previous: string, line: string): string | undefined {
  const link = linkHash(previous, `${line.slice(0, -HASH_FIELD_LENGTH)}}`);
  return line.endsWith(`,"hash":"${link}"}`) ? link : undefined;
}

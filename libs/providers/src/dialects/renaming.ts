import { createHash } from 'node:crypto';
import type { ModelToolCall } from '#core';

/** Old field names to new ones. */
export type Renames = ReadonlyMap<string, string>;

/** How the calls of one tool change, on their way to a vendor or back. */
export interface Renaming {
  readonly name: string;
  readonly fields: Renames;
}

/**
 * A name that every vendor takes. It ends in a digest of the original, so it stands for that one
 * name wherever it appears, and is the same in every process.
 */
export function standInName(name: string): string {
  const digest = createHash('sha256').update(name).digest('hex').slice(0, 8);
  const readable = name.normalize('NFD').replaceAll(/\p{M}/gu, '').replaceAll(/\W+/g, '_');
  return `${readable.replace(/^(?![A-Za-z])_*/, 'x_').slice(0, 55)}_${digest}`;
}

/** A JSON string, and the colon that makes it a key. An unclosed one matches, to keep this linear. */
const STRING = /"([^"\\]*(?:\\[^][^"\\]*)*)(?:"(\s*:)?|\\?$)/g;

/**
 * Keys are renamed in the text itself. Parsing it would hide what validation must see, such as a field
 * that is given twice or a number too long to hold.
 */
export function renameCall(call: ModelToolCall, renaming: Renaming | undefined): ModelToolCall {
  if (!renaming) return call;
  const text = call.arguments.replace(STRING, (whole, written: string, colon?: string) => {
    const name = colon && renaming.fields.get(unescaped(written));
    return name === undefined ? whole : JSON.stringify(name) + colon;
  });
  return { ...call, name: renaming.name, arguments: text };
}

function unescaped(written: string): string {
  try {
    return written.includes('\\') ? JSON.parse(`"${written}"`) : written;
  } catch {
    return written;
  }
}

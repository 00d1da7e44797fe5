import { createHash } from 'node:crypto';
import type { ModelToolCall } from '#core';

/** Old field names to new ones. */
export type Renames = ReadonlyMap<string, string>;

/**
 * A name that every vendor takes. It ends in a digest of the original, so it stands for that one
 * name wherever it appears, and is the same in every process.
 */
export function wireFieldName(name: string): string {
  const digest = createHash('sha256').update(name).digest('hex').slice(0, 8);
  const readable = name.normalize('NFD').replaceAll(/\p{M}/gu, '').replaceAll(/\W+/g, '_');
  return `${readable.replace(/^(?=\d)/, '_').slice(0, 55)}_${digest}`;
}

/** A JSON string, and the colon that makes it a key. An unclosed one matches, to keep this linear. */
const STRING = /"([^"\\]*(?:\\[^][^"\\]*)*)(?:"(\s*:)?|\\?$)/g;

/**
 * Renames keys in the text itself. Parsing it would hide what validation must see, such as a field
 * that is given twice or a number too long to hold.
 */
export function renameFields(call: ModelToolCall, renames: Renames | undefined): ModelToolCall {
  if (!renames) return call;
  const text = call.arguments.replace(STRING, (whole, written: string, colon?: string) => {
    const name = colon && renames.get(unescaped(written));
    return name === undefined ? whole : JSON.stringify(name) + colon;
  });
  return { ...call, arguments: text };
}

function unescaped(written: string): string {
  try {
    return written.includes('\\') ? JSON.parse(`"${written}"`) : written;
  } catch {
    return written;
  }
}

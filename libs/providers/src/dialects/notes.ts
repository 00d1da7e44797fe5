import { withNotes, type JsonSchema } from '#core';
import type { Keyword } from './merge-parts.js';

/** Tells the model in a node's description of keywords that cannot be sent. */
export function describing(node: JsonSchema, keywords: readonly Keyword[]): JsonSchema {
  const notes = keywords.map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  return notes.length > 0 ? withNotes(node, [`(${notes.join(', ')})`]) : node;
}

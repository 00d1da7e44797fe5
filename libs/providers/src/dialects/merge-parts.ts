import { isDeepStrictEqual } from 'node:util';
import { isRecord, listOf, resolvePointer, type Draft, type JsonSchema } from '#core';

/** A node with its `allOf` and `$ref` folded in. */
export interface Merged {
  readonly node: JsonSchema;
  /** The references that were followed, outermost first. */
  readonly references: readonly string[];
  /** Keywords, with their values, that were left out because another part had set them. */
  readonly conflicts: readonly Keyword[];
}

export type Keyword = readonly [name: string, value: unknown];

const FIRST_WINS = new Set(['description', 'title', 'default', 'examples', '$defs']);

export function mergeParts(given: JsonSchema, root: JsonSchema): Merged {
  const node: Draft = {};
  const references: string[] = [];
  const conflicts: Keyword[] = [];

  function add(part: unknown): void {
    if (!isRecord(part)) return;
    const { allOf, $ref, ...own } = part;
    for (const [keyword, value] of Object.entries(own)) {
      const both = Object.hasOwn(node, keyword) ? combine(keyword, node[keyword], value) : value;
      if (both === undefined) conflicts.push([keyword, value]);
      else node[keyword] = both;
    }
    listOf(allOf).forEach(add);
    if (typeof $ref !== 'string' || references.includes($ref)) return;
    references.push($ref);
    add(resolvePointer(root, $ref));
  }

  add(given);
  return { node, references, conflicts };
}

/** One value that stands for both, if there is one. */
function combine(keyword: string, first: unknown, second: unknown): unknown {
  if (isDeepStrictEqual(first, second) || FIRST_WINS.has(keyword)) return first;
  if (keyword === 'required') return [...new Set([...listOf(first), ...listOf(second)])];
  if (keyword === 'items') return { allOf: [first, second] };
  if (keyword === 'type') {
    const shared = [first].flat().filter((type) => [second].flat().includes(type));
    return shared.length > 1 ? shared : shared[0];
  }
  if (keyword !== 'properties' || !isRecord(first) || !isRecord(second)) return undefined;
  const fields = Object.entries(second).map(([name, field]) => [
    name,
    Object.hasOwn(first, name) ? { allOf: [first[name], field] } : field,
  ]);
  return { ...first, ...Object.fromEntries(fields) };
}

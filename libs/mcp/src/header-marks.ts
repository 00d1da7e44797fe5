// `x-mcp-header` on a field of a tool's schema has clients repeat its value in an HTTP header.
import { mapSubschemas, type JsonSchema } from '#core';

const MARK = 'x-mcp-header';
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const HEADER_TYPES = new Set<unknown>(['string', 'integer', 'boolean']);

export function withoutHeaderMarks(schema: JsonSchema): JsonSchema {
  const copy = mapSubschemas(schema, withoutHeaderMarks);
  delete copy[MARK];
  return copy;
}

/** Each mark must name a header of its own, on a simple field that only `properties` lead to. */
export function hasValidHeaderMarks(schema: JsonSchema): boolean {
  const names = new Set<string>();
  let valid = true;
  function visit(node: JsonSchema, place: 'root' | 'field' | 'elsewhere'): JsonSchema {
    if (MARK in node) {
      const name = typeof node[MARK] === 'string' ? node[MARK].toLowerCase() : '';
      valid &&= place === 'field' && HEADER_TYPES.has(node.type);
      valid &&= HEADER_NAME.test(name) && !names.has(name);
      names.add(name);
    }
    return mapSubschemas(node, (child, keyword) =>
      visit(child, keyword === 'properties' && place !== 'elsewhere' ? 'field' : 'elsewhere'),
    );
  }
  visit(schema, 'root');
  return valid;
}

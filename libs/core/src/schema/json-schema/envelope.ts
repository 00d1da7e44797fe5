import type { JsonSchema } from '../../shared/types.js';
import { isRecord, mapSubschemas, resolvePointer } from './nodes.js';

const ROOT_DEFINITION = 'Root.self';

/** Providers take only a plain object at the root: no array, scalar, union or intersection. */
export function needsEnvelope(schema: JsonSchema): boolean {
  return (
    schema.type !== 'object' ||
    ['anyOf', 'oneOf', 'allOf', 'not', '$ref'].some((key) => key in schema)
  );
}

/** Replaces a root that only refers to a definition with that definition. */
export function inlineRoot(schema: JsonSchema): JsonSchema {
  const { $ref, $defs: _, title: _title, description: _description, type: _type, ...rest } = schema;
  if (typeof $ref !== 'string' || Object.keys(rest).length > 0) return schema;
  const target = resolvePointer(schema, $ref);
  const { $ref: _inlined, ...own } = schema;
  return isRecord(target) ? inlineRoot({ ...target, ...own }) : schema;
}

/** Makes a schema the one field of an object. */
export function envelop(schema: JsonSchema, field: string): JsonSchema {
  let refersToRoot = false;
  const repoint = (node: JsonSchema): JsonSchema => {
    const copy = mapSubschemas(node, repoint);
    if (copy.$ref !== '#') return copy;
    refersToRoot = true;
    return { ...copy, $ref: `#/$defs/${ROOT_DEFINITION}` };
  };
  const { $defs, ...inner } = repoint(schema);
  const definitions = {
    ...($defs as object),
    ...(refersToRoot ? { [ROOT_DEFINITION]: inner } : {}),
  };
  return {
    type: 'object',
    properties: { [field]: inner },
    required: [field],
    additionalProperties: false,
    ...(Object.keys(definitions).length > 0 && { $defs: definitions }),
  };
}

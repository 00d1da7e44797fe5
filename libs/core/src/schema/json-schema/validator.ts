import type { ValidateFunction } from 'ajv/dist/2020.js';
import type { JsonSchema } from '../../shared/types.js';
import { createAjv } from './ajv.js';
import { mapSubschemas, propertiesOf } from './nodes.js';
import { isConstant } from './shapes.js';

export function compileValidator(schema: JsonSchema): ValidateFunction {
  return createAjv().compile(tagsFirst(schema));
}

/**
 * Ajv checks fields in order. With the tag first, a union's wrong branches fail at once; otherwise
 * a recursive union takes time exponential in the value's depth.
 */
function tagsFirst(node: JsonSchema): JsonSchema {
  const copy = mapSubschemas(node, tagsFirst);
  if (copy.properties) {
    const rank = (field: JsonSchema | boolean) =>
      isConstant(field) ? 0 : typeof field === 'object' && field.enum ? 1 : 2;
    const fields = Object.entries(propertiesOf(copy));
    copy.properties = Object.fromEntries(fields.sort(([, a], [, b]) => rank(a) - rank(b)));
  }
  return copy;
}

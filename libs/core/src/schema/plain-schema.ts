import type { JsonSchema } from '../shared/types.js';
import { normalize } from './json-schema/normalize.js';
import { UndeclaredFields } from './json-schema/undeclared.js';
import type { Source, Use } from './source.js';

/** Compiles a JSON Schema, which may have been written in any language. */
export function plainSource(given: JsonSchema, use: Use): Source {
  const { schema, isClosed } = normalize(given, {
    readOnlyKeyword: use === 'input' ? 'readOnly' : undefined,
  });
  const undeclared = isClosed ? undefined : new UndeclaredFields(schema);
  return {
    schema,
    finish(value) {
      const issue = undeclared?.first(value);
      return issue ? { issues: [issue] } : { value };
    },
  };
}

import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import type { JsonSchema } from '../shared/types.js';
import { normalize } from './json-schema/normalize.js';
import { SchemaError } from './schema-error.js';
import type { Checked, Source, Use } from './source.js';
import { LIBRARY_OPTIONS, READ_ONLY_KEYWORDS } from './standard-libraries.js';

export function isStandardSchema(type: unknown): type is StandardSchemaV1 {
  return Object(type) === type && '~standard' in (type as object);
}

export function standardSource(type: StandardSchemaV1, use: Use): Source {
  const standard = type['~standard'];
  const readOnlyKeyword = READ_ONLY_KEYWORDS[standard.vendor] ?? 'readOnly';
  const { schema } = normalize(toJsonSchema(standard), {
    fromLibrary: true,
    readOnlyKeyword: use === 'input' ? readOnlyKeyword : undefined,
  });
  return {
    schema,
    finish(value) {
      const result = standard.validate(value);
      return 'then' in result ? result.then(toChecked) : toChecked(result);
    },
  };
}

function toJsonSchema(
  standard: StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props>,
): JsonSchema {
  const { vendor, jsonSchema } = standard;
  if (!jsonSchema) {
    const problem = `This ${vendor} schema offers no JSON Schema to show the model.`;
    const remedy =
      CONVERSION_REMEDIES[vendor] ??
      'Use a version or adapter of the library that implements Standard JSON Schema, or give a JSON Schema.';
    throw new SchemaError([{ problem, remedy }]);
  }
  try {
    return jsonSchema.input({ target: 'draft-2020-12', libraryOptions: LIBRARY_OPTIONS[vendor] });
  } catch (cause) {
    const reason = (cause instanceof Error ? cause.message : String(cause)).replace(/\.$/, '');
    const problem = `This ${vendor} schema cannot be written as JSON Schema: ${reason}.`;
    const remedy = 'Take a JSON value, such as an ISO date string, and transform it in the schema.';
    throw new SchemaError([{ problem, remedy }], { cause });
  }
}

const CONVERSION_REMEDIES: Partial<Record<string, string>> = {
  valibot: 'Wrap it in toStandardJsonSchema() from @valibot/to-json-schema.',
  zod: 'Build it with zod 4.2 or later, imported from "zod" and not from "zod/mini" or "zod/v3".',
};

function toChecked(result: StandardSchemaV1.Result<unknown>): Checked {
  if (!result.issues) return { value: result.value };
  const issues = result.issues.map(({ path = [], message }) => ({
    path: path
      .map((step) => (typeof step === 'object' ? step.key : step))
      .map((key) => (typeof key === 'number' ? key : String(key))),
    message,
  }));
  return { issues };
}

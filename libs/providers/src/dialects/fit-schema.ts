import {
  isRecord,
  listOf,
  mapSubschemas,
  propertiesOf,
  withNotes,
  type Draft,
  type JsonSchema,
} from '#core';
import { byIdentity } from '../wire/json.js';
import { standInName, type Renames } from './renaming.js';
import type { Keyword } from './merge-parts.js';
import { describing } from './notes.js';
import type { SchemaRules } from './schema-rules.js';
import { toSubsetSchema } from './subset-schema.js';

/** A schema as a vendor takes it, and the names that its fields were given. */
export interface FittedSchema {
  readonly schema: JsonSchema;
  readonly renames: Renames;
}

const fitterFor = byIdentity((rules: SchemaRules) =>
  byIdentity((given: JsonSchema): FittedSchema => {
    const renames = new Map<string, string>();
    const rename = (name: string) => {
      if (rules.fieldName?.test(name) ?? true) return name;
      const renamed = renames.get(name) ?? standInName(name);
      renames.set(name, renamed);
      return renamed;
    };
    const visit = (node: JsonSchema): JsonSchema =>
      fitNames(fitPatterns(mapSubschemas(node, visit), rules), rename);
    return { schema: visit(rules.subset ? toSubsetSchema(given, rules.subset) : given), renames };
  }),
);

/** Nothing is lost by it: replies are validated against the original. */
export function fitSchema(schema: JsonSchema, rules: SchemaRules): FittedSchema {
  return fitterFor(rules)(schema);
}

function fitPatterns(node: Draft, rules: SchemaRules): Draft {
  const notes: Keyword[] = [];
  if (typeof node.pattern === 'string') {
    const pattern = rules.pattern(node.pattern);
    if (pattern === undefined) {
      notes.push(['pattern', node.pattern]);
      delete node.pattern;
    } else node.pattern = pattern;
  }
  if (Object.keys(node.patternProperties ?? {}).some((key) => rules.pattern(key) !== key)) {
    notes.push(['patternProperties', node.patternProperties]);
    delete node.patternProperties;
    node.additionalProperties = true;
  }
  return describing(node, notes);
}

function fitNames(node: Draft, rename: (name: string) => string): JsonSchema {
  if (node.properties) {
    node.properties = Object.fromEntries(
      Object.entries(propertiesOf(node)).map(([name, field]) => {
        const renamed = rename(name);
        const note = `This is the field ${JSON.stringify(name)}.`;
        return [renamed, renamed !== name && isRecord(field) ? noted(field, note) : field];
      }),
    );
  }
  // Each of these lists names, or maps names to a schema or to more names.
  const renameList = (value: unknown) =>
    Array.isArray(value) ? listOf<string>(value).map(rename) : value;
  if (node.required) node.required = renameList(node.required);
  for (const keyword of ['dependentRequired', 'dependentSchemas', 'dependencies']) {
    if (!isRecord(node[keyword])) continue;
    node[keyword] = Object.fromEntries(
      Object.entries(node[keyword]).map(([name, value]) => [rename(name), renameList(value)]),
    );
  }
  return node;
}

/** A reference that has no siblings must get none. */
function noted(field: JsonSchema, note: string): JsonSchema {
  return withNotes(Object.keys(field).join() === '$ref' ? { anyOf: [field] } : field, [note]);
}

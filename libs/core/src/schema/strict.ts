import { isDeepStrictEqual } from 'node:util';
import type { JsonSchema } from '../shared/types.js';
import {
  branchesOf,
  isRecord,
  jsonTypeOf,
  listOf,
  literalsOf,
  orNull,
  propertiesOf,
  resolvePointer,
  typesCovering,
  typesOf,
  withNotes,
  type Draft,
  type SchemaNode,
} from './json-schema/nodes.js';
import { admitsType } from './json-schema/shapes.js';
import { countStrict } from './json-schema/strict-counts.js';
import {
  CONSTRAINTS,
  DIALECTS,
  UNSUPPORTED,
  type Counted,
  type StrictDialect,
} from './json-schema/strict-dialects.js';

export type { StrictDialect };

/** A schema in a provider's strict subset, with what it uses of the request's budget, or why not. */
export type StrictResult =
  | { ok: true; schema: JsonSchema; optionalCount: number; unionCount: number }
  | { ok: false; reason: string };

/**
 * Converts a schema to a provider's strict subset. Constraints that the provider refuses move
 * into descriptions; the original schema still enforces them when the reply is parsed.
 */
export function toStrictSchema(schema: JsonSchema, dialect: StrictDialect): StrictResult {
  const { provider, limits } = DIALECTS[dialect];
  try {
    const strict = new Conversion(schema, dialect).run();
    const counts = countStrict(strict);
    for (const [what, limit] of Object.entries(limits) as [Counted, number][]) {
      if (counts[what] > limit) refuse('', `has ${counts[what]} ${what} (the limit is ${limit})`);
    }
    return {
      ok: true,
      schema: strict,
      optionalCount: counts['optional parameters'],
      unionCount: counts['union parameters'],
    };
  } catch (error) {
    if (!(error instanceof Inexpressible)) throw error;
    return { ok: false, reason: `${error.message}, which ${provider}'s strict mode cannot take.` };
  }
}

class Inexpressible extends Error {}

function refuse(path: string, why: string): never {
  throw new Inexpressible(`${path === '' ? 'The schema' : `The field "${path}"`} ${why}`);
}

class Conversion {
  private readonly rules;
  private readonly definitions = new Map<string, JsonSchema>();
  private readonly names = new Map<string, string>();
  private readonly entered = new Set(['#']);

  constructor(
    private readonly root: JsonSchema,
    dialect: StrictDialect,
  ) {
    this.rules = DIALECTS[dialect];
  }

  run(): JsonSchema {
    const strict = this.convert(this.merge(this.root, ''), '');
    if (strict.type !== 'object') refuse('', 'is not a single object at its root');
    if (this.definitions.size === 0) return strict;
    return { ...strict, $defs: Object.fromEntries(this.definitions) };
  }

  private convert(given: SchemaNode, path: string): JsonSchema {
    if (!isRecord(given)) refuse(path, 'has no type');
    const node = given.allOf || (given.$ref && given.properties) ? this.merge(given, path) : given;
    const unsupported = UNSUPPORTED.find((keyword) => keyword in node);
    if (unsupported) refuse(path, `uses "${unsupported}"`);

    const strict = this.shapeOf(node, path);
    if (typeof node.description === 'string') strict.description = node.description;
    const notes: string[] = [];
    for (const [keyword, value] of Object.entries(node)) {
      if (!CONSTRAINTS.has(keyword)) continue;
      if (strict.type && this.rules.keeps(keyword, value)) strict[keyword] = value;
      else notes.push(`${keyword}: ${JSON.stringify(value)}`);
    }
    const noted = withNotes(strict, notes.length > 0 ? [`(${notes.join(', ')})`] : []);
    // A reference may have no siblings, so its description goes on a union of one.
    const { $ref, ...siblings } = noted;
    return $ref && noted.description ? { anyOf: [{ $ref }], ...siblings } : noted;
  }

  private shapeOf(node: JsonSchema, path: string): Draft {
    if (typeof node.$ref === 'string') return { $ref: this.reference(node.$ref, path) };
    if (branchesOf(node).length > 0) return { anyOf: this.branches(node, path) };

    const literals = literalsOf(node);
    if (literals?.some((value) => typeof value === 'object' && value !== null)) {
      refuse(path, 'lists objects or arrays as its allowed values');
    }
    let types = typesOf(node);
    if (types.length === 0) types = node.properties ? ['object'] : typesCovering(literals ?? []);
    if (types.length === 0) refuse(path, 'has no type');
    // Anthropic refuses an enum beside a list of types.
    if (literals && types.length > 1) {
      const anyOf = types.flatMap((type) => {
        const values = literals.filter((value) => admitsType([{ type }], jsonTypeOf(value)));
        return values.length === 0 ? [] : type === 'null' ? { type } : { type, enum: values };
      });
      return { anyOf };
    }
    return {
      type: types.length === 1 ? types[0] : types,
      ...(literals && { enum: literals }),
      ...(types.includes('object') && this.fields(node, path)),
      ...(types.includes('array') && {
        items: this.convert((node.items ?? true) as SchemaNode, `${path}[]`),
      }),
    };
  }

  private branches(node: JsonSchema, path: string): JsonSchema[] {
    if (node.anyOf && node.oneOf) refuse(path, 'has both "anyOf" and "oneOf"');
    const shared = Object.fromEntries(
      Object.entries(node).filter(([key]) =>
        ['type', 'properties', 'required', 'items'].includes(key),
      ),
    );
    const sharesShape = Object.keys(shared).length > 0;
    return branchesOf(node).map((branch) =>
      this.convert(sharesShape ? { ...shared, allOf: [branch] } : branch, path),
    );
  }

  private fields(node: JsonSchema, path: string): Draft {
    const rest = node.additionalProperties ?? node.unevaluatedProperties;
    const listed = propertiesOf(node);
    const required = new Set(listOf<string>(node.required));
    // An object that lists fields and says nothing of others can be narrowed to those fields.
    const isClosable = rest === false || (rest === undefined && Object.keys(listed).length > 0);
    if (
      node.patternProperties ||
      !isClosable ||
      [...required].some((name) => !Object.hasOwn(listed, name))
    ) {
      refuse(path, 'is a map or takes fields that it does not list');
    }
    const fields = Object.entries(listed).filter(([, field]) => field !== false);
    const names = fields.map(([name]) => name);
    const properties = fields.map(([name, field]) => {
      const strict = this.convert(field, path === '' ? name : `${path}.${name}`);
      return [name, required.has(name) || this.rules.allowsOptional ? strict : orNull(strict)];
    });
    return {
      properties: Object.fromEntries(properties),
      required: this.rules.allowsOptional ? names.filter((name) => required.has(name)) : names,
      additionalProperties: false,
    };
  }

  private reference(reference: string, path: string): string {
    if (this.entered.has(reference) && !this.rules.allowsRecursion) refuse(path, 'is recursive');
    if (reference === '#') return reference;
    let name = this.names.get(reference);
    if (name === undefined) {
      name = reference.slice(reference.lastIndexOf('/') + 1).replaceAll(/\W/g, '_');
      while (this.definitions.has(name)) name += '_';
      this.names.set(reference, name);
      this.definitions.set(name, {});
      this.entered.add(reference);
      this.definitions.set(name, this.convert(this.resolve(reference, path), path));
      this.entered.delete(reference);
    }
    return `#/$defs/${name}`;
  }

  private resolve(reference: string, path: string): SchemaNode {
    return resolvePointer(this.root, reference) ?? refuse(path, `refers outside the schema`);
  }

  /** Folds `allOf` and `$ref` into the node itself. */
  private merge(node: JsonSchema, path: string): JsonSchema {
    if (path.length > 1000) refuse('', 'is recursive through "allOf"');
    const { allOf, $ref, ...own } = node;
    const parts = [
      ...listOf(allOf),
      ...(typeof $ref === 'string' ? [this.resolve($ref, path)] : []),
    ];
    const merged: Draft = own;
    for (const part of parts.filter(isRecord)) {
      for (const [keyword, value] of Object.entries(this.merge(part, path))) {
        merged[keyword] =
          keyword in merged ? combine(keyword, merged[keyword], value, path) : value;
      }
    }
    return merged;
  }
}

function combine(keyword: string, first: unknown, second: unknown, path: string): unknown {
  if (isDeepStrictEqual(first, second) || ['description', 'title', 'default'].includes(keyword)) {
    return first;
  }
  if (keyword === 'required') return [...listOf(first), ...listOf(second)];
  if (keyword === 'type' && [first].flat().includes(second)) return second;
  if (keyword !== 'properties' || !isRecord(first) || !isRecord(second)) {
    refuse(path, `combines schemas that each set "${keyword}"`);
  }
  const fields = Object.entries(second).map(([name, field]) => [
    name,
    Object.hasOwn(first, name) ? { allOf: [first[name], field] } : field,
  ]);
  return { ...first, ...Object.fromEntries(fields) };
}

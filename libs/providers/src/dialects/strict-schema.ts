import {
  branchesOf,
  hasType,
  isRecord,
  listOf,
  literalsOf,
  orNull,
  propertiesOf,
  resolvePointer,
  typesCovering,
  typesOf,
  type Draft,
  type JsonSchema,
  type SchemaNode,
} from '#core';
import { byIdentity } from '../wire/json.js';
import { mergeParts, type Keyword } from './merge-parts.js';
import { describing } from './notes.js';
import { countStrict } from './strict-counts.js';
import {
  CONSTRAINTS,
  STRICT_MODES,
  UNSUPPORTED,
  type Counted,
  type StrictMode,
} from './strict-modes.js';

/** A schema in a provider's strict subset, with what it uses of the request's budget, or why not. */
export type StrictResult =
  | {
      ok: true;
      schema: JsonSchema;
      optionalCount: number;
      unionCount: number;
      isRecursive: boolean;
    }
  | { ok: false; reason: string };

/**
 * Converts a schema to a provider's strict subset. Constraints that the provider refuses move
 * into descriptions; the original schema still enforces them when the reply is parsed.
 */
export function toStrictSchema(schema: JsonSchema, mode: StrictMode): StrictResult {
  const { provider, limits } = STRICT_MODES[mode];
  try {
    const conversion = new Conversion(schema, mode);
    const strict = conversion.run();
    const counts = countStrict(strict);
    for (const [what, limit] of Object.entries(limits) as [Counted, number][]) {
      if (counts[what] > limit) refuse('', `has ${counts[what]} ${what} (the limit is ${limit})`);
    }
    return {
      ok: true,
      schema: strict,
      optionalCount: counts['optional parameters'],
      unionCount: counts['union parameters'],
      isRecursive: conversion.isRecursive,
    };
  } catch (error) {
    if (!(error instanceof Inexpressible)) throw error;
    return { ok: false, reason: `${error.message}, which ${provider}'s strict mode cannot take.` };
  }
}

/** A schema's strict form in each mode, converted once. */
export const strictForm = {
  openai: byIdentity((schema: JsonSchema) => toStrictSchema(schema, 'openai')),
  anthropic: byIdentity((schema: JsonSchema) => toStrictSchema(schema, 'anthropic')),
};

class Inexpressible extends Error {}

function refuse(path: string, why: string): never {
  throw new Inexpressible(`${path === '' ? 'The schema' : `The field "${path}"`} ${why}`);
}

class Conversion {
  isRecursive = false;
  private readonly rules;
  private readonly definitions = new Map<string, JsonSchema>();
  private readonly names = new Map<string, string>();
  private readonly entered = new Set(['#']);

  constructor(
    private readonly root: JsonSchema,
    mode: StrictMode,
  ) {
    this.rules = STRICT_MODES[mode];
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
    const notes: Keyword[] = [];
    for (const [keyword, value] of Object.entries(node)) {
      if (!CONSTRAINTS.has(keyword)) continue;
      if (strict.type && this.rules.keeps(keyword, value)) strict[keyword] = value;
      else notes.push([keyword, value]);
    }
    const noted = describing(strict, notes);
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
        const values = literals.filter((value) => hasType(value, [type]));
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
    this.isRecursive ||= this.entered.has(reference);
    if (this.isRecursive && !this.rules.allowsRecursion) refuse(path, 'is recursive');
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
    const { node: merged, references, conflicts } = mergeParts(node, this.root);
    for (const reference of references) this.resolve(reference, path);
    for (const [keyword] of conflicts) refuse(path, `combines schemas that each set "${keyword}"`);
    return merged;
  }
}

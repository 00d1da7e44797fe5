import { unescape as unescapeUri } from 'node:querystring';
import type { JsonSchema } from '../../shared/types.js';

/** A schema or subschema: `true` admits anything and `false` nothing. */
export type SchemaNode = JsonSchema | boolean;

/** A schema under construction. */
export type Draft = Record<string, unknown>;

const HOLDS_NAMED_SCHEMAS = new Set([
  '$defs',
  'definitions',
  'dependencies',
  'dependentSchemas',
  'patternProperties',
  'properties',
]);

const HOLDS_SCHEMAS = new Set([
  'additionalItems',
  'additionalProperties',
  'allOf',
  'anyOf',
  'contains',
  'else',
  'if',
  'items',
  'not',
  'oneOf',
  'prefixItems',
  'propertyNames',
  'then',
  'unevaluatedItems',
  'unevaluatedProperties',
]);

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** A keyword's value as a list; empty when the keyword is absent. */
export function listOf<Item = SchemaNode>(value: unknown): readonly Item[] {
  return Array.isArray(value) ? value : [];
}

export function propertiesOf(node: JsonSchema): Record<string, SchemaNode> {
  return isRecord(node.properties) ? (node.properties as Record<string, SchemaNode>) : {};
}

/** The branches of a node's `anyOf` or `oneOf`. */
export function branchesOf(node: JsonSchema): readonly SchemaNode[] {
  return listOf(node.anyOf ?? node.oneOf);
}

/** The types that a node's own `type` keyword names. */
export function typesOf(node: JsonSchema): readonly string[] {
  return typeof node.type === 'string' ? [node.type] : listOf<string>(node.type);
}

/** The only values that a node admits, if it lists them. */
export function literalsOf(node: JsonSchema): readonly unknown[] | undefined {
  if ('const' in node) return [node.const];
  return Array.isArray(node.enum) ? node.enum : undefined;
}

export function jsonTypeOf(value: unknown): string {
  if (value === null) return 'null';
  if (Array.isArray(value)) return 'array';
  return Number.isInteger(value) ? 'integer' : typeof value;
}

/** Whether a value is of one of these types. */
export function hasType(value: unknown, types: readonly string[]): boolean {
  const type = jsonTypeOf(value);
  return types.includes(type) || (type === 'integer' && types.includes('number'));
}

/** The narrowest list of types that covers these values. */
export function typesCovering(values: readonly unknown[]): string[] {
  const types = new Set(values.map(jsonTypeOf));
  if (types.has('number')) types.delete('integer');
  return [...types];
}

/** Copies a node with each direct subschema replaced. Data such as `default` is left alone. */
export function mapSubschemas(
  node: JsonSchema,
  replace: (child: JsonSchema, keyword: string, name?: string) => SchemaNode,
): Draft {
  const copy: Draft = { ...node };
  for (const keyword of Object.keys(node)) {
    const value = node[keyword];
    const visit = (child: unknown, name?: string) =>
      isRecord(child) ? replace(child, keyword, name) : child;
    if (HOLDS_SCHEMAS.has(keyword)) {
      copy[keyword] = Array.isArray(value) ? value.map((child) => visit(child)) : visit(value);
    } else if (HOLDS_NAMED_SCHEMAS.has(keyword) && isRecord(value)) {
      copy[keyword] = Object.fromEntries(
        Object.entries(value).map(([name, child]) => [name, visit(child, name)]),
      );
    }
  }
  return copy;
}

/** Follows a `#/json/pointer` reference. */
export function resolvePointer(root: JsonSchema, reference: string): SchemaNode | undefined {
  if (reference !== '#' && !reference.startsWith('#/')) return undefined;
  let target: unknown = root;
  for (const segment of pointerSegments(unescapeUri(reference))) {
    if (typeof target !== 'object' || !target || !Object.hasOwn(target, segment)) return undefined;
    target = (target as Draft)[segment];
  }
  return isRecord(target) || typeof target === 'boolean' ? target : undefined;
}

export function pointerSegments(pointer: string): string[] {
  return pointer
    .split('/')
    .slice(1)
    .map((segment) => segment.replaceAll('~1', '/').replaceAll('~0', '~'));
}

/** Adds sentences to a node's description. */
export function withNotes(node: JsonSchema, notes: readonly string[]): JsonSchema {
  if (notes.length === 0) return node;
  const given = typeof node.description === 'string' ? node.description.trim() : '';
  const lead = given === '' ? [] : [/[.!?]$/.test(given) ? given : `${given}.`];
  return { ...node, description: [...lead, ...notes].join(' ') };
}

/** A node that admits null as well. */
export function orNull(node: JsonSchema): JsonSchema {
  const types = typesOf(node);
  if (types.includes('null') && (literalsOf(node)?.includes(null) ?? true)) return node;
  if (types.length > 0 && !literalsOf(node)) return { ...node, type: [...types, 'null'] };
  const { description, ...rest } = node;
  const branches = Object.keys(rest).join() === 'anyOf' ? listOf(rest.anyOf) : [rest];
  const hasNull = branches.some((branch) => isRecord(branch) && branch.type === 'null');
  return {
    anyOf: hasNull ? branches : [...branches, { type: 'null' }],
    ...(description === undefined ? {} : { description }),
  };
}

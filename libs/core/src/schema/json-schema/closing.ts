import type { JsonSchema } from '../../shared/types.js';
import { isRecord, listOf, propertiesOf, type Draft } from './nodes.js';
import type { References } from './references.js';

/**
 * What a node is to the value it describes:
 * - `whole`: the full description, so unknown fields can be refused here;
 * - `test`: left as written, like a condition such as `if`, whose meaning closing would change;
 * - a list: one part of a description, with the fields that other parts describe too.
 */
export type Role = 'whole' | 'test' | readonly string[];

const COMBINATORS = ['allOf', 'anyOf', 'oneOf'];
const TESTS = new Set([
  'contains',
  'dependencies',
  'dependentSchemas',
  'else',
  'if',
  'not',
  'propertyNames',
  'then',
]);

/** Whether a keyword's subschemas describe the node's own value, and not something inside it. */
export function appliesInPlace(keyword: string): boolean {
  return (
    COMBINATORS.includes(keyword) ||
    (TESTS.has(keyword) && keyword !== 'contains' && keyword !== 'propertyNames')
  );
}

/** Whether a keyword's subschemas only ask something of a value, and describe nothing. */
export function isCondition(keyword: string): boolean {
  return ['contains', 'if', 'not', 'propertyNames'].includes(keyword);
}

export function roleOfChild(role: Role, keyword: string, name = ''): Role {
  if (role === 'test' || TESTS.has(keyword)) return 'test';
  if (COMBINATORS.includes(keyword)) return role;
  return role !== 'whole' && keyword === 'properties' && role.includes(name) ? 'test' : 'whole';
}

/** How a whole node refuses unknown fields: keywords to add, and the role left for its parts. */
export function planClosing(
  node: JsonSchema,
  references: References,
): { additions: Draft; role: Role } {
  const parts = [...collectParts(node, references, new Set())].slice(1);
  const routes = [node.$ref, node.anyOf, node.oneOf, ...listOf(node.allOf)].filter(Boolean);
  const isConditional = node.if ?? node.dependentSchemas ?? node.dependencies;
  const describesFields = node.properties ?? node.patternProperties ?? node.required;
  if (!describesFields && !isConditional && routes.length <= 1) {
    return { additions: {}, role: 'whole' };
  }

  const all = [node, ...parts];
  const names = all.flatMap((part) => Object.keys(propertiesOf(part)));
  const role = parts.length === 0 ? 'whole' : repeated(node, parts);
  const isDecided =
    node.additionalProperties !== undefined ||
    node.unevaluatedProperties !== undefined ||
    parts.some((part) => part.additionalProperties ?? part.unevaluatedProperties);
  const hasPatterns = all.some((part) => part.patternProperties);
  const isFreeForm = names.length === 0 && !hasPatterns && !node.properties;
  if (isDecided || isFreeForm) return { additions: {}, role };

  // A field that is required but never described must stay possible.
  const declared = new Set(names);
  const undescribed = all
    .flatMap((part) => listOf<string>(part.required))
    .filter((name) => !declared.has(name));
  const partsAddFields =
    declared.size > Object.keys(propertiesOf(node)).length ||
    parts.some((part) => part.patternProperties);
  const additions: Draft = {
    [partsAddFields ? 'unevaluatedProperties' : 'additionalProperties']: false,
  };
  if (undescribed.length > 0) {
    const anything = Object.fromEntries(undescribed.map((name) => [name, {}]));
    additions.properties = { ...propertiesOf(node), ...anything };
  }
  return { additions, role };
}

/** The fields that several parts describe at once, so that no one part can close them. */
function repeated(node: JsonSchema, parts: readonly JsonSchema[]): string[] {
  const alternatives = new Set([...listOf(node.anyOf), ...listOf(node.oneOf)]);
  const namesIn = (some: readonly JsonSchema[]) =>
    some.flatMap((part) => Object.keys(propertiesOf(part)));
  const names = [
    ...namesIn([node, ...parts.filter((part) => !alternatives.has(part))]),
    ...new Set(namesIn(parts.filter((part) => alternatives.has(part)))),
  ];
  const seen = new Set<string>();
  return names.filter((name) => seen.has(name) || !seen.add(name));
}

/** A node, and every other that may describe the same value. */
export function collectParts(node: unknown, references: References, found: Set<JsonSchema>) {
  if (!isRecord(node) || found.has(node)) return found;
  found.add(node);
  const parts = [
    references.targetOf(node),
    node.then,
    node.else,
    ...COMBINATORS.flatMap((keyword) => listOf(node[keyword])),
    ...Object.values(node.dependentSchemas ?? node.dependencies ?? {}),
  ];
  for (const part of parts) collectParts(part, references, found);
  return found;
}

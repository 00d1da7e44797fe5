import type { JsonSchema } from '../../shared/types.js';
import { isRecord, listOf, typesOf, type Draft } from './nodes.js';

/** Keywords that only name or locate schemas, and those to which Ajv gives a meaning of its own. */
const DROPPED = new Set([
  '$anchor',
  '$async',
  '$defs',
  '$dynamicAnchor',
  '$id',
  '$recursiveAnchor',
  '$schema',
  '$vocabulary',
  'additionalItems',
  'definitions',
  'id',
  'nullable',
]);

const TAKES_NULL = new Set(['const', 'default']);

/** These may say what an array holds, in place of its own `items`. */
const MAY_GIVE_ITEMS = ['$ref', 'allOf', 'anyOf', 'oneOf', 'unevaluatedItems'];

const EXCLUSIVE_BOUNDS = [
  ['exclusiveMinimum', 'minimum'],
  ['exclusiveMaximum', 'maximum'],
] as const;

/** Rewrites one node's draft-04, draft-07 and OpenAPI 3.0 keywords as draft 2020-12. */
export function upgrade(node: JsonSchema): Draft {
  const upgraded: Draft = {};
  for (const keyword of Object.keys(node)) {
    // Servers written in Go or Java send null for a keyword that they leave unset.
    const value = TAKES_NULL.has(keyword) ? node[keyword] : (node[keyword] ?? undefined);
    if (value !== undefined && !DROPPED.has(keyword)) upgraded[keyword] = value;
  }
  if (Array.isArray(node.items)) {
    upgraded.prefixItems = node.items;
    if (node.additionalItems === undefined) delete upgraded.items;
    else upgraded.items = node.additionalItems;
  }
  if (typesOf(node).includes('array')) spellOutItems(upgraded);
  for (const [exclusive, inclusive] of EXCLUSIVE_BOUNDS) {
    if (node[exclusive] === false) delete upgraded[exclusive];
    if (node[exclusive] === true) {
      upgraded[exclusive] = node[inclusive] ?? true;
      delete upgraded[inclusive];
    }
  }
  if (node.nullable === true && node.type && !typesOf(node).includes('null')) {
    upgraded.type = [...typesOf(node), 'null'];
    if (node.enum && !listOf(node.enum).some((value) => value === null)) {
      upgraded.enum = [...listOf(node.enum), null];
    }
  }
  return upgraded;
}

/** OpenAI refuses an array whose `items` is not an object, strict or not. The meaning is kept. */
function spellOutItems(array: Draft): void {
  if (isRecord(array.items) || MAY_GIVE_ITEMS.some((keyword) => keyword in array)) return;
  if (array.items === false) {
    array.maxItems = Math.min(listOf(array.prefixItems).length, Number(array.maxItems ?? Infinity));
  }
  if (array.items === undefined || typeof array.items === 'boolean') array.items = {};
}

import type { JsonSchema } from '../../types.js';
import { listOf, typesOf, type Draft } from './nodes.js';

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

const EXCLUSIVE_BOUNDS = [
  ['exclusiveMinimum', 'minimum'],
  ['exclusiveMaximum', 'maximum'],
] as const;

/** Rewrites one node's draft-04, draft-07 and OpenAPI 3.0 keywords as draft 2020-12. */
export function upgrade(node: JsonSchema): Draft {
  const upgraded: Draft = {};
  for (const keyword of Object.keys(node)) {
    if (node[keyword] !== undefined && !DROPPED.has(keyword)) upgraded[keyword] = node[keyword];
  }
  if (Array.isArray(node.items)) {
    upgraded.prefixItems = node.items;
    if (node.additionalItems === undefined) delete upgraded.items;
    else upgraded.items = node.additionalItems;
  }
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

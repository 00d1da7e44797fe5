import { listOf, literalsOf, propertiesOf, resolvePointer, typesOf, type JsonSchema } from '#core';
import type { Counted } from './strict-modes.js';

/** Counts what providers limit in a converted schema. A definition counts once. */
export function countStrict(root: JsonSchema): Record<Counted, number> {
  const counts: Record<Counted, number> = {
    properties: 0,
    'levels of nesting': 0,
    'enum values': 0,
    'characters of names and literals': Object.keys(root.$defs ?? {}).join('').length,
    'optional parameters': 0,
    'union parameters': 0,
  };
  const levelsByReference = new Map([['#', 0]]);

  function levelsOf(node: JsonSchema): number {
    const reference = node.$ref;
    if (typeof reference === 'string') {
      if (!levelsByReference.has(reference)) {
        levelsByReference.set(reference, 0);
        levelsByReference.set(reference, levelsOf(resolvePointer(root, reference) as JsonSchema));
      }
      return levelsByReference.get(reference) ?? 0;
    }
    const names = Object.keys(propertiesOf(node));
    const literals = literalsOf(node) ?? [];
    counts.properties += names.length;
    counts['enum values'] += listOf(node.enum).length;
    counts['characters of names and literals'] += [...names, ...literals].join('').length;
    counts['optional parameters'] += names.length - listOf(node.required).length;
    if (node.anyOf || typesOf(node).length > 1) counts['union parameters']++;

    const children = [...Object.values(propertiesOf(node)), ...listOf(node.anyOf), node.items];
    const below = children.reduce<number>(
      (most, child) => (child ? Math.max(most, levelsOf(child as JsonSchema)) : most),
      0,
    );
    return below + (node.properties ? 1 : 0);
  }

  counts['levels of nesting'] = levelsOf(root);
  return counts;
}

import type { JsonSchema } from '../../shared/types.js';
import { isRecord, listOf, propertiesOf, resolvePointer } from './nodes.js';

const COMFORTABLE_LEVELS = 4;

/** One warning, naming the deepest field, if objects nest deeper than models fill in reliably. */
export function nestingWarnings(root: JsonSchema): string[] {
  const known = new Map<unknown, readonly string[]>();

  function deepestPath(node: unknown): readonly string[] {
    if (!isRecord(node)) return [];
    const found = known.get(node);
    if (found) return found;
    known.set(node, []);
    const unnamed = [
      typeof node.$ref === 'string' && resolvePointer(root, node.$ref),
      node.items,
      node.additionalProperties,
      ...listOf(node.anyOf),
      ...listOf(node.oneOf),
      ...listOf(node.allOf),
    ];
    let deepest: readonly string[] = [];
    for (const [name, field] of Object.entries(propertiesOf(node))) {
      const below = deepestPath(field);
      if (below.length >= deepest.length) deepest = [name, ...below];
    }
    for (const child of unnamed) {
      const path = deepestPath(child);
      if (path.length > deepest.length) deepest = path;
    }
    known.set(node, deepest);
    return deepest;
  }

  const path = deepestPath(root);
  if (path.length <= COMFORTABLE_LEVELS) return [];
  return [
    `The field "${path.join('.')}" is nested ${path.length} levels deep. Models fill in flat ` +
      `parameters more reliably; keep to ${COMFORTABLE_LEVELS} levels or fewer.`,
  ];
}

import type { JsonSchema } from '../../shared/types.js';
import { branchesOf, isRecord, listOf, propertiesOf, type Draft } from './nodes.js';
import type { References } from './references.js';

/** Stands in for `readOnly` where a library gives that another meaning. No model is shown it. */
export const MARKED_READ_ONLY = 'toolgateReadOnly';

/** The fields of an object that `keyword` marks, in the node itself or in what it is made of. */
export function readOnlyFields(
  node: JsonSchema,
  references: References,
  keyword: string,
): string[] {
  const isMarked = (field: unknown, seen: Set<JsonSchema>): boolean =>
    conjuncts(field, references, seen).some((part) => {
      const branches = branchesOf(part).filter((each) => !isRecord(each) || each.type !== 'null');
      return part[keyword] === true || (branches.length === 1 && isMarked(branches[0], seen));
    });
  return conjuncts(node, references, new Set()).flatMap((part) =>
    Object.entries(propertiesOf(part))
      .filter(([, field]) => isMarked(field, new Set()))
      .map(([name]) => name),
  );
}

/** A node, and those that its value must also fit. */
function conjuncts(node: unknown, references: References, seen: Set<JsonSchema>): JsonSchema[] {
  if (!isRecord(node) || seen.has(node)) return [];
  seen.add(node);
  const parts = [references.targetOf(node), ...listOf(node.allOf)];
  return [node, ...parts.flatMap((part) => conjuncts(part, references, seen))];
}

/** Stops describing and requiring these fields. */
export function withhold(node: Draft, names: readonly string[]): void {
  if (isRecord(node.properties)) {
    const fields = Object.entries(node.properties).filter(([name]) => !names.includes(name));
    node.properties = Object.fromEntries(fields);
  }
  if (Array.isArray(node.required)) {
    node.required = node.required.filter((name) => !names.includes(name));
  }
}

/** Refuses these fields in an object that would otherwise take them as any other. */
export function forbid(node: Draft, names: readonly string[]): void {
  const refusal = { not: { enum: names } };
  node.propertyNames =
    node.propertyNames === undefined ? refusal : { allOf: [node.propertyNames, refusal] };
}

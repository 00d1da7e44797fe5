import type { JsonSchema } from '../../shared/types.js';
import type { Issue, Path } from '../source.js';
import { collectParts } from './closing.js';
import { branchesOf, isRecord, listOf, propertiesOf, typesOf } from './nodes.js';
import { toRegExp } from './patterns.js';
import { References } from './references.js';

/**
 * Finds fields that a schema does not declare. No keyword can refuse them in an object that
 * several parts describe at once, as the halves of an `allOf` or a `then` may.
 */
export class UndeclaredFields {
  private readonly references: References;

  constructor(private readonly root: JsonSchema) {
    this.references = new References(root);
  }

  first(
    value: unknown,
    nodes: readonly unknown[] = [this.root],
    path: Path = [],
  ): Issue | undefined {
    if (typeof value !== 'object' || value === null) return undefined;
    const found = new Set<JsonSchema>();
    for (const node of nodes) collectParts(node, this.references, found);
    const parts = [...found];
    if (parts.length === 0) return undefined;
    const isClosed =
      parts.some((part) => part.properties ?? part.patternProperties) && !parts.some(isOpen);

    for (const [key, field] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
      const children = parts.flatMap((part) => describing(part, key));
      if (typeof key === 'string' && children.length === 0 && isClosed) {
        return { path: [...path, key], message: 'is not a known field; leave it out' };
      }
      const issue = this.first(field, children, [...path, key]);
      if (issue) return issue;
    }
    return undefined;
  }
}

/** Whether a part says that it takes other fields, or offers a free-form object as a choice. */
function isOpen(part: JsonSchema): boolean {
  const isFreeForm = (branch: JsonSchema | boolean) =>
    isRecord(branch)
      ? !['properties', 'patternProperties', 'required', '$ref', 'allOf'].some(
          (key) => key in branch,
        ) &&
        (typesOf(branch).includes('object') || Object.keys(branch).length === 0)
      : branch;
  return (
    Boolean(part.additionalProperties ?? part.unevaluatedProperties) ||
    branchesOf(part).some(isFreeForm)
  );
}

/** The subschemas that a part has for one field or item. */
function describing(part: JsonSchema, key: string | number): unknown[] {
  if (typeof key === 'number') return [listOf(part.prefixItems)[key] ?? part.items];
  const properties = propertiesOf(part);
  const own = Object.entries(part.patternProperties ?? {})
    .filter(([pattern]) => toRegExp(pattern).test(key))
    .map(([, child]): unknown => child);
  if (Object.hasOwn(properties, key)) own.push(properties[key]);
  if (own.length > 0) return own;
  const other = part.additionalProperties ?? part.unevaluatedProperties;
  return other || listOf<string>(part.required).includes(key) ? [other] : [];
}

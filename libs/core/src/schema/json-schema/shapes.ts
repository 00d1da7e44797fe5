import type { JsonSchema } from '../../shared/types.js';
import {
  branchesOf,
  isRecord,
  jsonTypeOf,
  listOf,
  literalsOf,
  propertiesOf,
  resolvePointer,
  typesOf,
  type SchemaNode,
} from './nodes.js';
import { toRegExp } from './patterns.js';

/** One form that a value may take: nodes that all apply to it, with no choice left among them. */
export type Shape = readonly JsonSchema[];

/** Unions multiply. Past this many forms a node counts as unknown, and nothing in it is repaired. */
const MAX_SHAPES = 512;
const UNKNOWN: readonly Shape[] = [[]];

/** Sees through the references, unions and intersections of one schema. */
export class Shapes {
  private readonly cache = new Map<JsonSchema, readonly Shape[]>();

  constructor(readonly root: JsonSchema) {}

  of(node: SchemaNode): readonly Shape[] {
    if (typeof node === 'boolean') return node ? UNKNOWN : [];
    let shapes = this.cache.get(node);
    if (!shapes) {
      const target = typeof node.$ref === 'string' ? resolvePointer(this.root, node.$ref) : true;
      const factors = [target ?? true, ...listOf(node.allOf)].map((part) => this.of(part));
      const branches = branchesOf(node);
      if (branches.length > 0) factors.push(branches.flatMap((branch) => this.of(branch)));
      shapes = intersect([[[node]], ...factors]);
      this.cache.set(node, shapes);
    }
    return shapes;
  }

  /** The forms of one field or item, within any of these forms of its container. */
  within(shapes: readonly Shape[], key: string | number): readonly Shape[] {
    const [only] = shapes;
    if (only?.length === 1 && shapes.length === 1) return this.of(childOf(only[0] ?? {}, key));
    const found = shapes.flatMap((shape) => {
      const children = shape.map((node) => childOf(node, key)).filter((child) => child !== true);
      return intersect(children.map((child) => this.of(child)));
    });
    return found.length > MAX_SHAPES ? UNKNOWN : [...new Set(found)];
  }

  /**
   * How far a value is from a form, judged only by its type, literal fields and field names.
   * Infinity rules the form out.
   */
  distance(shape: Shape, value: unknown): number {
    if (!admits(shape, value)) return Infinity;
    if (!isRecord(value)) return 0;
    let distance = 0;
    for (const name of Object.keys(value)) {
      const forms = this.within([shape], name);
      const field = value[name];
      const isTag = forms.length > 0 && forms.every((form) => form.some(isConstant));
      if (isTag && field !== null && !forms.some((form) => admits(form, field))) return Infinity;
      if (forms.length === 0) distance++;
    }
    const required = shape.flatMap((node) => listOf<string>(node.required));
    return distance + required.filter((name) => !Object.hasOwn(value, name)).length;
  }
}

export function admitsType(shape: Shape, type: string): boolean {
  return shape.every((node) => {
    const types = typesOf(node);
    return (
      types.length === 0 || types.includes(type) || (type === 'integer' && types.includes('number'))
    );
  });
}

/** Whether the value has the form's type and, if it is a scalar, is among its listed values. */
export function admits(shape: Shape, value: unknown): boolean {
  if (!admitsType(shape, jsonTypeOf(value))) return false;
  if (typeof value === 'object' && value !== null) return true;
  return shape.every((node) => literalsOf(node)?.includes(value) ?? true);
}

export function isConstant(node: SchemaNode): boolean {
  return isRecord(node) && literalsOf(node)?.length === 1;
}

function childOf(node: JsonSchema, key: string | number): SchemaNode {
  if (typeof key === 'number')
    return (listOf(node.prefixItems)[key] ?? node.items ?? true) as SchemaNode;
  const properties = propertiesOf(node);
  if (Object.hasOwn(properties, key)) return properties[key] ?? true;
  const patterned = Object.entries(node.patternProperties ?? {}).find(([pattern]) =>
    toRegExp(pattern).test(key),
  );
  return (patterned?.[1] ?? node.additionalProperties ?? true) as SchemaNode;
}

function intersect(factors: readonly (readonly Shape[])[]): readonly Shape[] {
  let shapes = UNKNOWN;
  for (const factor of factors) {
    if (shapes.length * factor.length > MAX_SHAPES) return UNKNOWN;
    shapes =
      shapes === UNKNOWN ? factor : shapes.flatMap((a) => factor.map((b): Shape => [...a, ...b]));
  }
  return shapes;
}

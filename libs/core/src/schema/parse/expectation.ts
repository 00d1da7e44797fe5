import { literalsOf, propertiesOf, typesOf, type SchemaNode } from '../json-schema/nodes.js';
import { isConstant, type Shape } from '../json-schema/shapes.js';

const MAX_LISTED = 20;

/** Says in a few words what these forms admit, such as `a string or null`. */
export function expectation(forms: readonly Shape[]): string {
  return listed([...new Set(forms.map(describe))], ' or ') || 'absent';
}

export function listed(items: readonly string[], separator = ', '): string {
  const more = items.length - MAX_LISTED;
  return items.slice(0, MAX_LISTED).join(separator) + (more > 0 ? ` (and ${more} more)` : '');
}

function describe(shape: Shape): string {
  const literals = shape.map(literalsOf).find(Boolean);
  if (literals) {
    const values = listed(literals.map((value) => JSON.stringify(value)));
    return literals.length === 1 ? values : `one of ${values}`;
  }
  const types = shape.map(typesOf).find((some) => some.length > 0) ?? [];
  const fields = shape.flatMap((node) => Object.entries(propertiesOf(node)));
  return types.map((type) => describeType(type, fields)).join(' or ') || 'any value';
}

function describeType(type: string, fields: readonly [string, SchemaNode][]): string {
  if (type === 'null') return type;
  const [name, tag] = fields.find(([, field]) => isConstant(field)) ?? [];
  if (type === 'object' && typeof tag === 'object') {
    return `an object with ${name} ${JSON.stringify(literalsOf(tag)?.[0])}`;
  }
  return `${/^[aeiou]/.test(type) ? 'an' : 'a'} ${type}`;
}

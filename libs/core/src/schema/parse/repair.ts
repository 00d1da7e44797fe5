import { isRecord, listOf, propertiesOf } from '../json-schema/nodes.js';
import { admits, admitsType, type Shape, type Shapes } from '../json-schema/shapes.js';
import type { ParseLimits } from '../schema.js';
import type { Issue, Path } from '../source.js';
import { readJson } from './read-json.js';

const LOOKS_LIKE_CONTAINER = /^\s*[[{]/;

/**
 * Undoes, in place, the two slips that have only one reading: an array or object sent as text
 * where no string is allowed, and null for an optional field that cannot be null.
 */
export class Repair {
  /** Why a container sent as text was refused. */
  issue: Issue | undefined;

  constructor(
    private readonly shapes: Shapes,
    private readonly limits: ParseLimits,
  ) {}

  apply(given: unknown, forms: readonly Shape[], path: Path): unknown {
    const value = typeof given === 'string' ? this.decode(given, forms, path) : given;
    if (typeof value !== 'object' || value === null) return value;

    const nearest = this.nearest(forms, value);
    if (Array.isArray(value)) {
      for (const [index, item] of value.entries()) {
        value[index] = this.apply(item, this.shapes.within(nearest, index), [...path, index]);
      }
    } else if (isRecord(value)) {
      for (const [name, field] of Object.entries(value)) {
        const fieldForms = this.shapes.within(nearest, name);
        const standsForAbsent =
          field === null &&
          !fieldForms.some((form) => admits(form, null)) &&
          nearest.some((form) => isOptional(form, name));
        if (standsForAbsent) delete value[name];
        else value[name] = this.apply(field, fieldForms, [...path, name]);
      }
    }
    return value;
  }

  private decode(text: string, forms: readonly Shape[], path: Path): unknown {
    if (!LOOKS_LIKE_CONTAINER.test(text) || forms.some((form) => admits(form, text))) return text;
    const type = text.trimStart().startsWith('[') ? 'array' : 'object';
    if (!forms.some((form) => admitsType(form, type))) return text;
    const read = readJson(text, this.limits, path);
    if ('value' in read) return read.value;
    if (!read.malformed) this.issue ??= read.issue;
    return text;
  }

  private nearest(forms: readonly Shape[], value: object): readonly Shape[] {
    if (forms.length <= 1) return forms;
    const distances = forms.map((form) => this.shapes.distance(form, value));
    const least = Math.min(...distances);
    return forms.filter((_, index) => distances[index] === least);
  }
}

function isOptional(shape: Shape, name: string): boolean {
  return (
    shape.some((node) => Object.hasOwn(propertiesOf(node), name)) &&
    !shape.some((node) => listOf<string>(node.required).includes(name))
  );
}

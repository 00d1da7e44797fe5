import type { JsonSchema } from '../shared/types.js';
import { isRecord, propertiesOf } from './json-schema/nodes.js';
import { admitsType, Shapes, type Shape } from './json-schema/shapes.js';

// A path names values inside an input or a result: `cents`, `to.iban`, `payments[].id`.

/** A field's name, or `null` for every item of a list. */
type PathStep = string | null;

/** One value that a path names, and where exactly it is, such as `payments[1].id`. */
export interface Located {
  readonly at: string;
  readonly keys: readonly (string | number)[];
  readonly value: unknown;
}

const PATH = /^(?:[^.[\]]+|\[\])(?:\[\]|\.[^.[\]]+)*$/;

const shapesBySchema = new WeakMap<JsonSchema, Shapes>();

export function isPath(path: unknown): path is string {
  return typeof path === 'string' && PATH.test(path);
}

function stepsOf(path: string): PathStep[] {
  return Array.from(path.matchAll(/\[\]|[^.[\]]+/g), ([step]) => (step === '[]' ? null : step));
}

/** The fields that could follow the last good step of a path, or nothing if the schema has it all. */
export function fieldsWherePathFails(
  path: string,
  schema: JsonSchema,
  openCounts = true,
): string[] | undefined {
  const shapes = shapesBySchema.get(schema) ?? new Shapes(schema);
  shapesBySchema.set(schema, shapes);
  let forms: readonly Shape[] = shapes.of(schema);
  for (const step of stepsOf(path)) {
    const fields = forms.flat().flatMap((node) => Object.keys(propertiesOf(node)));
    const isOpen =
      openCounts && forms.some((form) => admitsType(form, 'object')) && fields.length === 0;
    const exists =
      step === null
        ? forms.some((form) => admitsType(form, 'array'))
        : fields.includes(step) || (isOpen && shapes.within(forms, step).length > 0);
    if (!exists) return fields;
    forms = shapes.within(forms, step ?? 0);
  }
  return undefined;
}

/** Whether the schema itself names a field, as opposed to letting any name through. */
export function isDeclaredField(path: string, schema: JsonSchema): boolean {
  return isPath(path) && fieldsWherePathFails(path, schema, false) === undefined;
}

/**
 * Every value that a path names. The last field may be missing, and is then `undefined`. With
 * `misfits`, a value on the way that has another shape than the path expects is given whole.
 */
export function valuesAt(root: unknown, path: string, misfits = false): Located[] {
  let found: Located[] = [{ at: '', keys: [], value: root }];
  for (const step of stepsOf(path)) {
    found = found.flatMap(({ at, keys, value }): Located[] => {
      const fits = step === null ? Array.isArray(value) : isRecord(value);
      if (!fits && misfits) return [{ at, keys, value }];
      if (step === null) {
        const items: unknown[] = Array.isArray(value) ? value : [];
        return items.map((item, n) => ({ at: `${at}[${n}]`, keys: [...keys, n], value: item }));
      }
      if (!isRecord(value)) return [];
      const field = Object.hasOwn(value, step) ? value[step] : undefined;
      return [{ at: at ? `${at}.${step}` : step, keys: [...keys, step], value: field }];
    });
  }
  return found;
}

import { isDeepStrictEqual } from 'node:util';
import { TransformationType } from 'class-transformer';
import type { FieldTransform } from './rules.js';

/** Who is shown a value. An approver has to see an input as it will run. */
export type Audience = 'model' | 'approver';

/** Stands for a field whose transform may be a mask, or a conversion that has been made already. */
export const IN_DOUBT = Symbol('in doubt');

const converted = new WeakMap<object, Map<string, unknown>>();

/** Notes that a field holds what its transforms made of the model's own words. */
export function markAsConverted(instance: object, key: string, value: unknown): void {
  converted.set(instance, (converted.get(instance) ?? new Map()).set(key, value));
}

/** Runs a field's transforms as `instanceToPlain` does, unless one would convert it a second time. */
export function transformed(
  transforms: readonly FieldTransform[],
  { obj, key, value: given }: { obj: object; key: string; value: unknown },
  audience: Audience,
): unknown {
  let value = given;
  for (const { run, isTwoWay, isValidated } of transforms) {
    const apply = (each: unknown) =>
      run({ value: each, key, obj, type: TransformationType.CLASS_TO_PLAIN, options: {} });
    const mayHaveRun = isTwoWay && (isValidated || audience === 'approver');
    const next = mayHaveRun ? applyOnce(apply, value) : apply(value);
    if (next !== IN_DOUBT) value = next;
    else if (converted.get(obj)?.get(key) !== given) return IN_DOUBT;
  }
  return value;
}

/**
 * Nothing records whether a value has been through a transform. For a mask that does not matter,
 * since masking twice is masking once. A change of unit hides nothing, so it is left out.
 */
function applyOnce(apply: (value: unknown) => unknown, value: unknown): unknown {
  try {
    const once = apply(value);
    if (once === value || typeof once !== typeof value) return once;
    // `value === 'true'` turns true into false, and false stays false.
    if (typeof value === 'boolean') return IN_DOUBT;
    if (isDeepStrictEqual(apply(once), once)) return once;
    return typeof value === 'number' && changesUnit(apply, value) ? value : IN_DOUBT;
  } catch {
    return value === null || value === undefined ? value : IN_DOUBT;
  }
}

function changesUnit(apply: (value: unknown) => unknown, value: number): boolean {
  const factor = Number(apply(1));
  const isScaled = (each: number) => Math.abs(Number(apply(each)) - each * factor) <= 0.5;
  return (
    factor !== 0 && isScaled(value) && isScaled(value + 1) && apply(value + 1) !== apply(value)
  );
}

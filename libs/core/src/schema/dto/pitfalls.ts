import { TransformationType } from 'class-transformer';
import type { Class } from '../../shared/types.js';
import type { SchemaProblem } from '../schema-error.js';
import type { FieldMetadata } from './metadata.js';
import type { ValuePlan } from './plan.js';

const designName = ({ designType }: FieldMetadata) => (designType as Class | undefined)?.name;

/** The compiler recorded nothing of use, as for `Item[] | null` or a field with no annotation. */
export const isUntyped = (metadata: FieldMetadata) =>
  (designName(metadata) ?? 'Object') === 'Object';

export function varyingType(where: string): SchemaProblem {
  return {
    problem: `The @Type() of ${where} depends on other fields, so no one schema describes it.`,
    remedy: 'Give @Type() a discriminator, or declare the input as a zod or valibot union.',
  };
}

/** A way of writing a field that would hand the tool something other than it declares. */
export function pitfallOf(
  metadata: FieldMetadata,
  value: ValuePlan,
  where: string,
): SchemaProblem | undefined {
  const { options, validators, nested, transforms } = metadata;
  const has = (name: RegExp) => validators.some((each) => !each.each && name.test(each.name ?? ''));

  if (designName(metadata) === 'Map' && transforms.length === 0) {
    return { problem: `${where} is a Map, which is not supported.`, remedy: 'Use an array.' };
  }
  if (value.form === 'list' && value.asSet && transforms.length === 0 && has(/^(isA|a)rray/)) {
    return {
      problem: `${where} is a Set, which no array validator passes.`,
      remedy: 'Make it an array with @ArrayUnique().',
    };
  }
  const isOne = value.form === 'dto' || value.form === 'union';
  if (isOne && nested?.each && isUntyped(metadata) && !options.type && !has(/^is\w*Object$/)) {
    return {
      problem: `Whether ${where} is an array cannot be known at run time.`,
      remedy: 'Add @IsArray(), or take { each: true } off @ValidateNested() if it is one object.',
    };
  }
  if (value.keywords.type === 'boolean' && readsOnlyText(metadata)) {
    return {
      problem: `The @Transform() of ${where} expects the text "true", and would lose the value true.`,
      remedy: 'Have it pass booleans on unchanged.',
    };
  }
  return undefined;
}

/** Spots `value === 'true'`, which DTOs for query strings have, and which makes true false. */
function readsOnlyText({ transforms, name, property: key }: FieldMetadata): boolean {
  const type = TransformationType.PLAIN_TO_CLASS;
  const transformed = (given: unknown) =>
    transforms.reduce(
      (value, { transformFn }) =>
        transformFn({ value, key, obj: { [name]: given }, type, options: {} }),
      given,
    );
  try {
    return transformed('true') === true && transformed(true) !== true;
  } catch {
    // It needs the rest of the input, so it is some other kind of transform.
    return false;
  }
}

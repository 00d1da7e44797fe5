import type { Class } from '../../shared/types.js';
import { Check } from './checks.js';
import { isConstantDefault } from './constant-default.js';
import type { ParameterValueOptions } from './decorators.js';
import type { FieldMetadata } from './metadata.js';
import { isUntyped, pitfallOf, varyingType } from './pitfalls.js';
import type { FieldPlan, ValuePlan } from './plan.js';
import { ruleOf } from './rules.js';
import { planValue, type Clues, type PlanContext } from './value-plan.js';

/** `sample` is a fresh instance, which shows what the initialisers set. */
export function planField(
  metadata: FieldMetadata,
  sample: Record<string, unknown>,
  context: PlanContext,
): FieldPlan {
  const { property, options, api, conditions } = metadata;
  const checks = metadata.validators.flatMap((validation) => Check.allOf(validation));
  const initial = sample[property];
  const { typed, varies } = declaredType(metadata, sample);
  const value: ValuePlan = varies
    ? { form: 'plain', keywords: {}, nullable: false }
    : planValue(gatherClues(metadata, checks, sample, typed), context);
  const problem = varies ? varyingType(context.where) : pitfallOf(metadata, value, context.where);
  if (problem) context.report(problem);

  // An initial value that the validators refuse, such as '' with @IsNotEmpty(), is no default.
  const hasDefault =
    initial !== undefined &&
    checks.every((check) => !isTimeless(check) || check.passes(sample, initial));
  const isUnchecked = checks.length === 0 || conditions.length > 0;
  const isOptional =
    hasDefault || conditions.length > 0 || (api?.required === false && isUnchecked);
  const required = options.required ?? !isOptional;
  const nullable =
    options.nullable ??
    (isUnchecked && (api?.nullable ?? isNullableUnion(metadata, value, initial)));
  const showsDefault =
    hasDefault &&
    !required &&
    isConstantDefault(sample.constructor as Class, property, initial, 'enum' in value.keywords);
  return {
    metadata,
    checks,
    required,
    value: { ...value, nullable },
    constantDefault: showsDefault ? initial : undefined,
  };
}

/** Whether a check gives the same verdict in every process, with no side effects. */
function isTimeless({ isBuiltIn, validation }: Check): boolean {
  return isBuiltIn && !['minDate', 'maxDate'].includes(validation.name ?? '');
}

/**
 * Spots `@IsOptional() note: string | null`. The compiler records such a union as `Object`, as it
 * may also do for an imported enum, an interface or a field with no annotation.
 */
function isNullableUnion(metadata: FieldMetadata, value: ValuePlan, initial: unknown): boolean {
  const isAmbiguous = 'enum' in value.keywords || value.keywords.type === 'object';
  return (
    initial === null ||
    (metadata.conditions.length > 0 &&
      (metadata.designType as Class | undefined)?.name === 'Object' &&
      initial === undefined &&
      value.form === 'plain' &&
      !isAmbiguous)
  );
}

/** What `@Type()` names, and whether it looks at the other fields to decide. */
function declaredType({ typeDecorator, property }: FieldMetadata, sample: object) {
  let varies = false;
  const watched = new Proxy(sample, {
    get: () => void (varies = true),
    has: () => !(varies = true),
  });
  try {
    const typed = typeDecorator?.typeFunction?.({ newObject: watched, object: watched, property });
    return { typed, varies };
  } catch (error) {
    if (varies) return { typed: undefined, varies };
    throw error;
  }
}

function gatherClues(
  metadata: FieldMetadata,
  checks: readonly Check[],
  sample: Record<string, unknown>,
  typed: unknown,
): Clues {
  const { options, api, documentation, typeDecorator, transforms, property } = metadata;
  // Validators judge what a transform returns, so they say nothing of a type given for its input.
  const describing = transforms.length > 0 && options.type ? [] : checks;
  const rules = describing.map((check) => ({
    name: check.validation.name ?? '',
    each: check.validation.each,
    ...ruleOf(check.validation, () => check.defaultMessage(sample, undefined)),
  }));
  const documentedEnum = rules.some(({ values }) => values)
    ? undefined
    : (api?.enum ?? api?.items?.enum);
  return {
    options: {
      description: documentation.description,
      enum: typeof documentedEnum === 'function' ? documentedEnum() : documentedEnum,
      ...options,
    } as ParameterValueOptions,
    rules,
    documentation,
    hints: hintsOf(metadata, typed, sample[property]),
    itemHints: [typed, api?.type],
    union: typeDecorator,
  };
}

/** On a collection, `@Type()` names the type of the items and not of the field. */
function hintsOf(metadata: FieldMetadata, typed: unknown, initial: unknown): unknown[] {
  const { designType, api, validators } = metadata;
  const isList =
    api?.isArray ||
    (isUntyped(metadata) && (Array.isArray(initial) || validators.some(({ each }) => each)));
  const isCollection = ['Array', 'Set', 'Map'].includes(
    (designType as Class | undefined)?.name ?? '',
  );
  return isCollection ? [designType] : [isList && 'array', typed, designType, api?.type];
}

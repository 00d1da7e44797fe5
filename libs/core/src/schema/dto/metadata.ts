import 'reflect-metadata';
import { TransformationType } from 'class-transformer';
import type { MetadataStorage as TransformerStorage } from 'class-transformer/types/MetadataStorage.js';
import { ValidationTypes } from 'class-validator';
import type { Class } from '../../shared/types.js';
import { transformerStorage as transformer } from '../../shared/values/transformer-storage.js';
import type { Use } from '../source.js';
import { FUNCTION_PARAMETER, type FunctionParameterOptions } from './decorators.js';
import { copiedFrom, validationsByClass } from './mapped-types.js';
import { isBuiltIn, type Validation } from './rules.js';
import {
  apiOptionsOf,
  documentationOf,
  documentedProperties,
  isServerSet,
  type ApiPropertyOptions,
  type Documentation,
} from './swagger.js';

/** Everything that decorators say about one field. */
export interface FieldMetadata {
  readonly property: string;
  /** The name that the model uses, which `@Expose({ name })` can change. */
  readonly name: string;
  readonly isExposed: boolean;
  readonly options: FunctionParameterOptions;
  readonly api: ApiPropertyOptions | undefined;
  readonly documentation: Documentation;
  readonly designType: unknown;
  readonly validators: readonly Validation[];
  /** `@IsOptional()` and `@ValidateIf()`. */
  readonly conditions: readonly Validation[];
  /** `@ValidateNested()`. */
  readonly nested: Validation | undefined;
  readonly typeDecorator: ReturnType<TransformerStorage['findTypeMetadata']> | undefined;
  readonly transforms: ReturnType<TransformerStorage['findTransformMetadatas']>;
}

const TO_CLASS = TransformationType.PLAIN_TO_CLASS;

/**
 * A class's decorated members, base class first: the fields that a model may set, and the others,
 * whose validators still judge the instance.
 */
export function readFields(
  type: Class,
  use: Use,
): { settable: FieldMetadata[]; others: FieldMetadata[] } {
  const byProperty = new Map<string, Validation[]>();
  for (const validation of validationsOf(type)) {
    // A validator on the class itself has no property.
    const propertyName = validation.propertyName ?? '';
    byProperty.set(propertyName, [...(byProperty.get(propertyName) ?? []), validation]);
  }
  const properties = new Set([
    ...byProperty.keys(),
    ...documentedProperties(type),
    ...transformer.getExposedProperties(type, TO_CLASS),
  ]);
  const settable: FieldMetadata[] = [];
  const others: FieldMetadata[] = [];
  for (const property of properties) {
    const validations = byProperty.get(property) ?? [];
    const field = readField(type, property, validations);
    if (!property || !isAssignable(type, property)) others.push(field);
    else if (!isWithheld(type, property, use, validations)) settable.push(field);
    // A hidden field has no value to check, but a custom validator may be there for its siblings.
    else others.push({ ...field, validators: field.validators.filter((each) => !isBuiltIn(each)) });
  }
  return { settable, others };
}

/** Whether a model may not set a field. What an API's clients cannot set, a model can still answer. */
export function isWithheld(
  type: Class,
  property: string,
  use: Use,
  validations: readonly Validation[] = [],
): boolean {
  const original = copiedFrom(validations);
  const owner = transformerOwner(type, property, original);
  // A mapped type does not inherit an @Exclude() on the whole class.
  if (isHidden(type, property) || isExcluded(owner, property)) return true;
  if (use === 'answer') return false;
  return isServerSet(type, property) ?? (original && isServerSet(original, property)) ?? false;
}

/** The class that has a field's class-transformer metadata, which a bundled mapped type lacks. */
function transformerOwner(type: Class, property: string, original: Class | undefined): Class {
  const hasOwn = () =>
    transformer.findTypeMetadata(type, property) ??
    transformer.findExposeMetadata(type, property) ??
    transformer.findExcludeMetadata(type, property) ??
    transformer.findTransformMetadatas(type, property, TO_CLASS)[0];
  return !original || hasOwn() ? type : original;
}

/** Whether class-transformer would leave the field out when it builds an instance. */
function isHidden(type: Class, property: string): boolean {
  if (isExcluded(type, property)) return true;
  return (
    transformer.getStrategy(type) === 'excludeAll' &&
    !transformer.getExposedProperties(type, TO_CLASS).includes(property)
  );
}

function isExcluded(type: Class, property: string): boolean {
  return (
    transformer.getExcludedProperties(type, TO_CLASS).includes(property) ||
    Boolean(transformer.findExposeMetadata(type, property)?.options.groups?.length)
  );
}

function readField(type: Class, property: string, validations: Validation[]): FieldMetadata {
  const conditions = validations.filter(
    (validation) => validation.type === ValidationTypes.CONDITIONAL_VALIDATION,
  );
  const owner = transformerOwner(type, property, copiedFrom(validations));
  const expose = transformer.findExposeMetadata(owner, property)?.options;
  const isExposed = expose !== undefined && (!expose.toPlainOnly || expose.toClassOnly === true);
  return {
    property,
    name: (isExposed ? expose.name : undefined) ?? property,
    isExposed,
    options: readOptions(validations, conditions),
    api: apiOptionsOf(type, property),
    documentation: documentationOf(type, property),
    designType: Reflect.getMetadata('design:type', type.prototype, property),
    validators: validations.filter((validation) => validation.constraintCls),
    conditions,
    nested: validations.find(({ type: kind }) => kind === ValidationTypes.NESTED_VALIDATION),
    typeDecorator: transformer.findTypeMetadata(owner, property),
    transforms: transformer
      .findTransformMetadatas(owner, property, TO_CLASS)
      .filter(({ options }) => !options.groups?.length),
  };
}

function readOptions(
  validations: Validation[],
  conditions: Validation[],
): FunctionParameterOptions {
  const declared = validations.findLast(({ name }) => name === FUNCTION_PARAMETER);
  if (!declared) return {};
  const [options, declaredOn] = declared.constraints as [FunctionParameterOptions, Class];
  // `required: true` yields to a subclass, or a PartialType, that makes the field optional.
  const isLoosened = conditions.some(
    ({ target }) => target !== declaredOn && !(declaredOn.prototype instanceof (target as Class)),
  );
  return isLoosened ? { ...options, required: false } : options;
}

/**
 * A class's own and inherited metadata, where its own replaces inherited metadata of the same kind
 * on the same field, as in class-validator. The public look-up scans every class in the process,
 * which makes start-up quadratic.
 */
function validationsOf(type: Class): Validation[] {
  const byClass = validationsByClass();
  const own = byClass.get(type) ?? [];
  const inherited: Validation[] = [];
  for (let base = Object.getPrototypeOf(type); base; base = Object.getPrototypeOf(base)) {
    inherited.unshift(...(byClass.get(base) ?? []));
  }
  const isReplaced = ({ propertyName, type: kind }: Validation) =>
    own.some((other) => other.propertyName === propertyName && other.type === kind);
  return [...inherited.filter((validation) => !isReplaced(validation)), ...own];
}

/** Methods and getters are decorated for output; the model cannot set them. */
function isAssignable(type: Class, property: string): boolean {
  for (let owner = type.prototype; owner; owner = Object.getPrototypeOf(owner)) {
    const descriptor = Object.getOwnPropertyDescriptor(owner, property);
    if (descriptor) return descriptor.set !== undefined;
  }
  return true;
}

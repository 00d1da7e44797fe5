import 'reflect-metadata';
import { Expose, TransformationType } from 'class-transformer';
// @ts-expect-error The package keeps this module's types in another folder.
import * as transformerStorage from 'class-transformer/cjs/storage.js';
import type { MetadataStorage as TransformerStorage } from 'class-transformer/types/MetadataStorage.js';
import { getMetadataStorage, ValidationTypes } from 'class-validator';
import type { Class } from '../../shared/types.js';
import { SchemaError } from '../schema-error.js';
import { FUNCTION_PARAMETER, type FunctionParameterOptions } from './decorators.js';
import { isBuiltIn, type Validation } from './rules.js';

/** What is read of `@ApiProperty()`. */
export interface ApiPropertyOptions {
  readonly description?: string;
  readonly required?: boolean;
  readonly nullable?: boolean;
  readonly type?: unknown;
  readonly isArray?: boolean;
  readonly enum?: unknown;
  readonly items?: { readonly enum?: unknown };
}

/** Everything that decorators say about one field. */
export interface FieldMetadata {
  readonly property: string;
  /** The name that the model uses, which `@Expose({ name })` can change. */
  readonly name: string;
  readonly isExposed: boolean;
  readonly options: FunctionParameterOptions;
  readonly api: ApiPropertyOptions | undefined;
  readonly designType: unknown;
  readonly validators: readonly Validation[];
  /** `@IsOptional()` and `@ValidateIf()`. */
  readonly conditions: readonly Validation[];
  /** `@ValidateNested()`. */
  readonly nested: Validation | undefined;
  readonly typeDecorator: ReturnType<TransformerStorage['findTypeMetadata']> | undefined;
  readonly transforms: ReturnType<TransformerStorage['findTransformMetadatas']>;
}

const transformer = (transformerStorage as { defaultMetadataStorage: TransformerStorage })
  .defaultMetadataStorage;

class Probe {}
Expose()(Probe);

const TO_CLASS = TransformationType.PLAIN_TO_CLASS;

/**
 * A class's decorated members, base class first: the fields that a model may set, and the others,
 * whose validators still judge the instance.
 */
export function readFields(type: Class): { settable: FieldMetadata[]; others: FieldMetadata[] } {
  if (transformer.getStrategy(Probe) === 'none') {
    const problem = `class-transformer is loaded twice, so its decorators on ${type.name} cannot be read.`;
    throw new SchemaError([{ problem, remedy: 'Leave class-transformer out of the bundle.' }]);
  }
  const byProperty = new Map<string, Validation[]>();
  for (const validation of validationsOf(type)) {
    // A validator on the class itself has no property.
    const propertyName = validation.propertyName ?? '';
    byProperty.set(propertyName, [...(byProperty.get(propertyName) ?? []), validation]);
  }
  const documented: string[] =
    Reflect.getMetadata('swagger/apiModelPropertiesArray', type.prototype) ?? [];
  const properties = new Set([
    ...byProperty.keys(),
    ...documented.map((key) => key.slice(1)),
    ...transformer.getExposedProperties(type, TO_CLASS),
  ]);
  const settable: FieldMetadata[] = [];
  const others: FieldMetadata[] = [];
  for (const property of properties) {
    const field = readField(type, property, byProperty.get(property) ?? []);
    if (!property || !isAssignable(type, property)) others.push(field);
    else if (!isHidden(type, property)) settable.push(field);
    // A hidden field has no value to check, but a custom validator may be there for its siblings.
    else others.push({ ...field, validators: field.validators.filter((each) => !isBuiltIn(each)) });
  }
  return { settable, others };
}

/** Whether class-transformer would leave the field out when it builds an instance. */
export function isHidden(type: Class, property: string): boolean {
  if (transformer.getExcludedProperties(type, TO_CLASS).includes(property)) return true;
  if (transformer.findExposeMetadata(type, property)?.options.groups?.length) return true;
  return (
    transformer.getStrategy(type) === 'excludeAll' &&
    !transformer.getExposedProperties(type, TO_CLASS).includes(property)
  );
}

function readField(type: Class, property: string, validations: Validation[]): FieldMetadata {
  const conditions = validations.filter(
    (validation) => validation.type === ValidationTypes.CONDITIONAL_VALIDATION,
  );
  const expose = transformer.findExposeMetadata(type, property)?.options;
  const isExposed = expose !== undefined && (!expose.toPlainOnly || expose.toClassOnly === true);
  return {
    property,
    name: (isExposed ? expose.name : undefined) ?? property,
    isExposed,
    options: readOptions(validations, conditions),
    api: Reflect.getMetadata('swagger/apiModelProperties', type.prototype, property),
    designType: Reflect.getMetadata('design:type', type.prototype, property),
    validators: validations.filter((validation) => validation.constraintCls),
    conditions,
    nested: validations.find(({ type: kind }) => kind === ValidationTypes.NESTED_VALIDATION),
    typeDecorator: transformer.findTypeMetadata(type, property),
    transforms: transformer
      .findTransformMetadatas(type, property, TO_CLASS)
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
  const byClass = getMetadataStorage()['validationMetadatas'] as Map<unknown, Validation[]>;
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

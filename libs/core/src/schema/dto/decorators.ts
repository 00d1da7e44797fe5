import 'reflect-metadata';
import { getMetadataStorage, ValidationTypes } from 'class-validator';
import type { Class } from '../../shared/types.js';

/** A field's type: a JSON type's name, `String`, `Number`, `Boolean`, `Date` or a DTO class. */
export type ParameterType =
  | 'string'
  | 'number'
  | 'integer'
  | 'boolean'
  | 'array'
  | 'object'
  | Class<unknown>
  /** For a class that is declared later, or that contains itself. */
  | (() => Class<unknown>);

/** What a field, or each item of an array, holds. */
export interface ParameterValueOptions {
  /** Tells the model what to put here. */
  readonly description?: string;
  /** Needed where neither the annotation nor a validator says, as with `n = 3` or a union. */
  readonly type?: ParameterType;
  /** What an array holds. */
  readonly items?: ParameterType | ParameterValueOptions;
  /** The allowed values, as a list or a TypeScript enum. On an array, those of its items. */
  readonly enum?:
    readonly (string | number | boolean)[] | Readonly<Record<string, string | number>>;
  /** Whether null is a value of its own. Otherwise null for an optional field means absent. */
  readonly nullable?: boolean;
}

/** Options of {@link FunctionParameter}. */
export interface FunctionParameterOptions extends ParameterValueOptions {
  /** True by default, unless the field has an initialiser, `@IsOptional()` or `@ValidateIf()`. */
  readonly required?: boolean;
}

export const FUNCTION_PARAMETER = 'toolgate:functionParameter';
export const FUNCTION_REQUEST = Symbol.for('toolgate.functionRequest');

/** Declares a field of a tool's input or an operation's answer. */
export function FunctionParameter(options: FunctionParameterOptions = {}): PropertyDecorator {
  return ({ constructor: target }, propertyName) => {
    // Kept as class-validator metadata, the kind that @Allow() writes, because that is what
    // PartialType, PickType and the other mapped types copy.
    getMetadataStorage().addValidationMetadata({
      type: ValidationTypes.WHITELIST,
      name: FUNCTION_PARAMETER,
      target,
      propertyName,
      constraints: [options, target],
    } as Parameters<ReturnType<typeof getMetadataStorage>['addValidationMetadata']>[0]);
  };
}

/**
 * Marks a class as a tool's input, which a class with no fields needs. On the request parameter of
 * a `@FunctionCall` class's `execute`, it makes TypeScript record the parameter's type.
 */
export function FunctionRequest(): ClassDecorator & ParameterDecorator {
  return (target: object, method?: string | symbol) => {
    if (method === undefined) Reflect.defineMetadata(FUNCTION_REQUEST, true, target);
  };
}

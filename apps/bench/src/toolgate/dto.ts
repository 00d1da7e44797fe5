import { Type } from 'class-transformer';
import * as check from 'class-validator';
import { FunctionParameter, FunctionRequest } from 'toolgate';
import type { Schema } from '../model/scenario.js';

const TYPES = {
  string: String,
  integer: Number,
  number: Number,
  boolean: Boolean,
  array: Array,
  object: Object,
};

function validatorsOf(schema: Schema, each = false): PropertyDecorator[] {
  const options = { each };
  if (schema.enum) return [check.IsIn(schema.enum, options)];
  switch (schema.type) {
    case 'string':
      return [check.IsString(options)];
    case 'integer':
      return [check.IsInt(options)];
    case 'number':
      return [check.IsNumber({}, options)];
    case 'boolean':
      return [check.IsBoolean(options)];
    case 'array':
      return [check.IsArray(), ...validatorsOf(schema.items!, true)];
    case 'object': {
      const nested = dtoOf(schema);
      return [check.ValidateNested(options), Type(() => nested)];
    }
  }
}

/** The DTO class that a Nest user would write for a schema, with the decorators applied by hand. */
export function dtoOf({ properties = {} }: Schema): new () => object {
  class Input {}
  FunctionRequest()(Input);
  for (const [name, field] of Object.entries(properties)) {
    const decorators = [
      FunctionParameter({ description: field.description }),
      ...validatorsOf(field),
      Reflect.metadata('design:type', TYPES[field.type]),
    ];
    Reflect.decorate(decorators, Input.prototype, name);
  }
  return Input;
}

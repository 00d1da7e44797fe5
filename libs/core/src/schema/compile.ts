import type { Class, JsonSchema } from '../shared/types.js';
import { dtoSource } from './dto/dto-source.js';
import { isNative } from './dto/value-plan.js';
import { isRecord } from './json-schema/nodes.js';
import { admitsType, Shapes } from './json-schema/shapes.js';
import { CompiledSchema } from './parse/compiled-schema.js';
import { plainSource } from './plain-schema.js';
import { SchemaError } from './schema-error.js';
import type { AnswerType, InputType, Schema } from './schema.js';
import type { Source, Use } from './source.js';
import { isStandardSchema, standardSource } from './standard-schema.js';
import { wireName } from './wire-name.js';

/** A compiled answer type, with the name that providers ask for. */
export type AnswerSchema = Schema & { readonly name: string };

const NO_INPUT: JsonSchema = { type: 'object', properties: {} };

const inputs = new WeakMap<object, Schema>();
const answers = new WeakMap<object, AnswerSchema>();
const listAnswers = new WeakMap<object, AnswerSchema>();

/** Compiles a tool's input type; none means no input. Throws `SchemaError` if it is unusable. */
export function compileInput(type: InputType | undefined = NO_INPUT): Schema {
  return cached(inputs, type, () => {
    const source = sourceOf(type, 'input');
    const forms = new Shapes(source.schema).of(source.schema);
    if (!forms.some((form) => admitsType(form, 'object'))) {
      const problem = 'The input schema does not describe an object.';
      throw new SchemaError([{ problem, remedy: 'Make the value a field of an object.' }]);
    }
    const { type: _, ...schema } = source.schema;
    return new CompiledSchema({ ...source, schema: { type: 'object', ...schema } }, 'input');
  });
}

/** Compiles an operation's `returns`. Throws `SchemaError` if it is unusable. */
export function compileAnswer(type: AnswerType): AnswerSchema {
  const isList = Array.isArray(type) && type.length === 1;
  const item: unknown = isList ? type[0] : type;
  return cached(isList ? listAnswers : answers, item as object, () => {
    const source = isList
      ? dtoSource(asClass(item, 'answer'), 'answer', true)
      : sourceOf(item, 'answer');
    const name = wireName(source.name || 'answer');
    return Object.assign(new CompiledSchema(source, 'answer'), { name });
  });
}

function cached<T>(cache: WeakMap<object, T>, key: object, compile: () => T): T {
  const compiled = cache.get(key) ?? compile();
  cache.set(key, compiled);
  return compiled;
}

function sourceOf(type: unknown, use: Use): Source {
  if (isStandardSchema(type)) return standardSource(type, use);
  if (isRecord(type)) return plainSource(type, use);
  return dtoSource(asClass(type, use), use);
}

function asClass(type: unknown, use: Use): Class {
  if (typeof type === 'function' && type.prototype && !isNative(type)) return type as Class;
  const name = typeof type === 'function' ? type.name : '';
  const what =
    name === 'Object'
      ? 'an interface, a union or a type alias, which leaves nothing to read at run time'
      : `${name || (Array.isArray(type) ? 'a list' : typeof type)}, not a class with fields`;
  throw new SchemaError([
    {
      problem: `The ${use} type is ${what}.`,
      remedy: `Use a class with decorated fields, or give a Standard Schema or a JSON Schema as ${use === 'input' ? 'inputType' : 'returns'}.`,
    },
  ]);
}

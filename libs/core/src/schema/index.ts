export { compileAnswer, compileInput, type AnswerSchema } from './compile.js';
export * from './json-schema/nodes.js';
export * from './public.js';
export { SchemaError, type SchemaProblem } from './schema-error.js';
export type { Parsed, ParseLimits, Schema } from './schema.js';
export { wireName } from './wire-name.js';
export { isRecord, mapSubschemas } from './json-schema/nodes.js';

import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Class, JsonSchema, MaybePromise } from '../shared/types.js';

/** Describes a tool's input: a DTO class, a Standard Schema (zod, valibot) or a JSON Schema. */
export type InputType = Class | StandardSchemaV1 | JsonSchema;

/** The value that an input type yields. */
export type InputOf<Type> = Type extends StandardSchemaV1
  ? StandardSchemaV1.InferOutput<Type>
  : Type extends Class<infer Instance>
    ? Instance
    : Record<string, unknown>;

/** Describes an answer: a DTO class, `[Dto]` for an array of them, or a Standard Schema. */
export type AnswerType = Class | readonly [Class] | StandardSchemaV1;

/** The value that an answer type yields. */
export type AnswerOf<Type> = Type extends readonly [Class<infer Item>] ? Item[] : InputOf<Type>;

/** A valid value, or text for the model that names each bad field and what it should hold. */
export type Parsed<T = unknown> =
  { readonly ok: true; readonly value: T } | { readonly ok: false; readonly problem: string };

/** How much model-written JSON is accepted. */
export interface ParseLimits {
  readonly maxBytes: number;
  readonly maxDepth: number;
}

/** A compiled input or answer type. What it advertises is what it enforces. */
export interface Schema<T = unknown> {
  /** What the model is shown. It has an object at its root. */
  readonly jsonSchema: JsonSchema;
  /** The same, without the envelope that a value which cannot be a root is shown in. */
  readonly valueSchema: JsonSchema;
  /** Things worth a warning at start-up. */
  readonly warnings: readonly string[];
  /**
   * Turns model-written text into a fresh, validated value, with defaults and transforms applied.
   * Throws only if the application's own validator or transform does.
   */
  parse(text: string, limits: ParseLimits): MaybePromise<Parsed<T>>;
  /**
   * What valid text says before any default or transform. A field that the schema declares and the
   * text leaves out is there as `undefined`.
   */
  asSent(text: string, limits: ParseLimits): unknown;
}

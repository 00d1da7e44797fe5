import type { JsonSchema, MaybePromise } from '../shared/types.js';

/** A place in a value: field names and array indexes. */
export type Path = readonly (string | number)[];

/** What is wrong with one field, such as `must be a string`. */
export interface Issue {
  readonly path: Path;
  readonly message: string;
}

/** Whether the model writes a tool's input or an operation's answer. */
export type Use = 'input' | 'answer';

export type Checked = { readonly value: unknown } | { readonly issues: readonly Issue[] };

/** What a DTO, a Standard Schema and a JSON Schema all come down to. */
export interface Source {
  readonly name?: string | undefined;
  /** Draft 2020-12 with closed objects. Its references are `#` or `#/$defs/Name`. */
  readonly schema: JsonSchema;
  /** Builds the final value from one that fits `schema`, running the application's own checks. */
  readonly finish: (value: unknown) => MaybePromise<Checked>;
}

/** A value that survives a JSON round trip. */
export type Json = string | number | boolean | null | Json[] | { [key: string]: Json };

/** A JSON Schema object. */
export type JsonSchema = { readonly [keyword: string]: unknown };

/** A class whose instances are `T`. */
export type Class<T = object> = new (...args: never[]) => T;

/** A value, or a promise of it. */
export type MaybePromise<T> = T | Promise<T>;

/** Application data that travels with a run. It is stored as JSON and never sent to the model. */
export type Attributes = Readonly<Record<string, unknown>>;

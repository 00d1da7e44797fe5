/** A JSON object whose fields have not been checked. */
export type Fields = Record<string, unknown>;

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

const NO_FIELDS: Readonly<Fields> = Object.freeze({});

// The SDKs do not validate replies, and compatible servers leave out or null almost anything.
export const fieldsOf = (value: unknown): Readonly<Fields> => (isFields(value) ? value : NO_FIELDS);
export const listOf = (value: unknown): Fields[] =>
  Array.isArray(value) ? value.filter(isFields) : [];
export const textOf = (value: unknown): string => (typeof value === 'string' ? value : '');
export const countOf = (value: unknown): number =>
  typeof value === 'number' && value > 0 ? value : 0;

/** The parsed text, or `undefined` if it is not JSON. */
export function tryParse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** JSON text with U+FFFD for each lone surrogate, since the services answer those with 400. */
export function toWireJson(value: unknown): string {
  const json = JSON.stringify(value);
  // JSON.stringify writes pairs as they are, so any surrogate that it escaped is a lone one.
  return json.includes('\\ud')
    ? json.replace(/\\\\|\\ud[89a-f]../g, (escape) => (escape.length > 2 ? '\ufffd' : escape))
    : json;
}

/** Remembers a result for as long as its argument lives. */
export function byIdentity<K extends object, V>(compute: (key: K) => V): (key: K) => V {
  const results = new WeakMap<K, V>();
  return (key) => {
    let result = results.get(key);
    if (result === undefined) results.set(key, (result = compute(key)));
    return result;
  };
}

const MAX_TEXTS = 64;

/** Remembers the results for the latest few texts, such as an application's models and prompts. */
export function byText<V>(compute: (text: string) => V): (text: string) => V {
  const results = new Map<string, V>();
  return (text) => {
    if (results.has(text)) return results.get(text) as V;
    if (results.size === MAX_TEXTS) results.clear();
    const result = compute(text);
    results.set(text, result);
    return result;
  };
}

import type { JsonSchema } from '#core';
import { commonPattern, grammarPattern } from './patterns.js';

/** What a vendor takes in a schema. Whatever it does not take is put into words. */
export interface SchemaRules {
  /** The pattern as the vendor can read it, if it can. */
  pattern(source: string): string | undefined;
  /** The field names that it takes, if not all. */
  readonly fieldName?: RegExp;
  /** The tool names that it takes, if not all that a request may hold. */
  readonly toolName?: RegExp;
  /** Set if it takes only a part of JSON Schema. */
  readonly subset?: Subset;
}

/** Types, fields, items and `anyOf`, and beyond those what is said here. */
export interface Subset {
  keeps(keyword: string, value: unknown, node: JsonSchema): boolean;
  readonly references: boolean;
  readonly typeLists: boolean;
}

/** The formats that every vendor with a strict mode knows. */
export const COMMON_FORMATS = new Set<unknown>([
  'date-time',
  'time',
  'date',
  'duration',
  'email',
  'hostname',
  'ipv4',
  'ipv6',
  'uuid',
]);

/** llama.cpp spells out each repetition, and gives up its whole grammar at 2,000 rules. */
const MAX_REPETITIONS = 500;

const COUNTS = /^(?:min|max)(Length|Items)$/;
const BOUNDS = /^(exclusiveM|m)(in|ax)imum$/;

/** Bounds that nothing can meet make llama.cpp loop until its memory runs out. */
function hasRoom(node: JsonSchema): boolean {
  const step = node.type === 'number' ? 0 : 1;
  const bound = (keyword: string, otherwise: number) => Number(node[keyword] ?? otherwise);
  return (
    Math.max(bound('minimum', -Infinity), bound('exclusiveMinimum', -Infinity) + step) <=
    Math.min(bound('maximum', Infinity), bound('exclusiveMaximum', Infinity) - step)
  );
}

function everyServerKeeps(keyword: string, value: unknown, node: JsonSchema): boolean {
  const counted = COUNTS.exec(keyword)?.[1];
  if (counted) {
    const isEmptyRange = Number(node[`min${counted}`]) > Number(node[`max${counted}`]);
    return Number(value) <= MAX_REPETITIONS && !isEmptyRange;
  }
  if (BOUNDS.test(keyword)) {
    return Math.abs(Number(value)) <= Number.MAX_SAFE_INTEGER && hasRoom(node);
  }
  if (keyword === 'format') return COMMON_FORMATS.has(value);
  return keyword === 'enum' || keyword === 'default';
}

function geminiKeeps(keyword: string, value: unknown, node: JsonSchema): boolean {
  if (keyword === 'enum') return node.type === 'string' && !(value as unknown[]).includes('');
  if (keyword === 'format') return value === 'date-time';
  return !keyword.startsWith('exclusive') && everyServerKeeps(keyword, value, node);
}

/** Gemini and Moonshot refuse a tool whose name starts with a digit, as `1password_get` does. */
const STARTS_WITH_LETTER = /^[A-Za-z]/;

const ANTHROPIC_FIELD_NAME = /^[\w.-]{1,64}$/;

/** OpenAI compiles every pattern, in a strict tool or not. */
export const OPENAI_SCHEMAS: SchemaRules = { pattern: commonPattern };

export const ANTHROPIC_SCHEMAS: SchemaRules = {
  pattern: (source) => source,
  fieldName: ANTHROPIC_FIELD_NAME,
};

/** What llama.cpp can turn into a grammar, Moonshot's validator passes, and Claude can be sent. */
export const PORTABLE_SCHEMAS: SchemaRules = {
  pattern: grammarPattern,
  toolName: STARTS_WITH_LETTER,
  fieldName: ANTHROPIC_FIELD_NAME,
  subset: { keeps: everyServerKeeps, references: true, typeLists: true },
};

/** Gateways turn a schema into Gemini's own `Schema` message, which refuses any other keyword. */
export const GEMINI_SCHEMAS: SchemaRules = {
  pattern: commonPattern,
  toolName: STARTS_WITH_LETTER,
  fieldName: /^[A-Za-z_]\w{0,63}$/,
  subset: { keeps: geminiKeeps, references: false, typeLists: false },
};

export const XAI_SCHEMAS: SchemaRules = {
  ...PORTABLE_SCHEMAS,
  subset: {
    keeps: (keyword, value, node) =>
      !COUNTS.test(keyword) && everyServerKeeps(keyword, value, node),
    references: true,
    typeLists: true,
  },
};

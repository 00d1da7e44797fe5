import { commonPattern } from './patterns.js';
import { COMMON_FORMATS } from './schema-rules.js';

/** A provider's subset of JSON Schema for constrained decoding. */
export type StrictMode = 'openai' | 'anthropic';

interface StrictRules {
  readonly provider: string;
  /** Whether the provider takes this constraint. Others are described in words instead. */
  keeps(keyword: string, value: unknown): boolean;
  readonly allowsOptional: boolean;
  readonly allowsRecursion: boolean;
  /** The most that one schema may hold, by what is counted. */
  readonly limits: Partial<Record<Counted, number>>;
}

export type Counted =
  | 'properties'
  | 'levels of nesting'
  | 'enum values'
  | 'characters of names and literals'
  | 'optional parameters'
  | 'union parameters';

const OPENAI_BOUNDS = new Set([
  'minimum',
  'maximum',
  'exclusiveMinimum',
  'exclusiveMaximum',
  'multipleOf',
  'minItems',
  'maxItems',
]);

function bothKeep(keyword: string, value: unknown): boolean {
  if (keyword === 'format') return COMMON_FORMATS.has(value);
  return keyword === 'pattern' && commonPattern(String(value)) !== undefined;
}

export const STRICT_MODES: Record<StrictMode, StrictRules> = {
  openai: {
    provider: 'OpenAI',
    keeps: (keyword, value) => bothKeep(keyword, value) || OPENAI_BOUNDS.has(keyword),
    allowsOptional: false,
    allowsRecursion: true,
    limits: {
      properties: 5000,
      'levels of nesting': 10,
      'enum values': 1000,
      'characters of names and literals': 120_000,
    },
  },
  anthropic: {
    provider: 'Anthropic',
    keeps: (keyword, value) =>
      bothKeep(keyword, value) ||
      (keyword === 'format' && value === 'uri') ||
      (keyword === 'minItems' && (value === 0 || value === 1)),
    allowsOptional: true,
    allowsRecursion: false,
    limits: { 'optional parameters': 24, 'union parameters': 16 },
  },
};

/** Keywords that narrow a value without giving it a shape, so words can stand in for them. */
export const CONSTRAINTS = new Set([
  ...OPENAI_BOUNDS,
  'contains',
  'default',
  'dependentRequired',
  'examples',
  'format',
  'maxContains',
  'maxLength',
  'maxProperties',
  'minContains',
  'minLength',
  'minProperties',
  'not',
  'pattern',
  'propertyNames',
  'uniqueItems',
]);

/** Keywords that give a value a shape that neither provider can decode. */
export const UNSUPPORTED = ['if', 'dependencies', 'dependentSchemas', 'prefixItems'];

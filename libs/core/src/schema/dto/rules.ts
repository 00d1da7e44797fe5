import * as classValidator from 'class-validator';
import type { JsonSchema } from '../../shared/types.js';
import { listOf } from '../json-schema/nodes.js';
import { RULE_WORDS } from './rule-words.js';

export type Validation = ReturnType<
  classValidator.MetadataStorage['getTargetValidationMetadatas']
>[number];

export type Kind = 'string' | 'number' | 'integer' | 'boolean' | 'date' | 'array' | 'object';

/** What one validator tells the model. The validator itself runs in any case. */
export interface Rule {
  /** The only kind of value that can pass. */
  readonly kind?: Kind;
  readonly keywords?: JsonSchema;
  readonly values?: readonly unknown[];
  /** Words for what no keyword can say. */
  readonly note?: string;
}

type Translate = (constraints: readonly unknown[]) => Rule | undefined;

const is =
  (kind: Kind, keywords: JsonSchema = {}) =>
  () => ({ kind, keywords });
const formatted = (format: string) => is('string', { format });
const bounded =
  (kind: Kind, ...names: string[]): Translate =>
  (limits) => {
    const pairs = names.map((name, index) => [name, limits[index]] as const);
    return { kind, keywords: Object.fromEntries(pairs.filter(([, n]) => Number.isFinite(n))) };
  };
/** For a validator whose options can admit more than the format does. */
const formattedByDefault =
  (format: string): Translate =>
  ([options]) =>
    options === undefined ? formatted(format)() : undefined;
const isoDate = () => ({ kind: 'string', note: 'An ISO 8601 date, or date and time.' }) as const;

const RULES: Record<string, Translate> = {
  isString: is('string'),
  isBoolean: is('boolean'),
  isInt: is('integer'),
  isDate: is('date'),
  isArray: is('array'),
  isObject: is('object'),
  isNotEmptyObject: is('object', { minProperties: 1 }),
  isNumber: ([options]) => {
    const places = (options as classValidator.IsNumberOptions | undefined)?.maxDecimalPlaces;
    return {
      kind: 'number',
      ...(places !== undefined && { note: `At most ${places} decimal places.` }),
    };
  },
  min: bounded('number', 'minimum'),
  max: bounded('number', 'maximum'),
  isPositive: is('number', { exclusiveMinimum: 0 }),
  isNegative: is('number', { exclusiveMaximum: 0 }),
  isDivisibleBy: bounded('number', 'multipleOf'),
  minLength: bounded('string', 'minLength'),
  maxLength: bounded('string', 'maxLength'),
  isLength: bounded('string', 'minLength', 'maxLength'),
  matches: ([pattern, flags]) => patternRule(pattern, flags),
  isEmail: formattedByDefault('email'),
  isUuid: formatted('uuid'),
  isUrl: ([options]) => {
    const { protocols, require_protocol: isRequired } = Object(options) as {
      protocols?: string[];
      require_protocol?: boolean;
    };
    const schemes = (protocols ?? ['http', 'https', 'ftp']).join(' or ');
    return {
      kind: 'string',
      note: protocols || isRequired ? `A URL whose scheme is ${schemes}.` : 'A URL.',
    };
  },
  isFqdn: formattedByDefault('hostname'),
  isRFC3339: formatted('date-time'),
  isIp: ([version]) => (version ? formatted(`ipv${Number(version)}`)() : undefined),
  isDateString: isoDate,
  isIso8601: isoDate,
  // The limit is often the time of start-up, and the schema must be the same in every process.
  minDate: () => ({ kind: 'date', note: 'Dates that are too early are refused.' }),
  maxDate: () => ({ kind: 'date', note: 'Dates that are too late are refused.' }),
  arrayMinSize: bounded('array', 'minItems'),
  arrayMaxSize: bounded('array', 'maxItems'),
  arrayNotEmpty: is('array', { minItems: 1 }),
  arrayUnique: is('array', { uniqueItems: true }),
  isEnum: ([entity]) => ({ values: enumValues(entity) }),
  isIn: ([values]) => ({ values: enumValues(values) }),
  equals: (values) => ({ values }),
  isDefined: () => ({}),
  isNotEmpty: () => ({}),
  isInstance: () => ({}),
};

/** class-validator's other validators take strings, apart from these. */
const NOT_FOR_STRINGS = /^(array|isEmpty$|isNotIn$|notEquals$|isLatitude$|isLongitude$)/;
const BUILT_IN = new Set(Object.keys(classValidator).map((name) => name.toLowerCase()));

export function isBuiltIn({ name = '', constraintCls }: Validation): boolean {
  const isKnown = Object.hasOwn(RULES, name) || BUILT_IN.has(name.toLowerCase());
  return isKnown && isInline(constraintCls);
}

/** Whether class-validator made this constraint class around a function, so it has no state. */
export function isInline(constraintCls: { readonly name: string }): boolean {
  return constraintCls.name === 'CustomConstraint';
}

/** `message` gives the validator's own words, for those whose message states their rule. */
export function ruleOf(validation: Validation, message: () => string): Rule {
  if (!isBuiltIn(validation) || validation.validateIf) return {};
  const { name = '', constraints } = validation;
  return (
    RULES[name]?.(listOf(constraints)) ?? {
      ...(!NOT_FOR_STRINGS.test(name) && { kind: 'string' }),
      note:
        RULE_WORDS[name]?.(listOf(constraints)) ??
        `${message().replace(/^./, (first) => first.toUpperCase())}.`,
    }
  );
}

/** The values of a list or a TypeScript enum, without a numeric enum's reverse mapping. */
export function enumValues(entity: unknown): readonly unknown[] {
  if (Array.isArray(entity)) return entity;
  const members = Object(entity) as Record<string, unknown>;
  const isReverse = (key: string, value: unknown) =>
    typeof value === 'string' && typeof members[value] === 'number' && `${members[value]}` === key;
  return Object.entries(members)
    .filter(([key, value]) => !isReverse(key, value) && typeof value !== 'function')
    .map(([, value]) => value);
}

/** A JSON Schema pattern has no flags and is read in Unicode mode. */
function patternRule(pattern: unknown, modifiers: unknown): Rule {
  if (typeof pattern !== 'string' && typeof (pattern as RegExp | undefined)?.source !== 'string')
    return {};
  const { source, flags } =
    typeof pattern === 'string' ? new RegExp(pattern, modifiers as string) : (pattern as RegExp);
  const inWords = { kind: 'string', note: `Must match /${source}/${flags}.` } as const;
  if (/[^gud]/.test(flags)) return inWords;
  try {
    return { kind: 'string', keywords: { pattern: new RegExp(source, 'u').source } };
  } catch {
    return inWords;
  }
}

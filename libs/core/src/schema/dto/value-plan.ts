import type { Class } from '../../shared/types.js';
import { isRecord, typesCovering, withNotes, type Draft } from '../json-schema/nodes.js';
import type { SchemaProblem } from '../schema-error.js';
import type { ParameterValueOptions } from './decorators.js';
import type { FieldMetadata } from './metadata.js';
import type { DtoPlan, Structure, ValuePlan } from './plan.js';
import { enumValues, type Kind, type Rule } from './rules.js';
import { examplesKeyword, type Documentation } from './swagger.js';

/** A validator's rule, and whether it is for each item of an array. */
export type FieldRule = Rule & { readonly name: string; readonly each: boolean };

/** What is known of a value. Options outrank validators, which outrank `hints`, in order. */
export interface Clues {
  readonly options: ParameterValueOptions;
  readonly rules: readonly FieldRule[];
  readonly documentation: Pick<Documentation, 'bounds' | 'examples'>;
  readonly hints: readonly unknown[];
  /** Hints for the items, if the value is an array. */
  readonly itemHints: readonly unknown[];
  readonly union: FieldMetadata['typeDecorator'];
}

export interface PlanContext {
  /** The class and field, for problems. */
  readonly where: string;
  readonly hasTransform: boolean;
  planDto(type: Class, tag?: string): DtoPlan;
  report(problem: SchemaProblem): void;
}

/** By name, since a test runner's sandbox has built-ins of its own. */
const BUILT_IN_KINDS = new Map<string, Kind>([
  ['String', 'string'],
  ['Number', 'number'],
  ['Boolean', 'boolean'],
  ['Date', 'date'],
  ['Array', 'array'],
  ['Set', 'array'],
]);
const NAMED_KINDS = new Set(['string', 'number', 'integer', 'boolean', 'array', 'object']);
const TIGHTEST: Partial<Record<string, (a: number, b: number) => number>> = {
  min: Math.max,
  max: Math.min,
};

/** The usual ones, which need not be printed to be known. */
const NATIVE = new Set<object>([String, Number, Boolean, Array, Object]);

export function isNative(type: object): boolean {
  return NATIVE.has(type) || Function.prototype.toString.call(type).endsWith('{ [native code] }');
}

export function planValue(clues: Clues, context: PlanContext): ValuePlan {
  const { options } = clues;
  const type = typeOf(clues);
  const isList = type === 'array';
  const rules = clues.rules.filter((rule) => !(isList && rule.each));
  const lists = [
    ...(options.enum && !isList ? [enumValues(options.enum)] : []),
    ...rules.flatMap(({ values }) => (values ? [values] : [])),
  ];
  const values = lists[0]?.filter((value) => lists.every((list) => list.includes(value)));

  const keywords: Draft = {};
  let structure: Structure = { form: 'plain' };
  if (isList) structure = planList(clues, context);
  else if (clues.union?.options.discriminator) structure = planUnion(clues.union, context);
  else if (values) Object.assign(keywords, planEnum(values, context));
  else if (type === 'date') structure = { form: 'date' };
  else if (typeof type === 'function') structure = { form: 'dto', dto: context.planDto(type) };
  else if (type) keywords.type = type;
  else {
    context.report({
      problem: `The type of ${context.where} cannot be known at run time.`,
      remedy:
        "Name it with @FunctionParameter({ type }), such as 'string' or () => SomeClass, or with " +
        '{ items } for an array; or add a validator such as @IsString().',
    });
  }

  for (const rule of rules) {
    if (fits(rule.kind, type) || values) addKeywords(keywords, rule);
    else if (!context.hasTransform) {
      context.report({
        problem: `No value of ${context.where} can pass its ${rule.name} validator, which takes only the type ${rule.kind}.`,
        remedy: 'Make the type and the validators agree; on an array, pass { each: true }.',
      });
    }
  }
  if (keywords.type === 'string' && rules.some(({ name }) => name === 'isNotEmpty')) {
    addKeywords(keywords, { keywords: { minLength: 1 } });
  }
  const { bounds, examples } = clues.documentation;
  const bounded = type === 'integer' ? 'number' : type;
  if (bounded === 'number' || bounded === 'string' || bounded === 'array') {
    addKeywords(keywords, { keywords: bounds[bounded] });
  }
  Object.assign(keywords, examplesKeyword(examples, isList));
  if (options.description) keywords.description = options.description;
  const notes = rules.flatMap(({ note }) => note ?? []);
  return {
    keywords: withNotes(keywords, notes),
    nullable: options.nullable === true,
    ...structure,
  };
}

function typeOf({ options, rules, hints }: Clues): Kind | Class | undefined {
  const hinted = hints.map(resolve).find(Boolean);
  const validated = rules.filter(({ each }) => !each).flatMap(({ kind }) => kind ?? []);
  const isList =
    options.items !== undefined ||
    validated.includes('array') ||
    (hinted ? hinted === 'array' : rules.some(({ each }) => each));
  const type =
    resolve(options.type) ??
    (isList ? 'array' : undefined) ??
    (typeof hinted === 'function' || hinted === 'date' ? hinted : (validated[0] ?? hinted));
  return type === 'number' && validated.includes('integer') ? 'integer' : type;
}

function resolve(hint: unknown): Kind | Class | undefined {
  if (typeof hint === 'string') return NAMED_KINDS.has(hint) ? (hint as Kind) : undefined;
  if (Array.isArray(hint)) return 'array';
  if (typeof hint !== 'function') return undefined;
  if (isNative(hint)) return BUILT_IN_KINDS.get(hint.name);
  return hint.prototype ? (hint as Class) : resolve(hint());
}

function fits(kind: Kind | undefined, type: Kind | Class | undefined): boolean {
  if (!kind || !type || kind === type) return true;
  return kind === 'number' ? type === 'integer' : kind === 'object' && typeof type === 'function';
}

function addKeywords(keywords: Draft, rule: Rule): void {
  for (const [keyword, value] of Object.entries(rule.keywords ?? {})) {
    const earlier = keywords[keyword];
    const tighter = TIGHTEST[keyword.slice(0, 3)];
    if (earlier === undefined || earlier === value) keywords[keyword] = value;
    else if (tighter) keywords[keyword] = tighter(earlier as number, value as number);
    else keywords.allOf = [...((keywords.allOf as unknown[]) ?? []), { [keyword]: value }];
  }
}

function planEnum(listed: readonly unknown[], context: PlanContext): Draft {
  const values = [...new Set(listed)].filter((value) => value !== undefined);
  const isScalar = (value: unknown) =>
    value === null || ['string', 'boolean'].includes(typeof value) || Number.isFinite(value);
  if (values.length === 0 || !values.every(isScalar)) {
    context.report({
      problem: `The allowed values of ${context.where} are none, or are not JSON scalars.`,
      remedy: 'List at least one string, number or boolean that all of its decorators allow.',
    });
  }
  const types = typesCovering(values);
  return { type: types.length === 1 ? types[0] : types, enum: values };
}

function planList(clues: Clues, context: PlanContext): Structure {
  const { items, enum: values } = clues.options;
  const options = (isRecord(items) ? items : { type: items }) as ParameterValueOptions;
  const itemClues: Clues = {
    options: { ...(values && { enum: values }), ...options },
    rules: clues.rules.filter(({ each }) => each).map((rule) => ({ ...rule, each: false })),
    documentation: { bounds: { ...clues.documentation.bounds, array: {} }, examples: [] },
    hints: clues.itemHints.filter((hint) => resolve(hint) !== 'array'),
    itemHints: [],
    union: clues.union,
  };
  return {
    form: 'list',
    items: planValue(itemClues, { ...context, where: `the items of ${context.where}` }),
    asSet: clues.hints.some((hint) => typeof hint === 'function' && hint.name === 'Set'),
  };
}

function planUnion({ options }: NonNullable<Clues['union']>, context: PlanContext): Structure {
  const { property = '', subTypes = [] } = options.discriminator ?? {};
  const defined = subTypes.filter(({ value }) => typeof value === 'function');
  if (defined.length === 0 || defined.length < subTypes.length) {
    context.report({
      problem: `The discriminator of ${context.where} lists no subtypes, or one that is not defined yet.`,
      remedy: 'List each subtype, and declare it before the class that uses it.',
    });
  }
  return {
    form: 'union',
    tag: property,
    keepsTag: options.keepDiscriminatorProperty === true,
    members: new Map(defined.map(({ name, value }) => [name, context.planDto(value, property)])),
  };
}

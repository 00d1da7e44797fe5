import { TransformationType, type TransformFnParams } from 'class-transformer';
// @ts-expect-error -- class-transformer ships this file's types in another folder.
import * as storage from 'class-transformer/cjs/storage.js';
import type { MetadataStorage } from 'class-transformer/types/MetadataStorage.js';
import { getMetadataStorage } from 'class-validator';
import type { Class } from '../types.js';
import { hasToJson, isPlain, type FieldReader } from './snapshot.js';

const metadata: MetadataStorage = storage.defaultMetadataStorage;
const OUTBOUND = TransformationType.CLASS_TO_PLAIN;

interface FieldRule {
  readonly name: string;
  readonly transforms: ((params: TransformFnParams) => unknown)[];
  readonly declared: unknown;
}

interface ClassRules {
  readonly exposedOnly: boolean;
  readonly exposed: string[];
  readonly hidden: Set<string>;
  readonly fields: Map<string, FieldRule>;
}

const rulesByClass = new WeakMap<Class, ClassRules>();

function rulesOf(type: Class): ClassRules {
  let rules = rulesByClass.get(type);
  if (!rules) {
    // The model belongs to no serialization group.
    const grouped = metadata
      .getExposedMetadatas(type)
      .filter((each) => each.options.groups?.length);
    rules = {
      exposedOnly: metadata.getStrategy(type) === 'excludeAll',
      exposed: metadata.getExposedProperties(type, OUTBOUND),
      hidden: new Set([
        ...metadata.getExcludedProperties(type, OUTBOUND),
        ...grouped.map((each) => each.propertyName!),
      ]),
      fields: new Map(),
    };
    rulesByClass.set(type, rules);
  }
  return rules;
}

function fieldRule(type: Class, rules: ClassRules, key: string): FieldRule {
  let rule = rules.fields.get(key);
  if (!rule) {
    const nested = metadata.findTypeMetadata(type, key);
    // On a validated field, a two-way transform has converted the value on its way in.
    const isInput = getMetadataStorage()
      .getTargetValidationMetadatas(type, '', true, false)
      .some((each) => each.propertyName === key);
    rule = {
      name: metadata.findExposeMetadata(type, key)?.options.name ?? key,
      transforms: metadata
        .findTransformMetadatas(type, key, OUTBOUND)
        .filter((each) => !each.options.groups?.length && (each.options.toPlainOnly || !isInput))
        .map((each) => each.transformFn),
      declared: nested?.typeFunction?.length === 0 ? nested.typeFunction() : undefined,
    };
    rules.fields.set(key, rule);
  }
  return rule;
}

/**
 * Applies `@Exclude`, `@Expose` and `@Transform` one object at a time. `instanceToPlain` would
 * also ignore `toJSON`, turning a decimal or an object id into its internals, and drop cycles.
 */
export const serializedFields: FieldReader = (value, declared) => {
  const type = (isPlain(value) ? declared : Object.getPrototypeOf(value).constructor) as
    Class | undefined;
  if (typeof type !== 'function') return undefined;

  const rules = rulesOf(type);
  if (hasToJson(value) && !rules.exposedOnly) {
    const own = value.toJSON();
    if (typeof own !== 'object' || own === null || Array.isArray(own)) return undefined;
    // A field that `toJSON` has changed may already have been through `instanceToPlain`.
    return Object.entries(own)
      .filter(([key]) => !rules.hidden.has(key))
      .map(([key, field]) =>
        field === Reflect.get(value, key) ? readField(type, value, key) : [key, field],
      );
  }

  const keys = new Set([...(rules.exposedOnly ? [] : Object.keys(value)), ...rules.exposed]);
  return [...keys]
    .filter((key) => !rules.hidden.has(key))
    .map((key) => readField(type, value, key));
};

function readField(type: Class, value: object, key: string): [string, unknown, unknown] {
  const rules = rulesOf(type);
  const rule = fieldRule(type, rules, key);
  let field: unknown = Reflect.get(value, key);
  if (typeof field === 'function' && rules.exposed.includes(key)) field = field.call(value);
  for (const transform of rule.transforms) {
    field = transform({ value: field, key, obj: value, type: OUTBOUND, options: {} });
  }
  return [rule.name, field, rule.declared];
}

/** An instance's own fields, unchanged, without those that `@Exclude` hides. */
export function visibleFields(value: object): [string, unknown][] | undefined {
  const type = (Object.getPrototypeOf(value) as object | null)?.constructor as Class | undefined;
  const rules = typeof type === 'function' ? rulesOf(type) : undefined;
  if (!rules || (rules.hidden.size === 0 && !rules.exposedOnly)) return undefined;
  return Object.entries(value).filter(
    ([key]) => !rules.hidden.has(key) && (!rules.exposedOnly || rules.exposed.includes(key)),
  );
}

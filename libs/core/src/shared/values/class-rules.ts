import { TransformationType } from 'class-transformer';
import { getMetadataStorage } from 'class-validator';
import type { Class } from '../types.js';
import { hiddenByMikroOrm } from './orms/mikro-orm.js';
import { unselectedBySequelize } from './orms/sequelize.js';
import { unselectedByTypeOrm } from './orms/typeorm.js';
import type { FieldRule, Rules } from './rules.js';
import { isPlain } from './snapshot.js';
import { transformerStorage as metadata } from './transformer-storage.js';

const OUTBOUND = TransformationType.CLASS_TO_PLAIN;

const inputClasses = new WeakSet<Class>();
const rulesByClass = new WeakMap<Class, Rules>();

/** What `@Exclude`, `@Expose`, `@Transform`, `@Type` and an ORM's own decorators say of a class. */
export function rulesOfClass(type: Class): Rules {
  let rules = rulesByClass.get(type);
  if (!rules) rulesByClass.set(type, (rules = readRules(type)));
  return rules;
}

/** Notes that a class describes a tool's input. */
export function markAsInput(type: Class): void {
  inputClasses.add(type);
}

/**
 * The rules of an input's class before an approver, or undefined for another class. A pipe may
 * have rebuilt the instance from what the model sent, so nothing is masked or taken for unselected.
 */
export function rulesAsInput(type: Class): Rules | undefined {
  if (!inputClasses.has(type)) return undefined;
  return {
    ...rulesOfClass(type),
    hidden: new Set(excluded(type)),
    field: () => ({ transforms: [] }),
  };
}

/** The classes of this name that hide, expose or transform something. */
export function decoratedClassesNamed(name: string): Class[] {
  const maps = ['_excludeMetadatas', '_exposeMetadatas', '_transformMetadatas'] as const;
  const classes = maps.flatMap((map) => [...(metadata[map] as Map<Class, unknown>).keys()]);
  return [...new Set(classes.filter((type) => type.name === name))];
}

function excluded(type: Class): string[] {
  // The model belongs to no serialization group.
  const grouped = metadata.getExposedMetadatas(type).filter((each) => each.options.groups?.length);
  return [
    ...metadata.getExcludedProperties(type, OUTBOUND),
    ...grouped.flatMap((each) => each.propertyName ?? []),
  ];
}

function readRules(type: Class): Rules {
  const exposed = metadata.getExposedProperties(type, OUTBOUND);
  // A column that queries leave out is still there after a save, or a query that asked for it.
  const unselected = [...unselectedByTypeOrm(type), ...unselectedBySequelize(type)];
  const fields = new Map<string, FieldRule>();
  return {
    exposedOnly: metadata.getStrategy(type) === 'excludeAll',
    exposed,
    hidden: new Set([
      ...excluded(type),
      ...unselected.filter((property) => !exposed.includes(property)),
      ...hiddenByMikroOrm(type),
    ]),
    field(property) {
      let rule = fields.get(property);
      if (!rule) fields.set(property, (rule = readFieldRule(type, property)));
      return rule;
    },
  };
}

function readFieldRule(type: Class, property: string): FieldRule {
  const transforms = metadata
    .findTransformMetadatas(type, property, OUTBOUND)
    .filter(({ options }) => !options.groups?.length);
  const isValidated =
    transforms.length > 0 &&
    getMetadataStorage()
      .getTargetValidationMetadatas(type, '', true, false)
      .some((each) => each.propertyName === property);
  return {
    name: metadata.findExposeMetadata(type, property)?.options.name,
    transforms: transforms.map(({ transformFn, options }) => ({
      run: transformFn,
      isTwoWay: !options.toPlainOnly || options.toClassOnly === true,
      isValidated,
    })),
    declared: declaredBy(type, property),
  };
}

function declaredBy(type: Class, property: string): FieldRule['declared'] {
  const decorator = metadata.findTypeMetadata(type, property);
  if (!decorator) return undefined;
  const { typeFunction, reflectedType, options } = decorator;
  return (item, object) => {
    const union = options.discriminator;
    if (union && !isPlain(item)) return [];
    const declared: unknown =
      union?.subTypes.find(({ name }) => name === Reflect.get(item, union.property))?.value ??
      (typeFunction ? typeFunction({ newObject: {}, object, property }) : reflectedType);
    return typeof declared === 'function' && declared.prototype
      ? [rulesOfClass(declared as Class)]
      : [];
  };
}

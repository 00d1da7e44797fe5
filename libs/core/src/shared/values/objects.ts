import type { Class } from '../types.js';
import { rulesAsInput, rulesOfClass } from './class-rules.js';
import { serializedAs, unwrapped } from './orms/mikro-orm.js';
import { rulesOfLean } from './orms/mongoose-lean.js';
import { isMongooseDocument, rulesOfDocument } from './orms/mongoose.js';
import { isSequelizeInstance, withoutScope } from './orms/sequelize.js';
import { isLazyRelation, lazyRelationAt, loadedKey } from './orms/typeorm.js';
import type { Rules } from './rules.js';
import { isObject, isPlain } from './snapshot.js';

// How to read an object of the application, whichever ORM made it. No ORM is imported.

function classOf(value: object): Class | undefined {
  if (isPlain(value)) return undefined;
  const type: unknown = Object.getPrototypeOf(value).constructor;
  return typeof type === 'function' ? (type as Class) : undefined;
}

/** The rules that an object brings with it. `declared` are those that its parent lays on it. */
export function ownRules(value: object, declared: readonly Rules[]): readonly Rules[] {
  const type = classOf(value);
  if (!type) return '_id' in value ? rulesOfLean(value, declared) : [];
  if (isMongooseDocument(value)) return rulesOfDocument(value);
  return [rulesOfClass(isSequelizeInstance(value) ? withoutScope(type) : type)];
}

/** As `ownRules`, except for what may be a pipe's copy of the model's input, which is shown whole. */
export function rulesForApprover(value: object, declared: readonly Rules[]): readonly Rules[] {
  const type = classOf(value);
  // A model's `_id` is text, and a database's is usually an ObjectId.
  if (!type) return isObject(Reflect.get(value, '_id')) ? ownRules(value, declared) : [];
  const asInput = isSequelizeInstance(value) ? undefined : rulesAsInput(type);
  return asInput ? [asInput] : ownRules(value, declared);
}

/** Whether a plain object is `{ ...entity }`, with the ORM's internals and without the class. */
export function isSpreadEntity(value: object): boolean {
  return '$__' in value || '_previousDataValues' in value;
}

/** The properties in which an object holds its data, and not its ORM's bookkeeping. */
export function dataProperties(value: object): string[] {
  if (isSequelizeInstance(value)) return Object.keys(value.dataValues);
  if (isMongooseDocument(value) && !value.$__isNested) {
    return Object.keys({ ...value._doc, ...value.$$populatedVirtuals });
  }
  const keys = Object.keys(value);
  if (!keys.some((key) => key.startsWith('__'))) return keys;
  return keys.flatMap((key) => propertyAt(value, key)?.[0] ?? []);
}

/**
 * The property behind a key of an object or of its `toJSON`, and the name to show. Nothing for a
 * key that is only bookkeeping.
 */
export function propertyAt(value: object, key: string): [property: string, name: string] | null {
  const lazy = lazyRelationAt(value, key);
  if (lazy === null) return null;
  return lazy === undefined ? [serializedAs(value, key) ?? key, key] : [lazy, lazy];
}

/** Reads a property without loading anything. A relation that is not loaded gives undefined. */
export function readProperty(value: object, property: string): unknown {
  if (isSequelizeInstance(value) && property in value.dataValues) return value.get(property);
  // TypeORM's lazy relations are accessors that are not enumerable.
  if (!Object.prototype.propertyIsEnumerable.call(value, property)) {
    const loaded = loadedKey(property);
    if (Object.hasOwn(value, loaded)) return Reflect.get(value, loaded);
    const type = classOf(value);
    if (type && isLazyRelation(type, property)) return undefined;
  }
  const field: unknown = Reflect.get(value, property);
  return isObject(field) && unwrapped(field) === undefined ? undefined : field;
}

import type { Class } from '../../types.js';

interface SequelizeInstance {
  readonly dataValues: object;
  get(key: string): unknown;
}

interface SequelizeModel {
  readonly rawAttributes?: object;
  readonly options?: { defaultScope?: { attributes?: { exclude?: readonly string[] } } };
}

export function isSequelizeInstance(value: object): value is SequelizeInstance {
  return 'dataValues' in value && 'isNewRecord' in value && 'get' in value;
}

/** `Model.scope()` makes a subclass, which a class's own `@Exclude()` would not reach. */
export function withoutScope(model: Class): Class {
  return Object.hasOwn(model, 'scoped') ? withoutScope(Object.getPrototypeOf(model)) : model;
}

export function unselectedBySequelize(type: Class): readonly string[] {
  const { rawAttributes, options } = type as SequelizeModel;
  return (rawAttributes && options?.defaultScope?.attributes?.exclude) ?? [];
}

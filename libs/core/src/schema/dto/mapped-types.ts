import { getMetadataStorage } from 'class-validator';
import type { Class } from '../../shared/types.js';
import { isInline, type Validation } from './rules.js';

/** class-validator's metadata, by class, in the order in which the classes were defined. */
export const validationsByClass = () =>
  getMetadataStorage()['validationMetadatas'] as Map<Class, Validation[]>;

const indexed = new Set<Class>();
const firstUses = new WeakMap<object, Validation>();

/** An object that each use of a decorator makes anew, and that a copy of its metadata shares. */
function identityOf({ constraintCls, constraints }: Validation): object | undefined {
  return constraintCls && isInline(constraintCls) ? constraintCls : constraints;
}

/**
 * The class from which `PartialType` or another mapped type copied a field, if one did. They copy
 * validators, but not `@ApiHideProperty()`, and in a bundle nothing of class-transformer's.
 */
export function copiedFrom(validations: readonly Validation[]): Class | undefined {
  const all = validationsByClass();
  if (indexed.size < all.size) {
    for (const [type, own] of all) {
      if (indexed.has(type)) continue;
      indexed.add(type);
      for (const validation of own) {
        const identity = identityOf(validation);
        if (identity && !firstUses.has(identity)) firstUses.set(identity, validation);
      }
    }
  }
  for (const validation of validations) {
    const identity = identityOf(validation);
    const first = identity && firstUses.get(identity);
    const isCopy = first && first !== validation && first.propertyName === validation.propertyName;
    if (isCopy) return first.target as Class;
  }
  return undefined;
}

import { UsageException } from '../../errors/usage-exception.js';
import { shows, transformsOf, type Rules } from '../rules.js';
import { rulesOfSchemaClass, schemaClasses, type SchemaClass } from './mongoose.js';

/** Fields that Mongoose adds, which say nothing of the class. */
const AUTOMATIC = new Set(['_id', 'id', '__v', '__t', 'createdAt', 'updatedAt']);

/**
 * The rules for a plain object with an `_id`, as `lean()`, `toObject()` and `aggregate()` give.
 * Its class is the one that declares most of its fields. Throws if that leaves a field in doubt.
 */
export function rulesOfLean(value: object, declared: readonly Rules[]): readonly Rules[] {
  const classes = schemaClasses();
  if (classes.length === 0) return [];
  const keys = Object.keys(value).filter((key) => !AUTOMATIC.has(key));
  const nearest = nearestTo(keys, classes);
  const expected = nearest.filter((each) =>
    rulesOfSchemaClass(each).some((rules) => declared.includes(rules)),
  );
  const candidates = expected.length > 0 ? expected : nearest;
  const rules = candidates.flatMap(rulesOfSchemaClass);

  for (const key of keys) {
    const isDeclared = candidates.some(({ definition }) => Object.hasOwn(definition, key));
    const [first, ...others] = (isDeclared ? candidates : classes)
      .filter(({ definition }) => Object.hasOwn(definition, key))
      .map((each) => treatmentOf(rulesOfSchemaClass(each), key));
    const isInDoubt = isDeclared
      ? others.some((other) => other !== first)
      : [first, ...others, treatmentOf(rules, key)].some((each) => each !== undefined);
    if (isInDoubt) {
      throw new UsageException(
        `Whether the field "${key}" of a lean Mongoose document is hidden cannot be told, because ` +
          'no one schema class fits the document. Leave out lean(), or copy the fields to send ' +
          'into an object with no _id.',
      );
    }
  }
  return rules;
}

function nearestTo(keys: readonly string[], classes: readonly SchemaClass[]): SchemaClass[] {
  let most = 1;
  let nearest: SchemaClass[] = [];
  for (const each of classes) {
    let count = 0;
    for (const key of keys) if (Object.hasOwn(each.definition, key)) count++;
    if (count > most) [most, nearest] = [count, []];
    if (count === most) nearest.push(each);
  }
  return nearest;
}

/** Something that is the same for rules that treat a field alike, and undefined if it is shown. */
function treatmentOf(all: readonly Rules[], key: string): unknown {
  return all.every((rules) => shows(rules, key)) ? transformsOf(all, key)[0]?.run : 'hidden';
}

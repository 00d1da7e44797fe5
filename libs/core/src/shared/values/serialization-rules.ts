import { types } from 'node:util';
import { UsageException } from '../errors/usage-exception.js';
import {
  dataProperties,
  isSpreadEntity,
  ownRules,
  propertyAt,
  readProperty,
  rulesForApprover,
} from './objects.js';
import { unwrapped } from './orms/mikro-orm.js';
import { shows, transformsOf, type Rules } from './rules.js';
import { Secrets } from './secrets.js';
import {
  hasToJson,
  isObject,
  isPlain,
  snapshot,
  type Field,
  type Reading,
  type SnapshotRules,
} from './snapshot.js';
import { IN_DOUBT, transformed, type Audience } from './transforms.js';

/** What is known of a value from the place where it was found. */
export interface Origin {
  /** The rules that its parent's declaration lays on it. */
  readonly declared?: ((item: object) => readonly Rules[]) | undefined;
  /** The object whose `toJSON` gave it. Such a copy has lost its class. */
  readonly source?: object | undefined;
  /** What it is a copy of, where that can be told. */
  readonly original?: unknown;
}

/** An object whose fields are being read. */
interface Subject {
  readonly object: object;
  readonly rules: readonly Rules[];
}

/**
 * Applies `@Exclude`, `@Expose` and `@Transform` one object at a time. `instanceToPlain` would
 * also ignore `toJSON`, turning a decimal or an ORM's entity into its internals, and drop cycles.
 * What `toJSON` gives is walked beside the objects that it was made from, whose rules it then obeys.
 */
export class Serializer implements SnapshotRules<Origin> {
  private secrets: Secrets | undefined;

  private readonly ownRules: typeof ownRules;

  constructor(private readonly audience: Audience) {
    this.ownRules = audience === 'model' ? ownRules : rulesForApprover;
  }

  readFields(value: object, origin?: Origin): Reading<Origin> | undefined {
    const isBare = isPlain(value);
    if (isBare && isSpreadEntity(value)) {
      throw new UsageException(
        'A value holds a spread Mongoose or Sequelize entity, whose hidden fields cannot be told. ' +
          'Put the entity in a field of its own.',
      );
    }
    if (isBare && !origin && !('_id' in value) && !hasToJson(value)) return undefined;

    const held = unwrapped(value);
    if (held === undefined) {
      throw new UsageException('A value holds a collection that is not loaded. Populate it first.');
    }
    if (held !== value) return { instead: held, hint: { declared: origin?.declared } };

    const declared = origin?.declared?.(value) ?? [];
    if (isBare && origin?.source && !hasToJson(value)) {
      return this.readNestedCopy(value, declared, origin, origin.source);
    }
    const own = this.ownRules(value, declared);
    const subject = { object: value, rules: merged(own, declared) };
    const json = hasToJson(value) && !own.some((each) => each.exposedOnly) ? value.toJSON() : value;
    if (json === value) return this.readOwn(subject);
    if (!isObject(json)) return { instead: json };
    if (isPlain(json)) return this.readCopy(json, subject, value);
    const isContainer = Array.isArray(json) || types.isMap(json) || types.isSet(json);
    const hint = { declared: isContainer ? origin?.declared : () => subject.rules, source: value };
    return { instead: json, hint };
  }

  hintForItem(origin: Origin, key: unknown, size: number): Origin {
    if (origin.original === undefined) return origin;
    const all = unwrapped(origin.original);
    const isAligned = Array.isArray(all) && all.length === size;
    const original = types.isMap(all) ? all.get(key) : isAligned ? all[key as number] : undefined;
    return { ...origin, original };
  }

  private readOwn(subject: Subject): Field<Origin>[] {
    const { object, rules } = subject;
    let exposed: readonly string[] = [];
    for (const each of rules) if (each.exposed.length > 0) exposed = [...exposed, ...each.exposed];
    const held = rules.some((each) => each.exposedOnly) ? [] : dataProperties(object);
    const fields: Field<Origin>[] = [];
    for (const property of exposed.length > 0 ? new Set([...held, ...exposed]) : held) {
      if (!rules.every((each) => shows(each, property))) continue;
      let value = readProperty(object, property);
      if (typeof value === 'function' && exposed.includes(property)) value = value.call(object);
      fields.push(
        this.field(subject, property, property, this.transform(subject, property, value)),
      );
    }
    return fields;
  }

  private readNestedCopy(
    copy: object,
    declared: readonly Rules[],
    origin: Origin,
    source: object,
  ): Field<Origin>[] {
    const original = unwrapped(origin.original);
    if (types.isMap(original)) {
      return Object.entries(copy).map(([key, item]) => [
        key,
        item,
        this.hintForItem(origin, key, 0),
      ]);
    }
    const object = isObject(original) && mayBeCopyOf(copy, original) ? original : copy;
    const rules = merged(this.ownRules(object, declared), declared);
    return this.readCopy(copy, { object, rules }, source);
  }

  /** `subject` is the original, or the copy itself if that is all there is. */
  private readCopy(copy: object, subject: Subject, source: object): Field<Origin>[] {
    const { object, rules } = subject;
    const fields: Field<Origin>[] = [];
    for (const [key, copied] of Object.entries(copy)) {
      const [property, name] = propertyAt(object, key) ?? [];
      if (property === undefined || name === undefined) continue;
      if (!rules.every((each) => shows(each, property) || isExposedAs(each, key))) continue;

      const original = object === copy ? undefined : readProperty(object, property);
      const value =
        original === undefined
          ? this.screenStray(subject, source, property, copied)
          : this.transformCopy(subject, property, original, copied);
      const from = value === copied && value !== original ? { source, original } : undefined;
      fields.push(this.field(subject, property, name, value, from));
    }
    return fields;
  }

  private screenStray(subject: Subject, source: object, key: string, value: unknown): unknown {
    if (transformsOf(subject.rules, key).length > 0) return this.transform(subject, key, value);
    return (this.secrets ??= new Secrets(this.audience)).screen(source, key, value);
  }

  /** `toJSON` may have run the transforms itself, as through `instanceToPlain`, or have its own mask. */
  private transformCopy(
    subject: Subject,
    key: string,
    original: unknown,
    copied: unknown,
  ): unknown {
    const shown = this.transform(subject, key, original);
    if (shown === original) return copied;
    const isSettled = isObject(original) || copied === original || isObject(copied);
    return isSettled || copied === shown ? shown : this.transform(subject, key, copied);
  }

  private transform({ object: obj, rules }: Subject, key: string, value: unknown): unknown {
    const transforms = transformsOf(rules, key);
    return transforms.length > 0
      ? transformed(transforms, { obj, key, value }, this.audience)
      : value;
  }

  private field(
    { object, rules }: Subject,
    property: string,
    ownName: string,
    value: unknown,
    from?: Origin,
  ): Field<Origin> {
    let name = ownName;
    if (this.audience === 'model')
      for (const each of rules) name = each.field(property).name ?? name;
    if (value === IN_DOUBT) {
      if (this.audience === 'approver') return [name, '[Hidden]'];
      throw new UsageException(
        `Whether the field "${property}" may be shown as it is cannot be told. If it has a ` +
          '@Transform(), give that { toClassOnly: true } for a conversion or { toPlainOnly: true } ' +
          'for a mask. If a toJSON() has moved it, leave it out there.',
      );
    }
    if (!isObject(value)) return [name, value];
    if (!rules.some((each) => each.field(property).declared)) return [name, value, from];
    const declared = (item: object) =>
      rules.flatMap((each) => each.field(property).declared?.(item, object) ?? []);
    return [name, value, { ...from, declared }];
  }
}

function merged(own: readonly Rules[], declared: readonly Rules[]): readonly Rules[] {
  return declared.length === 0 ? own : [...new Set([...own, ...declared])];
}

/** Whether a key is the name that `@Expose({ name })` gives to a field that is shown. */
function isExposedAs(rules: Rules, key: string): boolean {
  return (
    !rules.hidden.has(key) &&
    rules.exposed.some((each) => rules.field(each).name === key && shows(rules, each))
  );
}

/** Guards against a `toJSON` that sorts a list, or puts something else under a field's name. */
function mayBeCopyOf(copy: object, original: object): boolean {
  return (
    !Array.isArray(original) &&
    ['id', '_id'].every((key) => {
      const [a, b] = [Reflect.get(copy, key), Reflect.get(original, key)];
      return a === undefined || b === undefined || String(a) === String(b);
    })
  );
}

/** What an approver is shown of an object that the application added to a call's input. */
export function visibleFields(value: object): Reading<never> | undefined {
  const serializer = new Serializer('approver');
  const reading = serializer.readFields(value);
  // Fields that need no hint go back to the caller, which knows those that the model sent.
  const resolve = (each: unknown, hint?: Origin) =>
    hint ? snapshot(each, serializer, hint) : each;
  return Array.isArray(reading)
    ? reading.map(([key, field, hint]) => [key, resolve(field, hint)])
    : reading && { instead: resolve(reading.instead, reading.hint) };
}

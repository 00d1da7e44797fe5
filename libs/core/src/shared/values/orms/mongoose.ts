import type { Class } from '../../types.js';
import { decoratedClassesNamed, rulesOfClass } from '../class-rules.js';
import type { FieldRule, Rules } from '../rules.js';
import { isPlain } from '../snapshot.js';

/** Fields and their options, as given to `new Schema()`. */
type Definition = Record<string, unknown>;

interface MongooseSchema {
  readonly instanceOfSchema: true;
  readonly obj?: Definition;
  /** Also has what plugins and `add()` defined. */
  readonly tree: Definition;
  /** Set on a discriminator's schema. */
  readonly _baseSchema?: MongooseSchema;
}

export interface MongooseDocument {
  readonly $__: { readonly nestedPath?: string };
  /** Set on the object for a nested path, which shares the schema of the whole document. */
  readonly $__isNested?: boolean;
  readonly $__schema: MongooseSchema;
  readonly _doc?: object;
  readonly $$populatedVirtuals?: object;
}

/** A class with `@Schema()`, and its own and inherited `@Prop()` options. */
export interface SchemaClass {
  readonly type: Class;
  readonly definition: Definition;
}

interface Recorded {
  readonly target: Class;
  readonly properties?: readonly { readonly propertyKey: string; readonly options: unknown }[];
}

let known: readonly SchemaClass[] = [];

/** Every class that `@nestjs/mongoose` has recorded. It keeps them on the global object. */
export function schemaClasses(): readonly SchemaClass[] {
  const recorded = (globalThis as { MongoTypeMetadataStorage?: { schemas: readonly Recorded[] } })
    .MongoTypeMetadataStorage?.schemas;
  if (!recorded || recorded.length === known.length) return known;
  return (known = recorded.map(({ target: type }) => ({
    type,
    definition: Object.fromEntries(
      recorded
        .filter(({ target }) => target === type || type.prototype instanceof target)
        .flatMap(({ properties = [] }) => properties)
        .map(({ propertyKey, options }) => [propertyKey, options]),
    ),
  })));
}

export function isMongooseDocument(value: object): value is MongooseDocument {
  return '$__' in value && '$__schema' in value;
}

const cache = new WeakMap<object, readonly Rules[]>();

function cached(key: object, read: () => readonly Rules[]): readonly Rules[] {
  let rules = cache.get(key);
  if (!rules) cache.set(key, (rules = read()));
  return rules;
}

/** A document is no instance of the class that its schema was made from, so the class is sought. */
export function rulesOfDocument(document: MongooseDocument): readonly Rules[] {
  if (document.$__isNested) {
    const steps = document.$__.nestedPath?.split('.') ?? [];
    return rulesOfType(steps.reduce((tree, step) => Object(tree[step]), document.$__schema.tree));
  }
  const model: { modelName?: string } & Function = document.constructor;
  return cached(model, () => readSchema(document.$__schema, model.modelName));
}

export function rulesOfSchemaClass(each: SchemaClass): readonly Rules[] {
  return cached(each.type, () => combine([each.type], each.definition));
}

function readSchema(schema: MongooseSchema, name?: string): readonly Rules[] {
  const { obj = {}, tree, _baseSchema: base } = schema;
  const own = combine(classesBehind(obj, name), { ...tree, ...obj });
  return base && base !== schema ? [...own, ...readSchema(base)] : own;
}

/**
 * `SchemaFactory` hands Mongoose the very objects that `@Prop()` was given, which tells classes of
 * one shape apart. A model that was made some other way can only be matched by its name.
 */
function classesBehind(definition: Definition, name?: string): readonly Class[] {
  const fitting = schemaClasses().filter((each) =>
    Object.keys(each.definition).every((key) => key in definition),
  );
  const size = Object.keys(definition).length;
  const sources = fitting.filter((each) => {
    const fields = Object.entries(each.definition);
    // The list in `@Prop([Item])` is the one thing that is copied.
    return fields.every(([, options]) => Array.isArray(options))
      ? fields.length === size && size > 0
      : fields.some(([key, options]) => definition[key] === options);
  });
  if (sources.length === 0) return name ? decoratedClassesNamed(name) : [];
  const named = sources.find(({ type }) => type.name === name)?.type;
  const types = sources.map(({ type }) => type);
  return named ? types.filter((type) => !(type.prototype instanceof named)) : types;
}

/** The classes' rules, and the definition's own: `select: false`, and the types of its fields. */
function combine(classes: readonly Class[], definition: Definition): readonly Rules[] {
  const ofClasses = classes.map(rulesOfClass);
  const unselected = Object.keys(definition).filter(
    (key) =>
      [definition[key]].flat().some((options) => Object(options).select === false) &&
      !ofClasses.some(({ exposed }) => exposed.includes(key)),
  );
  const fields = new Map(Object.entries(definition).map(([key, type]) => [key, holding(type)]));
  return [...ofClasses, ruledBy((property) => fields.get(property) ?? ANY_FIELD, unselected)];
}

const ANY_FIELD: FieldRule = { transforms: [] };

function ruledBy(field: Rules['field'], hidden: readonly string[] = []): Rules {
  return { exposedOnly: false, exposed: [], hidden: new Set(hidden), field };
}

function holding(type: unknown): FieldRule {
  let rules: readonly Rules[] | undefined;
  return { transforms: [], declared: () => (rules ??= rulesOfType(type)) };
}

/** Reads the many ways in which Mongoose lets a field's type be written. */
function rulesOfType(type: unknown): readonly Rules[] {
  if (Array.isArray(type)) return rulesOfType(type[0]);
  if (typeof type === 'function' || typeof type === 'string') {
    const named = schemaClasses().filter((each) => each.type === type || each.type.name === type);
    return named.length === 1 ? named.flatMap(rulesOfSchemaClass) : [];
  }
  if (typeof type !== 'object' || type === null) return [];
  if ('instanceOfSchema' in type) return cached(type, () => readSchema(type as MongooseSchema));
  if (!isPlain(type)) return [];

  const options = type as Definition;
  // A nested object may have a field named `type`, which then has a `type` of its own.
  if (!options.type || Object.hasOwn(Object(options.type), 'type')) {
    return cached(options, () => combine(classesBehind(options), options));
  }
  if (!options.of) return rulesOfType(typeof options.ref === 'string' ? options.ref : options.type);
  const entry = holding(options.of);
  return [ruledBy(() => entry)];
}

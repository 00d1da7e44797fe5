import {
  branchesOf,
  hasType,
  isRecord,
  listOf,
  literalsOf,
  mapSubschemas,
  propertiesOf,
  resolvePointer,
  typesCovering,
  typesOf,
  withNotes,
  type Draft,
  type JsonSchema,
  type SchemaNode,
} from '#core';
import { mergeParts, type Keyword } from './merge-parts.js';
import { describing } from './notes.js';
import type { Subset } from './schema-rules.js';

const NUMERIC = ['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf'];

/** The keywords that narrow a value of each type. */
const CONSTRAINTS: Readonly<Record<string, readonly string[]>> = {
  string: ['minLength', 'maxLength', 'pattern', 'format', 'contentEncoding', 'contentMediaType'],
  number: NUMERIC,
  integer: NUMERIC,
  array: [
    'minItems',
    'maxItems',
    'uniqueItems',
    'prefixItems',
    'contains',
    'minContains',
    'maxContains',
  ],
  object: [
    'minProperties',
    'maxProperties',
    'propertyNames',
    'dependentRequired',
    'dependentSchemas',
    'dependencies',
  ],
};
const TYPED_CONSTRAINTS = [...new Set(Object.values(CONSTRAINTS).flat())];
const CONDITIONS = ['not', 'if', 'then', 'else'];
const ANNOTATIONS = ['title', 'description', 'default', 'examples', 'deprecated'];
const SHAPES = ['type', 'properties', 'items', 'enum', 'const', '$ref', 'allOf', 'anyOf', 'oneOf'];

/**
 * Rewrites a schema with types, fields, items, `anyOf` and the constraints that a server takes.
 * The result admits all that the original does, and its descriptions say the rest.
 */
export function toSubsetSchema(schema: JsonSchema, subset: Subset): JsonSchema {
  return new SubsetConversion(schema, subset).run();
}

class SubsetConversion {
  private readonly definitions = new Map<string, JsonSchema>();
  private readonly names = new Map<string, string>();
  private readonly recursive = new Map<string, boolean>();
  /** How many more nodes may be written before copying stops, since copies of copies multiply. */
  private room: number;

  constructor(
    private readonly root: JsonSchema,
    private readonly subset: Subset,
  ) {
    this.room = 200 + JSON.stringify(root).length / 10;
  }

  run(): JsonSchema {
    const schema = this.convert(this.root, ['#']);
    if (this.definitions.size === 0) return schema;
    return { ...schema, $defs: Object.fromEntries(this.definitions) };
  }

  /** `entered` lists the references whose targets this node is inside. */
  private convert(given: unknown, entered: readonly string[]): JsonSchema {
    if (!isRecord(given)) return {};
    this.room--;
    const { node, references, conflicts } = mergeParts(given, this.root);
    const reference = this.referenceToKeep(given, references, entered);
    const shape = reference
      ? this.refer(reference, node)
      : this.shapeOf(node, [...entered, ...references]);
    return describing(this.constrain(shape, node, ANNOTATIONS), conflicts);
  }

  /** A reference is replaced by its target wherever that ends, as some servers ignore `$defs`. */
  private referenceToKeep(
    given: JsonSchema,
    references: readonly string[],
    entered: readonly string[],
  ): string | undefined {
    const [first] = references;
    if (first === undefined || this.room <= 0) return first;
    const isBare = keysBeside(given, [...ANNOTATIONS, '$ref']).length === 0;
    if (isBare && this.subset.references && this.isRecursive(first)) return first;
    return references.find((reference) => entered.includes(reference));
  }

  private isRecursive(reference: string): boolean {
    const answer = this.recursive.get(reference) ?? holdsItself(reference, this.root);
    this.recursive.set(reference, answer);
    return answer;
  }

  private refer(reference: string, target: JsonSchema): JsonSchema {
    if (!this.subset.references) {
      const note = 'Its shape is that of the like value elsewhere in this schema.';
      const [type = 'object'] = typesOf(target);
      return withNotes({ type, ...(type === 'array' && { items: {} }) }, [note]);
    }
    let name = this.names.get(reference);
    if (name === undefined) {
      // llama.cpp cannot refer to the root.
      name = /\w+$/.exec(reference)?.[0] ?? 'Root';
      while (this.definitions.has(name)) name += '_';
      this.names.set(reference, name);
      this.definitions.set(name, {});
      const { node } = mergeParts({ $ref: reference }, this.root);
      this.definitions.set(name, this.shapeOf(node, [reference]));
    }
    // Moonshot refuses siblings of a reference, so its annotations go on a union of one.
    const $ref = `#/$defs/${name}`;
    return ANNOTATIONS.some((keyword) => keyword in target) ? { anyOf: [{ $ref }] } : { $ref };
  }

  /** All of a merged node but its annotations. */
  private shapeOf(node: JsonSchema, entered: readonly string[]): JsonSchema {
    const union = node.anyOf ? 'anyOf' : 'oneOf';
    const branches = branchesOf(node).filter((branch) => branch !== false);
    const shared = without(node, [...ANNOTATIONS, union, '$defs']);
    const givesShape = (branch: SchemaNode) => isRecord(branch) && SHAPES.some((k) => k in branch);
    if (branches.some(givesShape) && (this.room > 0 || !(node.properties ?? node.items))) {
      // A server reads the branches or the keywords beside them, never both.
      const isAlone = Object.keys(shared).length === 0;
      const whole = (branch: SchemaNode) => (isAlone ? branch : { allOf: [shared, branch] });
      return { anyOf: branches.map((branch) => this.convert(whole(branch), entered)) };
    }

    const literals = literalsOf(node);
    const types = typesOfValues(node, literals);
    if (types.length > 1 && (literals || !this.subset.typeLists)) {
      return { anyOf: types.map((type) => this.shapeOf({ ...node, type }, entered)) };
    }
    const shape: Draft = {
      ...(types.length > 0 && { type: types.length === 1 ? types[0] : types }),
      ...(types.includes('object') && this.fields(node, entered)),
      ...(types.includes('array') && { items: this.items(node, entered) }),
    };
    const possible = literals?.filter((value) => hasType(value, types));
    const values = possible?.length && types[0] !== 'null' ? possible : undefined;
    const typed = types.length > 0 ? types.flatMap((t) => CONSTRAINTS[t] ?? []) : TYPED_CONSTRAINTS;
    const constraints = new Set(['enum', ...typed, ...CONDITIONS, 'anyOf', 'oneOf']);
    const constrained = this.constrain(shape, { ...node, enum: values }, [...constraints]);
    const keyed = types.includes('object') ? Object.keys(node.patternProperties ?? {}) : [];
    return keyed.length > 0 ? describing(constrained, [['other names match', keyed]]) : constrained;
  }

  private fields(node: JsonSchema, entered: readonly string[]): Draft {
    const required = listOf<string>(node.required);
    // A grammar allows only the fields that are listed, so these must be listed too.
    const conditional = [node.then, node.else, ...Object.values(node.dependentSchemas ?? {})]
      .concat(Object.values(node.dependencies ?? {}), branchesOf(node))
      .filter(isRecord)
      .flatMap((part) => Object.keys(propertiesOf(mergeParts(part, this.root).node)));
    const listed = new Map<string, unknown>(Object.entries(propertiesOf(node)));
    for (const name of [...required, ...conditional]) if (!listed.has(name)) listed.set(name, {});
    const properties = [...listed]
      .filter(([, field]) => field !== false)
      .map(([name, field]) => [name, this.convert(field, entered)] as const);

    const rest = node.additionalProperties ?? node.unevaluatedProperties;
    const others = [...Object.values(node.patternProperties ?? {}), rest].filter(isRecord);
    const takesAny = rest !== false && !isRecord(rest);
    const additionalProperties =
      others.length === 0 ? rest : takesAny || this.anyOf(others, entered);
    const needed = required.filter((name) => listed.get(name) !== false);
    return {
      ...((properties.length > 0 || node.properties !== undefined) && {
        properties: Object.fromEntries(properties),
      }),
      ...((needed.length > 0 || node.required !== undefined) && { required: needed }),
      ...(additionalProperties !== undefined && { additionalProperties }),
    };
  }

  private items(node: JsonSchema, entered: readonly string[]): JsonSchema {
    const leading = listOf(node.prefixItems);
    const isTuple = leading.length > 0 && Number(node.maxItems) <= leading.length;
    return this.anyOf(isTuple ? leading : [...leading, node.items], entered);
  }

  private anyOf(nodes: readonly unknown[], entered: readonly string[]): JsonSchema {
    const converted = nodes.map((node) => this.convert(node, entered));
    const distinct = new Map(converted.map((node) => [JSON.stringify(node), node]));
    if (distinct.has('{}')) return {};
    return distinct.size > 1 ? { anyOf: [...distinct.values()] } : (converted[0] ?? {});
  }

  /** Adds these keywords of `node` to `shape`: as they are if the server takes them, or in words. */
  private constrain(shape: JsonSchema, node: JsonSchema, keywords: readonly string[]): JsonSchema {
    const result: Draft = { ...shape };
    const notes: Keyword[] = [];
    for (const keyword of keywords) {
      const value = node[keyword];
      if (value === undefined) continue;
      if (keyword === 'description') {
        const said = typeof shape.description === 'string' ? [shape.description] : [];
        result.description = withNotes({ description: value }, said).description;
      } else if (
        // Patterns are judged in a later pass, which every vendor gets.
        ['title', 'pattern'].includes(keyword) ||
        this.subset.keeps(keyword, value, { ...node, type: shape.type })
      ) {
        result[keyword] = value;
      } else notes.push([keyword, value]);
    }
    return describing(result, notes);
  }
}

const keysBeside = (node: JsonSchema, keywords: readonly string[]) =>
  Object.keys(node).filter((keyword) => !keywords.includes(keyword));

const without = (node: JsonSchema, keywords: readonly string[]): JsonSchema =>
  Object.fromEntries(keysBeside(node, keywords).map((keyword) => [keyword, node[keyword]]));

/** The types that a node names or implies. Several servers refuse a node that only implies one. */
function typesOfValues(node: JsonSchema, literals?: readonly unknown[]): readonly string[] {
  const named = typesOf(node);
  if (named.length > 0) {
    const used = named.filter((type) => literals?.some((value) => hasType(value, [type])));
    return used.length > 0 ? used : named;
  }
  if (literals) return typesCovering(literals);
  if (node.properties ?? node.patternProperties) return ['object'];
  return (node.items ?? node.prefixItems) ? ['array'] : [];
}

/** Whether a reference's target holds that reference, however indirectly. */
function holdsItself(reference: string, root: JsonSchema): boolean {
  const seen = new Set<string>();
  const visit = (node: JsonSchema): JsonSchema => {
    if (typeof node.$ref === 'string' && !seen.has(node.$ref)) {
      seen.add(node.$ref);
      follow(node.$ref);
    }
    return mapSubschemas(node, (child, keyword) => (keyword === '$defs' ? child : visit(child)));
  };
  const follow = (pointer: string) => [resolvePointer(root, pointer)].filter(isRecord).map(visit);
  follow(reference);
  return seen.has(reference);
}

import { Ajv2020, type ValidateFunction } from 'ajv/dist/2020.js';
import type { JsonSchema } from '../../shared/types.js';
import { SchemaError, type SchemaProblem } from '../schema-error.js';
import { appliesInPlace, isCondition, planClosing, roleOfChild, type Role } from './closing.js';
import { isRecord, listOf, mapSubschemas, type Draft, type SchemaNode } from './nodes.js';
import { compiles, fromForeign } from './patterns.js';
import { forbid, MARKED_READ_ONLY, readOnlyFields, withhold } from './read-only.js';
import { References } from './references.js';
import { upgrade } from './upgrade.js';

const MAX_NESTING = 100;

export interface NormalizeOptions {
  /** Whether a JavaScript library wrote the schema, and will check each value again itself. */
  readonly fromLibrary?: boolean;
  /** The keyword that marks the fields which a model may not set. */
  readonly readOnlyKeyword?: string | undefined;
}

export interface Normalized {
  readonly schema: JsonSchema;
  /** False if some object lists its fields, but no keyword could be given to refuse others. */
  readonly isClosed: boolean;
}

/** How a node is used. */
interface Place {
  readonly role: Role;
  /** The value's read-only fields that an enclosing part has found. Unset inside a condition. */
  readonly withheld: readonly string[] | undefined;
}

const ROOT: Place = { role: 'whole', withheld: [] };

/**
 * Copies a JSON Schema as draft 2020-12, with unknown fields refused where it lists fields and
 * says nothing of others, and with every definition under `$defs`. Throws if it is broken.
 */
export function normalize(schema: JsonSchema, options: NormalizeOptions = {}): Normalized {
  return new Normalizer(schema, options).run();
}

class Normalizer {
  private readonly references;
  private readonly problems = new Map<string, SchemaProblem>();
  private readonly definitions = new Map<string, SchemaNode>();
  private readonly hoisted = new Map<SchemaNode, Map<string, string>>();
  private isClosed = true;

  constructor(
    private readonly root: JsonSchema,
    private readonly options: NormalizeOptions,
  ) {
    this.references = new References(root);
    this.hoisted.set(root, new Map([[JSON.stringify(ROOT), '#']]));
  }

  run(): Normalized {
    const schema = this.visit(this.root, ROOT, '#', 0);
    if (this.definitions.size > 0) schema.$defs = Object.fromEntries(this.definitions);
    const isSchema = metaValidator();
    for (const { instancePath, message } of isSchema(schema) ? [] : (isSchema.errors ?? [])) {
      this.report(`#${instancePath}`, `it ${message}`, 'Correct the value of that keyword.');
    }
    if (this.problems.size > 0) throw new SchemaError([...this.problems.values()]);
    return { schema, isClosed: this.isClosed };
  }

  private visit(given: JsonSchema, place: Place, at: string, depth: number): Draft {
    if (depth > MAX_NESTING) {
      const problem = `The JSON Schema contains itself or is over ${MAX_NESTING} levels deep.`;
      throw new SchemaError([{ problem, remedy: 'Use "$ref" for recursion.' }]);
    }
    const { additions, role } =
      place.role === 'whole'
        ? planClosing(given, this.references)
        : { additions: {}, role: place.role };
    const draft = { ...upgrade(given), ...additions };
    const withheld = place.withheld && this.withholdReadOnly(given, draft, place.withheld, at);
    if (role === 'test' && withheld && (draft.properties ?? draft.patternProperties)) {
      this.isClosed = false;
    }

    const node = mapSubschemas(draft, (child, keyword, name) => {
      const inherited = appliesInPlace(keyword) ? withheld : withheld && [];
      return this.visit(
        child,
        {
          role: roleOfChild(role, keyword, name),
          withheld: isCondition(keyword) ? undefined : inherited,
        },
        name === undefined ? `${at}/${keyword}` : `${at}/${keyword}/${name}`,
        depth + 1,
      );
    });
    if (typeof given.$ref === 'string')
      node.$ref = this.hoist(given, { role, withheld }, at, depth);
    // A library reports a computed default, such as a fresh id, as if it were a constant.
    if (this.options.fromLibrary) delete node.default;
    delete node[MARKED_READ_ONLY];
    this.readPatterns(node, at);
    this.check(node, at);
    return node;
  }

  /** Takes the read-only fields out of `draft`, and returns them. */
  private withholdReadOnly(
    given: JsonSchema,
    draft: Draft,
    inherited: readonly string[],
    at: string,
  ): readonly string[] {
    const { readOnlyKeyword, fromLibrary } = this.options;
    if (!readOnlyKeyword) return inherited;
    const found = new Set(readOnlyFields(given, this.references, readOnlyKeyword));
    const added = [...found].filter((name) => !inherited.includes(name));
    const all = [...inherited, ...added];
    if (all.length === 0) return all;

    const demanded = fromLibrary ? listOf<string>(draft.required) : [];
    for (const name of demanded.filter((each) => all.includes(each))) {
      const fault = 'the field is both read-only and required, so no call could pass';
      this.report(`${at}/properties/${name}`, fault, 'Make it optional, or give it a default.');
    }
    withhold(draft, all);
    const refusesOthers = draft.additionalProperties === false && !draft.patternProperties;
    if (added.length > 0 && !refusesOthers) forbid(draft, added);
    return all;
  }

  private readPatterns(node: Draft, at: string): void {
    const read = (pattern: string) => {
      const meant = this.options.fromLibrary ? pattern : fromForeign(pattern);
      if (meant !== undefined && compiles(meant)) return meant;
      const remedy = 'Write it as a JavaScript regular expression that compiles with the u flag.';
      this.report(`${at}/pattern`, `the pattern "${pattern}" cannot be read for certain`, remedy);
      return pattern;
    };
    if (typeof node.pattern === 'string') node.pattern = read(node.pattern);
    if (isRecord(node.patternProperties)) {
      const entries = Object.entries(node.patternProperties);
      node.patternProperties = Object.fromEntries(entries.map(([key, each]) => [read(key), each]));
    }
  }

  /** A target is copied once for each role that it plays, since roles close it differently. */
  private hoist(node: JsonSchema, place: Place, at: string, depth: number): string {
    const written = String(node.$ref);
    const target = this.references.targetOf(node);
    if (target === undefined || this.leadsBack(node, target, new Set())) {
      const fault = target === undefined ? 'points to nothing in it' : 'only leads back to itself';
      this.report(at, `the reference "${written}" ${fault}`, 'Define its target under "$defs".');
      return '#';
    }
    const byRole = this.hoisted.get(target) ?? new Map<string, string>();
    this.hoisted.set(target, byRole);
    const known = byRole.get(JSON.stringify(place));
    if (known) return known;

    let name = /\w+$/.exec(written)?.[0] ?? 'Root';
    while (this.definitions.has(name)) name += '_';
    byRole.set(JSON.stringify(place), `#/$defs/${name}`);
    this.definitions.set(name, true);
    this.definitions.set(
      name,
      isRecord(target) ? this.visit(target, place, written, depth) : target,
    );
    return `#/$defs/${name}`;
  }

  /** Whether validation would come back to `start` without moving into the value, and so never end. */
  private leadsBack(start: JsonSchema, node: unknown, seen: Set<unknown>): boolean {
    if (node === start) return true;
    if (!isRecord(node) || seen.has(node)) return false;
    seen.add(node);
    const next: unknown[] = [this.references.targetOf(node)];
    mapSubschemas(node, (child, keyword) => {
      if (appliesInPlace(keyword)) next.push(child);
      return child;
    });
    return next.some((child) => this.leadsBack(start, child, seen));
  }

  /** Finds what the meta-schema lets through but Ajv would refuse at the first call. */
  private check(node: JsonSchema, at: string): void {
    if (Array.isArray(node.enum) && node.enum.length === 0) {
      this.report(`${at}/enum`, 'the list is empty', 'List at least one value.');
    }
    for (const keyword of ['$dynamicRef', '$recursiveRef']) {
      if (keyword in node) this.report(at, `"${keyword}" is not supported`, 'Use "$ref".');
    }
  }

  private report(at: string, fault: string, remedy: string): void {
    if (this.problems.has(at)) return;
    this.problems.set(at, { problem: `The JSON Schema is wrong at ${at}: ${fault}.`, remedy });
  }
}

let validateMeta: ValidateFunction | undefined;

function metaValidator(): ValidateFunction {
  validateMeta ??= new Ajv2020({ allErrors: true, code: { optimize: false } }).getSchema(
    'https://json-schema.org/draft/2020-12/schema',
  ) as ValidateFunction;
  return validateMeta;
}

import { Ajv2020, type ValidateFunction } from 'ajv/dist/2020.js';
import type { JsonSchema } from '../../shared/types.js';
import { SchemaError, type SchemaProblem } from '../schema-error.js';
import { toRegExp } from './ajv.js';
import { appliesInPlace, planClosing, roleOfChild, type Role } from './closing.js';
import { isRecord, mapSubschemas, type Draft, type SchemaNode } from './nodes.js';
import { References } from './references.js';
import { upgrade } from './upgrade.js';

const MAX_NESTING = 100;

export interface NormalizeOptions {
  /** Whether nested objects refuse unknown fields too, and not only the root. */
  readonly closesNested?: boolean;
  readonly dropsDefaults?: boolean;
}

/**
 * Copies a JSON Schema as draft 2020-12, with unknown fields refused where it lists fields and
 * says nothing of others, and with every definition under `$defs`. Throws if it is broken.
 */
export function normalize(schema: JsonSchema, options: NormalizeOptions = {}): JsonSchema {
  return new Normalizer(schema, options).run();
}

class Normalizer {
  private readonly references;
  private readonly problems = new Map<string, SchemaProblem>();
  private readonly definitions = new Map<string, SchemaNode>();
  private readonly hoisted = new Map<SchemaNode, Map<string, string>>();

  constructor(
    private readonly root: JsonSchema,
    private readonly options: NormalizeOptions,
  ) {
    this.references = new References(root);
    this.hoisted.set(root, new Map([[JSON.stringify('whole'), '#']]));
  }

  run(): JsonSchema {
    const schema = this.visit(this.root, 'whole', '#', 0);
    if (this.definitions.size > 0) schema.$defs = Object.fromEntries(this.definitions);
    const isSchema = metaValidator();
    for (const { instancePath, message } of isSchema(schema) ? [] : (isSchema.errors ?? [])) {
      this.report(`#${instancePath}`, `it ${message}`, 'Correct the value of that keyword.');
    }
    if (this.problems.size > 0) throw new SchemaError([...this.problems.values()]);
    return schema;
  }

  private visit(given: JsonSchema, givenRole: Role, at: string, depth: number): Draft {
    if (depth > MAX_NESTING) {
      const problem = `The JSON Schema contains itself or is over ${MAX_NESTING} levels deep.`;
      throw new SchemaError([{ problem, remedy: 'Use "$ref" for recursion.' }]);
    }
    const { additions, role } =
      givenRole === 'whole'
        ? planClosing(given, this.references)
        : { additions: {}, role: givenRole };
    const node = mapSubschemas({ ...upgrade(given), ...additions }, (child, keyword, name) =>
      this.visit(
        child,
        this.options.closesNested || appliesInPlace(keyword)
          ? roleOfChild(role, keyword, name)
          : 'test',
        name === undefined ? `${at}/${keyword}` : `${at}/${keyword}/${name}`,
        depth + 1,
      ),
    );
    if (typeof given.$ref === 'string') node.$ref = this.hoist(given, role, at, depth);
    if (this.options.dropsDefaults) delete node.default;
    this.check(node, at);
    return node;
  }

  /** A target is copied once for each role that it plays, since roles close it differently. */
  private hoist(node: JsonSchema, role: Role, at: string, depth: number): string {
    const written = String(node.$ref);
    const target = this.references.targetOf(node);
    if (target === undefined || this.leadsBack(node, target, new Set())) {
      const fault = target === undefined ? 'points to nothing in it' : 'only leads back to itself';
      this.report(at, `the reference "${written}" ${fault}`, 'Define its target under "$defs".');
      return '#';
    }
    const byRole = this.hoisted.get(target) ?? new Map<string, string>();
    this.hoisted.set(target, byRole);
    const known = byRole.get(JSON.stringify(role));
    if (known) return known;

    let name = /\w+$/.exec(written)?.[0] ?? 'Root';
    while (this.definitions.has(name)) name += '_';
    byRole.set(JSON.stringify(role), `#/$defs/${name}`);
    this.definitions.set(name, true);
    this.definitions.set(
      name,
      isRecord(target) ? this.visit(target, role, written, depth) : target,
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
    const keyed = isRecord(node.patternProperties) ? Object.keys(node.patternProperties) : [];
    for (const pattern of typeof node.pattern === 'string' ? [node.pattern, ...keyed] : keyed) {
      try {
        toRegExp(pattern);
      } catch {
        const remedy = 'Write it as a JavaScript regular expression.';
        this.report(`${at}/pattern`, `the pattern "${pattern}" does not compile`, remedy);
      }
    }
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

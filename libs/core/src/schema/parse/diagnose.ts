import type { ErrorObject, ValidateFunction } from 'ajv/dist/2020.js';
import type { JsonSchema } from '../../shared/types.js';
import { createAjv } from '../json-schema/ajv.js';
import {
  branchesOf,
  listOf,
  mapSubschemas,
  pointerSegments,
  propertiesOf,
  type SchemaNode,
} from '../json-schema/nodes.js';
import type { Shapes } from '../json-schema/shapes.js';
import type { Issue } from '../source.js';
import { expectation, listed } from './expectation.js';
import { MAX_ISSUES } from './problem-text.js';

/** A keyword of our own: holds where this branch of this union is the nearest to the value. */
const NEAREST = 'toolgateNearest';
const NONE = -1;

/**
 * Explains why a value does not fit. Ajv would report every branch of a union, so each union is
 * rewritten to check only the branch that the value is nearest to.
 */
export class Diagnosis {
  private readonly unions: (readonly SchemaNode[])[] = [];
  private readonly originals = new Map<unknown, JsonSchema>();
  private readonly validate: ValidateFunction;

  constructor(
    private readonly shapes: Shapes,
    allErrors: boolean,
  ) {
    this.validate = createAjv({ allErrors, verbose: true })
      .addKeyword({
        keyword: NEAREST,
        errors: false,
        validate: ([union, branch]: [number, number], value: unknown) => {
          const nearest = this.nearest(this.unions[union] ?? [], value);
          return branch === NONE ? nearest !== NONE : nearest === branch;
        },
      })
      .compile(this.rewrite(shapes.root));
  }

  explain(value: unknown): Issue[] {
    this.validate(value);
    const errors = (this.validate.errors ?? []).filter(
      ({ keyword, propertyName }) => keyword !== 'if' && !(keyword === 'not' && propertyName),
    );
    this.validate.errors = null;
    if (errors.length === 0) {
      return [{ path: [], message: 'must fit exactly one of the alternatives in its schema' }];
    }
    return errors.slice(0, 4 * MAX_ISSUES).map((error) => this.toIssue(error));
  }

  private rewrite(node: JsonSchema): JsonSchema {
    const { [NEAREST]: _, ...copy } = mapSubschemas(node, (child) => this.rewrite(child));
    const branches = branchesOf(copy);
    if (branches.length > 0) {
      const union = this.unions.push(branchesOf(node)) - 1;
      const guarded = branches.map((branch, index) => ({
        if: { not: { [NEAREST]: [union, index] } },
        else: branch,
      }));
      delete copy[copy.anyOf ? 'anyOf' : 'oneOf'];
      copy.allOf = [...listOf(copy.allOf), ...guarded];
      copy[NEAREST] = [union, NONE];
    }
    this.originals.set(copy, node);
    return copy;
  }

  private nearest(branches: readonly SchemaNode[], value: unknown): number {
    const distances = branches.map((branch) =>
      Math.min(...this.shapes.of(branch).map((form) => this.shapes.distance(form, value))),
    );
    const least = Math.min(...distances);
    return least === Infinity ? NONE : distances.indexOf(least);
  }

  private toIssue({ keyword, instancePath, params, parentSchema, message }: ErrorObject): Issue {
    const path = pointerSegments(instancePath).map((key) =>
      /^\d+$/.test(key) ? Number(key) : key,
    );
    const forms = this.shapes.of(this.originals.get(parentSchema) ?? true);
    switch (keyword) {
      case 'required': {
        const name = String(params.missingProperty);
        const expected = expectation(this.shapes.within(forms, name));
        return { path: [...path, name], message: `is required and must be ${expected}` };
      }
      case 'additionalProperties':
      case 'unevaluatedProperties': {
        const name = String(params.additionalProperty ?? params.unevaluatedProperty);
        const known = new Set(forms.flat().flatMap((node) => Object.keys(propertiesOf(node))));
        const hint = known.size > 0 ? `the fields are ${listed([...known])}` : 'leave it out';
        return { path: [...path, name], message: `is not a known field; ${hint}` };
      }
      case 'type':
      case 'enum':
      case 'const':
      case NEAREST:
        return { path, message: `must be ${expectation(forms)}` };
      case 'not':
        return { path, message: `must not match ${JSON.stringify(parentSchema?.not)}` };
      case 'propertyNames':
        return { path: [...path, String(params.propertyName)], message: 'is not allowed' };
      case 'false schema':
        return { path, message: 'is not allowed' };
      default:
        return { path, message: (message ?? 'is not valid').replace('NOT', 'not') };
    }
  }
}

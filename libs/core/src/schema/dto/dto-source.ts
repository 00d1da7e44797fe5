import type { Class } from '../../shared/types.js';
import { markAsInput } from '../../shared/values/class-rules.js';
import { SchemaError, type SchemaProblem } from '../schema-error.js';
import type { Source, Use } from '../source.js';
import { Check } from './checks.js';
import { FUNCTION_REQUEST } from './decorators.js';
import { planField } from './field-plan.js';
import { instantiate } from './instantiate.js';
import { isWithheld, readFields } from './metadata.js';
import type { DtoPlan, ValuePlan } from './plan.js';
import { toJsonSchema } from './to-json-schema.js';

/** Compiles a DTO class, or an array of it. */
export function dtoSource(type: Class, use: Use, asList = false): Source {
  const planner = new Planner(use);
  const item: ValuePlan = { form: 'dto', dto: planner.plan(type), keywords: {}, nullable: false };
  if (planner.problems.length > 0) throw new SchemaError(planner.problems);
  const plan: ValuePlan = asList
    ? { form: 'list', items: item, asSet: false, keywords: {}, nullable: false }
    : item;
  return {
    name: asList ? `${type.name}List` : type.name,
    schema: toJsonSchema(plan),
    finish: (value) => instantiate(plan, value),
  };
}

class Planner {
  readonly problems: SchemaProblem[] = [];
  private readonly plans = new Map<Class, DtoPlan>();

  constructor(private readonly use: Use) {}

  /** `tag` names the discriminator, when the class is a member of a union. */
  plan(type: Class, tag?: string): DtoPlan {
    const known = this.plans.get(type);
    if (known) return known;
    if (this.use === 'input') markAsInput(type);
    const { settable, others } = readFields(type, this.use);
    const invariants = others.map((metadata) => ({
      metadata,
      checks: metadata.validators.flatMap((validation) => Check.allOf(validation)),
    }));
    const plan: DtoPlan = { type, fields: [], invariants };
    this.plans.set(type, plan);

    const sample = this.sample(type);
    if (!sample) return plan;
    for (const metadata of settable) {
      const field = planField(metadata, sample, {
        where: `${type.name}.${metadata.property}`,
        hasTransform: metadata.transforms.length > 0,
        planDto: (nested, nestedTag) => this.plan(nested, nestedTag),
        report: (problem) => this.problems.push(problem),
      });
      plan.fields.push(field);
    }
    this.findUndeclared(plan, sample, tag);
    return plan;
  }

  private sample(type: Class): Record<string, unknown> | undefined {
    try {
      return new type() as Record<string, unknown>;
    } catch {
      this.problems.push({
        problem: `The constructor of ${type.name} throws when it is called with no arguments.`,
        remedy: 'Give the class a constructor that needs none.',
      });
      return undefined;
    }
  }

  /** A field with no decorator and no value would silently be undefined in the tool. */
  private findUndeclared(
    { type, fields, invariants }: DtoPlan,
    sample: Record<string, unknown>,
    tag?: string,
  ): void {
    const declared = new Set([...fields, ...invariants].map(({ metadata }) => metadata.property));
    const undeclared = Object.keys(sample).filter(
      (key) =>
        sample[key] === undefined &&
        key !== tag &&
        !declared.has(key) &&
        !isWithheld(type, key, this.use),
    );
    for (const key of undeclared) {
      this.problems.push({
        problem: `The type of ${type.name}.${key} cannot be known, because nothing declares the field.`,
        remedy:
          'Add @FunctionParameter() or a validator to it, or @Exclude() to hide it from the model.',
      });
    }
    const isEmpty = fields.length === 0 && undeclared.length === 0;
    if (isEmpty && !Reflect.hasMetadata(FUNCTION_REQUEST, type) && tag === undefined) {
      this.problems.push({
        problem: `The class ${type.name} declares no fields.`,
        remedy:
          'Add @FunctionParameter() to each field, or @FunctionRequest() to a class that has none.',
      });
    }
  }
}

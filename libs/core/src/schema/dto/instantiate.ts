import { TransformationType } from 'class-transformer';
import { validate, type ValidationError } from 'class-validator';
import type { MaybePromise } from '../../shared/types.js';
import { markAsConverted } from '../../shared/values/transforms.js';
import type { Checked, Issue, Path } from '../source.js';
import { observed } from './checks.js';
import type { CheckedMember, DtoPlan, ValuePlan } from './plan.js';

type Fields = Record<string, unknown>;

/** Builds instances from a value that fits the advertised schema, then runs their validators. */
export function instantiate(plan: ValuePlan, plain: unknown): MaybePromise<Checked> {
  const builder = new Builder();
  const value = builder.build(plan, plain, []);
  const { issues, pending } = builder.validate();
  const conclude = (): Checked => (issues.length > 0 ? { issues } : { value });
  if (pending.length === 0) return conclude();
  return Promise.all(pending).then((late) => {
    for (const issue of late) if (issue) issues.push(issue);
    return conclude();
  });
}

interface Built {
  readonly dto: DtoPlan;
  readonly instance: Fields;
  readonly path: Path;
}

class Builder {
  private readonly built: Built[] = [];
  private instances: Set<object> | undefined;
  private readonly issues: Issue[] = [];
  private readonly pending: Promise<Issue | undefined>[] = [];

  build(plan: ValuePlan, plain: unknown, path: Path): unknown {
    if (plain === null) return plain;
    switch (plan.form) {
      case 'plain':
        return plain;
      case 'date':
        return this.date(plain as string, path);
      case 'list': {
        const given = plain as unknown[];
        const items =
          plan.items.form === 'plain'
            ? given
            : given.map((item, index) => this.build(plan.items, item, [...path, index]));
        return plan.asSet ? new Set(items) : items;
      }
      case 'dto':
        return this.instance(plan.dto, plain as Fields, path);
      case 'union': {
        const tag = (plain as Fields)[plan.tag];
        const instance = this.instance(plan.members.get(tag) as DtoPlan, plain as Fields, path);
        if (plan.keepsTag || plan.tag in instance) instance[plan.tag] ??= tag;
        return instance;
      }
    }
  }

  validate(): { issues: Issue[]; pending: Promise<Issue | undefined>[] } {
    for (const built of this.built) {
      for (const field of built.dto.fields) this.validateField(field, built);
      for (const member of built.dto.invariants) this.validateField(member, built);
    }
    return { issues: this.issues, pending: this.pending };
  }

  /** The format admits leap seconds and zones such as `+02`, which `Date` does not. */
  private date(text: string, path: Path): Date {
    const date = new Date(text);
    if (Number.isNaN(date.getTime())) {
      this.issues.push({ path, message: 'must be a date and time such as 2030-01-31T09:30:00Z' });
    }
    return date;
  }

  private instance(dto: DtoPlan, plain: Fields, path: Path): Fields {
    const instance = new dto.type() as Fields;
    for (const { metadata, value: plan } of dto.fields) {
      const { name, property: key, transforms, isExposed } = metadata;
      const isGiven = Object.hasOwn(plain, name);
      // As in class-transformer, the transform of an exposed field also runs when it is absent.
      if (!isGiven && !isExposed) continue;
      let value = isGiven ? plain[name] : undefined;
      if (isGiven && plan.form !== 'plain') value = this.build(plan, value, [...path, name]);
      for (const { transformFn } of transforms) {
        value = transformFn({
          value,
          key,
          obj: plain,
          type: TransformationType.PLAIN_TO_CLASS,
          options: {},
        });
      }
      if (isGiven || value !== undefined) instance[key] = value;
      if (transforms.length > 0) markAsConverted(instance, key, value);
    }
    this.built.push({ dto, instance, path });
    return instance;
  }

  private validateField({ metadata, checks }: CheckedMember, { instance, path }: Built): void {
    const { name, property, options, conditions } = metadata;
    const value = instance[property];
    if (value === undefined && options.required === false && conditions.length === 0) return;
    if (value === null && options.nullable) return;
    if (!conditions.every(({ constraints }) => constraints[0](instance, value))) return;

    for (const check of checks) {
      const passes = check.passes(instance, value);
      if (passes === true) continue;
      const issue = () => ({
        path: name ? [...path, name] : path,
        message: check.message(instance, value),
      });
      if (passes === false) this.issues.push(issue());
      else this.pending.push(observed(passes.then((passed) => (passed ? undefined : issue()))));
    }
    if (metadata.nested && metadata.transforms.length > 0) {
      this.validateTransformed(value, [...path, name]);
    }
  }

  /** A transform may make instances of classes that no plan names, so class-validator judges them. */
  private validateTransformed(value: unknown, path: Path): void {
    this.instances ??= new Set(this.built.map(({ instance }) => instance));
    if (typeof value !== 'object' || value === null || this.instances.has(value)) return;
    if (Array.isArray(value) || value instanceof Set || value instanceof Map) {
      const entries = value instanceof Map ? value : [...value].entries();
      for (const [key, item] of entries) this.validateTransformed(item, [...path, key]);
      return;
    }
    const errors = validate(value, { forbidUnknownValues: false });
    this.pending.push(observed(errors.then(([first]) => first && toIssue(first, path))));
  }
}

function toIssue({ property, constraints = {}, children }: ValidationError, within: Path): Issue {
  const path = [...within, property];
  const [message] = Object.values(constraints);
  if (!message && children?.[0]) return toIssue(children[0], path);
  return { path, message: message ?? 'is not valid' };
}

import type { TransformFnParams } from 'class-transformer';

/** What a class or an ORM's schema says about how an object may be shown. */
export interface Rules {
  /** Whether the fields are hidden unless they are exposed. */
  readonly exposedOnly: boolean;
  readonly exposed: readonly string[];
  readonly hidden: ReadonlySet<string>;
  field(property: string): FieldRule;
}

export interface FieldRule {
  /** The name under which it is shown, if that is not its own. */
  readonly name?: string | undefined;
  readonly transforms: readonly FieldTransform[];
  /** The rules that its declared type lays on an object that it holds. */
  readonly declared?: ((item: object, owner: object) => readonly Rules[]) | undefined;
}

export interface FieldTransform {
  readonly run: (params: TransformFnParams) => unknown;
  /** Whether it also runs when an instance is built, and so may have run already. */
  readonly isTwoWay: boolean;
  readonly isValidated: boolean;
}

export function shows(rules: Rules, property: string): boolean {
  return !rules.hidden.has(property) && (!rules.exposedOnly || rules.exposed.includes(property));
}

/** The transforms of one field. One that two of the classes inherit counts once. */
export function transformsOf(all: readonly Rules[], property: string): readonly FieldTransform[] {
  if (all.length <= 1) return all[0]?.field(property).transforms ?? [];
  return all.reduce<readonly FieldTransform[]>((found, rules) => {
    const { transforms } = rules.field(property);
    if (found.length === 0) return transforms;
    return [...found, ...transforms.filter(({ run }) => !found.some((each) => each.run === run))];
  }, []);
}

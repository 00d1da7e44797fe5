import type { Class, JsonSchema } from '../../shared/types.js';
import type { Check } from './checks.js';
import type { FieldMetadata } from './metadata.js';

/** A DTO class, read once: what to show the model, and how to build an instance. */
export interface DtoPlan {
  readonly type: Class;
  readonly fields: FieldPlan[];
  /** Validators on getters, hidden fields and the class itself. */
  readonly invariants: readonly CheckedMember[];
}

export interface CheckedMember {
  readonly metadata: FieldMetadata;
  readonly checks: readonly Check[];
}

export interface FieldPlan extends CheckedMember {
  readonly value: ValuePlan;
  readonly required: boolean;
  /** The initialiser's value, when it is a constant. */
  readonly constantDefault: unknown;
}

export type ValuePlan = {
  /** Constraints and the description. */
  readonly keywords: JsonSchema;
  readonly nullable: boolean;
} & Structure;

export type Structure =
  /** A JSON value that reaches the tool as it is. */
  | { readonly form: 'plain' }
  | { readonly form: 'date' }
  | { readonly form: 'list'; readonly items: ValuePlan; readonly asSet: boolean }
  | { readonly form: 'dto'; readonly dto: DtoPlan }
  | {
      readonly form: 'union';
      readonly tag: string;
      readonly keepsTag: boolean;
      readonly members: ReadonlyMap<unknown, DtoPlan>;
    };

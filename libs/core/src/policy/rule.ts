import type { InputOf, InputType } from '../schema/schema.js';
import type { MaybePromise } from '../shared/types.js';
import type { EnforcementPoint, PolicyContext } from '../contracts/policy-context.js';
import type { PolicyDecision } from '../contracts/policy-decision.js';

/** What a rule decides on, with the input typed. */
export interface RuleContext<Input> extends PolicyContext {
  readonly input: Input;
}

/** A rule on top of the policy. It can only tighten: the strictest decision wins. */
export interface PolicyRule<Input = unknown> {
  /** What the console and `toolgate tools` call it. */
  readonly name?: string;
  /** What it does, in words for an operator. Nothing checks it against `decide`. */
  readonly description?: string;
  /** The tool that the rule is about. Without it, the rule applies to all. */
  readonly tool?: string;
  /** Types `input`. Start-up fails unless it is the tool's own input type. */
  readonly inputType?: InputType;
  /** The default is `BEFORE_TOOL_EXECUTION`. */
  readonly at?: EnforcementPoint;
  /** Returning nothing leaves the decision to the policy and the other rules. */
  decide(context: RuleContext<Input>): MaybePromise<PolicyDecision | undefined | void>;
}

/** Declares a rule whose `input` is typed by `inputType`. */
export function defineRule<Type extends InputType = Record<string, never>>(
  rule: PolicyRule<InputOf<Type>> & { readonly inputType?: Type },
): PolicyRule<InputOf<Type>> {
  return rule;
}

const FIXED = Symbol.for('toolgate.fixedDecision');

/**
 * A rule's `decide` that gives every call the same decision, which the catalogue can then foresee.
 *
 * @example
 * defineRule({ tool: 'pay', decide: always(PolicyDecision.RequireApproval({ quorum: 2 })) });
 */
export function always(decision: PolicyDecision): () => PolicyDecision {
  return Object.assign(() => decision, { [FIXED]: decision });
}

/** The decision of a rule that was made with `always`. */
export function fixedDecisionOf(rule: PolicyRule): PolicyDecision | undefined {
  return (rule as { decide?: { [FIXED]?: PolicyDecision } }).decide?.[FIXED];
}

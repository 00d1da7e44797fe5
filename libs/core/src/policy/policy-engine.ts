import type { MaybePromise } from '../shared/types.js';
import type { PolicyContext } from '../contracts/policy-context.js';
import type { PolicyDecision } from '../contracts/policy-decision.js';

/**
 * Decides at every enforcement point. One that throws, hangs or returns anything else denies.
 * Whatever it allows, the caller still needs the tool's permission, and a tool whose approval mode
 * is not `AUTO` still waits for a person.
 */
export interface PolicyEngine {
  evaluate(context: PolicyContext): MaybePromise<PolicyDecision>;
  /** Recorded in evidence, unless the `policyVersion` option is set. */
  readonly version?: string;
  /** Set it to false if `BEFORE_RESPONSE_RETURN` ignores `result`, so that text can stream. */
  readonly readsAnswers?: boolean;
}

/** A `PolicyEngine` as a bare function. */
export type PolicyFunction = (context: PolicyContext) => MaybePromise<PolicyDecision>;

import type { EnforcementPoint } from './policy-context.js';
import type { DenyDecision } from './policy-decision.js';
import { explainReasonCode } from './reason-codes.js';
import { ToolgateException } from '../shared/errors/toolgate-exception.js';

/** Policy denied a step of a run. */
export class PolicyViolationException extends ToolgateException {
  static override readonly kind = 'PolicyViolationException';

  /** Not enumerable, so not logged: an application's own `reason` may quote arguments. */
  declare readonly decision: DenyDecision;
  readonly reasonCode: string;

  constructor(
    readonly enforcementPoint: EnforcementPoint,
    decision: DenyDecision,
    readonly toolName?: string,
    options?: ErrorOptions,
  ) {
    const subject = toolName ? ` of ${toolName}` : '';
    const explanation = explainReasonCode(decision.reasonCode) ?? 'See decision.reason.';
    super(
      `Denied at ${enforcementPoint}${subject} (${decision.reasonCode}). ${explanation}`,
      options,
    );
    this.reasonCode = decision.reasonCode;
    Object.defineProperty(this, 'decision', { value: decision });
  }
}

/** `context.fetch` refused a request or a redirect. */
export class EgressDeniedException extends ToolgateException {
  static override readonly kind = 'EgressDeniedException';

  constructor(
    readonly toolName: string,
    readonly reasonCode: 'egress-denied' | 'egress-host-not-allowed',
  ) {
    super(
      reasonCode === 'egress-denied'
        ? `${toolName} may not use the network. Set its managedNetworkEgress.`
        : `${toolName} may not reach that host. Add it to the tool's allowedHosts.`,
    );
  }
}

import type { EvidenceRecord } from '../../contracts/evidence-record.js';
import type { CallDecision } from '../../policy/decide-call.js';
import { recordedTerms } from '../../policy/requirement.js';
import { canonical } from '../../shared/values/canonical.js';
import type { ReplayedDecision } from './report.js';

/** A decision, and whether it ends a run that does not continue past denials. */
export interface Verdict extends ReplayedDecision {
  readonly stops?: boolean;
}

export const ALLOWED: Verdict = { decision: 'ALLOW' };
export const REPEATED: Verdict = { decision: 'DENY', reasonCode: 'repeat' };
export const hidden = (reasonCode?: string): Verdict => ({ decision: 'HIDDEN', reasonCode });
export const denied = (reasonCode?: string): Verdict => ({
  decision: 'DENY',
  reasonCode,
  stops: true,
});
export const notReached = (reasonCode?: string): Verdict => ({
  decision: 'NOT_REACHED',
  reasonCode,
});

/** The model is told of these, and its run goes on. */
const REFUSALS = ['input-invalid', 'repeat', 'withdrawn', 'effect-conflict'];
/** These do not come from policy, so no candidate changes them. */
const NOT_POLICY = [
  ...REFUSALS,
  'guard-denied',
  'tool-check-failed',
  'tool-definition-changed',
  'input-changed',
  'input-not-repeatable',
];

export const isBeyondPolicy = ({ reasonCode = '' }: Verdict) => NOT_POLICY.includes(reasonCode);

export function verdictOf(decision: CallDecision): Verdict {
  switch (decision.type) {
    case 'run':
    case 'run-approved':
      return ALLOWED;
    case 'confirm':
      return { decision: 'REQUIRE_CONFIRMATION' };
    case 'ask':
      return { decision: 'REQUIRE_APPROVAL', requirement: recordedTerms(decision.requirement) };
    case 'refuse':
      return { decision: 'DENY', reasonCode: decision.reasonCode };
    case 'deny':
      return denied(decision.denial.reasonCode);
  }
}

export function recordedVerdict({ decision = 'DENY', reasonCode = '' }: EvidenceRecord): Verdict {
  if (decision !== 'DENY') return { decision };
  if (reasonCode === 'tool-not-offered') return hidden();
  return REFUSALS.includes(reasonCode) ? { decision, reasonCode } : denied(reasonCode);
}

/** The call does not run, whatever anyone says. */
export function isRefusal({ decision }: Verdict): boolean {
  return decision === 'DENY' || decision === 'HIDDEN' || decision === 'NOT_REACHED';
}

/** A call that is refused either way has not changed, even if the reason has. */
export function isSame(a: Verdict, b: Verdict): boolean {
  if (isRefusal(a)) return isRefusal(b);
  return a.decision === b.decision && canonical(a.requirement) === canonical(b.requirement);
}

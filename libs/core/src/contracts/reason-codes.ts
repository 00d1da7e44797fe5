import { PolicyDecision, type DenyDecision } from './policy-decision.js';

const EXPLANATIONS = {
  'tool-not-allowed': "The tool is not in the policy's allowedTools.",
  'permission-not-allowed': "The tool's permission is not in the policy's allowedPermissions.",
  'tool-metadata-missing': 'The tool has no security metadata. Give it a permission.',
  'provider-not-allowed': "The provider is not in the policy's allowedProviders.",
  'model-not-allowed': "The model is not in the policy's allowedModels.",
  'resume-not-allowed': 'The policy sets allowWorkflowResume to false.',
  'principal-missing': 'The tool needs a permission, and the run has no principal.',
  'principal-lacks-permission': "The principal does not hold the tool's permission.",
  'principal-gone': 'reloadPrincipal no longer knows the requester.',
  'principal-reload-failed': 'reloadPrincipal threw or hung.',
  'principal-mismatch': "reloadPrincipal did not return the requester's own id and tenantId.",
  'guard-denied': 'A guard on the tool refused the call.',
  'tool-check-failed': "The tool's guard, pipe or validator threw or hung.",
  'input-changed': 'A rule, a hook or an interceptor changed the input after it was checked.',
  'input-not-repeatable':
    'The input differs each time it is parsed, so no approval could cover it. Generate such values in the tool.',
  'tool-not-offered': 'The tool was not offered in this run.',
  'tool-definition-changed': "The tool's definition on its server has changed since start-up.",
  'input-invalid': "The arguments do not fit the tool's input type.",
  'limit-exceeded': "The call would exceed one of the tool's cumulative limits.",
  'limit-amount-invalid': 'The amount that a limit counts is negative or not a finite number.',
  'limit-max-invalid': "A limit's max function did not give a number from 0 up.",
  'effect-conflict': 'The effect was already made for another requester or with other arguments.',
  repeat: 'The call repeats an earlier write, and nobody can be asked to confirm it.',
  paused: 'An operator has paused the tool.',
  withdrawn: 'The requester has withdrawn an identical call in this run.',
  'confirmation-not-possible': 'The call needs a confirmation, and the run has no requester.',
  untraced:
    "After untrusted content, an authority argument does not come from the caller's words or a trusted field.",
  'authority-undeclared':
    'After untrusted content, a tool that names no authority arguments cannot run unattended.',
  'key-invalid': "A limit's key or the effect key is not a number or non-empty text.",
  'tool-hook-failed': "The tool's effectKey, summary or limit function threw.",
  'approval-not-possible':
    'An approval or a confirmation can be required only before a tool runs, and not in a nested run.',
  'policy-error': 'The policy threw.',
  'policy-timeout': 'The policy did not answer within policyTimeoutMs.',
  'policy-invalid-decision': 'The policy returned something that is no decision for this point.',
} as const;

/** The reason codes of Toolgate's own denials. */
export type ReasonCode = keyof typeof EXPLANATIONS;

export function deny(code: ReasonCode): DenyDecision {
  return PolicyDecision.Deny(EXPLANATIONS[code], code);
}

export function explainReasonCode(code: string): string | undefined {
  return Object.hasOwn(EXPLANATIONS, code) ? EXPLANATIONS[code as ReasonCode] : undefined;
}

/** A denial's reason, unless that is only what its code says. */
export function ownWords({ reason, reasonCode }: DenyDecision): string | undefined {
  return reason === explainReasonCode(reasonCode) ? undefined : reason;
}

/** The tool is simply not for this caller, so it is hidden without an exception. */
export function isAboutPrincipal(code: string): boolean {
  return code === 'principal-missing' || code === 'principal-lacks-permission';
}

/** A check failed to decide, so asking again later may go differently. */
export function isPolicyOutage(code: string): boolean {
  return [
    'policy-error',
    'policy-timeout',
    'tool-check-failed',
    'principal-reload-failed',
  ].includes(code);
}

/** Who has to approve a call, and by when. */
export interface ApprovalRequirement {
  /** What an approver must hold. The default is `<the tool's permission>:approve`. */
  readonly permission?: string;
  /** How many different people must approve. The default is 1. */
  readonly quorum?: number;
  /** How long the approval may stay undecided. By default it waits. */
  readonly timeoutMs?: number;
  /** Shown to the approver. */
  readonly reason?: string;
}

/** A refusal. */
export interface DenyDecision {
  readonly type: 'DENY';
  /** For the application and, with `onDenied: 'continue'`, the model. It is not in evidence. */
  readonly reason: string;
  /** A stable code of up to 64 letters, digits and `_.:-`. It is in evidence and HTTP bodies. */
  readonly reasonCode: string;
}

/** What a policy or a rule answers. */
export type PolicyDecision =
  | { readonly type: 'ALLOW' }
  | DenyDecision
  | { readonly type: 'REQUIRE_APPROVAL'; readonly requirement: ApprovalRequirement }
  | { readonly type: 'REQUIRE_CONFIRMATION'; readonly reason?: string }
  | { readonly type: 'REDACT'; readonly result: unknown }
  | { readonly type: 'WITHHOLD' };

/** Makes a `PolicyDecision`. */
export const PolicyDecision = {
  Allow: Object.freeze({ type: 'ALLOW' }) as PolicyDecision,
  Deny: (reason: string, reasonCode = 'policy-denied'): DenyDecision => ({
    type: 'DENY',
    reason,
    reasonCode,
  }),
  /** Suspends the call. At exposure it lets the tool be shown; the call is decided when it is made. */
  RequireApproval: (requirement: ApprovalRequirement = {}): PolicyDecision => ({
    type: 'REQUIRE_APPROVAL',
    requirement,
  }),
  /** Suspends the call until its requester confirms it, before any approval. They see `reason`. */
  RequireConfirmation: ({ reason }: { reason?: string } = {}): PolicyDecision => ({
    type: 'REQUIRE_CONFIRMATION',
    reason,
  }),
  /** At reinjection only: the model gets `result` in place of what the tool returned. */
  Redact: (result: unknown): PolicyDecision => ({ type: 'REDACT', result }),
  /** At reinjection only: the model learns whether the call worked, and nothing more. */
  Withhold: Object.freeze({ type: 'WITHHOLD' }) as PolicyDecision,
};

export function isRequirement(value: unknown): value is ApprovalRequirement {
  if (typeof value !== 'object' || value === null) return false;
  const { permission, quorum, timeoutMs, reason, ...unknown } = value as ApprovalRequirement;
  const isCount = (n: number | undefined) => n === undefined || (Number.isSafeInteger(n) && n > 0);
  return (
    // A misspelt field would otherwise quietly weaken the requirement.
    Object.keys(unknown).length === 0 &&
    (permission === undefined || (typeof permission === 'string' && permission !== '')) &&
    (reason === undefined || typeof reason === 'string') &&
    isCount(quorum) &&
    isCount(timeoutMs) &&
    (timeoutMs ?? 0) < 1e14
  );
}

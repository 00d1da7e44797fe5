import type { ApprovalRequirement } from '../contracts/policy-decision.js';

/** What a call needs from people: the strictest of all that policy, rules and limits ask for. */
export interface Requirement {
  /** Each approver needs all of them. */
  readonly permissions: readonly string[];
  readonly quorum: number;
  readonly timeoutMs?: number;
  readonly reasons: readonly string[];
  /** The cumulative limits that the call would pass. */
  readonly exceededLimits: readonly string[];
}

/** Merges requirements, of which there is at least one, into the strictest. */
export function mergeRequirements(
  requirements: readonly ApprovalRequirement[],
  usualPermission: string,
  exceededLimits: readonly string[],
): Requirement {
  const named = [...new Set(requirements.flatMap(({ permission }) => permission ?? []))].sort();
  const timeouts = requirements.flatMap(({ timeoutMs }) => timeoutMs ?? []);
  return {
    permissions: named.length > 0 ? named : [usualPermission],
    quorum: Math.max(...requirements.map(({ quorum = 1 }) => quorum)),
    timeoutMs: timeouts.length > 0 ? Math.min(...timeouts) : undefined,
    reasons: [...new Set(requirements.flatMap(({ reason }) => reason ?? []))],
    exceededLimits,
  };
}

/** A requirement without its reasons, which may quote a call's input. */
export function recordedTerms({ permissions, quorum, timeoutMs, exceededLimits }: Requirement) {
  return {
    permissions,
    quorum,
    ...(timeoutMs !== undefined && { timeoutMs }),
    ...(exceededLimits.length > 0 && { exceededLimits }),
  };
}

/** Whether an approval that was given on the terms `met`, after `waitedMs`, is good for `needed`. */
export function satisfies(met: Requirement, waitedMs: number, needed: Requirement): boolean {
  return (
    needed.quorum <= met.quorum &&
    needed.permissions.every((permission) => met.permissions.includes(permission)) &&
    needed.exceededLimits.every((limit) => met.exceededLimits.includes(limit)) &&
    waitedMs <= (needed.timeoutMs ?? Infinity)
  );
}

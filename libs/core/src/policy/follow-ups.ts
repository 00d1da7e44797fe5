import type { ToolOptions } from '../declare/tool-options.js';
import type { Requirement } from './requirement.js';

/** What happens while a request waits. Times count from the request. */
export interface FollowUps {
  /** In ascending order. */
  readonly remindAfterMs?: readonly number[];
  /** From then on, people who have all of `permissions` may decide too. The first is the new one. */
  readonly escalation?: { readonly afterMs: number; readonly permissions: readonly string[] };
}

/**
 * A tool's follow-ups, for one request. An escalation stands in for one permission, so whatever
 * else policy, rules and limits demand of an approver is still demanded.
 */
export function followUpsFor(
  { remindAfterMs, escalate }: Pick<ToolOptions<unknown>, 'remindAfterMs' | 'escalate'>,
  usualPermission: string,
  { permissions }: Requirement,
): FollowUps {
  const from = escalate?.from ?? usualPermission;
  const others = permissions.filter((each) => each !== from && each !== escalate?.to);
  return {
    remindAfterMs: remindAfterMs?.toSorted((a, b) => a - b),
    escalation:
      escalate && permissions.includes(from)
        ? { afterMs: escalate.afterMs, permissions: [escalate.to, ...others] }
        : undefined,
  };
}

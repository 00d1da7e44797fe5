import type { Principal } from '../../contracts/principal.js';
import type { ToolLimit } from '../../declare/tool-options.js';
import type { Tool } from '../../declare/tool.js';
import { sharesOf, type LimitShare } from '../../policy/limits.js';
import type { ReplayContext } from './context.js';
import type { Release } from './ledger.js';

type Requester = Pick<Principal, 'id' | 'tenantId'> | undefined;

/** The calls that may share a limit with this one, as far as that is known without its input. */
function scopeOf(tool: Tool, { name, per }: ToolLimit<unknown>, who: Requester): string {
  return JSON.stringify([tool.name, name, who?.tenantId, per === 'principal' && who?.id]);
}

/** Counts a call that ran, and whose input cannot be had. A limit on calls is still exact. */
export function useBlindly(
  context: ReplayContext,
  tool: Tool,
  who: Requester,
  at: number,
): Release {
  const { ledger, keyring, limitsOf } = context;
  const countable = limitsOf(tool).flatMap((limit) => {
    if (!limit.amount && typeof limit.per === 'string')
      return { name: limit.name, per: limit.per, windowMs: limit.windowMs, max: Infinity };
    ledger.unknownUse.set(scopeOf(tool, limit, who), at, at);
    return [];
  });
  const principal = who && { ...who, permissions: [] };
  const call = { tool, principal, attributes: {}, input: undefined };
  return ledger.take(sharesOf(call, keyring, at, countable), at);
}

/** Whether more of a limit may have been used than the ledger says. */
export function mayBeFuller(
  { ledger }: ReplayContext,
  tool: Tool,
  { limit, share }: LimitShare,
  who: Requester,
  at: number,
): boolean {
  const usedAt = ledger.unknownUse.get(scopeOf(tool, limit, who), at);
  return share.max !== null && usedAt !== undefined && usedAt > share.since;
}

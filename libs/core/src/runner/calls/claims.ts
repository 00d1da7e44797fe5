import { identityOf } from '../../contracts/principal.js';
import type { EffectClaim } from '../../state/entries.js';
import type { ReasonCode } from '../../contracts/reason-codes.js';
import type { ActiveRun } from '../active-run.js';
import type { Share } from '../../contracts/store-records.js';
import type { ToolLimit } from '../../declare/tool-options.js';
import { canonical } from '../../shared/values/canonical.js';
import type { PreparedCall } from './verdict.js';

/** Amounts are counted in millionths, so that 0.1 and 0.2 add up to exactly 0.3. */
const UNITS = 1e6;

/** Denies a call from deep inside its judgement, such as for an amount that cannot be counted. */
export class CallDenied extends Error {
  constructor(readonly reasonCode: ReasonCode) {
    super(reasonCode);
  }
}

export interface LimitClaim {
  readonly limit: ToolLimit<unknown>;
  readonly share: Share;
}

function keyText(key: unknown): string {
  if ((typeof key === 'string' && key !== '') || Number.isFinite(key)) return String(key);
  throw new CallDenied('key-invalid');
}

/** The effect that a call would make, if its tool names effects. */
export function effectClaim(
  { engine, principal }: ActiveRun,
  { tool, input, pinned }: PreparedCall,
): EffectClaim | undefined {
  if (!tool.options.effectKey) return undefined;
  const scoped = [principal?.tenantId ?? null, tool.name, keyText(tool.options.effectKey(input))];
  const key = engine.keyring.digest('effect', JSON.stringify(scoped));
  return {
    key,
    fingerprint: engine.keyring.digest(
      'effect-call',
      key + identityOf(principal) + canonical(pinned.input),
    ),
  };
}

/** A call's share of each of its tool's cumulative limits. */
export function limitClaims(
  { engine, principal }: ActiveRun,
  { tool, input }: PreparedCall,
): LimitClaim[] {
  const now = Date.now();
  return (tool.options.limits ?? []).map((limit) => {
    const amount: unknown = limit.amount ? limit.amount(input) : 1;
    if (typeof amount !== 'number' || !Number.isFinite(amount * UNITS) || amount < 0) {
      throw new CallDenied('limit-amount-invalid');
    }
    const { per } = limit;
    const subject =
      typeof per === 'function'
        ? keyText(per(input, principal))
        : per === 'principal'
          ? principal?.id
          : null;
    const scoped = [principal?.tenantId ?? null, tool.name, limit.name, subject];
    const share = {
      key: engine.keyring.digest('limit', JSON.stringify(scoped)),
      amount: amount > 0 ? Math.max(1, Math.round(amount * UNITS)) : 0,
      max: Math.round(limit.max * UNITS),
      since: now - limit.windowMs,
      expiresAt: now + limit.windowMs,
    };
    return { limit, share };
  });
}

/** What the earlier calls of a batch would take, before any of them has. */
export class BatchLedger {
  readonly effects = new Set<string>();
  private readonly amounts = new Map<string, number>();

  readonly hasFullLimits: boolean;

  /** Treats limits as full, after the store has refused a share of them. */
  constructor(fullLimits: readonly string[] = []) {
    this.hasFullLimits = fullLimits.length > 0;
    for (const key of fullLimits) this.amounts.set(key, Infinity);
  }

  add(claims: readonly LimitClaim[], effect: EffectClaim | undefined): void {
    if (effect) this.effects.add(effect.key);
    for (const { share } of claims)
      this.amounts.set(share.key, (this.amounts.get(share.key) ?? 0) + share.amount);
  }

  /** The limits that a call would pass. This is a forecast: only a commit takes a share. */
  async exceeded(
    run: ActiveRun,
    holder: string,
    claims: readonly LimitClaim[],
  ): Promise<LimitClaim[]> {
    const exceeded: LimitClaim[] = [];
    for (const claim of claims) {
      const { key, since, amount, max } = claim.share;
      const taken = await run.engine.store.sumShares(key, since, holder);
      if (taken + (this.amounts.get(key) ?? 0) + amount > max!) exceeded.push(claim);
    }
    return exceeded;
  }
}

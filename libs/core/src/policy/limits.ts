import { identityOf, type Caller } from '../contracts/principal.js';
import type { ReasonCode } from '../contracts/reason-codes.js';
import type { Share } from '../contracts/store-records.js';
import type { ToolLimit } from '../declare/tool-options.js';
import type { Tool } from '../declare/tool.js';
import type { Keyring } from '../shared/crypto/keyring.js';
import { canonical } from '../shared/values/canonical.js';
import type { PinnedCall } from './pinned-call.js';

/** Amounts are counted in millionths, so that 0.1 and 0.2 add up to exactly 0.3. */
export const UNITS = 1e6;

/** Denies a call while its facts are gathered, such as for an amount that cannot be counted. */
export class CallDenied extends Error {
  constructor(readonly reasonCode: ReasonCode) {
    super(reasonCode);
  }
}

/** A valid call, and who makes it. */
export interface CountedCall extends Caller {
  readonly tool: Tool;
  readonly input: unknown;
  readonly pinned: PinnedCall;
}

/** A write's effect key, as the store knows it. */
export interface EffectKey {
  readonly key: string;
  /** Tells whether a later call with this key has the same requester and input. */
  readonly fingerprint: string;
}

/** A call's share of one limit. */
export interface LimitShare {
  readonly limit: ToolLimit<unknown>;
  readonly share: Share;
}

function keyText(key: unknown): string {
  if ((typeof key === 'string' && key !== '') || Number.isFinite(key)) return String(key);
  throw new CallDenied('key-invalid');
}

/** The effect that a call would make, if its tool names effects. */
export function effectKeyOf(
  { tool, principal, input, pinned }: CountedCall,
  keyring: Keyring,
): EffectKey | undefined {
  if (!tool.options.effectKey) return undefined;
  const scoped = [
    principal?.tenantId ?? null,
    tool.lineage.storedAs,
    keyText(tool.options.effectKey(input)),
  ];
  const key = keyring.digest('effect', JSON.stringify(scoped));
  const call = key + identityOf(principal) + canonical(pinned.input);
  return { key, fingerprint: keyring.digest('effect-call', call) };
}

/** What the store counts one subject's use of a limit under. */
export function limitKey(
  keyring: Keyring,
  tenantId: string | undefined,
  tool: string,
  limit: string,
  subject: string | null | undefined,
): string {
  return keyring.digest('limit', JSON.stringify([tenantId ?? null, tool, limit, subject]));
}

/** A call's share of each of its tool's cumulative limits. */
export function sharesOf(
  { tool, principal, attributes, input }: Omit<CountedCall, 'pinned'>,
  keyring: Keyring,
  now: number,
  limits = tool.options.limits ?? [],
): LimitShare[] {
  return limits.map((limit) => {
    const amount: unknown = limit.amount ? limit.amount(input) : 1;
    if (typeof amount !== 'number' || !Number.isFinite(amount * UNITS) || amount < 0) {
      throw new CallDenied('limit-amount-invalid');
    }
    const max = typeof limit.max === 'function' ? limit.max({ principal, attributes }) : limit.max;
    if (typeof max !== 'number' || !(max >= 0)) throw new CallDenied('limit-max-invalid');
    const { per } = limit;
    const subject =
      typeof per === 'function'
        ? keyText(per(input, principal))
        : per === 'principal'
          ? principal?.id
          : null;
    const share = {
      key: limitKey(keyring, principal?.tenantId, tool.lineage.storedAs, limit.name, subject),
      amount: amount > 0 ? Math.max(1, Math.round(amount * UNITS)) : 0,
      max: Number.isFinite(max * UNITS) ? Math.round(max * UNITS) : null,
      since: now - limit.windowMs,
      expiresAt: now + limit.windowMs,
    };
    return { limit, share };
  });
}

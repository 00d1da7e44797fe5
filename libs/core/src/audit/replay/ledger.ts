import type { LimitShare } from '../../policy/limits.js';

/** A map that forgets each entry a fixed time after it was set. Times must not go back. */
class Expiring<T> {
  private readonly entries = new Map<string, { at: number; value: T }>();
  private sweepAt = 1024;

  constructor(private readonly lifeMs: number) {}

  get(key: string, now: number): T | undefined {
    const entry = this.entries.get(key);
    return entry && entry.at > now - this.lifeMs ? entry.value : undefined;
  }

  set(key: string, value: T, at: number): void {
    this.entries.set(key, { at, value });
    if (this.entries.size < this.sweepAt) return;
    for (const [old, entry] of this.entries)
      if (entry.at <= at - this.lifeMs) this.entries.delete(old);
    this.sweepAt = 2 * this.entries.size + 1024;
  }
}

/** The shares of one limit's key, oldest first, from position `first` on. */
interface Window {
  shares: { readonly at: number; amount: bigint }[];
  first: number;
  total: bigint;
}

/** Gives a call's shares back. */
export type Release = () => void;

/**
 * What the store would hold had the candidate decided. It keeps only what is within a window, and
 * of effects and writes only those that differ from what happened.
 */
export class Ledger {
  /** By effect key: whether the effect is made. */
  readonly effects: Expiring<boolean>;
  /** By idempotency key: writes that were made, and would not be. */
  readonly unmade: Expiring<true>;
  /** By repeat key: the idempotency key of a write that was not made, and would be. */
  readonly extra: Expiring<string>;
  /** By a limit's scope: when it was last used by an amount that is not known. */
  readonly unknownUse: Expiring<number>;
  private readonly windows: Expiring<Window>;

  constructor(longestWindowMs: number, repeatWindowMs: number) {
    const lifeMs = Math.max(longestWindowMs, repeatWindowMs);
    this.windows = new Expiring(longestWindowMs);
    this.unknownUse = new Expiring(longestWindowMs);
    this.effects = new Expiring(lifeMs);
    this.unmade = new Expiring(lifeMs);
    this.extra = new Expiring(repeatWindowMs);
  }

  /** What has been taken of a limit after `since`. */
  taken(key: string, since: number, now: number): number {
    const window = this.windows.get(key, now);
    return window ? Number(expire(window, since).total) : 0;
  }

  take(taken: readonly LimitShare[], at: number): Release {
    const held = taken.map(({ limit, share: { key, amount } }) => {
      const window = this.windows.get(key, at) ?? { shares: [], first: 0, total: 0n };
      const share = { at, amount: BigInt(amount) };
      expire(window, at - limit.windowMs).shares.push(share);
      window.total += share.amount;
      this.windows.set(key, window, at);
      return { window, share };
    });
    return () => held.forEach(({ window, share }) => drop(window, share));
  }
}

function drop(window: Window, share: Window['shares'][number]): void {
  window.total -= share.amount;
  share.amount = 0n;
}

function expire(window: Window, since: number): Window {
  for (let share; (share = window.shares[window.first]) && share.at <= since; window.first++)
    drop(window, share);
  if (2 * window.first > window.shares.length) {
    window.shares = window.shares.slice(window.first);
    window.first = 0;
  }
  return window;
}

import { setTimeout as sleep } from 'node:timers/promises';
import type { PauseRecord } from '../contracts/store-controls.js';
import type { Store } from '../contracts/store.js';
import { pausedAmong, type Writes } from '../policy/pauses.js';
import { StoreException } from '../shared/errors/store-exceptions.js';

/*
 * The store refuses the intent of a paused write. But a pause can land while an intent is on its
 * way, unseen by its statement, or between the intent and the call of the tool. No lock could span
 * that, so time does:
 *
 * - A tool is called only within `WINDOW_MS` of sending its intent, and `pause` returns only that
 *   long after it has landed. An intent that missed the pause was sent before it landed.
 * - A write that is slower than that needs a permit. Its process first stores how long the permit
 *   will last, and then reads the pauses; `pause` does the same two in the other order. So either
 *   the process sees the pause, or `pause` waits for the permit to end.
 */
const WINDOW_MS = 250;
/** For the instructions between the last check and the tool's first, and for clocks that differ. */
const MARGIN_MS = 100;
const MIN_PERMIT_MS = 500;
const MAX_PERMIT_MS = 60_000;
const MAX_RENEWALS = 5;

/** Times are those of `performance.now()`. */
interface Permit {
  readonly askedAt: number;
  readonly until: number;
  readonly pauses: readonly PauseRecord[];
}

/** A write whose intent the store has taken. */
export interface Starting extends Writes {
  /** `performance.now()` from before the intent was sent. */
  readonly sentAt: number;
}

/** Says whether a write may start at this very moment. A process's slow writes share one permit. */
export class StartPermits {
  private permit?: Permit;
  private renewing?: Promise<Permit>;
  private lastRenewalMs = 0;

  constructor(private readonly store: Store) {}

  /** The answer holds only until the next `await`. */
  allows(write: Starting): boolean {
    const now = performance.now();
    const permit = this.permit;
    if (now - write.sentAt < WINDOW_MS) return true;
    return !!permit && now < permit.until && pausedAmong(permit.pauses, write).length === 0;
  }

  /** Gets a permit, and gives those of the write's tools that are paused. */
  async renew(write: Starting, earlierTries: number): Promise<string[]> {
    if (earlierTries >= MAX_RENEWALS)
      throw new StoreException('The store is too slow to start a write in time.');
    const { askedAt, pauses } = await (this.renewing ??= this.ask());
    // An earlier look may show a pause that was lifted before this intent.
    return askedAt > write.sentAt ? pausedAmong(pauses, write) : [];
  }

  private async ask(): Promise<Permit> {
    const { store } = this;
    const askedAt = performance.now();
    const forMs = Math.ceil(Math.min(MIN_PERMIT_MS + 3 * this.lastRenewalMs, MAX_PERMIT_MS));
    try {
      await store.extendStartHorizon(store.now() + forMs);
      const pauses = await store.listPauses();
      this.lastRenewalMs = performance.now() - askedAt;
      return (this.permit = { askedAt, until: askedAt + forMs, pauses });
    } finally {
      this.renewing = undefined;
    }
  }
}

/** Call it once a pause has landed. It resolves when no write that missed the pause can still start. */
export async function outlastPermits(store: Store): Promise<void> {
  const left = (await store.readStartHorizon()) - store.now();
  await sleep(Math.min(Math.max(left, WINDOW_MS), MAX_PERMIT_MS) + MARGIN_MS);
}

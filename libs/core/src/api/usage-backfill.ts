import type { Store } from '../contracts/store.js';
import { earlierUsage } from '../journal/earlier-usage.js';
import type { Keyring } from '../shared/crypto/keyring.js';

/** Counts the usage of the runs that release 0.1 stored. It has to be done before they are pruned. */
export class UsageBackfill {
  private counting?: Promise<void>;

  constructor(
    private readonly source: { readonly store: Store; readonly keyring: Keyring },
    /** False once the process is shutting down. */
    readonly keepGoing: () => boolean,
  ) {}

  /** Callers share a pass that is under way. */
  countAll(): Promise<void> {
    return (this.counting ??= this.count().finally(() => (this.counting = undefined)));
  }

  async count(owner?: string): Promise<void> {
    const { store, keyring } = this.source;
    await store.countEarlierRuns?.(
      (stored, afterVersion) => earlierUsage(keyring, stored, afterVersion),
      { owner, keepGoing: this.keepGoing },
    );
  }
}

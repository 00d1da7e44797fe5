import type { Keyring } from '../shared/crypto/keyring.js';
import type { Journals } from '../journal/journals.js';
import type { PolicyGuard } from '../policy/policy-guard.js';
import type { SharedOptions } from '../registry/options.js';
import type { Registry } from '../registry/registry.js';
import type { Settings } from '../registry/settings.js';
import type { Store } from '../contracts/store.js';
import type { ToolgateLogger } from '../shared/logger.js';
import type { TaskSet } from '../shared/task-set.js';

/** Everything that runs share. */
export interface Engine {
  readonly options: SharedOptions;
  readonly settings: Settings;
  readonly registry: Registry;
  readonly guard: PolicyGuard;
  readonly store: Store;
  readonly keyring: Keyring;
  readonly journals: Journals;
  readonly logger: ToolgateLogger;
  /** A run without a principal is nobody's, so it gets no conversation and no cache. */
  readonly identifiesCallers: boolean;
  /** Work that outlives its run, such as a write that is past its deadline. */
  readonly stragglers: TaskSet;
  /** Runs about which this process knows more than the store does, until that is recorded. */
  readonly unrecorded: Map<string, Promise<void>>;
}

/** Drops what is past its retention, and gives the number of runs pruned. */
export function prune({ store, settings }: Engine): Promise<number> {
  const now = Date.now();
  return store.prune(now - settings.retentionMs, now);
}

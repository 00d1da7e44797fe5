import type { Keyring } from '../crypto/keyring.js';
import type { Settings } from '../setup/settings.js';
import type { RunRecord } from '../store/records.js';
import type { Store } from '../store/store.js';
import type { LifecycleEvent } from './lifecycle-event.js';

/** What journals need from the engine. */
export interface JournalContext {
  readonly store: Store;
  readonly keyring: Keyring;
  readonly settings: Settings;
  readonly policyVersion: string;
  /** Never throws. */
  publish(event: LifecycleEvent): void;
  /** Told of each row that is committed. Never throws. */
  committed(run: RunRecord): void;
}

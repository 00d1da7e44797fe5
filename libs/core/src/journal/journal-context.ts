import type { Keyring } from '../shared/crypto/keyring.js';
import type { RunRecord } from '../contracts/store-records.js';
import type { Settings } from '../contracts/settings.js';
import type { Store } from '../contracts/store.js';
import type { LifecycleEventType } from '../contracts/lifecycle-event.js';
import type { CommitEvents } from './events.js';

/** What journals need from the running application. */
export interface JournalContext {
  readonly store: Store;
  readonly keyring: Keyring;
  readonly settings: Pick<Settings, 'leaseMs' | 'repeatWindowMs' | 'retentionMs'>;
  readonly policyVersion: string;
  /** Never throws. A promise resolves once this process's listeners have been called. */
  publish(events: CommitEvents): Promise<unknown> | undefined;
  /** False if it is known that no process listens for this type. */
  mayBeHeard(type: LifecycleEventType): boolean;
  /** Told of each row that is committed. Never throws. */
  committed(run: RunRecord): void;
}

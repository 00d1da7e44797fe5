import type { Keyring } from '../shared/crypto/keyring.js';
import type { RunRecord } from '../contracts/store-records.js';
import type { Settings } from '../contracts/settings.js';
import type { Store } from '../contracts/store.js';
import type { Audience } from './events.js';

/** What journals need from the running application. */
export interface JournalContext {
  readonly store: Store;
  readonly keyring: Keyring;
  readonly settings: Pick<Settings, 'leaseMs' | 'repeatWindowMs' | 'retentionMs'>;
  readonly policyVersion: string;
  readonly audience: Audience;
  /** Told of each row that is committed. Never throws. */
  committed(run: RunRecord): void;
}

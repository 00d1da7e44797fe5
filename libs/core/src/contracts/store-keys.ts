import type { CheckpointRecord, RunRecord } from './store-records.js';

/** What takes the place of each thing that an earlier secret made. Nothing leaves it as it is. */
export interface Rekeying {
  mac(run: RunRecord): string | undefined;
  checkpoint(checkpoint: CheckpointRecord): string | undefined;
  sealed(sealed: Uint8Array): Uint8Array | undefined;
}

/** The part of a store that revoking a secret needs. */
export interface KeyStore {
  /**
   * Goes through the row of every run, then every sealed value in any table, then every checkpoint,
   * in short transactions. It replaces only what has not changed since it was read, and looks again
   * at a row that has. It rejects if the store is closed before it is through.
   */
  rekey(rekeying: Rekeying): Promise<void>;
  /** Atomically and durably removes some settings, and stores one. */
  replaceSettings(names: readonly string[], name: string, value: string): Promise<void>;
}

import type { RunRecord } from './store-records.js';

// The part of a store that operators act through: pauses, and the runs that need a person.

/** What a pause covers, and who may lift it. No two stored pauses agree in all three. */
export interface PauseKey {
  /** Null covers every tenant, and runs without one. */
  readonly tenantId: string | null;
  /** The name that the tool is stored as. Null covers every write. */
  readonly tool: string | null;
  /** One of the tenant's own operators set it. */
  readonly byTenant: boolean;
}

/** A pause that is in force. */
export interface PauseRecord extends PauseKey {
  /** The run whose evidence records it. */
  readonly runId: string;
  readonly pausedBy: string;
  readonly pausedAt: number;
  /** The encrypted reason. */
  readonly sealed: Uint8Array;
}

/** A mark on a run, by which it is found again without looking at other runs. */
export type RunFlag = 'conflict' | 'unknown-outcome' | 'stopped' | 'paused';

/** Changes that land with a commit. */
export interface ControlChanges {
  /**
   * Tools, by the names that they are stored as. Refuses the commit if a pause covers one of them
   * for the run's tenant. It must see every pause that had landed when the commit was sent.
   */
  readonly unlessPaused?: readonly string[];
  /** Changes nothing if its key is taken. */
  readonly addPause?: PauseRecord;
  readonly removePauses?: readonly PauseKey[];
  /** Applied in order. A flag that is already so is left alone. */
  readonly setFlags?: readonly { readonly flag: RunFlag; readonly raised: boolean }[];
}

/** Selects one tenant's runs, by descending id. */
export interface AttentionQuery {
  /** Null matches only null. */
  readonly tenantId: string | null;
  /** Runs with this flag. `unknown-outcome` also gives every run whose status is `unknown`. */
  readonly flag?: RunFlag;
  /** In place of a flag: `running`, `ready`, `pending` and `paused` runs that were due by this time. */
  readonly dueBy?: number;
  readonly beforeId?: string;
  readonly limit: number;
}

/** A store's methods for pauses and flags. */
export interface ControlStore {
  /** Every pause, or those that cover some of this tenant's writes. The oldest comes first. */
  listPauses(tenantId?: string | null): Promise<PauseRecord[]>;
  /** Durably moves the start horizon to this time, unless it is later already. */
  extendStartHorizon(until: number): Promise<void>;
  /** The time until which some process may start writes without looking at the pauses again, or 0. */
  readStartHorizon(): Promise<number>;
  /** Makes the runs that are flagged `paused` due at this time: all of them, or one tenant's. */
  wakePaused(wakeAt: number, tenantId?: string): Promise<void>;

  /** Its cost must not grow with the number of runs that have ended. */
  listAttention(query: AttentionQuery): Promise<RunRecord[]>;
  /** Raises a flag without a commit, if the run is still at this version. */
  raiseFlag(run: Pick<RunRecord, 'id' | 'version'>, flag: RunFlag): Promise<void>;
}

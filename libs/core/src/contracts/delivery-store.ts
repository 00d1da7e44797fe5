/** An event that a commit hands to each listener of its type. */
export interface EventRecord {
  /** Within a run, ids sort in the order of the events. */
  readonly id: string;
  readonly type: string;
  readonly sealed: Uint8Array;
  /** When any process may take it. Until then it is left to the one that committed it. */
  readonly dueAt: number;
}

/** A listener, as the store knows it. */
export interface ListenerRecord {
  readonly name: string;
  /** A short digest of the name. */
  readonly key: string;
  readonly types: readonly string[];
}

/** One event on its way to one listener. The row goes once the listener has had it. */
export interface DeliveryRecord {
  /** `<the event's id>_<the listener's key>`. */
  readonly id: string;
  readonly eventId: string;
  readonly runId: string;
  readonly tenantId: string | null;
  readonly listener: string;
  readonly type: string;
  readonly createdAt: number;
  /** Those that have started. */
  readonly attempts: number;
  /** The time of the next attempt, or the end of the lease of this one. Null: it was given up. */
  readonly dueAt: number | null;
  /** The name of the latest attempt's error. */
  readonly error: string | null;
}

/** Where a delivery stands. */
export type DeliveryProgress = Pick<DeliveryRecord, 'attempts' | 'dueAt' | 'error'>;

/** Selects deliveries, by ascending id. */
export interface UndeliveredQuery {
  /** Null matches only null. */
  readonly tenantId: string | null;
  /** Besides those given up: those from before this time, if their listener was not seen since. */
  readonly unheardSince: number;
  readonly afterId?: string;
  readonly limit: number;
}

/**
 * The part of a store that keeps events until their listeners have had them. A listener's queue in
 * a run is its deliveries of the given `types` that were not given up, by ascending id.
 */
export interface DeliveryStore {
  /**
   * Durably records that a process has this listener `now`. Its other types that no process has had
   * since `staleBefore` are dropped, with their deliveries.
   */
  saveListener(listener: ListenerRecord, now: number, staleBefore: number): Promise<void>;
  /** Later events are not kept for it. Its deliveries stay. */
  removeListener(name: string): Promise<void>;

  /** The runs in which the first of the listener's queue is due, longest overdue first. */
  dueRuns(listener: ListenerRecord, now: number, limit: number): Promise<string[]>;
  /** The first two of the listener's queue in a run. */
  next(
    listener: ListenerRecord,
    runId: string,
  ): Promise<(DeliveryRecord & { readonly sealed: Uint8Array })[]>;
  /** Changes a delivery if its `attempts` and `dueAt` are still these, and says whether it did. */
  move(delivery: DeliveryRecord, to: DeliveryProgress): Promise<boolean>;
  remove(id: string): Promise<void>;

  find(id: string): Promise<DeliveryRecord | undefined>;
  /** Some of a listener's deliveries, in any state. */
  findOf(listener: string, limit: number): Promise<DeliveryRecord[]>;
  listUndelivered(query: UndeliveredQuery): Promise<DeliveryRecord[]>;
}

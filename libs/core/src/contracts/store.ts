import type { ToolgateLogger } from '../shared/logger.js';
import type { DeliveryStore, EventRecord } from './delivery-store.js';
import type { ControlChanges, ControlStore } from './store-controls.js';
import type {
  CheckpointRecord,
  ConversationRecord,
  EffectRecord,
  InboxRecord,
  RunRecord,
  RunStatus,
  Share,
  StoredRun,
  WriteRecord,
} from './store-records.js';
import type { KeyStore } from './store-keys.js';
import type { UsageRecord, UsageStore } from './store-usage.js';

/** Changes outside the journal that land with a commit, or not at all. */
export interface CommitChanges extends ControlChanges {
  readonly openApprovals?: readonly InboxRecord[];
  /** Approval ids. Applied after `openApprovals`. */
  readonly closeApprovals?: readonly string[];
  /** Refuses the commit if the key exists. */
  readonly reserveEffect?: Pick<EffectRecord, 'key' | 'owner' | 'fingerprint'>;
  /** Marks effects done. One that was released is inserted again; one that is done is left alone. */
  readonly completeEffects?: readonly Omit<EffectRecord, 'done'>[];
  /** Keys to delete, unless they are done. */
  readonly releaseEffects?: readonly string[];
  /** Inserted to count until further notice. Refuses the commit if any of their places is taken. */
  readonly addWrites?: readonly Omit<WriteRecord, 'countsUntil'>[];
  /**
   * Sets `countsUntil`. A row that is missing is inserted, and another holder's is left alone.
   * None of them may be in `addWrites`.
   */
  readonly endWrites?: readonly WriteRecord[];
  /**
   * Replaces the holder's shares, dated `run.updatedAt`. Refuses the commit if any of them, with
   * what other holders have taken, would pass its `max`.
   */
  readonly takeShares?: { readonly holder: string; readonly shares: readonly Share[] };
  /** Holders whose shares are given back. Applied before `takeShares`. */
  readonly releaseShares?: readonly string[];
  /** Added to the totals. It must not make commits of different runs wait for each other. */
  readonly addUsage?: readonly UsageRecord[];
  /** Each becomes a delivery, dated `run.updatedAt`, for every listener that the store has for its type. */
  readonly addEvents?: readonly EventRecord[];
  /** The ids of deliveries that become due at `run.updatedAt`, with no attempts and no error. */
  readonly retryDeliveries?: readonly string[];
  /** Deliveries that are given up: they are no longer due, and have this error. */
  readonly failDeliveries?: readonly { readonly id: string; readonly error: string }[];
  /** The ids of deliveries to delete. */
  readonly discardDeliveries?: readonly string[];
  /** Inserted or replaced, and dated `run.updatedAt`. */
  readonly saveConversation?: Omit<ConversationRecord, 'savedAt'> & {
    /** It is only replaced, so that an exchange which was deleted stays deleted. */
    readonly onlyIfPresent?: boolean;
    /** Its run has stopped without ending, so it is not pruned until that run has ended. */
    readonly waits?: boolean;
    /** The sequences of other exchanges to delete. */
    readonly dropped?: readonly number[];
  };
}

/** One atomic step of a run: its new row, a journal record and whatever goes with them. */
export interface Commit extends CommitChanges {
  /** Version 1 creates the run. Any other replaces the row only if it is at the version before. */
  readonly run: RunRecord;
  /**
   * The `mac` of the row that is replaced; the commit is stale if it is another. A database that
   * has lost its last commits can reach the same version twice.
   */
  readonly replaces?: string;
  readonly sealed: Uint8Array;
  readonly evidence: string;
  /** The commit must be on disk, not just handed to the operating system, when it resolves. */
  readonly durable: boolean;
  /** The run goes on under a lease that is still fresh, so the stored `wakeAt` may be left as it is. */
  readonly keepsLease?: boolean;
  /** For taking over a lease: the commit is stale unless the stored `wakeAt` is at or before this. */
  readonly leaseExpiredBy?: number;
  /**
   * Names the setting that revokes the sender's secret. If that exists, a commit that creates the
   * run or changes its status rejects with an `IntegrityException`. Any other may too.
   */
  readonly unlessSetting?: string;
  /** The types of the events that were left out of `addEvents`. Refuses the commit if any has a listener. */
  readonly unlessHeard?: readonly string[];
  /** The run has stopped, having called these tools. `listRuns` finds it by them from now on. */
  readonly listUnder?: readonly string[];
  /** The run leaves a status in which it was listed. Applied before `listUnder`. */
  readonly unlist?: boolean;
}

/** Why a commit changed nothing. When several apply, the first one listed here is given. */
export type CommitRefusal =
  | { readonly reason: 'stale' }
  | { readonly reason: 'request-taken' | 'conversation-taken'; readonly runId: string }
  | { readonly reason: 'paused'; readonly tools: readonly string[] }
  | { readonly reason: 'effect-taken' }
  | { readonly reason: 'write-taken' }
  | { readonly reason: 'heard' }
  | { readonly reason: 'limit-exceeded'; readonly keys: readonly string[] };

/** Selects pending approvals, by ascending id. */
export interface InboxQuery {
  /** Null matches only null. */
  readonly tenantId: string | null;
  /** The row's permission is one of these. */
  readonly permissions: readonly string[];
  /** Leaves out what this principal requested. */
  readonly exceptRequester?: string;
  /** Leaves out what has expired by this time. */
  readonly now: number;
  readonly afterId?: string;
  readonly limit: number;
}

/** Selects runs, by descending id. Its cost must not grow with the number of runs stored. */
export interface RunQuery {
  /** Null matches only null. */
  readonly tenantId: string | null;
  readonly status?: RunStatus;
  readonly owner?: string;
  /** Runs of any of these. */
  readonly operations?: readonly string[];
  /** Runs that called any of these. Others may be given too, if the store cannot tell yet. */
  readonly tools?: readonly string[];
  readonly fromId?: string;
  /** Only runs with an unsettled write: `unknown`, or `cancelled` with no `endedAt`. */
  readonly unsettled?: boolean;
  readonly beforeId?: string;
  readonly limit: number;
}

/** Selects runs whose `wakeAt` is at or before `now`, longest overdue first. */
export interface DueQuery {
  /** Without it, runs of any operation. */
  readonly operations?: readonly string[];
  /** The ids of runs to leave out. There may be thousands. */
  readonly except?: readonly string[];
  readonly now: number;
  readonly limit: number;
}

/** Selects an owner's conversations: the one saved last comes first, and ties go by ascending key. */
export interface ConversationQuery {
  readonly owner: string;
  /** The last row of the page before. */
  readonly after?: { readonly savedAt: number; readonly key: string };
  readonly limit: number;
}

/** Selects runs for an evidence export. */
export interface EvidenceQuery {
  readonly runIds?: readonly string[];
  /** Null matches only null; undefined matches any. */
  readonly tenantId?: string | null;
  /** Runs last changed at or after this time. */
  readonly from?: number;
  /** Runs created before this time. */
  readonly to?: number;
}

/** A run's row and the evidence of all its journal records joined, read in one snapshot. */
export interface RunEvidence {
  readonly run: RunRecord;
  readonly evidence: string;
}

/**
 * The seam between the run loop and a database. It holds no keys and reads no sealed data.
 * Every method rejects with a `StoreException` when the database fails.
 */
export interface Store extends ControlStore, KeyStore, UsageStore {
  /** False if the data is lost with the process. */
  readonly persistent: boolean;
  readonly deliveries: DeliveryStore;

  /** Connects and migrates. Safe to repeat, and to race from several processes. */
  open(): Promise<void>;
  /** Waits for commits in flight, then releases what the store itself opened. */
  close(): Promise<void>;

  /**
   * The database's time in epoch milliseconds, which every replica agrees on. It is cheap, and
   * works once the store has been opened.
   */
  now(): number;

  /**
   * Resolves to nothing if the commit landed. After a `StoreException` the same commit may be sent
   * again: it lands at most once, and is `stale` if an earlier try has landed.
   */
  commit(commit: Commit): Promise<CommitRefusal | undefined>;
  /** Moves `wakeAt` if the run still has this fence and status, and says whether it did. */
  setWakeAt(
    run: Pick<RunRecord, 'id' | 'fence' | 'status'>,
    wakeAt: number | null,
  ): Promise<boolean>;

  findRun(id: string): Promise<RunRecord | undefined>;
  /** The row and every journal record of the run, from one snapshot. */
  loadRun(id: string): Promise<StoredRun | undefined>;
  listRuns(query: RunQuery): Promise<RunRecord[]>;
  /**
   * Lists the runs that an earlier release stored, in short transactions and for as long as
   * `keepGoing` holds. Says whether it should be called again later.
   */
  listEarlierRuns(
    toolsOf: (run: RunEvidence) => readonly string[],
    keepGoing: () => boolean,
  ): Promise<boolean>;
  dueRuns(query: DueQuery): Promise<RunRecord[]>;
  listInbox(query: InboxQuery): Promise<InboxRecord[]>;
  findEffect(key: string): Promise<EffectRecord | undefined>;
  /**
   * From one snapshot: the key's writes that still count at `now`, by position, and one more than
   * the highest position of any of its writes, or 0.
   */
  findWrites(key: string, now: number): Promise<{ counting: WriteRecord[]; nextPosition: number }>;
  /** The last `limit` exchanges whose sequence is below `before`, oldest first. */
  findConversation(
    key: string,
    range: { before?: number; limit: number },
  ): Promise<ConversationRecord[]>;
  listConversations(query: ConversationQuery): Promise<{ key: string; savedAt: number }[]>;
  /** Durably deletes every exchange. */
  deleteConversation(key: string): Promise<void>;
  /** What holders other than this one have taken of a limit after `since`. */
  sumShares(key: string, since: number, exceptHolder: string): Promise<number>;

  /**
   * Drops the sealed journal and the `conversationKey` of runs that ended before `before`,
   * exchanges saved before it whose run has ended, shares that have expired by `now`, and writes that stopped counting
   * a day before `now`. Drops deliveries from before `before` that were given up or whose listener
   * was not seen for a day, and listeners not seen for 30 days. Evidence, rows and effects stay. Works in short transactions. Returns the
   * number of runs pruned.
   */
  prune(before: number, now: number): Promise<number>;
  /**
   * Prunes the owners' ended runs with all their deliveries, deletes their conversations and drops their effects' results.
   * Returns the number of runs pruned, and the ids of those left because they have not ended.
   */
  erase(...owners: string[]): Promise<{ erased: number; unfinished: string[] }>;

  /** Yields runs by ascending id, in bounded memory and without holding a transaction open. */
  readEvidence(query: EvidenceQuery): AsyncIterable<RunEvidence>;
  /** Runs whose `evidenceCount` is not the one that a checkpoint last covered, by ascending id. */
  uncheckpointedRuns(afterId: string | undefined, limit: number): Promise<RunRecord[]>;
  lastCheckpoint(): Promise<CheckpointRecord | undefined>;
  /** Stores a checkpoint and what it covers, atomically. False if the sequence number is taken. */
  addCheckpoint(
    checkpoint: CheckpointRecord,
    covered: readonly Pick<RunRecord, 'id' | 'evidenceCount'>[],
  ): Promise<boolean>;
  /** Yields checkpoints in order, in bounded memory. */
  readCheckpoints(): AsyncIterable<CheckpointRecord>;

  /** Every setting, by name. There are only a few. */
  readSettings(): Promise<Map<string, string>>;
  /** Stores a setting durably, unless the name is taken. */
  addSetting(name: string, value: string): Promise<void>;
}

/** A store and a secret, for an application that gave neither or only one. */
export type DefaultStorage = (
  given: {
    store?: Store;
    secret?: string | readonly string[];
  },
  logger: ToolgateLogger,
) => Promise<{
  store: Store;
  secret: string | readonly string[];
}>;

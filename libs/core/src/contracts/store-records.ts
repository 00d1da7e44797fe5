/**
 * Where a run stands.
 *
 * - `running`: a process holds its lease.
 * - `suspended`: it waits for approval.
 * - `unknown`: it waits on a write whose outcome is unknown.
 * - `pending`: it waits for the result of a write that has started.
 * - `paused`: its next write waits for a pause to be lifted.
 * - `ready`: nothing holds it up, and it waits to be continued.
 * - `interrupted`: it stopped early, and goes on only if it is resumed.
 * - `completed`, `failed`, `cancelled`: it is over.
 */
export type RunStatus = (typeof RUN_STATUSES)[number];

export const RUN_STATUSES = [
  'running',
  'suspended',
  'unknown',
  'pending',
  'paused',
  'ready',
  'interrupted',
  'completed',
  'failed',
  'cancelled',
] as const;

/** A run's index row. The journal is the truth; this follows from it. Times are epoch milliseconds. */
export interface RunRecord {
  /** Ids sort by creation time. */
  readonly id: string;
  readonly operation: string;
  readonly tenantId: string | null;
  readonly principalId: string | null;
  /** A keyed digest of the tenant and the principal. */
  readonly owner: string;
  readonly status: RunStatus;
  /** The number of commits so far. */
  readonly version: number;
  /** The version at which the lease was last taken. */
  readonly fence: number;
  /** When recovery should look at the run. While it is `running`, this is the end of the lease. */
  readonly wakeAt: number | null;
  /** A digest of the caller's idempotency key. Unique among runs, and never changes. */
  readonly requestKey: string | null;
  /** The conversation that the run holds. Unique among runs. */
  readonly conversationKey: string | null;
  readonly evidenceCount: number;
  /** The hash of the last evidence record. */
  readonly evidenceHead: string;
  /** Authenticates the row. */
  readonly mac: string;
  readonly createdAt: number;
  readonly updatedAt: number;
  /** When retention started to count, or null while the run must be kept whole. */
  readonly endedAt: number | null;
}

/** What one commit appended to a run. */
export interface JournalRecord {
  /** The run's version after this commit. */
  readonly version: number;
  /** Lines of evidence, which only core can read. Each ends in a newline, and there may be none. */
  readonly evidence: string;
  /** The encrypted state change, or null once pruned or erased. */
  readonly sealed: Uint8Array | null;
}

/** A run and its whole journal, in order. */
export interface StoredRun {
  readonly run: RunRecord;
  readonly journal: readonly JournalRecord[];
}

/** A pending approval, indexed for the inbox. The row goes when the approval is no longer pending. */
export interface InboxRecord {
  /** The approval's id, with a suffix on the second row of one that has escalated. */
  readonly id: string;
  readonly runId: string;
  readonly tenantId: string | null;
  readonly requesterId: string | null;
  /** One of the permissions that an approver needs. */
  readonly permission: string;
  readonly expiresAt: number | null;
}

/** A reserved effect key. */
export interface EffectRecord {
  readonly key: string;
  readonly owner: string;
  /** A keyed digest of the requester and the arguments. */
  readonly fingerprint: string;
  readonly done: boolean;
  /** The encrypted result. Null until the write is done, and after erasure. */
  readonly sealed: Uint8Array | null;
}

/** One of a series of identical writes. Unique by `key` and `position`. */
export interface WriteRecord {
  /** What the writes have in common. */
  readonly key: string;
  /** Its place in the series, from 0. */
  readonly position: number;
  /** The idempotency key of its call. */
  readonly holder: string;
  /** It no longer counts from this time on. Null: it counts until further notice. */
  readonly countsUntil: number | null;
}

/** A call's part of one cumulative limit. */
export interface Share {
  /** Identifies the limit and what it is counted by. */
  readonly key: string;
  /** A whole number, which may be larger than 2^63. */
  readonly amount: number;
  /** The most that the key's shares may add up to, or null to take the share regardless. */
  readonly max: number | null;
  /** Shares taken at or before this time no longer count. */
  readonly since: number;
  /** When this share may be deleted. */
  readonly expiresAt: number;
}

/** One exchange of a conversation. */
export interface ConversationRecord {
  readonly key: string;
  /** Orders the exchanges. There are gaps, and it may need 53 bits. */
  readonly sequence: number;
  readonly owner: string;
  readonly savedAt: number;
  readonly sealed: Uint8Array;
}

/** A signed checkpoint over evidence chains. */
export interface CheckpointRecord {
  /** Counts from 1, without gaps. */
  readonly sequence: number;
  /** One line of JSON, without a newline. */
  readonly text: string;
}

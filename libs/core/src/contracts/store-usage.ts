import type { RunRecord, StoredRun } from './store-records.js';

/** What usage is counted in. Each is a whole number, and they only ever add up. */
export const USAGE_COUNTERS = [
  'runs',
  'runsOfUnknownUsage',
  'calls',
  'denials',
  'decidedApprovals',
  'approvalWaitMs',
  'requests',
  'unreportedRequests',
  'inputTokens',
  'outputTokens',
  'cacheReadTokens',
  'cacheWriteTokens',
  'reasoningTokens',
  'unpricedTokens',
  // Billionths, so that a sum is the same in whatever order it is made.
  'nanoCost',
] as const;

export type UsageCounts = Record<(typeof USAGE_COUNTERS)[number], number>;

/** What counts are kept apart by. An empty text stands for none. */
export interface UsageKey {
  /** A UTC day, such as `2026-03-01`. */
  readonly day: string;
  readonly tenantId: string;
  readonly principalId: string;
  readonly operation: string;
  readonly provider: string;
  readonly model: string;
}

/** Something to add to the totals. */
export type UsageRecord = UsageKey & UsageCounts;

/** Selects and groups totals. */
export interface UsageSumQuery {
  /** Without it, every tenant. */
  readonly tenantId?: string;
  /** The first day. */
  readonly from?: string;
  /** The day after the last. */
  readonly to?: string;
  readonly groupBy: readonly (keyof UsageKey)[];
}

/** The part of a store that keeps usage. Neither pruning nor erasure touches it. */
export interface UsageStore {
  /** One row for each group, in any order, from one snapshot. The other fields of the key are empty. */
  sumUsage(query: UsageSumQuery): Promise<UsageRecord[]>;
  /** Merges what commits have added into totals, in short transactions. No sum changes. */
  compactUsage(): Promise<void>;
  /**
   * Only for a store that release 0.1 wrote to, whose commits added no usage. It calls `count` for
   * each run that has records of 0.1 after the version at which it was last counted, and adds the
   * result exactly once. A run for which `count` gives nothing is asked about again next time.
   */
  countEarlierRuns?(
    count: (stored: StoredRun, afterVersion: number) => readonly UsageRecord[] | undefined,
    only: Partial<Pick<RunRecord, 'owner'>> & { readonly keepGoing: () => boolean },
  ): Promise<void>;
  /** Whether `countEarlierRuns` has yet to get through all the runs once. */
  hasUncountedRuns?(): Promise<boolean>;
}

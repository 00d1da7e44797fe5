import { sql } from 'kysely';
import type { RunStatus } from '#core';

/** The schema as the newest migration leaves it. */
export interface Tables {
  toolgate_runs: {
    id: string;
    operation: string;
    tenant_id: string | null;
    principal_id: string | null;
    owner: string;
    status: RunStatus;
    version: number;
    fence: number;
    /** See wake-at.ts. */
    wake_at: number | null;
    request_key: string | null;
    conversation_key: string | null;
    evidence_count: number;
    evidence_head: string;
    mac: string;
    created_at: number;
    updated_at: number;
    ended_at: number | null;
    /** Sealed data is gone up to this version; 0 while the run is whole. */
    pruned_version: number;
    /** The `evidence_count` that a checkpoint last covered. */
    checkpointed_count: number;
  };
  toolgate_journal: {
    run_id: string;
    version: number;
    evidence: string;
    sealed: Uint8Array | null;
  };
  toolgate_inbox: {
    id: string;
    run_id: string;
    tenant_id: string | null;
    requester_id: string | null;
    permission: string;
    expires_at: number | null;
  };
  toolgate_effects: {
    key: string;
    owner: string;
    fingerprint: string;
    done: number;
    sealed: Uint8Array | null;
  };
  toolgate_shares: {
    holder: string;
    key: string;
    amount: number;
    taken_at: number;
    expires_at: number;
  };
  /** Every change to `toolgate_shares` that no total has absorbed yet. A trigger writes it. */
  toolgate_share_changes: { id: number; key: string; taken_at: number; amount: number };
  /** With the key's changes after `since`, `total` is the sum of its shares after `since`. */
  toolgate_share_totals: { key: string; since: number; total: string };
  toolgate_writes: { key: string; position: number; holder: string; counts_until: number };
  /** See listings.ts. */
  toolgate_run_kinds: { operation: string; status: string; tools: string };
  toolgate_listings: {
    by_tenant: number;
    by_owner: number;
    id: unknown;
    /** The id again, as text, and the version that was listed. Both are null once the run is over. */
    open_id: string | null;
    open_version: number | null;
  };
  /** See backfill.ts. `found_at` is when it last met a run that was not listed. */
  toolgate_backfill: { done_before: string; found_at: number | null };
  toolgate_conversations: {
    key: string;
    sequence: number;
    owner: string;
    saved_at: number;
    sealed: Uint8Array;
  };
  /** How far each run of release 0.1 has been counted. usage.ts has the other tables of usage. */
  toolgate_usage_counted: { run_id: string; version: number };
  toolgate_listeners: { type: string; name: string; key: string; seen_at: number };
  toolgate_deliveries: {
    id: string;
    event_id: string;
    run_id: string;
    tenant_id: string | null;
    listener: string;
    type: string;
    created_at: number;
    attempts: number;
    due_at: number | null;
    error: string | null;
    sealed: Uint8Array;
  };
  /** An empty `tenant_id` or `tool` stands for all. */
  toolgate_pauses: {
    tenant_id: string;
    tool: string;
    by_tenant: number;
    run_id: string;
    paused_by: string;
    paused_at: number;
    sealed: Uint8Array;
  };
  /** It has one row at most. */
  toolgate_start_horizon: { id: number; until: number };
  /** `tenant` is a `tenantKey`. */
  toolgate_flags: { flag: string; tenant: string; run_id: string };
  /** Exchanges whose run has waited. They are not pruned before it ends. */
  toolgate_open_exchanges: { key: string; sequence: number; run_id: string };
  toolgate_checkpoints: { sequence: number; text: string };
  toolgate_settings: { name: string; value: string };
  toolgate_migrations: { version: number };
}

/**
 * The tenant as a value that is never null, so that one equality and one index serve both cases.
 * PostgreSQL does not read an index in order under `is null`.
 */
export const tenantKeyColumn = sql<string>`coalesce('=' || tenant_id, '')`;

export function tenantKey(tenantId: string | null): string {
  return tenantId === null ? '' : `=${tenantId}`;
}

/**
 * The id as the list indexes hold it. Asked to order by the plain column, PostgreSQL may walk the
 * primary key instead, which reads the whole table when few rows match.
 */
export const listedId = sql<string>`(id || '')`;

// A partial index is used only by a query that repeats its condition.
export const awaitsPruning = sql<boolean>`ended_at is not null and pruned_version < version`;
export const awaitsCheckpoint = sql<boolean>`evidence_count <> checkpointed_count`;

/** Fits a bound that may be infinite or fractional into a time column. */
export function timeBound(time: number): number {
  return Math.max(Number.MIN_SAFE_INTEGER, Math.min(Number.MAX_SAFE_INTEGER, Math.floor(time)));
}

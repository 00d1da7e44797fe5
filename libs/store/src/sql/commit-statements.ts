import { sql, type SqlBool } from 'kysely';
import type { EffectRecord, InboxRecord, RunRecord } from '#core';
import { insertRow, replacing } from './insert.js';
import { statement, type Sql } from './statement.js';
import { moved, shifted, wakeAt } from './wake-at.js';

/** What every commit changes. SQLite rewrites each index on a column that is set, changed or not. */
function progressColumns({ arg }: Sql<RunRecord>) {
  return {
    version: arg('version'),
    evidence_count: arg('evidenceCount'),
    evidence_head: arg('evidenceHead'),
    mac: arg('mac'),
    updated_at: arg('updatedAt'),
  };
}

function changingColumns(q: Sql<RunRecord>) {
  return {
    ...progressColumns(q),
    fence: q.arg('fence'),
    wake_at: shifted(q.arg('wakeAt')),
    status: q.arg('status'),
    ended_at: q.arg('endedAt'),
  };
}

/** The chain may go on, and the sender's secret has not been revoked. */
function unrevoked({ arg, allowed }: Sql<RunUpdate>) {
  return sql<SqlBool>`${allowed}
    and not exists (select 1 from toolgate_settings where name = ${arg('unlessSetting')})`;
}

export const insertRun = statement((q: Sql<RunUpdate>) =>
  insertRow({ db: q.db, allowed: unrevoked(q) }, 'toolgate_runs', {
    id: q.arg('id'),
    operation: q.arg('operation'),
    tenant_id: q.arg('tenantId'),
    principal_id: q.arg('principalId'),
    owner: q.arg('owner'),
    request_key: q.arg('requestKey'),
    conversation_key: q.arg('conversationKey'),
    created_at: q.arg('createdAt'),
    ...changingColumns(q),
  }).onConflict((conflict) => conflict.doNothing()),
);

export interface RunUpdate extends RunRecord {
  readonly leaseExpiredBy: number | null;
  readonly replaces: string | null;
  readonly unlessSetting: string | null;
}

/** The stored row may be replaced. A pruned run has lost its journal, so it cannot come alive. */
function replaceable({ arg }: Sql<RunUpdate>) {
  const leaseExpiredBy = sql`cast(${arg('leaseExpiredBy')} as bigint)`;
  return sql<SqlBool>`version + 1 = ${arg('version')}
    and mac = coalesce(${arg('replaces')}, mac)
    and (${leaseExpiredBy} is null or ${wakeAt} <= ${leaseExpiredBy})
    and (pruned_version = 0 or cast(${arg('endedAt')} as bigint) is not null)`;
}

function replaceRun(q: Sql<RunUpdate>) {
  return q.db
    .updateTable('toolgate_runs')
    .where('id', '=', q.arg('id'))
    .where(replaceable(q))
    .where(q.allowed);
}

export const updateRun = statement((q: Sql<RunUpdate>) =>
  replaceRun({ ...q, allowed: unrevoked(q) }).set({
    ...changingColumns(q),
    conversation_key: sql`case when pruned_version = 0 then ${q.arg('conversationKey')} end`,
  }),
);

/** The cheaper `updateRun` of a run that goes on under its lease. It changes no other. */
export const advanceRun = statement((q: Sql<RunUpdate>) =>
  replaceRun(q)
    .set(progressColumns(q))
    .where(sql<SqlBool>`status = 'running' and ended_at is null`)
    .where('conversation_key', 'is not distinct from', q.arg('conversationKey')),
);

export const appendJournal = statement(
  (q: Sql<{ id: string; version: number; evidence: string; sealed: Uint8Array }>) =>
    insertRow(q, 'toolgate_journal', {
      run_id: q.arg('id'),
      version: q.arg('version'),
      evidence: q.arg('evidence'),
      sealed: q.arg('sealed'),
    }),
);

interface Wanted extends RunUpdate {
  readonly effectKey: string | null;
  readonly writeKey: string | null;
  readonly writePosition: number | null;
}

/** Everything that can stand in a commit's way, from one snapshot. */
export const findObstacles = statement((q: Sql<Wanted>) => {
  const { db, arg } = q;
  const runs = db.selectFrom('toolgate_runs').select('id');
  const run = runs.where('id', '=', arg('id'));
  const others = runs.where('id', '<>', arg('id'));
  return db.selectNoFrom([
    db
      .selectFrom('toolgate_settings')
      .select('name')
      .where('name', '=', arg('unlessSetting'))
      .as('revocation'),
    run.as('existing'),
    run.where(replaceable(q)).as('replaceable'),
    others.where('request_key', '=', arg('requestKey')).as('requestHolder'),
    others.where('conversation_key', '=', arg('conversationKey')).as('conversationHolder'),
    db
      .selectFrom('toolgate_effects')
      .select('key')
      .where('key', '=', arg('effectKey'))
      .as('effect'),
    db
      .selectFrom('toolgate_writes')
      .select('key')
      .where('key', '=', arg('writeKey'))
      .where('position', '=', arg('writePosition'))
      .as('write'),
    db
      .selectFrom('toolgate_journal')
      .select('version')
      .where('run_id', '=', arg('id'))
      .where('version', '=', arg('version'))
      .as('journalled'),
  ]);
});

export const openApproval = statement((q: Sql<InboxRecord>) =>
  insertRow(q, 'toolgate_inbox', {
    id: q.arg('id'),
    run_id: q.arg('runId'),
    tenant_id: q.arg('tenantId'),
    requester_id: q.arg('requesterId'),
    permission: q.arg('permission'),
    expires_at: q.arg('expiresAt'),
  }).onConflict((conflict) =>
    conflict
      .column('id')
      .doUpdateSet(replacing('run_id', 'tenant_id', 'requester_id', 'permission', 'expires_at')),
  ),
);

export const closeApproval = statement(({ db, arg, allowed }: Sql<{ id: string }>) =>
  db.deleteFrom('toolgate_inbox').where('id', '=', arg('id')).where(allowed),
);

type Reservation = Pick<EffectRecord, 'key' | 'owner' | 'fingerprint'>;

function effectColumns({ arg }: Sql<Reservation>) {
  return { key: arg('key'), owner: arg('owner'), fingerprint: arg('fingerprint') };
}

export const reserveEffect = statement((q: Sql<Reservation>) =>
  insertRow(q, 'toolgate_effects', { ...effectColumns(q), done: sql.lit(0) }),
);

export const completeEffect = statement((q: Sql<Omit<EffectRecord, 'done'>>) =>
  insertRow(q, 'toolgate_effects', {
    ...effectColumns(q),
    done: sql.lit(1),
    sealed: q.arg('sealed'),
  }).onConflict((conflict) =>
    conflict
      .column('key')
      .doUpdateSet(replacing('owner', 'fingerprint', 'done', 'sealed'))
      .where('toolgate_effects.done', '=', sql.lit(0)),
  ),
);

export const releaseEffect = statement(({ db, arg, allowed }: Sql<{ key: string }>) =>
  db
    .deleteFrom('toolgate_effects')
    .where('key', '=', arg('key'))
    .where('done', '=', sql.lit(0))
    .where(allowed),
);

export const moveWakeAt = statement(
  ({ db, arg, allowed }: Sql<Pick<RunRecord, 'id' | 'fence' | 'status' | 'wakeAt'>>) =>
    db
      .updateTable('toolgate_runs')
      .set({ wake_at: moved(arg('wakeAt')) })
      .where('id', '=', arg('id'))
      .where('fence', '=', arg('fence'))
      .where('status', '=', arg('status'))
      .where(allowed),
);

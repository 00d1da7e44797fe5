import { sql, type Expression, type SqlBool } from 'kysely';
import type { AttentionQuery, Commit, RunFlag, RunRecord, RunStatus } from '#core';
import type { Driver } from './driver.js';
import { insertRow } from './insert.js';
import { runRecord } from './lookups.js';
import { statement, type Call, type Sql } from './statement.js';
import { listedId, tenantKey, tenantKeyColumn } from './tables.js';
import { moved, wakeAt } from './wake-at.js';

const AFTER_EVERY_ID = '\u{10FFFF}';
/** A run in one of these moves on by itself, so few runs are in them at any time. */
const MOVING: readonly RunStatus[] = ['running', 'ready', 'pending', 'paused'];

interface Flag {
  readonly flag: RunFlag;
  readonly tenant: string;
  readonly id: string;
}

const insertFlag = statement((q: Sql<Flag>) =>
  insertRow(q, 'toolgate_flags', {
    flag: q.arg('flag'),
    tenant: q.arg('tenant'),
    run_id: q.arg('id'),
  }).onConflict((conflict) => conflict.doNothing()),
);

const deleteFlag = statement(({ db, arg, allowed }: Sql<Flag>) =>
  db
    .deleteFrom('toolgate_flags')
    .where('flag', '=', arg('flag'))
    .where('tenant', '=', arg('tenant'))
    .where('run_id', '=', arg('id'))
    .where(allowed),
);

/** Only the last change to each flag is sent, since a chain may not touch a row twice. */
export function flagChanges({ run, setFlags = [] }: Commit): Call[] {
  const latest = new Map(setFlags.map(({ flag, raised }) => [flag, raised]));
  return [...latest].map(([flag, raised]) =>
    (raised ? insertFlag : deleteFlag)({ flag, tenant: tenantKey(run.tenantId), id: run.id }),
  );
}

export const raiseFlag = statement(
  ({ db, arg, allowed }: Sql<{ flag: RunFlag; id: string; version: number }>) =>
    db
      .insertInto('toolgate_flags')
      .columns(['flag', 'tenant', 'run_id'])
      .expression(
        db
          .selectFrom('toolgate_runs')
          .select([arg('flag').as('flag'), tenantKeyColumn.as('tenant'), 'id'])
          .where('id', '=', arg('id'))
          .where('version', '=', arg('version'))
          .where(allowed),
      )
      .onConflict((conflict) => conflict.doNothing()),
);

const wakeFlagged = statement(
  ({ db, arg, allowed }: Sql<{ wakeAt: number; tenant: string | null }>) => {
    const paused = db
      .selectFrom('toolgate_flags')
      .select('run_id')
      .where('flag', '=', sql.lit('paused'))
      .where(sql<SqlBool>`(tenant = ${arg('tenant')}) is not false`);
    return db
      .updateTable('toolgate_runs')
      .set({ wake_at: moved(arg('wakeAt')) })
      .where('id', 'in', paused)
      .where(sql<SqlBool>`status <> 'running' and ${wakeAt} > ${arg('wakeAt')}`)
      .where(allowed);
  },
);

export async function wakePaused(driver: Driver, at: number, tenantId?: string): Promise<void> {
  const tenant = tenantId === undefined ? null : tenantKey(tenantId);
  await driver.write([wakeFlagged({ wakeAt: at, tenant })], false);
}

interface Range {
  readonly tenant: string;
  readonly beforeId: string;
  readonly limit: number;
}

const selectFlagged = statement(({ db, arg }: Sql<Range & { flag: RunFlag }>) => {
  const newest = db
    .selectFrom('toolgate_flags')
    .select('run_id')
    .where('flag', '=', arg('flag'))
    .where('tenant', '=', arg('tenant'))
    .where('run_id', '<', arg('beforeId'))
    .orderBy('run_id', 'desc')
    .limit(arg('limit'));
  return db
    .selectFrom(newest.as('flagged'))
    .innerJoin('toolgate_runs as run', 'run.id', 'flagged.run_id')
    .select(runRecord);
});

function byStatus(
  { db, dialect, arg }: Sql<Range & { statuses: string[] }>,
  also: Expression<SqlBool>,
) {
  const newest = dialect.forEachKey('toolgate_runs', arg('statuses'), (status) =>
    db
      .selectFrom('toolgate_runs')
      .where(tenantKeyColumn, '=', arg('tenant'))
      .where(sql.ref('status'), '=', status)
      .where(listedId, '<', arg('beforeId'))
      .where(also)
      .orderBy(listedId, 'desc')
      .limit(arg('limit')),
  );
  return db.selectFrom(newest.as('run')).select(runRecord);
}

const selectByStatus = statement((q: Sql<Range & { statuses: string[] }>) =>
  byStatus(q, sql`true`),
);
const selectDue = statement((q: Sql<Range & { statuses: string[]; dueBy: number }>) =>
  byStatus(q, sql`${wakeAt} <= ${q.arg('dueBy')}`),
);

export async function listAttention(driver: Driver, query: AttentionQuery): Promise<RunRecord[]> {
  const { flag, dueBy, beforeId = AFTER_EVERY_ID, limit } = query;
  const range = { tenant: tenantKey(query.tenantId), beforeId, limit };
  const calls: Call<RunRecord>[] = [];
  if (flag) calls.push(selectFlagged({ ...range, flag }));
  // Release 0.1 raises no flags, and may still be running.
  if (flag === 'unknown-outcome') calls.push(selectByStatus({ ...range, statuses: ['unknown'] }));
  if (dueBy !== undefined) calls.push(selectDue({ ...range, statuses: [...MOVING], dueBy }));
  const found = (await Promise.all(calls.map((call) => driver.read(call)))).flat();
  return [...new Map(found.map((run) => [run.id, run])).values()]
    .sort((a, b) => (a.id < b.id ? 1 : -1))
    .slice(0, limit);
}

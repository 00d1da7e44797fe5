import { sql } from 'kysely';
import type { Commit, PauseKey, PauseRecord } from '#core';
import type { Driver } from './driver.js';
import { insertRow } from './insert.js';
import { sealedBytes } from './lookups.js';
import { statement, unlessExists, type Call, type Sql } from './statement.js';

/** Stands for every tenant or every tool. No id or name is empty. */
const ALL = '';

type Key = Record<'tenant' | 'tool', string> & { byTenant: number };

function keyOf({ tenantId, tool, byTenant }: PauseKey): Key {
  return { tenant: tenantId ?? ALL, tool: tool ?? ALL, byTenant: Number(byTenant) };
}

interface Writes {
  readonly pausedTenant: string;
  readonly pausedTools: readonly string[];
}

function writesOf({ run, unlessPaused = [] }: Commit): Writes {
  return { pausedTenant: run.tenantId ?? ALL, pausedTools: [ALL, ...unlessPaused] };
}

function coveringPauses({ db, dialect, arg }: Sql<Writes>) {
  return db
    .selectFrom('toolgate_pauses')
    .select('tool')
    .where('toolgate_pauses.tenant_id', 'in', [sql.lit(ALL), arg('pausedTenant')])
    .where(dialect.isIn('tool', arg('pausedTools')));
}

const selectCovering = statement(coveringPauses);
const unlessCovered = unlessExists(coveringPauses);

/** The first write of a commit's chain, changed so that it does nothing while the commit is paused. */
export function unlessPaused(first: Call, commit: Commit): Call {
  return unlessCovered(first, writesOf(commit));
}

/** Those of a commit's `unlessPaused` that are paused. */
export async function pausedTools(driver: Driver, commit: Commit): Promise<string[]> {
  const paused = (await driver.read(selectCovering(writesOf(commit)))).map(({ tool }) => tool);
  return (commit.unlessPaused ?? []).filter(
    (tool) => paused.includes(ALL) || paused.includes(tool),
  );
}

const insertPause = statement((q: Sql<Key & Omit<PauseRecord, keyof PauseKey>>) =>
  insertRow(q, 'toolgate_pauses', {
    tenant_id: q.arg('tenant'),
    tool: q.arg('tool'),
    by_tenant: q.arg('byTenant'),
    run_id: q.arg('runId'),
    paused_by: q.arg('pausedBy'),
    paused_at: q.arg('pausedAt'),
    sealed: q.arg('sealed'),
  }).onConflict((conflict) => conflict.doNothing()),
);

const deletePause = statement(({ db, arg, allowed }: Sql<Key>) =>
  db
    .deleteFrom('toolgate_pauses')
    .where('tenant_id', '=', arg('tenant'))
    .where('tool', '=', arg('tool'))
    .where('by_tenant', '=', arg('byTenant'))
    .where(allowed),
);

export function pauseChanges({ addPause, removePauses = [] }: Commit): Call[] {
  return [
    ...(addPause ? [insertPause({ ...addPause, ...keyOf(addPause) })] : []),
    ...removePauses.map((key) => deletePause(keyOf(key))),
  ];
}

function allPauses({ db, dialect }: Pick<Sql<never>, 'db' | 'dialect'>) {
  return db
    .selectFrom('toolgate_pauses')
    .select(['tenant_id', 'tool', 'by_tenant', 'run_id', 'paused_by', 'paused_at'])
    .select(sealedBytes<Uint8Array>(dialect))
    .orderBy('run_id');
}

const selectPauses = statement((q: Sql<object>) => allPauses(q));
const selectPausesOf = statement((q: Sql<{ tenant: string }>) =>
  allPauses(q).where('tenant_id', 'in', [sql.lit(ALL), q.arg('tenant')]),
);

export async function listPauses(driver: Driver, tenantId?: string | null): Promise<PauseRecord[]> {
  const rows = await driver.read(
    tenantId === undefined ? selectPauses({}) : selectPausesOf({ tenant: tenantId ?? ALL }),
  );
  return rows.map((row) => ({
    tenantId: row.tenant_id || null,
    tool: row.tool || null,
    byTenant: row.by_tenant !== 0,
    runId: row.run_id,
    pausedBy: row.paused_by,
    pausedAt: row.paused_at,
    sealed: row.sealed,
  }));
}

export const extendStartHorizon = statement((q: Sql<{ until: number }>) =>
  insertRow(q, 'toolgate_start_horizon', { id: sql.lit(1), until: q.arg('until') }).onConflict(
    (conflict) =>
      conflict
        .column('id')
        .doUpdateSet({ until: sql.ref('excluded.until') })
        .whereRef('toolgate_start_horizon.until', '<', 'excluded.until'),
  ),
);

export const selectStartHorizon = statement(({ db }: Sql<object>) =>
  db.selectFrom('toolgate_start_horizon').select('until'),
);

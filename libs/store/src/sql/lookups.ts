import { sql, type Expression } from 'kysely';
import type { DueQuery, InboxQuery, RunRecord, StoredRun } from '#core';
import type { Dialect } from './dialect.js';
import type { Driver } from './driver.js';
import { raw, statement, type Sql } from './statement.js';
import { listedId, tenantKey, tenantKeyColumn } from './tables.js';
import { FIRST_SHIFTED, shifted, wakeAt } from './wake-at.js';

/** Selects a `RunRecord` from the runs table under the name `run`. */
export const runRecord = [
  'run.id as id',
  'run.operation as operation',
  'run.tenant_id as tenantId',
  'run.principal_id as principalId',
  'run.owner as owner',
  'run.status as status',
  'run.version as version',
  'run.fence as fence',
  wakeAt.as('wakeAt'),
  'run.request_key as requestKey',
  'run.conversation_key as conversationKey',
  'run.evidence_count as evidenceCount',
  'run.evidence_head as evidenceHead',
  'run.mac as mac',
  'run.created_at as createdAt',
  'run.updated_at as updatedAt',
  'run.ended_at as endedAt',
] as const;

/** SQLite keeps whatever is put in a column. Anything else must fail as a damaged seal does. */
export function sealedBytes<Value extends Uint8Array | null>({ types }: Dialect) {
  return sql<Value>`cast(sealed as ${sql.raw(types.bytes)})`.as('sealed');
}

function runById({ db, arg }: Sql<{ id: string }>) {
  return db.selectFrom('toolgate_runs as run').select(runRecord).where('run.id', '=', arg('id'));
}

export const selectRun = statement(runById);

const selectRunAndJournal = statement((q: Sql<{ id: string }>) =>
  runById(q)
    .leftJoin('toolgate_journal as entry', 'entry.run_id', 'run.id')
    .select(['entry.version as entryVersion', 'entry.evidence', sealedBytes(q.dialect)])
    .orderBy('entry.version'),
);

export async function loadRun(driver: Driver, id: string): Promise<StoredRun | undefined> {
  const rows = await driver.read(selectRunAndJournal({ id }));
  if (!rows[0]) return undefined;
  const { entryVersion, evidence: _evidence, sealed: _sealed, ...run } = rows[0];
  if (entryVersion === null) return { run, journal: [] };
  const journal = rows.map((row) => ({
    version: row.entryVersion!,
    evidence: row.evidence!,
    sealed: row.sealed,
  }));
  return { run, journal };
}

const selectDueRuns = statement(({ db, dialect, arg }: Sql<Required<DueQuery>>) => {
  const dueBetween = (first: Expression<number>, last: Expression<number>) => {
    const due = dialect.forEachKey('toolgate_runs', arg('operations'), (operation) =>
      db
        .selectFrom('toolgate_runs')
        .where('operation', '=', operation)
        .where('wake_at', '>=', first)
        .where('wake_at', '<=', last)
        .where(sql<boolean>`id not in ${dialect.rowsOf(arg('except'))}`)
        .orderBy('wake_at')
        .limit(arg('limit')),
    );
    return db.selectFrom(due.as('run')).select(runRecord);
  };
  return dueBetween(FIRST_SHIFTED, shifted(arg('now')))
    .unionAll(dueBetween(sql.lit(Number.MIN_SAFE_INTEGER), arg('now')))
    .orderBy('wakeAt')
    .limit(arg('limit'));
});

/** Steps through the index from one operation to the next, however many runs each has. */
const selectWakingOperations = statement(({ dialect }: Sql<object>) => {
  const first = (condition: Expression<unknown>) => sql`(select operation from toolgate_runs
    where wake_at is not null and ${condition} order by operation limit 1)`;
  return raw(
    dialect,
    sql<{ name: string }>`with recursive found (name) as (
      select ${first(sql`true`)}
      union all select ${first(sql`operation > found.name`)} from found where name is not null
    ) select name from found where name is not null`,
  );
});

export async function dueRuns(driver: Driver, query: DueQuery): Promise<RunRecord[]> {
  const { except = [], now, limit } = query;
  const operations = query.operations
    ? [...new Set(query.operations)]
    : (await driver.read(selectWakingOperations({}))).map(({ name }) => name);
  if (operations.length === 0) return [];
  return driver.read(selectDueRuns({ operations, except, now, limit }));
}

interface InboxArgs extends Required<
  Pick<InboxQuery, 'permissions' | 'now' | 'afterId' | 'limit'>
> {
  readonly tenant: string;
  readonly exceptRequester: string | null;
}

const selectInbox = statement(({ db, dialect, arg }: Sql<InboxArgs>) => {
  const pending = dialect.forEachKey('toolgate_inbox', arg('permissions'), (permission) =>
    db
      .selectFrom('toolgate_inbox')
      .where(tenantKeyColumn, '=', arg('tenant'))
      .where('permission', '=', permission)
      .where(listedId, '>', arg('afterId'))
      .where(sql<boolean>`(requester_id = ${arg('exceptRequester')}) is not true`)
      .where(sql<boolean>`(expires_at <= ${arg('now')}) is not true`)
      .orderBy(listedId)
      .limit(arg('limit')),
  );
  return db
    .selectFrom(pending.as('approval'))
    .select([
      'id',
      'run_id as runId',
      'tenant_id as tenantId',
      'requester_id as requesterId',
      'permission',
      'expires_at as expiresAt',
    ])
    .orderBy('id')
    .limit(arg('limit'));
});

export function listInbox(driver: Driver, query: InboxQuery) {
  return driver.read(
    selectInbox({
      tenant: tenantKey(query.tenantId),
      permissions: [...new Set(query.permissions)],
      exceptRequester: query.exceptRequester ?? null,
      now: query.now,
      afterId: query.afterId ?? '',
      limit: query.limit,
    }),
  );
}

export const selectEffect = statement(({ db, dialect, arg }: Sql<{ key: string }>) =>
  db
    .selectFrom('toolgate_effects')
    .select(['key', 'owner', 'fingerprint', 'done', sealedBytes(dialect)])
    .where('key', '=', arg('key')),
);

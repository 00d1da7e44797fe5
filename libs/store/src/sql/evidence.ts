import { setImmediate } from 'node:timers/promises';
import { sql } from 'kysely';
import type { CheckpointRecord, EvidenceQuery, RunEvidence, RunRecord } from '#core';
import { write, type Driver } from './driver.js';
import { insertRow } from './insert.js';
import { runRecord } from './lookups.js';
import { statement, type Sql } from './statement.js';
import { awaitsCheckpoint, tenantKey, tenantKeyColumn, timeBound } from './tables.js';

/** Runs that one statement looks at, however few of them match. */
const SCAN = 2000;
/** Runs, or checkpoints, held in memory at once. */
const PAGE = 50;

interface Filter {
  readonly tenant: string | null;
  readonly from: number | null;
  readonly to: number | null;
}

function matchingRuns({ db, arg }: Sql<Filter>) {
  const evidence = sql<string>`(select coalesce(string_agg(evidence, '' order by entry.version), '')
    from toolgate_journal as entry where run_id = run.id)`;
  return db
    .selectFrom('toolgate_runs as run')
    .select([...runRecord, evidence.as('evidence')])
    .where(sql<boolean>`(${tenantKeyColumn} = ${arg('tenant')}) is not false`)
    .where(sql<boolean>`(updated_at >= ${arg('from')}) is not false`)
    .where(sql<boolean>`(created_at < ${arg('to')}) is not false`);
}

const selectSome = statement((q: Sql<Filter & { ids: readonly string[] }>) =>
  matchingRuns(q)
    .where(q.dialect.isIn('id', q.arg('ids')))
    .orderBy('id'),
);

const selectPage = statement((q: Sql<Filter & { afterId: string; lastId: string }>) =>
  matchingRuns(q)
    .where('id', '>', q.arg('afterId'))
    .where('id', '<=', q.arg('lastId'))
    .orderBy('id')
    .limit(sql.lit(PAGE)),
);

const selectScanEnd = statement(({ db, arg }: Sql<{ afterId: string }>) => {
  const next = db
    .selectFrom('toolgate_runs')
    .select('id')
    .where('id', '>', arg('afterId'))
    .orderBy('id')
    .limit(sql.lit(SCAN));
  return db.selectFrom(next.as('next')).select(sql<string | null>`max(id)`.as('id'));
});

const split = ({ evidence, ...run }: RunRecord & { evidence: string }) => ({ run, evidence });

export async function* readEvidence(
  read: Driver['read'],
  query: EvidenceQuery,
): AsyncIterable<RunEvidence> {
  // A bound that is not given must pass every row, even one whose times are damaged.
  const bound = (time?: number) => (time === undefined ? null : timeBound(time));
  const filter = {
    tenant: query.tenantId === undefined ? null : tenantKey(query.tenantId),
    from: bound(query.from),
    to: bound(query.to),
  };
  if (query.runIds) {
    const ids = query.runIds.toSorted();
    while (ids.length > 0)
      yield* (await read(selectSome({ ...filter, ids: ids.splice(0, PAGE) }))).map(split);
    return;
  }
  for (let afterId = ''; ;) {
    const lastId = (await read(selectScanEnd({ afterId })))[0]?.id;
    if (lastId == null) return;
    while (afterId !== lastId) {
      const page = await read(selectPage({ ...filter, afterId, lastId }));
      yield* page.map(split);
      afterId = page[PAGE - 1]?.id ?? lastId;
      // SQLite answers at once, so a long export would starve the event loop.
      await setImmediate();
    }
  }
}

export const selectUncheckpointed = statement(
  ({ db, arg }: Sql<{ afterId: string; limit: number }>) =>
    db
      .selectFrom('toolgate_runs as run')
      .select(runRecord)
      .where(awaitsCheckpoint)
      .where('id', '>', arg('afterId'))
      .orderBy('id')
      .limit(arg('limit')),
);

function checkpoints({ db }: Sql<object>) {
  return db.selectFrom('toolgate_checkpoints').select(['sequence', 'text']);
}

export const selectLastCheckpoint = statement((q: Sql<object>) =>
  checkpoints(q).orderBy('sequence', 'desc').limit(sql.lit(1)),
);

const selectCheckpoints = statement((q: Sql<{ after: number }>) =>
  checkpoints(q).where('sequence', '>', q.arg('after')).orderBy('sequence').limit(sql.lit(PAGE)),
);

export async function* readCheckpoints(read: Driver['read']): AsyncIterable<CheckpointRecord> {
  for (let after: number | undefined = 0; after !== undefined;) {
    const page: CheckpointRecord[] = await read(selectCheckpoints({ after }));
    yield* page;
    after = page[PAGE - 1]?.sequence;
    await setImmediate();
  }
}

const insertCheckpoint = statement((q: Sql<CheckpointRecord>) =>
  insertRow(q, 'toolgate_checkpoints', {
    sequence: q.arg('sequence'),
    text: q.arg('text'),
  }).onConflict((conflict) => conflict.doNothing()),
);

const markCovered = statement(({ db, dialect, arg }: Sql<{ ids: string[]; count: number }>) =>
  db
    .updateTable('toolgate_runs')
    .set({ checkpointed_count: arg('count') })
    .where(dialect.isIn('id', arg('ids'))),
);

export function addCheckpoint(
  driver: Driver,
  checkpoint: CheckpointRecord,
  covered: readonly Pick<RunRecord, 'id' | 'evidenceCount'>[],
): Promise<boolean> {
  // Runs have few distinct counts, so this takes few statements.
  const idsByCount = new Map<number, string[]>();
  for (const { id, evidenceCount } of covered) {
    const ids = idsByCount.get(evidenceCount);
    if (ids) ids.push(id);
    else idsByCount.set(evidenceCount, [id]);
  }
  return driver.transaction(function* () {
    if (!(yield* write([insertCheckpoint(checkpoint)]))) return false;
    for (const [count, ids] of idsByCount) yield markCovered({ ids, count });
    return true;
  }, true);
}

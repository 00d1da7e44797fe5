import { sql } from 'kysely';
import { RUN_STATUSES, type RunQuery, type RunRecord } from '#core';
import { selectBackfill } from './backfill.js';
import type { Driver } from './driver.js';
import { termOf, type Kind } from './listings.js';
import { runRecord } from './lookups.js';
import { raw, statement, type Sql } from './statement.js';
import { listedId, tenantKey, tenantKeyColumn } from './tables.js';

const MAY_BE_UNSETTLED = ['unknown', 'cancelled'];
const FIRST_ID = '00000000-0000-0000-0000-000000000000';
const LAST_ID = 'ffffffff-ffff-ffff-ffff-ffffffffffff';
const AFTER_EVERY_ID = '\u{10FFFF}';

interface Range {
  readonly fromId: string;
  readonly beforeId: string;
  readonly limit: number;
}

interface RowFilter extends Range {
  readonly tenant: string;
  readonly statuses: readonly string[];
  readonly owner: string | null;
  /** Empty for any. */
  readonly operations: readonly string[];
  readonly anyOperation: number;
  readonly unended: number;
}

/** Listing every status in turn lets one index serve lists with and without a status. */
const selectByStatus = statement(({ db, dialect, arg }: Sql<RowFilter>) => {
  const hasOperation = dialect.isIn('operation', arg('operations'));
  const newest = dialect.forEachKey('toolgate_runs', arg('statuses'), (status) =>
    db
      .selectFrom('toolgate_runs')
      .where(tenantKeyColumn, '=', arg('tenant'))
      .where(sql.ref('status'), '=', status)
      .where(listedId, '>=', arg('fromId'))
      .where(listedId, '<', arg('beforeId'))
      // PostgreSQL cannot see into a `coalesce`. If it expected few rows, it would scan the table.
      .where(
        sql<boolean>`coalesce((ended_at is null or ${arg('unended')} = 0)
          and (${hasOperation} or ${arg('anyOperation')} = 1) and owner = ${arg('owner')}, true)`,
      )
      .orderBy(listedId, 'desc')
      .limit(arg('limit')),
  );
  return db
    .selectFrom(newest.as('run'))
    .select(runRecord)
    .orderBy('run.id', 'desc')
    .limit(arg('limit'));
});

// With `owner =`, PostgreSQL may walk the primary key, which reads every run for a rare owner.
const selectByOwner = statement(({ db, arg }: Sql<Range & { tenant: string; owner: string }>) =>
  db
    .selectFrom('toolgate_runs as run')
    .select(runRecord)
    .where(sql<boolean>`(owner, id) >= (${arg('owner')}, ${arg('fromId')})`)
    .where(sql<boolean>`(owner, id) < (${arg('owner')}, ${arg('beforeId')})`)
    .where(sql<boolean>`coalesce(${tenantKeyColumn} = ${arg('tenant')}, false)`)
    .orderBy('run.owner', 'desc')
    .orderBy('run.id', 'desc')
    .limit(arg('limit')),
);

const selectByIds = statement(({ db, dialect, arg }: Sql<{ ids: string[] }>) =>
  db
    .selectFrom('toolgate_runs as run')
    .select(runRecord)
    .where(dialect.isIn('id', arg('ids'))),
);

const selectKinds = statement(({ db }: Sql<object>) =>
  db.selectFrom('toolgate_run_kinds').select(['operation', 'status', 'tools']),
);

/** The newest ids under each term that has any, separated by spaces. */
function selectListed(column: 'by_tenant' | 'by_owner') {
  return statement(({ dialect, arg }: Sql<Range & { terms: string[] }>) =>
    raw(
      dialect,
      sql<{ term: string; ids: string }>`with wanted (term) as ${dialect.rowsOf(arg('terms'))},
        found as materialized (select term, (
          select string_agg(${dialect.fromUuid(sql`id`)}, ' ') from (
            select id from toolgate_listings where ${sql.ref(column)} = cast(term as integer)
              and id >= ${dialect.toUuid(arg('fromId'))} and id < ${dialect.toUuid(arg('beforeId'))}
            order by id desc limit ${arg('limit')}
          ) as newest
        ) as ids from wanted)
        select term, ids from found where ids is not null`,
    ),
  );
}

const selectListedByTenant = selectListed('by_tenant');
const selectListedByOwner = selectListed('by_owner');

const descending = (a: string, b: string) => (a < b ? 1 : -1);

export async function listRuns(driver: Driver, query: RunQuery): Promise<RunRecord[]> {
  const { owner, operations, tools, status, unsettled, limit } = query;
  const filter: RowFilter = {
    tenant: tenantKey(query.tenantId),
    statuses: (unsettled ? MAY_BE_UNSETTLED : RUN_STATUSES).filter(
      (each) => each === (status ?? each),
    ),
    owner: owner ?? null,
    operations: operations ?? [],
    anyOperation: Number(!operations),
    unended: Number(unsettled ?? false),
    fromId: query.fromId ?? '',
    beforeId: query.beforeId ?? AFTER_EVERY_ID,
    limit,
  };
  const needsKinds = operations || tools || (owner !== undefined && status);
  if (owner !== undefined && !needsKinds && !unsettled)
    return driver.read(selectByOwner({ ...filter, owner }));
  if (!needsKinds || unsettled) return driver.read(selectByStatus(filter));

  // Those that are not listed come first, so that a run which stops meanwhile is not missed.
  const found = [...(await unlistedRuns(driver, filter)), ...(await listedRuns(driver, query))];
  const byId = new Map(found.map((run) => [run.id, run]));
  return [...byId.values()].sort((a, b) => descending(a.id, b.id)).slice(0, limit);
}

/** Runs that are running, and those that the backfill has not reached. */
async function unlistedRuns(driver: Driver, filter: RowFilter): Promise<RunRecord[]> {
  const statuses = filter.statuses.filter((status) => status === 'running');
  const running = await driver.read(selectByStatus({ ...filter, statuses }));
  const [progress] = await driver.read(selectBackfill({}));
  if (!progress) return running;
  const fromId = progress.doneBefore > filter.fromId ? progress.doneBefore : filter.fromId;
  return [...running, ...(await driver.read(selectByStatus({ ...filter, fromId })))];
}

async function listedRuns(driver: Driver, query: RunQuery): Promise<RunRecord[]> {
  const { tenantId, owner, operations, status, fromId = FIRST_ID, limit } = query;
  const tools = query.tools?.map((name) => JSON.stringify(name));
  const fits = (run: Pick<Kind, 'operation' | 'status'>) =>
    run.status === (status ?? run.status) && (operations?.includes(run.operation) ?? true);
  const terms = (await driver.read(selectKinds({})))
    .filter((kind) => fits(kind) && (tools?.some((name) => kind.tools.includes(name)) ?? true))
    .map((kind) => String(termOf(owner ?? tenantKey(tenantId), kind)));
  const select = owner === undefined ? selectListedByTenant : selectListedByOwner;

  const found: RunRecord[] = [];
  let beforeId: string | undefined = query.beforeId ?? LAST_ID;
  while (beforeId !== undefined && found.length < limit && terms.length > 0) {
    const ids: string[] = await newestIds(driver, select, terms, { fromId, beforeId, limit });
    for (const run of await driver.read(selectByIds({ ids })))
      if (fits(run) && run.tenantId === tenantId && run.owner === (owner ?? run.owner))
        found.push(run);
    beforeId = ids[limit - 1];
  }
  return found;
}

async function newestIds(
  driver: Driver,
  select: typeof selectListedByTenant,
  terms: string[],
  range: Range,
): Promise<string[]> {
  const newestOf = (rows: { ids: string }[]) =>
    [...new Set(rows.flatMap(({ ids }) => ids.split(' ')))].sort(descending).slice(0, range.limit);
  // Each term's newest run says how far back the page can reach, and which terms are on it at all.
  const heads = await driver.read(select({ ...range, terms, limit: 1 }));
  const fromId = newestOf(heads)[range.limit - 1] ?? range.fromId;
  const onPage = heads.flatMap(({ term, ids }) => (ids >= fromId ? term : []));
  return newestOf(await driver.read(select({ ...range, fromId, terms: onPage })));
}

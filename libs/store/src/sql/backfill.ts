import { setImmediate } from 'node:timers/promises';
import { sql } from 'kysely';
import { runIdFloor, type RunEvidence } from '#core';
import { write, type Driver } from './driver.js';
import { readEvidence } from './evidence.js';
import { isFinal, kindsOf, list, storeKinds, unlist } from './listings.js';
import { statement, type Sql } from './statement.js';

/*
 * Release 0.1 wrote no listings. They are made here, in short transactions that go through the runs
 * by id. Its replicas may go on working after the migration, so this follows new runs until it has
 * met none of theirs for a day.
 */

/** A row with any other id is not a run to be found. */
const RUN_ID = /^[\da-f]{8}-[\da-f]{4}-7[\da-f]{3}-[\da-f]{4}-[\da-f]{12}$/;
const BATCH = 100;
const QUIET_MS = 24 * 3_600_000;
/** A run has its id some time before its first commit. */
const LAG_MS = 60_000;

type ToolsOf = (run: RunEvidence) => readonly string[];

/** There is no row once every run is listed. */
export const selectBackfill = statement(({ db }: Sql<object>) =>
  db.selectFrom('toolgate_backfill').select(['done_before as doneBefore', 'found_at as foundAt']),
);

const selectNext = statement(({ db, arg }: Sql<{ fromId: string; beforeId: string }>) =>
  db
    .selectFrom('toolgate_runs')
    .select('id')
    .where('id', '>=', arg('fromId'))
    .where('id', '<', arg('beforeId'))
    .orderBy('id')
    .limit(sql.lit(BATCH + 1)),
);

const selectOutdated = statement(({ db, arg }: Sql<{ afterId: string }>) => {
  const version = sql`(select version from toolgate_runs as run where run.id = open_id)`;
  return db
    .selectFrom('toolgate_listings')
    .select([
      sql<string>`open_id`.as('id'),
      sql<number>`case when open_version < ${version} then 1 else 0 end`.as('isOutdated'),
    ])
    .where('open_id', '>', arg('afterId'))
    .orderBy('open_id')
    .limit(sql.lit(BATCH));
});

const advance = statement(({ db, arg, allowed }: Sql<{ doneBefore: string }>) =>
  db
    .updateTable('toolgate_backfill')
    .set({ done_before: arg('doneBefore') })
    .where('done_before', '<', arg('doneBefore'))
    .where(allowed),
);

const noteFound = statement(({ db, arg }: Sql<{ now: number }>) =>
  db.updateTable('toolgate_backfill').set({ found_at: arg('now') }),
);

const finish = statement(({ db, arg, allowed }: Sql<{ before: number }>) =>
  db.deleteFrom('toolgate_backfill').where('found_at', '<', arg('before')).where(allowed),
);

/** Says whether there may be more to do later. Replicas can do this at the same time. */
export async function backfill(
  driver: Driver,
  toolsOf: ToolsOf,
  keepGoing: () => boolean,
): Promise<boolean> {
  const now = driver.now();
  const beforeId = runIdFloor(now - LAG_MS);
  for (let isBehind = true; isBehind;) {
    const [progress] = await driver.read(selectBackfill({}));
    if (!progress) return false;
    if (!keepGoing()) return true;
    if (progress.foundAt === null) await driver.write([noteFound({ now })], false);
    const next = await driver.read(selectNext({ fromId: progress.doneBefore, beforeId }));
    await listAll(driver, next.slice(0, BATCH), toolsOf);
    await driver.write([advance({ doneBefore: next[BATCH]?.id ?? beforeId })], false);
    isBehind = next.length > BATCH;
  }
  // A replica of 0.1 may have continued a run since it was listed.
  for (let afterId: string | undefined = ''; afterId !== undefined;) {
    if (!keepGoing()) return true;
    const open: { id: string; isOutdated: number }[] = await driver.read(
      selectOutdated({ afterId }),
    );
    await listAll(
      driver,
      open.filter(({ isOutdated }) => isOutdated),
      toolsOf,
    );
    afterId = open[BATCH - 1]?.id;
  }
  return !(await driver.write([finish({ before: now - QUIET_MS })], false));
}

async function listAll(driver: Driver, rows: { id: string }[], toolsOf: ToolsOf): Promise<void> {
  // SQLite answers at once, so a long backfill would starve the event loop.
  await setImmediate();
  const runIds = rows.map(({ id }) => id).filter((id) => RUN_ID.test(id));
  if (runIds.length === 0) return;
  const runs: (RunEvidence & { kinds: ReturnType<typeof kindsOf> })[] = [];
  for await (const stored of readEvidence((call) => driver.read(call), { runIds })) {
    const kinds = kindsOf(stored.run, toolsOf(stored));
    await storeKinds(driver, kinds);
    runs.push({ ...stored, kinds });
  }
  await driver.transaction(function* () {
    let found = false;
    for (const { run, kinds } of runs) {
      yield unlist(run);
      // Only a run that is over, and yet not listed, is a sure sign of 0.1.
      for (const kind of kinds) if ((yield* write([list(run, kind)])) && isFinal(run)) found = true;
    }
    if (found) yield noteFound({ now: driver.now() });
  }, false);
}

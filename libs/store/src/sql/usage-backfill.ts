import { setImmediate } from 'node:timers/promises';
import { sql } from 'kysely';
import type { UsageStore } from '#core';
import { write, type Chain, type Driver } from './driver.js';
import { insertRow, replacing } from './insert.js';
import { loadRun } from './lookups.js';
import { insertSetting, selectSettings } from './settings.js';
import { statement, type Sql } from './statement.js';
import { addUsage, compactUsage } from './usage.js';

/*
 * Release 0.1 kept no usage, so its runs are counted afterwards. They are left as they are, because
 * its replicas may still be working on them, and `toolgate_usage_counted` says how far each has been
 * counted. Passes over the runs are repeated until those replicas must have gone.
 */

/** The newest run at the time of the migration. A store that had no runs has no such setting. */
const LAST_RUN = 'usage.last-run-of-0.1';
/** When the first pass ended. */
const COUNTED = 'usage.counted';
const FINISHED = 'usage.finished';

const OVERLAP_MS = 24 * 3_600_000;
const PAGE = 100;

export const NOTE_LAST_RUN = `insert into toolgate_settings (name, value)
  select '${LAST_RUN}', id from toolgate_runs order by id desc limit 1`;

function nextRuns(ofOwner: boolean) {
  return statement(({ db, dialect, arg }: Sql<{ afterId: string; owner: string | undefined }>) =>
    db
      .selectFrom('toolgate_runs as run')
      .select([
        'id',
        'version',
        sql<number>`coalesce((select version from toolgate_usage_counted where run_id = run.id), 0)`.as(
          'counted',
        ),
        sql<Uint8Array | null>`(select substr(cast(sealed as ${sql.raw(dialect.types.bytes)}), 1, 1)
          from toolgate_journal where run_id = run.id and version = 1)`.as('format'),
      ])
      .$if(ofOwner, (runs) => runs.where(sql<boolean>`owner = ${arg('owner')}`))
      .where('id', '>', arg('afterId'))
      .orderBy('id')
      .limit(sql.lit(PAGE)),
  );
}

const [selectRuns, selectOwnedRuns] = [nextRuns(false), nextRuns(true)];

/** Changes nothing if another process has counted the run in the meantime. */
const markCounted = statement((q: Sql<{ id: string; version: number; counted: number }>) =>
  insertRow(q, 'toolgate_usage_counted', {
    run_id: q.arg('id'),
    version: q.arg('version'),
  }).onConflict((conflict) =>
    conflict
      .column('run_id')
      .doUpdateSet(replacing('version'))
      .where('toolgate_usage_counted.version', '=', q.arg('counted')),
  ),
);

async function readProgress(driver: Driver) {
  const settings = await driver.read(selectSettings({}));
  const [lastRun, countedAt, finished] = [LAST_RUN, COUNTED, FINISHED].map(
    (wanted) => settings.find(({ name }) => name === wanted)?.value,
  );
  return { lastRun, countedAt, finished };
}

export async function hasUncountedRuns(driver: Driver): Promise<boolean> {
  const { lastRun, countedAt } = await readProgress(driver);
  return lastRun !== undefined && countedAt === undefined;
}

export async function countEarlierRuns(
  driver: Driver,
  ...[count, { owner, keepGoing }]: Parameters<Required<UsageStore>['countEarlierRuns']>
): Promise<void> {
  const { lastRun, countedAt, finished } = await readProgress(driver);
  if (lastRun === undefined || finished !== undefined) return;
  const isLastPass = driver.now() > Number(countedAt ?? Infinity) + OVERLAP_MS;
  const select = owner === undefined ? selectRuns : selectOwnedRuns;

  for (let afterId: string | undefined = ''; afterId !== undefined;) {
    if (owner === undefined && !keepGoing()) return;
    const page: { id: string; version: number; counted: number; format: Uint8Array | null }[] =
      await driver.read(select({ afterId, owner }));
    const chains: Chain[] = [];
    for (const { id, version, counted, format } of page) {
      // A pruned run no longer says which release made it.
      const isEarlier = format ? format[0] === 1 : id <= lastRun;
      const stored = isEarlier && counted < version && (await loadRun(driver, id));
      const records = stored && count(stored, counted);
      if (!stored || !records) continue;
      const mark = markCounted({ id, version: stored.run.version, counted });
      chains.push([mark, ...records.map(addUsage)]);
    }
    if (chains.length > 0) {
      await driver.transaction(function* () {
        for (const chain of chains) yield* write(chain);
      }, false);
      await compactUsage(driver, keepGoing);
    }
    afterId = page[PAGE - 1]?.id;
    await setImmediate();
  }

  if (owner !== undefined || (countedAt !== undefined && !isLastPass)) return;
  const name = isLastPass ? FINISHED : COUNTED;
  await driver.write([insertSetting({ name, value: String(Math.floor(driver.now())) })], true);
}

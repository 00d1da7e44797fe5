import { sql, type RawBuilder } from 'kysely';
import { deleteDeliveriesOf, deliverySweeps } from './deliveries.js';
import { query, type Driver } from './driver.js';
import { pruneTotals } from './share-totals.js';
import { raw, statement, type Call, type Sql } from './statement.js';
import { awaitsPruning, timeBound } from './tables.js';
import { OPEN_ENDED } from './writes.js';

/** Rows to a transaction: few enough that commits and the event loop never wait long. */
const BATCH = 100;
const batch = sql.lit(BATCH);

/** They share their syncs to disk, and leave most of a pool's connections to runs. */
const OWNERS_AT_ONCE = 4;

/** How long a write keeps its position after it has stopped counting. */
const KEEP_WRITES_MS = 24 * 3_600_000;

const selectPrunable = statement(({ db, arg }: Sql<{ before: number }>) =>
  db
    .selectFrom('toolgate_runs')
    .select('id')
    .where(awaitsPruning)
    .where('ended_at', '<', arg('before'))
    .orderBy('ended_at')
    .limit(batch),
);

const selectOwnedRuns = statement(({ db, arg }: Sql<{ owner: string; afterId: string }>) =>
  db
    .selectFrom('toolgate_runs')
    .select('id')
    .where('owner', '=', arg('owner'))
    .where('id', '>', arg('afterId'))
    .orderBy('id')
    .limit(batch),
);

const selectUnfinished = statement(({ db, dialect, arg }: Sql<{ ids: string[] }>) =>
  db
    .selectFrom('toolgate_runs')
    .select('id')
    .where(dialect.isIn('id', arg('ids')))
    .where('ended_at', 'is', null)
    .orderBy('id'),
);

// The sum keeps the planner on the primary key; `ended_at` alone invites a scan of its index.
const markPruned = statement(({ db, dialect, arg }: Sql<{ ids: string[]; before: number }>) =>
  db
    .updateTable('toolgate_runs')
    .set({ pruned_version: sql.ref('version'), conversation_key: null })
    .where(dialect.isIn('id', arg('ids')))
    .where(sql<boolean>`ended_at + 0 < ${arg('before')} and pruned_version < version`)
    .returning('id'),
);

const dropSealed = statement(({ dialect, arg }: Sql<{ ids: string[] }>) =>
  raw(
    dialect,
    dialect.dropSealed(sql`${dialect.isIn('run_id', arg('ids'))} and sealed is not null`),
  ),
);

function deleteExchanges(
  matches: (q: Sql<{ value: string | number }>) => RawBuilder<boolean>,
  order: 'saved_at' | 'owner',
) {
  return statement((q: Sql<{ value: string | number }>) => {
    const some = q.db
      .selectFrom('toolgate_conversations')
      .select(['key', 'sequence'])
      .where(matches(q))
      .orderBy(order)
      .limit(batch);
    // The second look spares an exchange that a commit has saved in the meantime.
    return q.db
      .deleteFrom('toolgate_conversations')
      .where(sql<boolean>`(key, sequence) in ${some} and (${matches(q)}) is true`)
      .where(q.allowed);
  });
}

/** An exchange stays while its run waits, and while that run still holds the conversation. */
const deleteOldConversations = deleteExchanges(
  ({ arg }) => sql`saved_at < ${arg('value')}
    and (select 1 from toolgate_open_exchanges as waiting
      where waiting.key = toolgate_conversations.key
        and waiting.sequence = toolgate_conversations.sequence) is null
    and (select 1 from toolgate_runs where conversation_key = toolgate_conversations.key
      and ended_at is null and created_at <= toolgate_conversations.saved_at) is null`,
  'saved_at',
);
const deleteOwnedConversations = deleteExchanges(
  ({ arg }) => sql`owner = ${arg('value')}`,
  'owner',
);

/** An interrupted run can come alive and wait again, so only a run that is pruned is past that. */
const isPruned = (runId: RawBuilder<unknown>) =>
  sql<boolean>`(select pruned_version from toolgate_runs where id = ${runId}) > 0`;

const closeExchanges = statement(({ db, allowed }: Sql<object>) => {
  const some = db
    .selectFrom('toolgate_open_exchanges')
    .select(['key', 'sequence'])
    .where(isPruned(sql.ref('run_id')))
    .limit(batch);
  return db
    .deleteFrom('toolgate_open_exchanges')
    .where(sql<boolean>`(key, sequence) in ${some}`)
    .where(allowed);
});

/** An interrupted run keeps the places of calls that people were asked about. Pruned, it makes none. */
const endAbandonedWrites = statement(({ db, allowed }: Sql<object>) => {
  const some = db
    .selectFrom('toolgate_writes')
    .select(['key', 'position'])
    .where(sql<number>`(counts_until + 0)`, '=', sql.lit(OPEN_ENDED))
    .where(isPruned(sql`substr(holder, 1, 36)`))
    .limit(batch);
  return db
    .updateTable('toolgate_writes')
    .set({ counts_until: sql.lit(0) })
    .where(sql<boolean>`(key, position) in ${some}`)
    .where(allowed);
});

const deleteExpiredShares = statement(({ db, arg, allowed }: Sql<{ now: number }>) => {
  const some = db
    .selectFrom('toolgate_shares')
    .select(['holder', 'key'])
    .where('expires_at', '<=', arg('now'))
    .orderBy('expires_at')
    .limit(batch);
  return db
    .deleteFrom('toolgate_shares')
    .where(sql<boolean>`(holder, key) in ${some} and expires_at + 0 <= ${arg('now')}`)
    .where(allowed);
});

const deleteEndedWrites = statement(({ db, arg, allowed }: Sql<{ before: number }>) => {
  const countsUntil = sql<number>`(counts_until + 0)`;
  const some = db
    .selectFrom('toolgate_writes')
    .select(['key', 'position'])
    .where(countsUntil, '<=', arg('before'))
    .orderBy(countsUntil)
    .limit(batch);
  return db
    .deleteFrom('toolgate_writes')
    .where(sql<boolean>`(key, position) in ${some} and counts_until - 0 <= ${arg('before')}`)
    .where(allowed);
});

const dropEffectResults = statement(({ db, arg, allowed }: Sql<{ owner: string }>) => {
  const some = db
    .selectFrom('toolgate_effects')
    .select('key')
    .where('owner', '=', arg('owner'))
    .where('sealed', 'is not', null)
    .limit(batch);
  return db
    .updateTable('toolgate_effects')
    .set({ sealed: null })
    .where('key', 'in', some)
    .where(allowed);
});

const idsOf = (rows: { id: string }[]) => rows.map(({ id }) => id);

/**
 * Marking a row checks again that the run has ended, and locks it. So a commit that resumes the
 * run either comes first and keeps it whole, or comes second and is stale.
 */
function pruneRuns(driver: Driver, ids: string[], before: number, durable: boolean) {
  return driver.transaction(function* () {
    const marked = idsOf(yield* query(markPruned({ ids, before })));
    if (marked.length > 0) yield dropSealed({ ids: marked });
    return marked.length;
  }, durable);
}

/** Stops early when `keepGoing` turns false; the next call picks up the rest. */
export async function prune(
  driver: Driver,
  times: { before: number; now: number },
  keepGoing: () => boolean,
): Promise<number> {
  const before = timeBound(times.before);
  let pruned = 0;
  let changed = false;
  while (keepGoing()) {
    const ids = idsOf(await driver.read(selectPrunable({ before })));
    if (ids.length === 0) break;
    pruned += await pruneRuns(driver, ids, before, false);
  }
  const sweeps: Call[] = [
    closeExchanges({}),
    endAbandonedWrites({}),
    deleteOldConversations({ value: before }),
    deleteExpiredShares({ now: timeBound(times.now) }),
    deleteEndedWrites({ before: timeBound(times.now - KEEP_WRITES_MS) }),
    ...deliverySweeps(before, times.now),
  ];
  for (const sweep of sweeps) {
    while (keepGoing() && (await driver.write([sweep], false))) changed = true;
  }
  await pruneTotals(driver, keepGoing);
  if (changed || pruned > 0) await driver.scrub?.();
  return pruned;
}

export async function erase(driver: Driver, owners: readonly string[]) {
  const reports = [];
  for (let first = 0; first < owners.length; first += OWNERS_AT_ONCE) {
    const some = owners.slice(first, first + OWNERS_AT_ONCE);
    reports.push(...(await Promise.all(some.map((owner) => eraseOwner(driver, owner)))));
  }
  while (await driver.write([endAbandonedWrites({})], true));
  await driver.scrub?.();
  return {
    erased: reports.reduce((sum, { erased }) => sum + erased, 0),
    unfinished: reports.flatMap(({ unfinished }) => unfinished),
  };
}

async function eraseOwner(driver: Driver, owner: string) {
  let erased = 0;
  const unfinished: string[] = [];
  for (let afterId: string | undefined = ''; afterId !== undefined;) {
    const ids = idsOf(await driver.read(selectOwnedRuns({ owner, afterId })));
    // Looking on both sides of the pruning reports a run that ends or resumes in between.
    const live = idsOf(await driver.read(selectUnfinished({ ids })));
    erased += await pruneRuns(driver, ids, Number.MAX_SAFE_INTEGER, true);
    live.push(...idsOf(await driver.read(selectUnfinished({ ids }))));
    await driver.write([deleteDeliveriesOf({ ids: ids.filter((id) => !live.includes(id)) })], true);
    unfinished.push(...new Set(live));
    afterId = ids[BATCH - 1];
  }
  for (const sweep of [deleteOwnedConversations({ value: owner }), dropEffectResults({ owner })]) {
    while (await driver.write([sweep], true));
  }
  return { erased, unfinished };
}

import { sql, type Expression } from 'kysely';
import { lock, query, type Driver, type Transaction } from './driver.js';
import { insertRow, replacing } from './insert.js';
import { raw, statement, type Sql } from './statement.js';

/*
 * A busy limit keeps a total of its shares after some time. The sum of a window is that total,
 * corrected by the changes made since and by the shares between the two starting times. Whoever
 * holds the limit's lock brings the total up to date when the corrections pile up, so each share
 * is read a fixed number of times, and not at every check.
 *
 * Triggers log the changes, so those of a 0.1 replica count too, and a writer waits for nobody. A
 * total is only a cache: without one, the shares themselves are added up. Sums are made here,
 * because SQLite's are rounded past 2^53.
 */

/** A check that has read more rows than this brings the total up to date. */
const CATCH_UP_AFTER = 24;
/** The most that is read without the lock. Many readers would each repeat a longer sum. */
const MAX_UNLOCKED = 200;
/** Where the total starts for a limit that has none. */
const END_OF_TIME = Number.MAX_SAFE_INTEGER;

/** The shares of a limit that were taken after `since`, apart from one holder's. */
export interface Window {
  readonly key: string;
  readonly since: number;
  readonly exceptHolder: string;
}

interface Total {
  readonly key: string;
  readonly since: number;
  readonly total: bigint;
}

/** Locks limits until the transaction ends. These are the locks that 0.1 takes. */
export const lockLimits = (keys: readonly string[]) => lock(keys.map((key) => `share:${key}`));

const sumOf = (rows: readonly { amount: number }[]) =>
  rows.reduce((sum, { amount }) => sum + BigInt(amount), 0n);

/** What adds up to a window, from one snapshot. Each order keeps the planner on its index. */
function termsOf({ dialect, arg }: Sql<Window>, limit: number) {
  const [key, since] = [arg('key'), arg('since')];
  const stored = sql`(select since from toolgate_share_totals where key = ${key})`;
  const start = sql`coalesce(${stored}, ${sql.lit(END_OF_TIME)})`;
  const some = (amount: Expression<unknown>, table: string, where: Expression<unknown>) =>
    sql`select amount, cast(null as text) as total from (
      select ${amount} as amount from ${sql.table(table)} where key = ${key} and ${where}
      order by taken_at limit ${sql.lit(limit)}) as found`;
  const terms = [
    some(sql`amount`, 'toolgate_shares', sql`taken_at > ${since} and taken_at <= ${start}`),
    some(sql`-amount`, 'toolgate_shares', sql`taken_at > ${start} and taken_at <= ${since}`),
    some(sql`amount`, 'toolgate_share_changes', sql`taken_at > ${start}`),
    sql`select 0, total from toolgate_share_totals where key = ${key}`,
    sql`select -amount, null from toolgate_shares
      where holder = ${arg('exceptHolder')} and key || '' = ${key} and taken_at + 0 > ${since}`,
  ];
  return raw(
    dialect,
    sql<{ amount: number; total: string | null }>`${sql.join(terms, sql` union all `)}`,
  );
}

// With the limit as an argument, both databases would plan the statement anew each time.
const selectFirstTerms = statement((q: Sql<Window>) => termsOf(q, MAX_UNLOCKED));
const selectAllTerms = statement((q: Sql<Window>) => termsOf(q, Number.MAX_SAFE_INTEGER));

function addUp(terms: readonly { amount: number; total: string | null }[]): bigint {
  return sumOf(terms) + BigInt(terms.find(({ total }) => total !== null)?.total ?? 0);
}

/** The sum of a window. The transaction must hold the limit's lock. */
export function* lockedSum(window: Window): Transaction<bigint> {
  const terms = yield* query(selectFirstTerms(window));
  if (terms.length > CATCH_UP_AFTER) yield* catchUp(window);
  if (terms.length < MAX_UNLOCKED) return addUp(terms);
  return addUp(yield* query(selectAllTerms(window)));
}

/** The sum of a window. It takes the lock only if the total has fallen far behind. */
export async function sumWindow(driver: Driver, window: Window): Promise<bigint> {
  const terms = await driver.read(selectFirstTerms(window));
  if (terms.length < MAX_UNLOCKED) return addUp(terms);
  const keys = [window.key];
  return driver.transaction(
    function* () {
      yield* lockLimits(keys);
      return yield* lockedSum(window);
    },
    false,
    keys,
  );
}

const selectTotals = statement(({ db, dialect, arg }: Sql<{ keys: string[] }>) =>
  db
    .selectFrom('toolgate_share_totals')
    .select(['key', 'since', 'total'])
    .where(dialect.isIn('key', arg('keys'))),
);

function* totalsOf(keys: string[]): Transaction<Total[]> {
  const rows = yield* query(selectTotals({ keys }));
  return rows.map((row) => ({ ...row, total: BigInt(row.total) }));
}

const putTotal = statement((q: Sql<{ key: string; since: number; total: string }>) =>
  insertRow(q, 'toolgate_share_totals', {
    key: q.arg('key'),
    since: q.arg('since'),
    total: q.arg('total'),
  }).onConflict((conflict) => conflict.column('key').doUpdateSet(replacing('since', 'total'))),
);

const save = ({ key, since, total }: Total) => putTotal({ key, since, total: String(total) });

function deleteChanges({ db, arg }: Sql<{ key: string; after: number; until: number }>) {
  return db
    .deleteFrom('toolgate_share_changes')
    .where('key', '=', arg('key'))
    .where('taken_at', '>', arg('after'))
    .where('taken_at', '<=', arg('until'));
}

const dropChanges = statement(deleteChanges);
const takeChanges = statement((q: Parameters<typeof deleteChanges>[0]) =>
  deleteChanges(q).returning('amount'),
);

/** The shares between two times as they were before the logged changes, from one snapshot. */
const selectUnchanged = statement(
  ({ db, arg }: Sql<{ key: string; after: number; until: number }>) => {
    const between = (table: 'toolgate_shares' | 'toolgate_share_changes', sign: '' | '-') =>
      db
        .selectFrom(table)
        .select(sql<number>`${sql.raw(sign)}amount`.as('amount'))
        .where('key', '=', arg('key'))
        .where('taken_at', '>', arg('after'))
        .where('taken_at', '<=', arg('until'));
    return between('toolgate_shares', '').unionAll(between('toolgate_share_changes', '-'));
  },
);

/** Absorbs the changes, then moves the start. Each step is right whatever is committed between. */
function* catchUp({ key, since }: Window): Transaction<void> {
  let [{ since: start, total } = { since: END_OF_TIME, total: 0n }] = yield* totalsOf([key]);
  yield dropChanges({ key, after: -END_OF_TIME, until: start });
  total += sumOf(yield* query(takeChanges({ key, after: start, until: END_OF_TIME })));
  const [after, until] = [Math.min(start, since), Math.max(start, since)];
  const between = sumOf(yield* query(selectUnchanged({ key, after, until })));
  yield save({ key, since, total: since < start ? total + between : total - between });
}

/** Changes to a transaction. Each may need a lock of its own, and the server has only so many. */
const BATCH = 50;

const selectLastChange = statement(({ db }: Sql<object>) =>
  db.selectFrom('toolgate_share_changes').select(({ fn }) => fn.max('id').as('id')),
);

const selectChanges = statement(({ db, arg }: Sql<{ afterId: number }>) =>
  db
    .selectFrom('toolgate_share_changes')
    .select(['id', 'key'])
    .where('id', '>', arg('afterId'))
    .orderBy('id')
    .limit(sql.lit(BATCH)),
);

const takeSomeChanges = statement(
  ({ db, dialect, arg }: Sql<{ keys: string[]; afterId: number; lastId: number }>) =>
    db
      .deleteFrom('toolgate_share_changes')
      .where('id', '>', arg('afterId'))
      .where('id', '<=', arg('lastId'))
      .where(sql<boolean>`(key || '') in ${dialect.rowsOf(arg('keys'))}`)
      .returning(['key', 'taken_at', 'amount']),
);

const dropUnusedTotals = statement(({ db, dialect, arg }: Sql<{ keys: string[] }>) =>
  db
    .deleteFrom('toolgate_share_totals')
    .where(dialect.isIn('key', arg('keys')))
    .where(
      sql<boolean>`(select taken_at from toolgate_shares as share
        where share.key = toolgate_share_totals.key order by taken_at desc limit 1) is null`,
    ),
);

/** Clears away the changes that no check has, and the totals of limits that have no shares left. */
export async function pruneTotals(driver: Driver, keepGoing: () => boolean): Promise<void> {
  const newest = (await driver.read(selectLastChange({})))[0]?.id ?? 0;
  for (let afterId = 0; afterId < newest && keepGoing();) {
    const page = await driver.read(selectChanges({ afterId }));
    const lastId = page.at(-1)?.id;
    if (lastId === undefined) return;
    const keys = [...new Set(page.map(({ key }) => key))];
    await driver.transaction(function* () {
      yield* lockLimits(keys);
      const changes = yield* query(takeSomeChanges({ keys, afterId, lastId }));
      for (const { key, since, total } of yield* totalsOf(keys)) {
        const covered = changes.filter((change) => change.key === key && change.taken_at > since);
        if (covered.length > 0) yield save({ key, since, total: total + sumOf(covered) });
      }
      yield dropUnusedTotals({ keys });
    }, false);
    afterId = lastId;
  }
}

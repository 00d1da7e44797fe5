import { sql } from 'kysely';
import type { CommitChanges, WriteRecord } from '#core';
import type { Driver } from './driver.js';
import { insertRow, replacing } from './insert.js';
import { statement, type Call, type Sql } from './statement.js';
import { timeBound } from './tables.js';

/** Stands for "until further notice", so that the rows which count are one range of an index. */
export const OPEN_ENDED = Number.MAX_SAFE_INTEGER;

function insertWrite(q: Sql<WriteRecord & { countsUntil: number }>) {
  return insertRow(q, 'toolgate_writes', {
    key: q.arg('key'),
    position: q.arg('position'),
    holder: q.arg('holder'),
    counts_until: q.arg('countsUntil'),
  });
}

const addWrite = statement(insertWrite);

const endWrite = statement((q: Parameters<typeof insertWrite>[0]) =>
  insertWrite(q).onConflict((conflict) =>
    conflict
      .columns(['key', 'position'])
      .doUpdateSet(replacing('counts_until'))
      .where(sql<boolean>`toolgate_writes.holder = excluded.holder`),
  ),
);

/** The statements that add and end writes: in one order, so that commits cannot deadlock. */
export function writeChanges({ addWrites = [], endWrites = [] }: CommitChanges): Call[] {
  const calls = new Map<string, Call>();
  const placeOf = ({ key, position, holder }: Omit<WriteRecord, 'countsUntil'>) =>
    `${key}\0${position}\0${holder}`;
  for (const write of addWrites) {
    calls.set(placeOf(write), addWrite({ ...write, countsUntil: OPEN_ENDED }));
  }
  for (const write of endWrites) {
    const countsUntil = timeBound(write.countsUntil ?? OPEN_ENDED);
    calls.set(placeOf(write), endWrite({ ...write, countsUntil }));
  }
  return [...calls].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, call]) => call);
}

const selectWrites = statement(({ db, arg }: Sql<{ key: string; now: number }>) => {
  const writes = db
    .selectFrom('toolgate_writes')
    .select(['position', 'holder', 'counts_until'])
    .where('key', '=', arg('key'));
  // Each order names the index to use, whatever the planner's statistics say.
  const counting = writes.where('counts_until', '>', arg('now')).orderBy('counts_until');
  const last = writes.orderBy('position', 'desc').limit(sql.lit(1));
  return db
    .selectFrom(counting.as('counting'))
    .selectAll()
    .union(db.selectFrom(last.as('last')).selectAll());
});

export async function findWrites(driver: Driver, key: string, now: number) {
  const rows = await driver.read(selectWrites({ key, now: timeBound(now) }));
  rows.sort((a, b) => a.position - b.position);
  const counting = rows
    .filter((row) => row.counts_until > now)
    .map(({ position, holder, counts_until: until }) => ({
      key,
      position,
      holder,
      countsUntil: until === OPEN_ENDED ? null : until,
    }));
  return { counting, nextPosition: (rows.at(-1)?.position ?? -1) + 1 };
}

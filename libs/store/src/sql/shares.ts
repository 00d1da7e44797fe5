import { sql } from 'kysely';
import type { CommitChanges, Share } from '#core';
import { lock, query, type Driver, type Transaction } from './driver.js';
import { insertRow, replacing } from './insert.js';
import { statement, type Call, type Sql } from './statement.js';
import { timeBound } from './tables.js';

type Taking = NonNullable<CommitChanges['takeShares']>;

interface Window {
  readonly key: string;
  readonly since: number;
  readonly exceptHolder: string;
}

function othersShares({ db, arg }: Sql<Window>) {
  return db
    .selectFrom('toolgate_shares')
    .where('key', '=', arg('key'))
    .where('taken_at', '>', arg('since'))
    .where('holder', '<>', arg('exceptHolder'));
}

const selectSum = statement((q: Sql<Window>) =>
  othersShares(q).select(sql<number | null>`sum(amount)`.as('sum')),
);

const selectAmounts = statement((q: Sql<Window>) => othersShares(q).select('amount'));

const deleteShares = statement(
  ({ db, dialect, arg, allowed }: Sql<{ holder: string; exceptKeys: string[] }>) =>
    db
      .deleteFrom('toolgate_shares')
      .where('holder', '=', arg('holder'))
      .where((eb) => eb.not(dialect.isIn('key', arg('exceptKeys'))))
      .where(allowed),
);

const putShare = statement(
  (q: Sql<{ holder: string; key: string; amount: number; takenAt: number; expiresAt: number }>) =>
    insertRow(q, 'toolgate_shares', {
      holder: q.arg('holder'),
      key: q.arg('key'),
      amount: q.arg('amount'),
      taken_at: q.arg('takenAt'),
      expires_at: q.arg('expiresAt'),
    }).onConflict((conflict) =>
      conflict
        .columns(['holder', 'key'])
        .doUpdateSet(replacing('amount', 'taken_at', 'expires_at')),
    ),
);

/** A holder has one row for each key, so shares with the same key are added up. */
function totalsByKey(shares: readonly Share[]) {
  const totals = new Map<string, { amount: number; expiresAt: number }>();
  for (const { key, amount, expiresAt } of shares) {
    const before = totals.get(key);
    totals.set(key, {
      amount: amount + (before?.amount ?? 0),
      expiresAt: timeBound(Math.max(expiresAt, before?.expiresAt ?? expiresAt)),
    });
  }
  return totals;
}

/** The writes that release and take shares. No two touch the same row. */
export function shareWrites({ releaseShares, takeShares }: CommitChanges, takenAt: number): Call[] {
  const released = new Set(releaseShares);
  if (takeShares) released.delete(takeShares.holder);
  const calls: Call[] = [...released].map((holder) => deleteShares({ holder, exceptKeys: [] }));
  if (takeShares) {
    const { holder, shares } = takeShares;
    const totals = totalsByKey(shares);
    calls.push(deleteShares({ holder, exceptKeys: [...totals.keys()] }));
    for (const [key, total] of totals) calls.push(putShare({ holder, key, takenAt, ...total }));
  }
  return calls;
}

/** The keys whose limits this taking would pass. Other takers wait until the transaction ends. */
export function* exceededLimits({ holder, shares }: Taking): Transaction<string[]> {
  const totals = totalsByKey(shares);
  yield* lock([...totals.keys()].map((key) => `share:${key}`));
  const exceeded = new Set<string>();
  for (const { key, since, max } of shares) {
    if (max === null) continue;
    const taken = yield* exactSum({ key, since: timeBound(since), exceptHolder: holder });
    if (taken + BigInt(totals.get(key)!.amount) > max) exceeded.add(key);
  }
  return [...exceeded];
}

function* exactSum(window: Window): Transaction<bigint> {
  const [row] = yield* query(selectSum(window));
  const sum = row?.sum ?? 0;
  if (Number.isSafeInteger(sum)) return BigInt(sum);
  // Past 2^53 the sum is rounded, and small shares would vanish in it.
  const rows = yield* query(selectAmounts(window));
  return rows.reduce((total, { amount }) => total + BigInt(amount), 0n);
}

export async function sumShares(driver: Driver, window: Window): Promise<number> {
  const [row] = await driver.read(selectSum({ ...window, since: timeBound(window.since) }));
  return row?.sum ?? 0;
}

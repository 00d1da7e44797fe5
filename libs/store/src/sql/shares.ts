import type { CommitChanges, Share } from '#core';
import type { Driver, Transaction } from './driver.js';
import { insertRow, replacing } from './insert.js';
import { lockedSum, lockLimits, sumWindow, type Window } from './share-totals.js';
import { statement, type Call, type Sql } from './statement.js';
import { timeBound } from './tables.js';

type Taking = NonNullable<CommitChanges['takeShares']>;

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
  yield* lockLimits([...totals.keys()]);
  const exceeded = new Set<string>();
  for (const { key, since, max } of shares) {
    if (max === null) continue;
    const taken = yield* lockedSum({ key, since: timeBound(since), exceptHolder: holder });
    if (taken + BigInt(totals.get(key)!.amount) > max) exceeded.add(key);
  }
  return [...exceeded];
}

export async function sumShares(driver: Driver, window: Window): Promise<number> {
  return Number(await sumWindow(driver, { ...window, since: timeBound(window.since) }));
}

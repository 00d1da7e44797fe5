import { crc32 } from 'node:zlib';
import { sql } from 'kysely';
import type { RunRecord } from '#core';
import type { Driver } from './driver.js';
import { insertRow } from './insert.js';
import { statement, type Call, type Sql } from './statement.js';
import { tenantKey } from './tables.js';

/*
 * A run that has stopped is listed under its kind: its operation, status and tools together. Runs
 * are many and kinds are few, so a search picks the kinds that match and reads the newest runs of
 * each. It passes over no run, however rare the combination that it asks for.
 */

/** More tools are split over several kinds, or long runs would each have a kind of their own. */
const TOOLS_TO_A_KIND = 3;

export const isFinal = ({ status }: RunRecord) =>
  status === 'completed' || status === 'failed' || status === 'cancelled';

export interface Kind {
  readonly operation: string;
  readonly status: string;
  /** A sorted JSON array. */
  readonly tools: string;
}

const nameOf = ({ operation, status, tools }: Kind) => `${status} ${tools} ${operation}`;

/** A kind within one tenant or owner. Two can share a term, so what is found is checked. */
export function termOf(scope: string, kind: Kind): number {
  return crc32(`${scope}\0${nameOf(kind)}`) | 0;
}

export function kindsOf({ operation, status }: RunRecord, tools: readonly string[]): Kind[] {
  const left = tools.toSorted();
  const kinds: Kind[] = [];
  do kinds.push({ operation, status, tools: JSON.stringify(left.splice(0, TOOLS_TO_A_KIND)) });
  while (left.length > 0);
  return kinds;
}

const insertKind = statement((q: Sql<Kind>) =>
  insertRow(q, 'toolgate_run_kinds', {
    operation: q.arg('operation'),
    status: q.arg('status'),
    tools: q.arg('tools'),
  }).onConflict((conflict) => conflict.doNothing()),
);

const storedKinds = new WeakMap<Driver, Set<string>>();

/** Stores the kinds that this process has not met before. Usually there is nothing to wait for. */
export function storeKinds(driver: Driver, kinds: readonly Kind[]): Promise<void> | undefined {
  const stored = storedKinds.get(driver) ?? new Set();
  if (kinds.every((kind) => stored.has(nameOf(kind)))) return undefined;
  storedKinds.set(driver, stored);
  return (async () => {
    for (const kind of kinds) {
      if (stored.has(nameOf(kind))) continue;
      // Durably, since it is never sent again.
      await driver.write([insertKind(kind)], true);
      stored.add(nameOf(kind));
    }
  })();
}

interface Listing {
  readonly byTenant: number;
  readonly byOwner: number;
  readonly id: string;
  readonly openId: string | null;
  readonly openVersion: number | null;
}

const insertListing = statement((q: Sql<Listing>) =>
  insertRow(q, 'toolgate_listings', {
    by_tenant: q.arg('byTenant'),
    by_owner: q.arg('byOwner'),
    id: q.dialect.toUuid(q.arg('id')),
    open_id: q.arg('openId'),
    open_version: q.arg('openVersion'),
  }).onConflict((conflict) => conflict.doNothing()),
);

/** Removes what a run was listed as before this version of it. */
export const unlist = statement(({ db, arg, allowed }: Sql<Pick<RunRecord, 'id' | 'version'>>) =>
  db
    .deleteFrom('toolgate_listings')
    .where('open_id', '=', arg('id'))
    .where(sql<boolean>`open_version < ${arg('version')}`)
    .where(allowed),
);

export function list(run: RunRecord, kind: Kind): Call {
  const isOpen = !isFinal(run);
  return insertListing({
    byTenant: termOf(tenantKey(run.tenantId), kind),
    byOwner: termOf(run.owner, kind),
    id: run.id,
    openId: isOpen ? run.id : null,
    openVersion: isOpen ? run.version : null,
  });
}

import { setImmediate } from 'node:timers/promises';
import { sql } from 'kysely';
import { StoreException, type Rekeying, type RunRecord } from '#core';
import { write, type Driver } from './driver.js';
import { readCheckpoints } from './evidence.js';
import { runRecord, sealedBytes } from './lookups.js';
import { raw, statement, type Call, type Sql } from './statement.js';

const PAGE = 100;

type Key = Record<string, string | number>;

/** Each table that has a column `sealed`, with a primary key that comes before all of its own. */
export const SEALED_TABLES: Readonly<Record<string, Key>> = {
  toolgate_journal: { run_id: '', version: -1 },
  toolgate_conversations: { key: '', sequence: -1 },
  toolgate_effects: { key: '' },
  toolgate_deliveries: { id: '' },
  toolgate_pauses: { tenant_id: '', tool: '', by_tenant: -1 },
};

const sweeps = Object.entries(SEALED_TABLES).map(([name, first]) => {
  const [table, columns] = [sql.table(name), Object.keys(first)];
  const key = sql.join(columns.map((column) => sql.ref(column)));
  return {
    first,
    select: statement(({ dialect, arg }: Sql<Record<string, unknown>>) =>
      raw(
        dialect,
        sql<{ sealed: Uint8Array | null }>`select ${key}, ${sealedBytes(dialect)} from ${table}
          where (${key}) > (${sql.join(columns.map(arg))}) order by ${key} limit ${sql.lit(PAGE)}`,
      ),
    ),
    update: statement(({ dialect, arg }: Sql<Record<string, unknown>>) =>
      raw(
        dialect,
        sql`update ${table} set sealed = ${arg('next')}
          where (${key}) = (${sql.join(columns.map(arg))}) and sealed = ${arg('sealed')}`,
      ),
    ),
  };
});

const selectRuns = statement(({ db, arg }: Sql<Pick<RunRecord, 'id'>>) =>
  db
    .selectFrom('toolgate_runs as run')
    .select(runRecord)
    .where('id', '>', arg('id'))
    .orderBy('id')
    .limit(sql.lit(PAGE)),
);

const updateMac = statement(({ db, arg, allowed }: Sql<RunRecord & { next: string }>) =>
  db
    .updateTable('toolgate_runs')
    .set({ mac: arg('next') })
    .where('id', '=', arg('id'))
    .where('mac', '=', arg('mac'))
    .where(allowed),
);

const updateCheckpoint = statement(
  ({ db, arg, allowed }: Sql<{ sequence: number; text: string }>) =>
    db
      .updateTable('toolgate_checkpoints')
      .set({ text: arg('text') })
      .where('sequence', '=', arg('sequence'))
      .where(allowed),
);

export async function rekey(
  driver: Driver,
  rekeying: Rekeying,
  keepGoing: () => boolean,
): Promise<void> {
  async function* pages<Row>(select: (after: Row | undefined) => Call<Row>) {
    for (let after: Row | undefined; ; await setImmediate()) {
      if (!keepGoing()) throw new StoreException('The store was closed. Revoke again to finish.');
      const page = await driver.read(select(after));
      yield page;
      after = page[PAGE - 1];
      if (!after) return;
    }
  }

  // Rows come first: once its row is signed anew, no process with an old secret can add to a run.
  for (let isWhole = false; !isWhole;) {
    isWhole = true;
    for await (const runs of pages<RunRecord>((after) => selectRuns(after ?? { id: '' }))) {
      const updates = runs.flatMap((run) => {
        const next = rekeying.mac(run);
        return next === undefined ? [] : updateMac({ ...run, next });
      });
      if (updates.length === 0) continue;
      await driver.transaction(function* () {
        for (const update of updates) if (!(yield* write([update]))) isWhole = false;
      }, false);
    }
  }

  for (const { first, select, update } of sweeps) {
    for await (const rows of pages<{ sealed: Uint8Array | null }>((at) => select(at ?? first))) {
      const updates = rows.flatMap((row) => {
        const next = row.sealed && rekeying.sealed(row.sealed);
        return next ? update({ ...row, next }) : [];
      });
      if (updates.length === 0) continue;
      await driver.transaction(function* () {
        yield* updates;
      }, false);
    }
  }

  for await (const checkpoint of readCheckpoints((call) => driver.read(call))) {
    const text = rekeying.checkpoint(checkpoint);
    if (text) await driver.write([updateCheckpoint({ ...checkpoint, text })], false);
  }
}

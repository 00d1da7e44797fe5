import { sql } from 'kysely';
import type { CommitChanges, ConversationQuery, ConversationRecord, RunRecord } from '#core';
import type { Driver } from './driver.js';
import { insertRow, replacing } from './insert.js';
import { sealedBytes } from './lookups.js';
import { statement, type Call, type Sql } from './statement.js';

type Saving = NonNullable<CommitChanges['saveConversation']>;

const putExchange = statement((q: Sql<ConversationRecord>) =>
  insertRow(q, 'toolgate_conversations', {
    key: q.arg('key'),
    sequence: q.arg('sequence'),
    owner: q.arg('owner'),
    saved_at: q.arg('savedAt'),
    sealed: q.arg('sealed'),
  }).onConflict((conflict) =>
    conflict.columns(['key', 'sequence']).doUpdateSet(replacing('owner', 'saved_at', 'sealed')),
  ),
);

const updateExchange = statement(({ db, arg, allowed }: Sql<ConversationRecord>) =>
  db
    .updateTable('toolgate_conversations')
    .set({ saved_at: arg('savedAt'), sealed: arg('sealed') })
    .where('key', '=', arg('key'))
    .where('sequence', '=', arg('sequence'))
    .where(allowed),
);

const deleteExchange = statement(({ db, arg, allowed }: Sql<{ key: string; sequence: number }>) =>
  db
    .deleteFrom('toolgate_conversations')
    .where('key', '=', arg('key'))
    .where('sequence', '=', arg('sequence'))
    .where(allowed),
);

const keepWhileOpen = statement((q: Sql<{ key: string; sequence: number; runId: string }>) =>
  insertRow(q, 'toolgate_open_exchanges', {
    key: q.arg('key'),
    sequence: q.arg('sequence'),
    run_id: q.arg('runId'),
  }).onConflict((conflict) => conflict.doNothing()),
);

/** The writes that save an exchange. No two touch the same row. */
export function exchangeWrites(saving: Saving, { id, updatedAt: savedAt }: RunRecord): Call[] {
  const { key, dropped = [], onlyIfPresent, waits } = saving;
  const save = (onlyIfPresent ? updateExchange : putExchange)({ ...saving, savedAt });
  const keep = waits ? [keepWhileOpen({ ...saving, runId: id })] : [];
  return [save, ...keep, ...dropped.map((sequence) => deleteExchange({ key, sequence }))];
}

const selectLatest = statement(
  ({ db, dialect, arg }: Sql<{ key: string; before: number; limit: number }>) =>
    db
      .selectFrom('toolgate_conversations')
      .select(['key', 'sequence', 'owner', 'saved_at as savedAt', sealedBytes<Uint8Array>(dialect)])
      .where('key', '=', arg('key'))
      .where('sequence', '<', arg('before'))
      .orderBy('sequence', 'desc')
      .limit(arg('limit')),
);

export async function findConversation(
  driver: Driver,
  key: string,
  { before = Number.MAX_SAFE_INTEGER, limit }: { before?: number; limit: number },
): Promise<ConversationRecord[]> {
  return (await driver.read(selectLatest({ key, before, limit }))).reverse();
}

const selectConversations = statement(
  ({ db, arg }: Sql<{ owner: string; savedAt: number; key: string; limit: number }>) => {
    const latest = sql<number>`max(saved_at)`;
    const bound = sql`cast(${arg('savedAt')} as bigint)`;
    return db
      .selectFrom('toolgate_conversations')
      .select(['key', latest.as('savedAt')])
      .where('owner', '=', arg('owner'))
      .groupBy('key')
      .having(sql<boolean>`${latest} < ${bound} or (${latest} = ${bound} and key > ${arg('key')})`)
      .orderBy(latest, 'desc')
      .orderBy('key')
      .limit(arg('limit'));
  },
);

export function listConversations(driver: Driver, { owner, after, limit }: ConversationQuery) {
  const { savedAt, key } = after ?? { savedAt: Number.MAX_SAFE_INTEGER, key: '' };
  return driver.read(selectConversations({ owner, savedAt, key, limit }));
}

const deleteAll = statement(({ db, arg, allowed }: Sql<{ key: string }>) =>
  db.deleteFrom('toolgate_conversations').where('key', '=', arg('key')).where(allowed),
);

export async function deleteConversation(driver: Driver, key: string): Promise<void> {
  await driver.write([deleteAll({ key })], true);
}

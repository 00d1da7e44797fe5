import { sql, type SqlBool } from 'kysely';
import type { Commit, DeliveryRecord, DeliveryStore, EventRecord, ListenerRecord } from '#core';
import type { Connection } from './connection.js';
import type { Chain, Driver } from './driver.js';
import { insertRow, replacing } from './insert.js';
import { sealedBytes } from './lookups.js';
import { statement, unlessExists, type Call, type Sql } from './statement.js';
import { listedId, tenantKey, tenantKeyColumn, timeBound } from './tables.js';

const DAY_MS = 24 * 3_600_000;
/** How long events are kept for a listener that no process has. */
const KEEP_LISTENERS_MS = 30 * DAY_MS;
const batch = sql.lit(100);

const deliveryRecord = [
  'id',
  'event_id as eventId',
  'run_id as runId',
  'tenant_id as tenantId',
  'listener',
  'type',
  'created_at as createdAt',
  'attempts',
  'due_at as dueAt',
  'error',
] as const;

type NewEvent = EventRecord & Pick<DeliveryRecord, 'runId' | 'tenantId' | 'createdAt'>;

// The database picks the listeners, so the process that commits need not know them.
const addEvent = statement(({ db, arg, allowed }: Sql<NewEvent>) =>
  db
    .insertInto('toolgate_deliveries')
    .columns([
      'id',
      'event_id',
      'run_id',
      'tenant_id',
      'listener',
      'type',
      'created_at',
      'attempts',
      'due_at',
      'sealed',
    ])
    .expression(
      sql`select ${arg('id')} || '_' || key, ${arg('id')}, ${arg('runId')}, ${arg('tenantId')},
        name, type, ${arg('createdAt')}, 0, ${arg('dueAt')}, ${arg('sealed')}
        from toolgate_listeners where type = ${arg('type')} and ${allowed}`,
    ),
);

const restart = statement(({ db, arg, allowed }: Sql<{ id: string; now: number }>) =>
  db
    .updateTable('toolgate_deliveries')
    .set({ attempts: sql.lit(0), due_at: arg('now'), error: sql.lit(null) })
    .where('id', '=', arg('id'))
    .where(allowed),
);

const giveUp = statement(({ db, arg, allowed }: Sql<{ id: string; error: string }>) =>
  db
    .updateTable('toolgate_deliveries')
    .set({ due_at: sql.lit(null), error: arg('error') })
    .where('id', '=', arg('id'))
    .where(allowed),
);

const deleteDelivery = statement(({ db, arg, allowed }: Sql<{ id: string }>) =>
  db.deleteFrom('toolgate_deliveries').where('id', '=', arg('id')).where(allowed),
);

/** What a commit does to deliveries. */
export function deliveryWrites(commit: Commit): Call[] {
  const {
    addEvents = [],
    retryDeliveries = [],
    failDeliveries = [],
    discardDeliveries = [],
  } = commit;
  const { id: runId, tenantId, updatedAt: now } = commit.run;
  return [
    ...addEvents.map((event) => addEvent({ ...event, runId, tenantId, createdAt: now })),
    ...retryDeliveries.map((id) => restart({ id, now })),
    ...failDeliveries.map((failure) => giveUp(failure)),
    ...discardDeliveries.map((id) => deleteDelivery({ id })),
  ];
}

function listenersOf({ db, dialect, arg }: Sql<{ eventTypes: readonly string[] }>) {
  return db
    .selectFrom('toolgate_listeners')
    .select('name')
    .where(dialect.isIn('type', arg('eventTypes')));
}

const selectListeners = statement(listenersOf);
const unlessListeners = unlessExists(listenersOf);

/** The first write of a commit's chain, changed so that it does nothing if an event would be missed. */
export function unlessHeard(first: Call, { unlessHeard: eventTypes }: Commit): Call {
  return eventTypes ? unlessListeners(first, { eventTypes }) : first;
}

/** Whether one of a commit's `unlessHeard` has a listener. */
export async function isHeard(driver: Driver, { unlessHeard: eventTypes }: Commit) {
  return !!eventTypes && (await driver.read(selectListeners({ eventTypes }))).length > 0;
}

const saveType = statement((q: Sql<ListenerRecord & { type: string; now: number }>) =>
  insertRow(q, 'toolgate_listeners', {
    type: q.arg('type'),
    name: q.arg('name'),
    key: q.arg('key'),
    seen_at: q.arg('now'),
  }).onConflict((conflict) => conflict.columns(['type', 'name']).doUpdateSet(replacing('seen_at'))),
);

function staleTypes({ db, dialect, arg }: Sql<ListenerRecord & { staleBefore: number }>) {
  return db
    .selectFrom('toolgate_listeners')
    .select('type')
    .where('name', '=', arg('name'))
    .where('seen_at', '<', arg('staleBefore'))
    .where(sql<SqlBool>`not (${dialect.isIn('type', arg('types'))})`);
}

const selectStaleTypes = statement(staleTypes);

const deleteType = statement(({ db, arg, allowed }: Sql<{ name: string; type: string }>) =>
  db
    .deleteFrom('toolgate_listeners')
    .where('name', '=', arg('name'))
    .where('type', '=', arg('type'))
    .where(allowed),
);

const deleteOfType = statement(({ db, arg, allowed }: Sql<{ name: string; type: string }>) =>
  db
    .deleteFrom('toolgate_deliveries')
    .where('listener', '=', arg('name'))
    .where('type', '=', arg('type'))
    .where(allowed),
);

const deleteListener = statement(({ db, arg, allowed }: Sql<{ name: string }>) =>
  db.deleteFrom('toolgate_listeners').where('name', '=', arg('name')).where(allowed),
);

// The sum keeps the planner on the run's index; `due_at` alone invites a scan of the listener's.
const isQueued = sql<SqlBool>`due_at + 0 is not null`;

const selectDue = statement(
  ({ db, dialect, arg }: Sql<ListenerRecord & { now: number; limit: number }>) => {
    const isWanted = dialect.isIn('type', arg('types'));
    return db
      .selectFrom('toolgate_deliveries as due')
      .select('run_id as runId')
      .where('listener', '=', arg('name'))
      .where('due_at', '<=', arg('now'))
      .where(isWanted)
      .where(
        sql<SqlBool>`id = (select min(id || '') from toolgate_deliveries
          where run_id = due.run_id and listener || '' = due.listener and ${isQueued} and ${isWanted})`,
      )
      .orderBy('due_at')
      .limit(arg('limit'));
  },
);

const selectNext = statement(({ db, dialect, arg }: Sql<ListenerRecord & { runId: string }>) =>
  db
    .selectFrom('toolgate_deliveries')
    .select([...deliveryRecord, sealedBytes<Uint8Array>(dialect)])
    .where('run_id', '=', arg('runId'))
    .where(sql`listener || ''`, '=', arg('name'))
    .where(isQueued)
    .where(dialect.isIn('type', arg('types')))
    .orderBy(listedId)
    .limit(sql.lit(2)),
);

type Move = DeliveryRecord & { fromAttempts: number; fromDueAt: number | null };

const moveDelivery = statement(({ db, arg, allowed }: Sql<Move>) =>
  db
    .updateTable('toolgate_deliveries')
    .set({ attempts: arg('attempts'), due_at: arg('dueAt'), error: arg('error') })
    .where('id', '=', arg('id'))
    .where('attempts', '=', arg('fromAttempts'))
    .where(sql`due_at + 0`, '=', arg('fromDueAt'))
    .where(allowed),
);

const selectDelivery = statement(({ db, arg }: Sql<{ id: string }>) =>
  db.selectFrom('toolgate_deliveries').select(deliveryRecord).where('id', '=', arg('id')),
);

const selectOfListener = statement(({ db, arg }: Sql<{ listener: string; limit: number }>) =>
  db
    .selectFrom('toolgate_deliveries')
    .select(deliveryRecord)
    .where('listener', '=', arg('listener'))
    .limit(arg('limit')),
);

/** It was given up, or has waited since then for a listener that no process has had. */
function isStuck({ arg }: Sql<{ unheardSince: number }>) {
  return sql<SqlBool>`(due_at is null or (created_at < ${arg('unheardSince')} and not exists (
    select 1 from toolgate_listeners as known where known.type = toolgate_deliveries.type
      and known.name = toolgate_deliveries.listener and known.seen_at >= ${arg('unheardSince')})))`;
}

const selectUndelivered = statement(
  (q: Sql<{ tenant: string; unheardSince: number; afterId: string; limit: number }>) =>
    q.db
      .selectFrom('toolgate_deliveries')
      .select(deliveryRecord)
      .where(tenantKeyColumn, '=', q.arg('tenant'))
      .where(listedId, '>', q.arg('afterId'))
      .where(isStuck(q))
      .orderBy(listedId)
      .limit(q.arg('limit')),
);

const deleteStuck = statement((q: Sql<{ before: number; unheardSince: number }>) => {
  const some = q.db
    .selectFrom('toolgate_deliveries')
    .select('id')
    .where('created_at', '<', q.arg('before'))
    .where(isStuck(q))
    .limit(batch);
  return q.db.deleteFrom('toolgate_deliveries').where('id', 'in', some).where(q.allowed);
});

const deleteUnseenListeners = statement(({ db, arg, allowed }: Sql<{ before: number }>) =>
  db.deleteFrom('toolgate_listeners').where('seen_at', '<', arg('before')).where(allowed),
);

/** What pruning repeats until it changes nothing. An event that is still being tried stays. */
export function deliverySweeps(before: number, now: number): Call[] {
  return [
    deleteStuck({ before, unheardSince: timeBound(now - DAY_MS) }),
    deleteUnseenListeners({ before: timeBound(now - KEEP_LISTENERS_MS) }),
  ];
}

/** Deletes every delivery of these runs. */
export const deleteDeliveriesOf = statement(
  ({ db, dialect, arg, allowed }: Sql<{ ids: string[] }>) =>
    db
      .deleteFrom('toolgate_deliveries')
      .where(dialect.isIn('run_id', arg('ids')))
      .where(allowed),
);

export function deliveryStore(connection: Connection): DeliveryStore {
  const read: Driver['read'] = (call) =>
    connection.use('read deliveries', (driver) => driver.read(call));
  // To lose a change to a delivery only repeats it, so those need not wait for the disk.
  const write = (chain: Chain, durable = false) =>
    connection.use('change deliveries', (driver) => driver.write(chain, durable));

  return {
    async saveListener(listener, now, staleBefore) {
      // In one order, so that replicas cannot deadlock.
      const saves = listener.types.toSorted().map((type) => saveType({ ...listener, type, now }));
      await connection.use('save a listener', (driver) =>
        driver.transaction(function* () {
          yield* saves;
        }, true),
      );
      for (const { type } of await read(selectStaleTypes({ ...listener, staleBefore }))) {
        const stale = { name: listener.name, type };
        await write([deleteType(stale), deleteOfType(stale)]);
      }
    },
    async removeListener(name) {
      await write([deleteListener({ name })], true);
    },

    dueRuns: async (listener, now, limit) =>
      (await read(selectDue({ ...listener, now, limit }))).map(({ runId }) => runId),
    next: (listener, runId) => read(selectNext({ ...listener, runId })),
    move: (from, to) =>
      write([moveDelivery({ ...from, ...to, fromAttempts: from.attempts, fromDueAt: from.dueAt })]),
    async remove(id) {
      await write([deleteDelivery({ id })]);
    },

    find: async (id) => (await read(selectDelivery({ id })))[0],
    findOf: (listener, limit) => read(selectOfListener({ listener, limit })),
    listUndelivered: ({ tenantId, unheardSince, afterId = '', limit }) =>
      read(selectUndelivered({ tenant: tenantKey(tenantId), unheardSince, afterId, limit })),
  };
}

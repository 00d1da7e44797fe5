import { CompiledQuery, sql } from 'kysely';
import { StoreException } from '#core';
import type { Dialect } from './dialect.js';
import { lock, query, type Driver } from './driver.js';
import { NOTE_LAST_RUN } from './usage-backfill.js';
import { raw, statement, type Sql } from './statement.js';
import { triggers } from './triggers.js';
import { usageTables } from './usage.js';

type Migration = (dialect: Dialect) => string[];

const createTables: Migration = ({ types: { text, integer, amount, bytes }, clustered }) => [
  `create table toolgate_runs (
    id ${text} not null primary key,
    operation ${text} not null,
    tenant_id ${text},
    principal_id ${text},
    owner ${text} not null,
    status ${text} not null,
    version ${integer} not null,
    fence ${integer} not null,
    wake_at ${integer},
    request_key ${text},
    conversation_key ${text},
    evidence_count ${integer} not null,
    evidence_head ${text} not null,
    mac ${text} not null,
    created_at ${integer} not null,
    updated_at ${integer} not null,
    ended_at ${integer},
    pruned_version ${integer} not null default 0,
    checkpointed_count ${integer} not null default 0
  ) ${clustered}`,
  `create unique index toolgate_runs_request on toolgate_runs (request_key)
    where request_key is not null`,
  `create unique index toolgate_runs_conversation on toolgate_runs (conversation_key)
    where conversation_key is not null`,
  `create index toolgate_runs_list
    on toolgate_runs ((coalesce('=' || tenant_id, '')), status, (id || ''))`,
  `create index toolgate_runs_due on toolgate_runs (operation, wake_at) where wake_at is not null`,
  `create index toolgate_runs_owner on toolgate_runs (owner, id)`,
  `create index toolgate_runs_unpruned on toolgate_runs (ended_at)
    where ended_at is not null and pruned_version < version`,
  `create index toolgate_runs_uncheckpointed on toolgate_runs (id)
    where evidence_count <> checkpointed_count`,

  `create table toolgate_journal (
    run_id ${text} not null,
    version ${integer} not null,
    evidence ${text} not null,
    sealed ${bytes},
    primary key (run_id, version)
  )`,

  `create table toolgate_inbox (
    id ${text} not null primary key,
    run_id ${text} not null,
    tenant_id ${text},
    requester_id ${text},
    permission ${text} not null,
    expires_at ${integer}
  ) ${clustered}`,
  `create index toolgate_inbox_list
    on toolgate_inbox ((coalesce('=' || tenant_id, '')), permission, (id || ''))`,

  `create table toolgate_effects (
    key ${text} not null primary key,
    owner ${text} not null,
    fingerprint ${text} not null,
    done ${integer} not null,
    sealed ${bytes}
  )`,
  `create index toolgate_effects_owner on toolgate_effects (owner) where sealed is not null`,

  `create table toolgate_shares (
    holder ${text} not null,
    key ${text} not null,
    amount ${amount} not null,
    taken_at ${integer} not null,
    expires_at ${integer} not null,
    primary key (holder, key)
  ) ${clustered}`,
  `create index toolgate_shares_window on toolgate_shares (key, taken_at, holder, amount)`,
  `create index toolgate_shares_expiry on toolgate_shares (expires_at)`,

  `create table toolgate_conversations (
    key ${text} not null,
    sequence ${integer} not null,
    owner ${text} not null,
    saved_at ${integer} not null,
    sealed ${bytes} not null,
    primary key (key, sequence)
  )`,
  `create index toolgate_conversations_owner on toolgate_conversations (owner)`,
  `create index toolgate_conversations_age on toolgate_conversations (saved_at)`,

  `create table toolgate_checkpoints (
    sequence ${integer} not null primary key,
    text ${text} not null
  )`,
  `create table toolgate_settings (name ${text} not null primary key, value ${text} not null)`,
];

/** It reads and rewrites no row, so it takes the same moment on a store of any size. */
const addWritesAndTotals: Migration = ({
  types: { text, integer, amount, serial, bytes },
  clustered,
}) => [
  `create table toolgate_writes (
    key ${text} not null,
    position ${integer} not null,
    holder ${text} not null,
    counts_until ${integer} not null,
    primary key (key, position)
  ) ${clustered}`,
  `create index toolgate_writes_counting on toolgate_writes (key, counts_until)`,
  `create index toolgate_writes_expiry on toolgate_writes ((counts_until + 0))`,

  `create table toolgate_listeners (
    type ${text} not null,
    name ${text} not null,
    key ${text} not null,
    seen_at ${integer} not null,
    primary key (type, name)
  ) ${clustered}`,
  `create table toolgate_deliveries (
    id ${text} not null primary key,
    event_id ${text} not null,
    run_id ${text} not null,
    tenant_id ${text},
    listener ${text} not null,
    type ${text} not null,
    created_at ${integer} not null,
    attempts ${integer} not null,
    due_at ${integer},
    error ${text},
    sealed ${bytes} not null
  )`,
  `create index toolgate_deliveries_run on toolgate_deliveries (run_id)`,
  `create index toolgate_deliveries_due on toolgate_deliveries (listener, due_at)`,
  `create index toolgate_deliveries_list
    on toolgate_deliveries ((coalesce('=' || tenant_id, '')), (id || ''))`,

  `create table toolgate_pauses (
    tenant_id ${text} not null,
    tool ${text} not null,
    by_tenant ${integer} not null,
    run_id ${text} not null,
    paused_by ${text} not null,
    paused_at ${integer} not null,
    sealed ${bytes} not null,
    primary key (tenant_id, tool, by_tenant)
  )`,
  `create table toolgate_start_horizon (id ${integer} not null primary key, until ${integer} not null)`,
  `create table toolgate_flags (
    flag ${text} not null,
    tenant ${text} not null,
    run_id ${text} not null,
    primary key (flag, tenant, run_id)
  ) ${clustered}`,
  // Core looks through the runs that are there already, if it finds this.
  `insert into toolgate_settings (name, value) select 'flags.owed', '' from toolgate_runs limit 1`,
  `create table toolgate_open_exchanges (
    key ${text} not null,
    sequence ${integer} not null,
    run_id ${text} not null,
    primary key (key, sequence)
  ) ${clustered}`,

  `create table toolgate_share_changes (
    id ${serial} primary key,
    key ${text} not null,
    taken_at ${integer} not null,
    amount ${amount} not null
  )`,
  `create index toolgate_share_changes_key on toolgate_share_changes (key, taken_at)`,
  `create table toolgate_share_totals (
    key ${text} not null primary key,
    since ${integer} not null,
    total ${text} not null
  ) ${clustered}`,
];

/** Part of the second migration. A store that an application has used may hold runs to be listed. */
const addListings: Migration = ({ types: { text, integer, uuid }, clustered }) => [
  `create table toolgate_run_kinds (
    operation ${text} not null,
    status ${text} not null,
    tools ${text} not null,
    primary key (operation, status, tools)
  ) ${clustered}`,
  `create table toolgate_listings (
    by_tenant integer not null,
    id ${uuid} not null,
    by_owner integer not null,
    open_id ${text},
    open_version ${integer},
    primary key (by_tenant, id)
  ) ${clustered}`,
  `create index toolgate_listings_owner on toolgate_listings (by_owner, id)`,
  `create index toolgate_listings_open on toolgate_listings (open_id) where open_id is not null`,
  `create table toolgate_backfill (done_before ${text} not null primary key, found_at ${integer})`,
  `insert into toolgate_backfill (done_before)
    select '' where exists (select 1 from toolgate_settings)`,
];

/** A migration's version is its position, from 1. Released ones never change. */
const migrations: readonly Migration[] = [
  createTables,
  (dialect) => [
    ...addWritesAndTotals(dialect),
    ...addListings(dialect),
    ...usageTables(dialect),
    NOTE_LAST_RUN,
  ],
];

/** The version that opening a store brings it to. */
export const SCHEMA_VERSION = migrations.length;

const findVersionTable = statement(({ db, dialect }: Sql<object>) =>
  db.selectNoFrom(sql.lit(1).as('found')).where(dialect.hasTable('toolgate_migrations')),
);

const selectVersion = statement(({ db }: Sql<object>) =>
  db.selectFrom('toolgate_migrations').select(({ fn }) => fn.max('version').as('version')),
);

const recordVersion = statement(({ db, arg }: Sql<{ version: number }>) =>
  db.insertInto('toolgate_migrations').values({ version: arg('version') }),
);

const selectTriggers = statement(({ dialect }: Sql<object>) => raw(dialect, dialect.triggerNames));

const missingTriggers = (found: { name: string }[]) =>
  triggers.filter((trigger) => !found.some(({ name }) => name === trigger.name));

const ddl = (text: string) => statement(() => ({ compile: () => CompiledQuery.raw(text) }))({});

/** Brings the schema up to date. One that already is needs no lock and no right to change it. */
export async function migrate(driver: Driver, dialect: Dialect): Promise<void> {
  const [exists] = await driver.read(findVersionTable({}));
  const isCurrent =
    exists &&
    knownVersion(await driver.read(selectVersion({}))) === migrations.length &&
    missingTriggers(await driver.read(selectTriggers({}))).length === 0;
  if (isCurrent) return;

  await driver.transaction(function* () {
    yield* lock(['migrations']);
    for (const text of dialect.beforeMigrating) yield ddl(text);
    yield ddl('create table if not exists toolgate_migrations (version integer primary key)');
    // Another replica may have migrated while this one waited for the lock.
    let version = knownVersion(yield* query(selectVersion({})));
    for (const migration of migrations.slice(version)) {
      for (const text of migration(dialect)) yield ddl(text);
      yield recordVersion({ version: ++version });
    }
    // Triggers are checked by name, because a backup of the tables alone comes back without them.
    const missing = missingTriggers(yield* query(selectTriggers({})));
    for (const text of missing.flatMap(dialect.createTrigger)) yield ddl(text);
    if (missing.length > 0) yield ddl('delete from toolgate_share_totals');
  }, true);
}

function knownVersion([row]: { version: number | null }[]): number {
  const version = row?.version ?? 0;
  if (version > migrations.length) {
    throw new StoreException(
      `The database has schema version ${version}, which is newer than this release of Toolgate ` +
        `knows (${migrations.length}). Upgrade Toolgate, or use another database.`,
    );
  }
  return version;
}

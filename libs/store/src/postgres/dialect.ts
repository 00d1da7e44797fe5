import {
  DummyDriver,
  Kysely,
  PostgresAdapter,
  PostgresIntrospector,
  PostgresQueryCompiler,
  sql,
} from 'kysely';
import type { Dialect } from '../sql/dialect.js';

export const postgresDialect: Dialect = {
  db: new Kysely({
    dialect: {
      createAdapter: () => new PostgresAdapter(),
      createDriver: () => new DummyDriver(),
      createIntrospector: (db) => new PostgresIntrospector(db),
      createQueryCompiler: () => new PostgresQueryCompiler(),
    },
  }),
  // Ids must sort bytewise, whatever the database's locale.
  types: { text: 'text collate "C"', integer: 'bigint', amount: 'numeric', bytes: 'bytea' },
  clustered: '',
  encodeList: (list) => list,
  isIn: (column, list) => sql`${sql.ref(column)} = any(${list}::text[])`,
  rowsOf: (list) => sql`(select unnest(${list}::text[]))`,
  forEachKey: (_table, keys, select) =>
    sql`(select found.* from unnest(${keys}::text[]) as wanted (value),
      lateral ${select(sql`wanted.value`).selectAll()} as found)`,
  hasTable: (name) => sql`to_regclass(${sql.lit(name)}) is not null`,
  lock: (ids) => sql`select pg_advisory_xact_lock(id) from unnest(${ids}::bigint[]) as id`,
  // Longer than the second after which autovacuum gives way.
  beforeMigrating: ["set local lock_timeout = '1500ms'"],
  // It runs as its owner, because a replica's role may have no grant on a table that is new.
  trigger: ({ name, after, when = 'true', run }) => [
    `do $do$ begin execute format(
      $create$create function ${name}() returns trigger language plpgsql
        security definer set search_path = %I, pg_temp
        as $body$ begin ${run}; return null; end $body$$create$,
      current_schema()); end $do$`,
    `create trigger ${name} after ${after} for each row when (${when}) execute function ${name}()`,
    `revoke all on function ${name}() from public`,
  ],
};

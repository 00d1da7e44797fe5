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
  forEachKey: (_table, keys, select) =>
    sql`(select found.* from unnest(${keys}::text[]) as wanted (value),
      lateral ${select(sql`wanted.value`).selectAll()} as found)`,
  hasTable: (name) => sql`to_regclass(${sql.lit(name)}) is not null`,
  lock: (ids) => sql`select pg_advisory_xact_lock(id) from unnest(${ids}::bigint[]) as id`,
};

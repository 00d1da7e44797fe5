import {
  DummyDriver,
  Kysely,
  sql,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
} from 'kysely';
import type { Dialect } from '../sql/dialect.js';

export const sqliteDialect: Dialect = {
  db: new Kysely({
    dialect: {
      createAdapter: () => new SqliteAdapter(),
      createDriver: () => new DummyDriver(),
      createIntrospector: (db) => new SqliteIntrospector(db),
      createQueryCompiler: () => new SqliteQueryCompiler(),
    },
  }),
  types: {
    text: 'text',
    integer: 'integer',
    serial: 'integer',
    amount: 'real',
    bytes: 'blob',
    json: 'text',
    uuid: 'blob',
  },
  clustered: 'without rowid',
  // SQLite frees pages when rows are deleted. A row that shrinks leaves a gap that nothing fills.
  dropSealed: (matches) =>
    sql`replace into toolgate_journal (run_id, version, evidence)
      select run_id, version, evidence from toolgate_journal where ${matches}`,
  encodeList: (list) => JSON.stringify(list),
  isIn: (column, list) => sql`${sql.ref(column)} in (select value from json_each(${list}))`,
  rowsOf: (list) => sql`(select value from json_each(${list}))`,
  // SQLite has no lateral join. A cross join fixes the order of the loops, to the same effect.
  forEachKey: (table, keys, select) =>
    sql`(select found.* from json_each(${keys}) as wanted cross join ${sql.table(table)} as found
      where found.id in ${select(sql`wanted.value`).select(sql`id`.as('id'))})`,
  toUuid: (text) => sql`unhex(${text}, '-')`,
  fromUuid: (uuid) =>
    sql`lower(format('%.8s-%.4s-%.4s-%.4s-%.12s', ${sql.join(
      [1, 5, 7, 9, 11].map((byte) => sql`hex(substr(${uuid}, ${sql.lit(byte)}))`),
    )}))`,
  hasTable: (name) => sql`exists (select 1 from sqlite_schema where name = ${sql.lit(name)})`,
  // A transaction already holds the only write lock.
  lock: () => sql`select 1`,
  beforeMigrating: [],
  triggerNames: sql`select name from sqlite_schema where type = 'trigger'`,
  createTrigger: ({ name, after, when = 'true', run }) => [
    `create trigger ${name} after ${after} when ${when} begin ${run}; end`,
  ],
};

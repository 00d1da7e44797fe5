import { sql, type Expression } from 'kysely';
import type { Sql } from './statement.js';
import type { Tables } from './tables.js';

/** Inserts one row if the chain allows it. */
export function insertRow<Table extends keyof Tables>(
  { db, allowed }: Pick<Sql<never>, 'db' | 'allowed'>,
  table: Table,
  row: { [Column in keyof Tables[Table]]?: Expression<Tables[Table][Column]> },
) {
  return db
    .insertInto(table)
    .columns(Object.keys(row) as never[])
    .expression(sql`select ${sql.join(Object.values(row))} where ${allowed}`);
}

/** The columns of a row that an upsert replaces. */
export function replacing(...columns: string[]) {
  return Object.fromEntries(columns.map((column) => [column, sql.ref(`excluded.${column}`)]));
}

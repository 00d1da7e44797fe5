import type { Expression, Kysely, RawBuilder, SelectQueryBuilder, SqlBool } from 'kysely';
import type { Tables } from './tables.js';

export type List = Expression<readonly string[]>;

/** The few pieces of SQL that the two databases spell differently. */
export interface Dialect {
  /** Builds and compiles queries. It has no connection. */
  readonly db: Kysely<Tables>;
  readonly types: Readonly<Record<'text' | 'integer' | 'amount' | 'bytes', string>>;
  /** Ends the definition of a table whose small rows are best stored in primary key order. */
  readonly clustered: string;
  /** Turns a list into the driver's parameter. */
  encodeList(list: readonly string[]): unknown;
  isIn(column: string, list: List): RawBuilder<boolean>;
  /**
   * The rows that `select` finds in `table` for each key of a list, as a subquery. With an order
   * and a limit in `select`, this is one short index scan per key however many rows match.
   */
  forEachKey<Table extends 'toolgate_runs' | 'toolgate_inbox'>(
    table: Table,
    keys: List,
    select: (key: Expression<string>) => SelectQueryBuilder<Tables, Table, unknown>,
  ): RawBuilder<Tables[Table]>;
  hasTable(name: keyof Tables): Expression<SqlBool>;
  /** Holds a lock on each id, taken in the order given, until the transaction ends. */
  lock(ids: List): RawBuilder<unknown>;
}

import type { Expression, Kysely, RawBuilder, SelectQueryBuilder, SqlBool } from 'kysely';
import type { Tables } from './tables.js';

export type List = Expression<readonly string[]>;

export interface Trigger {
  readonly name: string;
  /** Such as `delete on toolgate_shares`. */
  readonly after: string;
  readonly when?: string;
  /** One statement, which can use `old` and `new`. */
  readonly run: string;
}

/** The few pieces of SQL that the two databases spell differently. */
export interface Dialect {
  /** Builds and compiles queries. It has no connection. */
  readonly db: Kysely<Tables>;
  readonly types: Readonly<
    Record<'text' | 'integer' | 'serial' | 'amount' | 'bytes' | 'json' | 'uuid', string>
  >;
  /** Ends the definition of a table whose small rows are best stored in primary key order. */
  readonly clustered: string;
  /** Sets `sealed` to null in the journal records that match, so that its space is used again. */
  dropSealed(matches: Expression<SqlBool>): RawBuilder<unknown>;
  /** Turns a list into the driver's parameter. */
  encodeList(list: readonly string[]): unknown;
  isIn(column: string, list: List): RawBuilder<boolean>;
  /** A list as a subquery, which is hashed or indexed once however long it is. */
  rowsOf(list: List): RawBuilder<string>;
  /**
   * The rows that `select` finds in `table` for each key of a list, as a subquery. With an order
   * and a limit in `select`, this is one short index scan per key however many rows match.
   */
  forEachKey<Table extends 'toolgate_runs' | 'toolgate_inbox'>(
    table: Table,
    keys: List,
    select: (key: Expression<string>) => SelectQueryBuilder<Tables, Table, unknown>,
  ): RawBuilder<Tables[Table]>;
  /** Between a UUID's text and its 16 bytes, which sort the same way. */
  toUuid(text: Expression<string>): RawBuilder<unknown>;
  fromUuid(uuid: Expression<unknown>): RawBuilder<string>;
  hasTable(name: keyof Tables): Expression<SqlBool>;
  /** Holds a lock on each id, taken in the order given, until the transaction ends. */
  lock(ids: List): RawBuilder<unknown>;
  /** Statements after which a migration gives up on a busy table, and does not queue its writers. */
  readonly beforeMigrating: readonly string[];
  /** The statements that make a trigger which runs after each changed row. */
  readonly createTrigger: (trigger: Trigger) => string[];
  /** Lists the triggers on the store's tables. */
  readonly triggerNames: RawBuilder<{ name: string }>;
}

/**
 * The application's own database, for tools with `transactional: true`. `toolgate/transactions`
 * makes one from a `pg` pool or an ORM. `Tx` is what the tool gets as `context.transaction`.
 * Toolgate keeps a table of receipts there, which it creates unless `receiptsSql` has been run.
 */
export interface Transactions<Tx = unknown> {
  readonly dialect: 'postgres' | 'sqlite';
  /**
   * Runs `work` once, in a new transaction. It commits if `work` resolves, and rolls back if it
   * rejects. It resolves only if the commit took effect.
   *
   * - `work` may take as long as the tool's timeout, and no other work may share its transaction.
   * - The connection can be lost at any time, also while idle: PostgreSQL is told to end a session
   *   that outstays the timeout. That must not be an unhandled `'error'` event.
   */
  transaction<T>(work: (tx: Tx) => Promise<T>): Promise<T>;
  /**
   * Runs one statement in the transaction, and gives its rows; `[]` if it has none. Every parameter
   * is a string, and is used once, in order: as `$1`, `$2` on PostgreSQL, and as `?` on SQLite.
   * Only statements that start with `select` or have `returning` give rows, all of text or null.
   */
  query(tx: Tx, sql: string, parameters: readonly unknown[]): Promise<Record<string, unknown>[]>;
}

import { setImmediate } from 'node:timers/promises';
import { PROBE, transactionEnded } from './errors.js';

/** The `sql` that Postgres.js gives to a transaction or a savepoint. */
interface Sql {
  unsafe(sql: string): Promise<unknown>;
  savepoint<T>(work: (sql: Sql) => Promise<T>): Promise<T>;
}

/**
 * Keeps one transaction of Postgres.js from sending anything once it has ended. That library goes
 * on using the connection, even one that has dropped and been reopened for another transaction.
 */
export class PostgresJsGuard {
  private isOpen = true;
  private isOver = false;

  /** The body of the transaction. `work` gets the guarded client. */
  async run<T>(client: unknown, work: (guarded: unknown) => Promise<T>): Promise<T> {
    const sql = client as Sql;
    try {
      const result = await work(this.guard(sql)).finally(() => (this.isOpen = false));
      if (!this.isOver) await sql.unsafe(PROBE);
      return result;
    } finally {
      await this.stayIf(() => this.isOver);
    }
  }

  /** The transaction has settled. If its connection dropped, its body may still be running. */
  end(): void {
    this.isOpen = false;
    this.isOver = true;
  }

  private guard(sql: Sql): Sql {
    const savepoint: Sql['savepoint'] = (work) =>
      sql.savepoint((inner) =>
        work(this.guard(inner)).finally(() => this.stayIf(() => !this.isOpen)),
      );
    return new Proxy(sql, {
      get: (_, key): unknown => {
        if (!this.isOpen) throw transactionEnded();
        return key === 'savepoint' ? savepoint : Reflect.get(sql, key);
      },
    });
  }

  /** Never settles if it is too late, which is the only way to keep a ROLLBACK from being sent. */
  private async stayIf(isTooLate: () => boolean): Promise<void> {
    // A statement's failure can arrive just before the news that the connection is gone.
    await setImmediate();
    if (isTooLate()) await new Promise(() => {});
  }
}

import type { Store } from '../../contracts/store.js';
import type { Transactions } from '../../contracts/transactions.js';
import { runIdFloor } from '../../journal/run-record.js';
import { EFFECT_CONFLICT } from '../../policy/decide-call.js';
import type { Keyring } from '../../shared/crypto/keyring.js';
import { ConfigurationException } from '../../shared/errors/configuration-exception.js';
import { IntegrityException, StoreException } from '../../shared/errors/store-exceptions.js';
import { loggable } from '../../shared/logger.js';
import { MAX_TIMER_MS, TIMED_OUT, within } from '../../shared/time.js';
import type { Outcome, ReceiptKeys } from '../../state/entries.js';
import { parseIdempotencyKey } from '../../state/run-state.js';
import { isContention } from './database-errors.js';
import { createStatements, receiptStatements, TIMEOUTS } from './receipt-sql.js';

/** The receipt of one call, whether or not it has been written. */
export interface Receipt extends ReceiptKeys {
  readonly owner: string;
  /** That of the latest attempt. No attempt that takes the key after it can commit. */
  readonly deadline: number;
}

export const NOT_MADE: Outcome = { ok: false, content: 'The call failed, and changed nothing.' };
const NOT_KEPT: Outcome = {
  ok: true,
  content: 'The call succeeded. Its result is no longer kept.',
};
/** How long a look at a receipt waits for the transaction that holds it, or for a connection. */
const PATIENCE_MS = 5000;
/** Thrown to roll back a transaction that only looked. */
const ONLY_LOOKED = new Error('The transaction only looked for a receipt.');

/** The part of a `callId` that says which call of which run it is, and the part that says what. */
const partsOf = (callId: string) => callId.split(':') as [string, string];

/**
 * The table in the application's database that says which transactional calls happened. Whoever
 * inserts a call's key first decides that call, and the database makes all others wait for them.
 */
export class Receipts {
  private readonly sql: ReturnType<typeof receiptStatements>;

  /** The most that each of the `TIMEOUTS` may be set to: the application's own, if it has one. */
  private longestMs: number[] = [];

  private constructor(
    readonly database: Transactions,
    private readonly keyring: Keyring,
  ) {
    this.sql = receiptStatements(database.dialect);
  }

  /** Creates the table unless it is there, and checks that it can be used. */
  static async open(database: Transactions, keyring: Keyring): Promise<Receipts> {
    const receipts = new Receipts(database, keyring);
    let step = 'The database could not be reached';
    try {
      const exists = async () => (await receipts.alone(receipts.sql.exists, [])).length > 0;
      if (!(await exists())) {
        step = 'The table toolgate_receipts could not be created';
        // Of replicas that start together, all but one can fail here.
        await receipts.create().catch(async (error: unknown) => {
          if (!(await exists())) throw error;
        });
      }
      step = 'The table toolgate_receipts cannot be used';
      if (database.dialect === 'postgres') await receipts.readTimeouts();
      await receipts.rehearse();
    } catch (cause) {
      const remedy =
        'Check the connection. If its role may not create tables, run receiptsSql() as a ' +
        'migration, and grant select, insert, update and delete on that table.';
      const problem = `${step} (${loggable(cause)}); see this error's cause.`;
      throw new ConfigurationException([{ where: 'transactions', problem, remedy }], { cause });
    }
    return receipts;
  }

  /**
   * Takes the call's key in `tx`, and gives the row's place; or gives the outcome, if the call has
   * one. From here on, PostgreSQL ends the transaction if it waits or idles for `timeoutMs`.
   */
  claim(tx: unknown, receipt: Receipt, timeoutMs: number): Promise<string | Outcome> {
    return this.insert(tx, receipt, timeoutMs);
  }

  /** Stores the result in the claimed row. False if that row is gone, with its transaction. */
  async fill(tx: unknown, { callId }: Receipt, place: string, outcome: Outcome): Promise<boolean> {
    const parameters = [this.seal(callId, outcome), place, callId];
    return (await this.database.query(tx, this.sql.fill, parameters)).length > 0;
  }

  /** The call's outcome if it has one, once no transaction holds its key. */
  find(receipt: Receipt): Promise<Outcome | undefined> {
    return this.patiently(async (tx) => {
      const found = await this.insert(tx, receipt, PATIENCE_MS);
      if (typeof found === 'string') throw ONLY_LOOKED;
      return found;
    }).catch((error: unknown) => (error === ONLY_LOOKED ? undefined : Promise.reject(error)));
  }

  /** Decides for good that the call did not happen, unless it has an outcome. Gives the outcome. */
  close(receipt: Receipt, failure = NOT_MADE): Promise<Outcome> {
    return this.patiently(async (tx) => {
      const found = await this.insert(tx, receipt, PATIENCE_MS, failure);
      return typeof found === 'string' ? failure : found;
    });
  }

  /** Drops one owner's results. The keys stay, so that none of their writes is made again. */
  async erase(owner: string): Promise<void> {
    await this.alone(this.sql.erase, [owner]).catch(unreachable('erased'));
  }

  /** Seals anew the results that an earlier secret sealed, before that one is revoked. */
  async wrapAll(): Promise<void> {
    const failed = unreachable('sealed anew');
    for (let after = ''; ;) {
      const rows = await this.alone(this.sql.results, [after]).catch(failed);
      if (rows.length === 0) return;
      for (const { call_id: callId, result } of rows) {
        after = String(callId);
        const next = typeof result === 'string' && this.keyring.wrap(Buffer.from(result, 'base64'));
        if (next)
          await this.alone(this.sql.reseal, [next.toString('base64'), after, result]).catch(failed);
      }
    }
  }

  /** Drops the receipts of runs that ended before `cutoff`. A run that has not may still need its own. */
  async prune(store: Store, cutoff: number): Promise<void> {
    const failed = unreachable('pruned');
    for (let after = ''; ;) {
      const bounds = [after, runIdFloor(cutoff), String(Math.floor(cutoff))];
      const rows = await this.alone(this.sql.older, bounds).catch(failed);
      if (rows.length === 0) return;
      const expired: string[] = [];
      for (const row of rows) {
        after = String(row.call_id);
        const run = await store.findRun(parseIdempotencyKey(partsOf(after)[0]).runId);
        if (!run || (run.endedAt ?? Infinity) < cutoff) expired.push(after);
      }
      if (expired.length > 0)
        await this.alone(this.sql.remove(expired.length), expired).catch(failed);
    }
  }

  private async insert(
    tx: unknown,
    { callId, writeId, owner, deadline }: Receipt,
    timeoutMs: number,
    failure?: Outcome,
  ): Promise<string | Outcome> {
    const [claimed] = await this.database.query(tx, this.sql.claim, [
      callId,
      failure ? '' : writeId,
      owner,
      String(Math.ceil(deadline)),
      failure ? this.seal(callId, failure) : '',
      ...this.longestMs.map((most) => String(Math.min(most, Math.max(1, Math.ceil(timeoutMs))))),
    ]);
    if (claimed) return String(claimed.place);

    const rows = await this.database.query(tx, this.sql.find, [callId, writeId]);
    const row = rows.find((each) => each.call_id === callId) ?? rows[0];
    if (!row) throw new StoreException('A receipt was removed while it was being read.');
    const foundId = String(row.call_id);
    // Only a store that has lost its effect keys lets a call get this far.
    if (partsOf(foundId)[1] !== partsOf(callId)[1]) return { ok: false, content: EFFECT_CONFLICT };
    return this.unseal(foundId, row.result) ?? (row.write_id === null ? NOT_MADE : NOT_KEPT);
  }

  private seal(callId: string, outcome: Outcome): string {
    return this.keyring.seal(JSON.stringify(outcome), `receipt ${callId}`).toString('base64');
  }

  /** Nothing if the result was erased or edited, or its secret is gone. The row still counts. */
  private unseal(callId: string, result: unknown): Outcome | undefined {
    if (typeof result !== 'string') return undefined;
    try {
      const sealed = Buffer.from(result, 'base64');
      return JSON.parse(this.keyring.open(sealed, `receipt ${callId}`, 'A receipt')) as Outcome;
    } catch (error) {
      if (error instanceof IntegrityException) return undefined;
      throw error;
    }
  }

  private async readTimeouts(): Promise<void> {
    const rows = await this.alone(this.sql.timeouts, []);
    this.longestMs = TIMEOUTS.map(
      (name) => Number(rows.find((row) => row.name === name)?.setting) || MAX_TIMER_MS,
    );
  }

  private create(): Promise<void> {
    return this.database.transaction(async (tx) => {
      for (const statement of createStatements(this.database.dialect))
        await this.database.query(tx, statement, []);
    });
  }

  /** Makes each kind of statement and rolls back, so that a missing right is found at start-up. */
  private async rehearse(): Promise<void> {
    const callId = `start-up-${Math.random()}:`;
    const receipt = { callId, writeId: callId, owner: '', deadline: 0 };
    await this.patiently(async (tx) => {
      const place = await this.insert(tx, receipt, PATIENCE_MS);
      if (typeof place !== 'string' || !(await this.fill(tx, receipt, place, NOT_KEPT)))
        throw new StoreException('A row that was inserted could not be found again.');
      await this.database.query(tx, this.sql.remove(1), [callId]);
      throw ONLY_LOOKED;
    }).catch((error: unknown) => (error === ONLY_LOOKED ? undefined : Promise.reject(error)));
  }

  private alone(sql: string, parameters: string[]): Promise<Record<string, unknown>[]> {
    return this.database.transaction((tx) => this.database.query(tx, sql, parameters));
  }

  /** Above read committed, an insert that had to wait fails, and a new transaction sees the row. */
  private async patiently<T>(work: (tx: unknown) => Promise<T>): Promise<T> {
    const attempt = () => this.database.transaction(work);
    const again = (error: unknown) => (isContention(error) ? attempt() : Promise.reject(error));
    const result = await within(2 * PATIENCE_MS, attempt().catch(again).catch(again));
    if (result === TIMED_OUT) throw new DOMException('The database is silent.', 'TimeoutError');
    return result;
  }
}

function unreachable(verb: string): (cause: unknown) => never {
  return (cause) => {
    const message = `The receipts in the application's database could not be ${verb}.`;
    throw new StoreException(message, { cause });
  };
}

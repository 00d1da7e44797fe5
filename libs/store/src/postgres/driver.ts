import { setTimeout } from 'node:timers/promises';
import { errorCode, write, type Chain, type Driver, type Transaction } from '../sql/driver.js';
import type { Call } from '../sql/statement.js';
import type { PostgresPool } from './pool.js';
import { beginQuery, callQuery, chainsQuery, timeQuery } from './queries.js';
import { ServerClock } from './server-clock.js';
import { Turns } from './turns.js';
import { ignoreError, withConnection, type Query } from './with-connection.js';
import { WriteGroups } from './write-groups.js';

/** Each shape of chain is prepared on each connection, so long ones go statement by statement. */
const MAX_FUSED = 12;

/** How often to try after the errors with which the server has rolled back. */
const ATTEMPTS: Readonly<Record<string, number>> = {
  // Serialization failure and deadlock.
  '40001': 10,
  '40P01': 10,
  // Lock timeout. Each connection of a paused replica may get the lock and time out in its turn.
  '55P03': 3,
};

export class PostgresDriver implements Driver {
  readonly #clock = new ServerClock();
  readonly #turns = new Turns();
  readonly #groups = new WriteGroups({
    alone: (chain, durable) => this.write(chain, durable),
    together: (chains, durable) =>
      withConnection(this.pool, this.timeoutMs, async (query) => {
        const { rows } = await query(chainsQuery(chains, durable));
        return (rows as { position: number }[]).map(({ position }) => position);
      }),
  });
  #checkingClock: Promise<void> | undefined;
  #closed = false;

  static async connect(pool: PostgresPool, timeoutMs: number, endPool?: () => Promise<void>) {
    const driver = new PostgresDriver(pool, timeoutMs, endPool);
    try {
      driver.#clock.claimCheck();
      await driver.#readClock();
      return driver;
    } catch (error) {
      await driver.close();
      throw error;
    }
  }

  private constructor(
    private readonly pool: PostgresPool,
    private readonly timeoutMs: number,
    private readonly endPool?: () => Promise<void>,
  ) {
    // Without a listener, an idle connection that the server drops would end the process.
    pool.on('error', ignoreError);
  }

  now(): number {
    this.#keepClock();
    return this.#clock.now();
  }

  read<Row>(call: Call<Row>): Promise<Row[]> {
    return this.#retrying(async (query) => (await query(callQuery(call))).rows as Row[]);
  }

  write(chain: Chain, durable: boolean, mayShare = false): Promise<boolean> {
    if (chain.length > MAX_FUSED) return this.transaction(() => write(chain), durable);
    if (mayShare) return this.#groups.add(chain, durable);
    return this.#retrying((query) => apply(query, chain, durable));
  }

  transaction<Result>(
    body: () => Transaction<Result>,
    durable: boolean,
    contended: readonly string[] = [],
  ): Promise<Result> {
    return this.#turns.take(contended, this.timeoutMs, () => this.#transaction(body, durable));
  }

  #transaction<Result>(body: () => Transaction<Result>, durable: boolean): Promise<Result> {
    return this.#retrying(async (query) => {
      await query(beginQuery(durable));
      try {
        const steps = body();
        let step = steps.next();
        while (!step.done) {
          const { value } = step;
          step = steps.next(
            'statement' in value
              ? (await query(callQuery(value))).rows
              : await apply(query, value, durable),
          );
        }
        await query({ text: 'commit' });
        return step.value;
      } catch (error) {
        // If this fails too, the connection is discarded, which also rolls back.
        await query({ text: 'rollback' }).catch(ignoreError);
        throw error;
      }
    });
  }

  isUniqueViolation(error: unknown): boolean {
    return errorCode(error) === '23505';
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#checkingClock;
    // An ended pool keeps its listener, since its connections may still be closing.
    if (this.endPool) await this.endPool();
    else this.pool.off('error', ignoreError);
  }

  /** While the server cannot be reached the clock runs on, and other calls report the failure. */
  #keepClock(): void {
    if (this.#closed || this.#checkingClock || !this.#clock.claimCheck()) return;
    this.#checkingClock = this.#readClock()
      .catch(ignoreError)
      .finally(() => (this.#checkingClock = undefined));
  }

  #readClock(): Promise<void> {
    return withConnection(this.pool, this.timeoutMs, async (query) => {
      // A busy event loop may see one answer late.
      for (let reading = 0; reading < 3; reading++) {
        const askedAt = performance.now();
        const [{ time }] = (await query(timeQuery)).rows as [{ time: number }];
        this.#clock.correct({ time, askedAt, answeredAt: performance.now() });
      }
    });
  }

  async #retrying<Result>(work: (query: Query) => Promise<Result>): Promise<Result> {
    this.#keepClock();
    for (let attempt = 1; ; attempt++) {
      try {
        return await withConnection(this.pool, this.timeoutMs, work);
      } catch (error) {
        if (attempt >= (ATTEMPTS[errorCode(error)] ?? 1)) throw error;
        await setTimeout(Math.random() * 2 ** attempt);
      }
    }
  }
}

async function apply(query: Query, chain: Chain, durable: boolean): Promise<boolean> {
  const fused: Chain = chain.length > MAX_FUSED ? [chain[0], chain[1]!] : chain;
  if ((await query(chainsQuery([fused], durable))).rows.length === 0) return false;
  for (const call of chain.slice(fused.length)) await query(callQuery(call));
  return true;
}

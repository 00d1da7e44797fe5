import { StoreException, ToolgateException } from '#core';
import type { Dialect } from './dialect.js';
import { errorCode, type Driver } from './driver.js';
import { migrate } from './migrations.js';

/** One kind of database, and how to reach one of them. */
export interface Database {
  readonly name: string;
  readonly dialect: Dialect;
  readonly persistent: boolean;
  /** What the error codes that an operator is likely to meet mean. */
  readonly hints: Readonly<Record<string, string>>;
  connect(): Promise<Driver>;
}

/** Opens and closes a database, and turns its failures into `StoreException`s. */
export class Connection {
  #driver: Driver | undefined;
  /** Outlasts `close`, so that work which ends late can still tell the time. */
  #clock: Pick<Driver, 'now'> | undefined;
  /** Opening and closing take turns. */
  #transition: Promise<unknown> = Promise.resolve();
  #inFlight = 0;
  #onIdle: (() => void) | undefined;

  constructor(private readonly database: Database) {}

  get isOpen(): boolean {
    return this.#driver !== undefined;
  }

  now(): number {
    if (!this.#clock) throw this.#notOpen('tell the time');
    return this.#clock.now();
  }

  open(): Promise<void> {
    return this.#inTurn('open', async () => {
      if (this.#driver) return;
      const driver = await this.database.connect();
      try {
        await migrate(driver, this.database.dialect);
      } catch (error) {
        await driver.close();
        throw error;
      }
      this.#driver = this.#clock = driver;
    });
  }

  close(): Promise<void> {
    return this.#inTurn('close', async () => {
      const driver = this.#driver;
      this.#driver = undefined;
      if (this.#inFlight > 0) await new Promise<void>((resolve) => (this.#onIdle = resolve));
      await driver?.close();
    });
  }

  /** Runs work that `close` waits for. `action` completes "The store could not ...". */
  async use<Result>(action: string, work: (driver: Driver) => Promise<Result>): Promise<Result> {
    if (!this.#driver) await this.#transition;
    if (!this.#driver) throw this.#notOpen(action);
    this.#inFlight++;
    try {
      return await work(this.#driver);
    } catch (error) {
      throw this.#failure(action, error);
    } finally {
      if (--this.#inFlight === 0) this.#onIdle?.();
    }
  }

  #notOpen(action: string): StoreException {
    return new StoreException(
      `The ${this.database.name} store could not ${action}: it is not open.`,
    );
  }

  #inTurn(action: string, step: () => Promise<void>): Promise<void> {
    const done = this.#transition.then(step).catch((error: unknown) => {
      throw this.#failure(action, error);
    });
    this.#transition = done.catch(() => {});
    return done;
  }

  /** A driver's own message can quote values, so only its code is repeated. */
  #failure(action: string, cause: unknown): Error {
    if (cause instanceof ToolgateException) return cause;
    const { name, hints } = this.database;
    const code = errorCode(cause);
    const hint = hints[code] ?? 'The cause of this exception has the details.';
    return new StoreException(
      `The ${name} store could not ${action}${code && ` (${code})`}. ${hint}`,
      { cause },
    );
  }
}

import { setImmediate } from 'node:timers';
import type { Database, Transaction } from 'better-sqlite3';
import { BUSY_TIMEOUT_MS, isBusy, pause } from './busy.js';

/** Bounds how long one transaction holds the write lock and the event loop. */
const MAX_GROUP = 128;

interface Job {
  readonly work: () => unknown;
  readonly durable: boolean;
  readonly queuedAt: number;
  readonly resolve: (result: never) => void;
  readonly reject: (error: unknown) => void;
}

/** Group commit: writes asked for in one turn of the event loop share a transaction and an fsync. */
export class WriteQueue {
  #jobs: Job[] = [];
  #scheduled = false;
  #durable: boolean | undefined;
  /** Runs work in a transaction, or in a savepoint when inside one. */
  readonly #atomically: Transaction<(work: () => unknown) => unknown>;

  constructor(private readonly db: Database) {
    this.#atomically = db.transaction((work: () => unknown) => work());
  }

  /** Runs `work` atomically. It may be run again if its transaction is lost. */
  add<Result>(work: () => Result, durable: boolean): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#jobs.push({ work, durable, queuedAt: performance.now(), resolve, reject });
      if (this.#scheduled) return;
      this.#scheduled = true;
      setImmediate(this.#flush);
    });
  }

  readonly #flush = (): void => {
    const blocked = this.#commit(this.#jobs.splice(0, MAX_GROUP));
    if (blocked.length > 0) {
      this.#jobs.unshift(...blocked);
      void pause().then(this.#flush);
    } else if (this.#jobs.length > 0) setImmediate(this.#flush);
    else this.#scheduled = false;
  };

  /** Settles the jobs, except those it returns because another process has the lock. */
  #commit(jobs: Job[]): Job[] {
    try {
      this.#setDurable(jobs.some(({ durable }) => durable));
      if (jobs.length === 1) jobs[0]!.resolve(this.#atomically.immediate(jobs[0]!.work) as never);
      else this.#commitTogether(jobs);
      return [];
    } catch (error) {
      const busy = isBusy(error);
      // The transaction was lost, as on a full disk. Alone, each job gets its own result.
      if (!busy && jobs.length > 1) return jobs.flatMap((job) => this.#commit([job]));
      const now = performance.now();
      return jobs.filter((job) => {
        const waits = busy && now - job.queuedAt < BUSY_TIMEOUT_MS;
        if (!waits) job.reject(error);
        return waits;
      });
    }
  }

  /** Savepoints cost as much as the writes, so they are used only once a job has thrown. */
  #commitTogether(jobs: Job[]): void {
    let results: unknown[];
    try {
      results = this.#atomically.immediate(() => jobs.map(({ work }) => work())) as unknown[];
    } catch (error) {
      if (isBusy(error)) throw error;
      return this.#commitApart(jobs);
    }
    jobs.forEach(({ resolve }, index) => resolve(results[index] as never));
  }

  #commitApart(jobs: Job[]): void {
    const deliveries: (() => void)[] = [];
    this.#atomically.immediate(() => {
      for (const { work, resolve, reject } of jobs) {
        try {
          const result = this.#atomically(work);
          deliveries.push(() => resolve(result as never));
        } catch (error) {
          if (!this.db.inTransaction) throw error;
          deliveries.push(() => reject(error));
        }
      }
    });
    for (const deliver of deliveries) deliver();
  }

  /** In WAL mode, FULL syncs the log at each commit and NORMAL only at checkpoints. */
  #setDurable(durable: boolean): void {
    if (durable === this.#durable) return;
    this.db.exec(`pragma synchronous = ${durable ? 'full' : 'normal'}`);
    this.#durable = durable;
  }
}

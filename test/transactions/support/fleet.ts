import { Ledger } from '../../crash/support/ledger.js';
import { Replica } from '../../crash/support/replica.js';
import { atEnd, scratchFile } from './databases.js';
import { ON_POSTGRES } from './libraries.js';

export const LIBRARIES = Object.keys(ON_POSTGRES);

/** Past a lease and a tool's deadline. */
export const DOWNTIME_MS = 2 * 60_000;

/** So many kills in a row would rightly use up the default numbers of attempts. */
export const RECOVERING = {
  recovery: { intervalMs: 200, maxAttempts: 1000 },
  delivery: { intervalMs: 200, maxAttempts: 1000 },
};

const newReplica = () => new Replica('test/transactions/support/worker.ts');
/** Already loading while the test goes on, so that the next start is quick. */
let spare;

/** Replicas that share a database for each library, a ledger of events and a clock. */
export class Fleet {
  readonly ledger = new Ledger(scratchFile());
  #replicas = [];
  #clockOffset = 0;

  private constructor(readonly databases) {
    atEnd(() => Promise.all(this.#replicas.map((replica) => replica.kill())));
  }

  static async on(newDatabase) {
    const databases = {};
    for (const library of LIBRARIES) databases[library] = await newDatabase();
    return new Fleet(databases);
  }

  /** `options` are Toolgate's, apart from `poolSize`, `urlsOf` to reroute a library, and `beforeOpen`. */
  async start({
    urlsOf = (library) => ({ url: this.databases[library].url }),
    beforeOpen,
    ...options
  } = {}) {
    const replica = spare ?? newReplica();
    spare = newReplica();
    this.#replicas = [...this.#replicas.filter(({ isAlive }) => isAlive), replica];
    void replica.attempt('setClock', this.#clockOffset);
    beforeOpen?.(replica);
    const databases = Object.fromEntries(LIBRARIES.map((library) => [library, urlsOf(library)]));
    await replica.call('open', databases, { ledger: this.ledger.path, ...options });
    return replica;
  }

  /** Moves the store's clock on. */
  skip(ms) {
    this.#clockOffset += ms;
    for (const replica of this.#replicas) void replica.attempt('setClock', this.#clockOffset);
  }

  /** Whether a session of the library's database is waiting for another's transaction. */
  async isWaiting(library) {
    const waiting = await this.databases[library].outside(`select from pg_stat_activity
      where datname = current_database() and wait_event = 'transactionid'
        and query like '%toolgate_receipts%'`);
    return waiting.length > 0;
  }
}

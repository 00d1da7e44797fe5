import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe } from '@jest/globals';
import { describeWith } from '../../support/describe-with.js';
import { startPostgres } from '../../support/postgres.js';
import { Ledger } from './ledger.js';
import { Replica } from './replica.js';

const clusters = [];
/** Already loading while the test goes on, so that the next start is quick. */
let spare;

afterEach(() => Promise.all(clusters.splice(0).map((cluster) => cluster.end())));

/** Replicas that share a database, a ledger and a clock. All of it ends with the test. */
export class Cluster {
  readonly folder = mkdtempSync(join(tmpdir(), 'toolgate-crash-'));
  readonly ledger = new Ledger(join(this.folder, 'ledger'));
  readonly database;
  #replicas = [];
  #clockOffset = 0;
  #ended = false;

  constructor(database?) {
    this.database = database ?? { path: join(this.folder, 'toolgate.db') };
    clusters.push(this);
  }

  /** `options` are Toolgate's, apart from `queue`, for `bullmqRecovery`, and `clockSkewMs`. */
  async start({ queue, clockSkewMs, ...options } = {}) {
    if (this.#ended) throw new Error('The test is over.');
    const replica = spare ?? new Replica();
    spare = new Replica();
    this.#replicas = [...this.#replicas.filter(({ isAlive }) => isAlive), replica];
    void replica.attempt('setClock', this.#clockOffset);
    if (clockSkewMs) void replica.attempt('skewClock', clockSkewMs);
    const { database, ledger } = this;
    await replica.call('open', { database, ledgerPath: ledger.path, queue, options });
    return replica;
  }

  startMany(count, options?) {
    return Promise.all(Array.from({ length: count }, () => this.start(options)));
  }

  /** Moves the store's clock on. Each replica sees that before its next command. */
  skip(ms) {
    this.#clockOffset += ms;
    for (const replica of this.#replicas) void replica.attempt('setClock', this.#clockOffset);
  }

  async end() {
    this.#ended = true;
    await Promise.all(this.#replicas.map((replica) => replica.kill()));
    rmSync(this.folder, { recursive: true, force: true });
  }
}

/** A PostgreSQL server for the enclosing `describe`. */
export function usePostgres(settings?) {
  const postgres = {
    server: undefined,
    cluster: async (options?) =>
      new Cluster({ connectionString: await postgres.server.createDatabase(options) }),
  };
  beforeAll(async () => void (postgres.server = await startPostgres(settings)), 120_000);
  afterAll(() => postgres.server?.stop());
  return postgres;
}

/** Declares the same tests on SQLite and on PostgreSQL. `body` gets a maker of clusters. */
export function onBothDatabases(body) {
  describe('SQLite', () => body(async () => new Cluster()));
  describeWith('postgres')('PostgreSQL', () => body(usePostgres().cluster));
}

/** Polls until `check` gives something truthy. The time limit only keeps a failure from hanging. */
export async function until(check, describeFailure = () => String(check), limitMs = 60_000) {
  for (const deadline = Date.now() + limitMs; Date.now() < deadline;) {
    const value = await check();
    if (value) return value;
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  throw new Error(`Timed out waiting for ${describeFailure()}`);
}

/** Waits until a requester's run has one of these statuses, and gives its timeline. */
export async function runIn(replica, who, ...statuses) {
  let run;
  await until(
    async () => {
      run = (await replica.attempt('list')).value?.find(({ principalId }) => principalId === who);
      return statuses.includes(run?.status);
    },
    () => `${who} to be ${statuses.join(' or ')}, not ${run?.status}`,
  );
  return replica.call('timeline', run.workflowRunId);
}

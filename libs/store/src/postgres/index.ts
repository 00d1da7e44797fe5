import { ConfigurationException, type Store } from '#core';
import type { Driver } from '../sql/driver.js';
import { sqlStore } from '../sql/sql-store.js';
import { postgresDialect } from './dialect.js';
import { PostgresDriver } from './driver.js';
import type { PostgresPool } from './pool.js';

export type { PostgresClient, PostgresPool } from './pool.js';

export type PostgresStoreOptions = {
  /** The longest wait for a connection, and for the answer to each statement. Default: 30000. */
  readonly timeoutMs?: number;
} & (
  | {
      /** A `postgres://` URL. The store makes its own pool, and ends it when it closes. */
      readonly connectionString: string;
      readonly pool?: undefined;
    }
  | {
      /** A `pg` pool. The store does not end it, or change its parsers or session settings. */
      readonly pool: PostgresPool;
      readonly connectionString?: undefined;
    }
);

const hints = {
  ECONNREFUSED: 'The server is not accepting connections at that address.',
  ENOTFOUND: "The server's host name is not known.",
  ETIMEDOUT: 'The server did not answer in time, or no connection or limit came free.',
  ERR_INVALID_URL: 'The connection string is not a URL. Percent-encode its password.',
  '25006': 'The server is read-only. Connect to the primary.',
  '28P01': 'The server refused the user name or password.',
  '3D000': 'The database does not exist.',
  '42501': 'The role lacks a privilege. Migrating takes the right to create tables.',
  '53100': "The server's disk is full.",
  '53300': 'The server has too many connections.',
  '55P03': 'Another session has held a lock for too long.',
  '57P01': 'The server is shutting down.',
  '57P03': 'The server is starting up or shutting down.',
};

/** A store in PostgreSQL, which replicas on many machines can share. */
export function postgresStore(options: PostgresStoreOptions): Store {
  const { connectionString, pool, timeoutMs = 30_000 } = options ?? {};
  if (!connectionString === !pool) {
    throw misconfigured(
      pool ? 'Both `connectionString` and `pool` are given.' : '`connectionString` is missing.',
      'Pass either { connectionString } or { pool }.',
    );
  }
  if (pool && !('totalCount' in pool)) {
    throw misconfigured('`pool` is not a pool.', "Pass a Pool from 'pg', not a Client.");
  }
  if (!Number.isInteger(timeoutMs) || timeoutMs < 1 || timeoutMs >= 2 ** 31) {
    throw misconfigured('`timeoutMs` is out of range.', 'Pass a whole number from 1 to 2^31 - 1.');
  }
  return sqlStore({
    name: 'PostgreSQL',
    dialect: postgresDialect,
    persistent: true,
    hints,
    connect: async () =>
      pool ? PostgresDriver.connect(pool, timeoutMs) : connectOwnPool(connectionString, timeoutMs),
  });
}

async function connectOwnPool(connectionString: string, timeoutMs: number): Promise<Driver> {
  const { default: pg } = await import('pg').catch((cause: unknown) => {
    throw misconfigured('The `pg` package could not be loaded.', 'Run `npm install pg`.', cause);
  });
  const pool = new pg.Pool({
    connectionString,
    fallback_application_name: 'toolgate',
    // The driver gives up first, with a clearer error; this then closes the socket.
    connectionTimeoutMillis: Math.min(timeoutMs + 100, 2 ** 31 - 1),
    keepAlive: true,
    allowExitOnIdle: true,
  });
  return PostgresDriver.connect(pool, timeoutMs, () => pool.end());
}

function misconfigured(problem: string, remedy: string, cause?: unknown) {
  const problems = [{ where: 'postgresStore', problem, remedy }];
  return new ConfigurationException(problems, cause ? { cause } : undefined);
}

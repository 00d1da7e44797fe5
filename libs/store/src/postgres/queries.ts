import { createHash } from 'node:crypto';
import { sql } from 'kysely';
import type { Chain } from '../sql/driver.js';
import { bind, compile, type Call } from '../sql/statement.js';
import { postgresDialect } from './dialect.js';

/** The server ends a transaction whose client has been silent this long, and frees its locks. */
const IDLE_IN_TRANSACTION_MS = 5_000;
/** Longer than the above, so that a write outlasts a paused replica that is in its way. */
const LOCK_TIMEOUT_MS = 20_000;

const BYTEA = 17;
/** bigint, integer and numeric. */
const NUMBERS = new Set([20, 23, 1700]);

/** Given with each query, so that the pool's own parsers neither matter nor change. */
const types = {
  getTypeParser: (oid: number) => (oid === BYTEA ? parseBytes : NUMBERS.has(oid) ? Number : String),
};

/** Reads both formats of `bytea_output`. */
function parseBytes(text: string): Buffer {
  if (text.startsWith('\\x')) return Buffer.from(text.slice(2), 'hex');
  const unescaped = text.replace(/\\(\\|\d{3})/g, (_, escape: string) =>
    escape === '\\' ? escape : String.fromCharCode(parseInt(escape, 8)),
  );
  return Buffer.from(unescaped, 'latin1');
}

/** Settings that last for one transaction. `remote_apply` is the one level stronger than `on`. */
function localSettings(durable: boolean): string {
  const level = durable
    ? `case current_setting('synchronous_commit') when 'remote_apply' then 'remote_apply' else 'on' end`
    : `'off'`;
  return `select set_config('synchronous_commit', ${level}, true),
    set_config('lock_timeout', '${LOCK_TIMEOUT_MS}', true),
    set_config('idle_in_transaction_session_timeout', '${IDLE_IN_TRANSACTION_MS}', true)`;
}

/** Limits rely on each statement seeing what was committed while the one before it waited. */
export function beginQuery(durable: boolean) {
  return { text: `begin isolation level read committed; ${localSettings(durable)}` };
}

export const timeQuery = {
  text: 'select (extract(epoch from clock_timestamp()) * 1000)::numeric as time',
  types,
};

export const backendQuery = { text: 'select pg_backend_pid() as pid', types };

interface Prepared {
  readonly name: string;
  readonly text: string;
  /** The argument names of each call in the statement. */
  readonly names: readonly (readonly string[])[];
}

const prepared = new Map<string, Prepared>();

function preparedQuery(key: string, calls: readonly Call[], build: () => Omit<Prepared, 'name'>) {
  let entry = prepared.get(key);
  if (!entry) {
    const built = build();
    // Named by content, so that two copies of this package can share a pool.
    const digest = createHash('sha256').update(built.text).digest('hex');
    entry = { ...built, name: `toolgate_${digest.slice(0, 24)}` };
    prepared.set(key, entry);
  }
  const { name, text, names } = entry;
  const values = calls.flatMap(({ args }, index) => bind(names[index]!, args, postgresDialect));
  return { name, text, values, types };
}

export function callQuery(call: Call) {
  return preparedQuery(`${call.statement.id}`, [call], () => {
    const { text, names } = compile(call.statement, postgresDialect);
    return { text, names: [names] };
  });
}

/** Chains of one shape are sent with the same statement. */
export const shapeOf = (chain: Chain, durable: boolean) =>
  `${durable}:${chain.map(({ statement }) => statement.id).join()}`;

/**
 * Whole chains of one shape as one statement, which returns the `position` of each that applied.
 * Outside a transaction that is one round trip, and no lock is ever held while the server waits
 * for this process.
 */
export function chainsQuery(chains: readonly [Chain, ...Chain[]], durable: boolean) {
  return preparedQuery(`${chains.length} ${shapeOf(chains[0], durable)}`, chains.flat(), () => {
    const names: (readonly string[])[] = [];
    const steps = chains.flatMap((chain, position) =>
      chain.map(({ statement }, index) => {
        const after = index === 0 ? 'settings' : `step${position}_0`;
        const step = compile(statement, postgresDialect, sql`exists (table ${sql.raw(after)})`);
        const offset = names.flat().length;
        names.push(step.names);
        const text = step.text.replace(/\$(\d+)/g, (_, n: string) => `$${Number(n) + offset}`);
        const returning = index === 0 ? ` returning ${position} as position` : '';
        return `step${position}_${index} as (${text}${returning})`;
      }),
    );
    const settings = `settings as materialized (${localSettings(durable)})`;
    const applied = chains.map((_, position) => `table step${position}_0`).join(' union all ');
    return { text: `with ${settings}, ${steps.join(', ')} ${applied}`, names };
  });
}

import type { Transactions } from '../../contracts/transactions.js';
import { UsageException } from '../../shared/errors/usage-exception.js';

type Dialect = Transactions['dialect'];

// A row with a `write_id` says that its call happened. One without says that it never will.
export function createStatements(dialect: Dialect): string[] {
  const text = dialect === 'postgres' ? 'text collate "C"' : 'text';
  return [
    `create table if not exists toolgate_receipts (
  call_id ${text} primary key,
  write_id ${text} unique,
  owner ${text} not null,
  deadline bigint not null,
  result text
)`,
    'create index if not exists toolgate_receipts_owner on toolgate_receipts (owner)',
  ];
}

/**
 * The SQL that creates the table of receipts, for a team that runs its own migrations. Toolgate
 * then needs only to select, insert, update and delete its rows.
 */
export function receiptsSql(dialect: Transactions['dialect']): string {
  if (dialect !== 'postgres' && dialect !== 'sqlite')
    throw new UsageException("The dialect must be 'postgres' or 'sqlite'.");
  return `${createStatements(dialect).join(';\n')};\n`;
}

/** A frozen process can neither commit nor roll back, so PostgreSQL has to end its transaction. */
export const TIMEOUTS = [
  'lock_timeout',
  'statement_timeout',
  'idle_in_transaction_session_timeout',
];

const INSERT = 'insert into toolgate_receipts (call_id, write_id, owner, deadline, result)';

/** Each `?` is one text parameter. */
export function receiptStatements(dialect: Dialect) {
  const isPostgres = dialect === 'postgres';
  const row = "?, nullif(?, ''), ?, cast(? as bigint), nullif(?, '')";
  const setTimeouts = TIMEOUTS.map((name) => `set_config('${name}', ?, true)`).join(' || ');
  const sql = (text: string) => {
    let position = 0;
    return isPostgres ? text.replaceAll('?', () => `$${++position}::text`) : text;
  };
  return {
    exists: isPostgres
      ? "select 'yes' as found where to_regclass('toolgate_receipts') is not null"
      : "select 'yes' as found from sqlite_master where name = 'toolgate_receipts'",
    timeouts: `select name::text, setting from pg_settings where name in ('${TIMEOUTS.join("', '")}')`,
    /**
     * Waits for any transaction that holds either key, and gives no row if that one commits. On
     * PostgreSQL it also takes the `TIMEOUTS`, which saves a round trip.
     */
    claim: sql(
      isPostgres
        ? `${INSERT} select ${row} where ${setTimeouts} is not null ` +
            'on conflict do nothing returning ctid::text as place'
        : `${INSERT} values (${row}) on conflict do nothing returning cast(rowid as text) as place`,
    ),
    // Going by the index would make serializable transactions with neighbouring keys conflict.
    fill: sql(
      'update toolgate_receipts set result = ? where ' +
        (isPostgres ? "ctid = cast(? as tid) and call_id || '' = ?" : 'rowid = ? and call_id = ?') +
        ' returning call_id',
    ),
    find: sql(
      'select call_id, write_id, result from toolgate_receipts where call_id = ? or write_id = ?',
    ),
    erase: sql('update toolgate_receipts set result = null where owner = ? and result is not null'),
    results: sql(
      'select call_id, result from toolgate_receipts where call_id > ? order by call_id limit 200',
    ),
    reseal: sql('update toolgate_receipts set result = ? where call_id = ? and result = ?'),
    older: sql(
      'select call_id from toolgate_receipts where call_id > ? and call_id < ? ' +
        'and deadline < cast(? as bigint) order by call_id limit 200',
    ),
    remove: (count: number) =>
      sql(`delete from toolgate_receipts where call_id in (${Array(count).fill('?').join(', ')})`),
  };
}

import { UsageException } from '#core';

/**
 * For a handler that goes on after its timeout, or a branch of a `Promise.all` that outlives it.
 * Its connection is back in the pool, where a statement would commit alone or with a stranger's.
 */
export function transactionEnded(): Error {
  return new UsageException("The tool's transaction has ended, so this statement was not sent.");
}

/** PostgreSQL answers COMMIT with ROLLBACK, and no error, once a statement has failed. */
export function commitRolledBack(): Error {
  const message = 'The transaction was rolled back, because a statement in it had failed.';
  return Object.assign(new Error(message), { code: '25P02' });
}

/** Where a statement must fail if an earlier one has, since the reply to COMMIT cannot be seen. */
export const PROBE = 'select 1';

export const ignore = (): void => {};

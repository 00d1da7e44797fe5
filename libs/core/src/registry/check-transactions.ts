import type { Tool } from '../declare/tool.js';
import type { Diagnostics } from './diagnostics.js';
import type { SharedOptions } from './options.js';

export function checkTransactionOptions(
  { transactions, classifyError }: SharedOptions,
  diagnostics: Diagnostics,
): void {
  if (classifyError !== undefined && typeof classifyError !== 'function') {
    const remedy = 'Give (error, { toolName }) => a failed ToolResult, or nothing.';
    diagnostics.problem('classifyError', 'It is not a function.', remedy);
  }
  if (transactions === undefined) return;
  const isUsable =
    typeof transactions?.transaction === 'function' &&
    typeof transactions.query === 'function' &&
    ['postgres', 'sqlite'].includes(transactions.dialect);
  if (!isUsable) {
    diagnostics.problem(
      'transactions',
      'It is not an adapter for PostgreSQL or SQLite.',
      "Wrap the pool or the ORM, as with pgTransactions(pool) from 'toolgate/transactions'.",
    );
  }
}

export function checkTransactional(
  { where, options, declaredBy }: Tool,
  { transactions }: SharedOptions,
  diagnostics: Diagnostics,
): void {
  diagnostics.oneOf(where, 'transactional', options.transactional, [true, false]);
  if (!options.transactional) return;
  if (!declaredBy) {
    const problem = 'A tool of another server cannot take part in a transaction.';
    return diagnostics.problem(where, problem, 'Remove transactional.');
  }
  if (!transactions) {
    diagnostics.problem(
      where,
      'It is transactional, but the transactions option is not set.',
      "Set it, as with transactions: pgTransactions(pool) from 'toolgate/transactions'.",
    );
  }
  if (options.reconcile) {
    const problem = 'reconcile would never be asked, since the receipt says what happened.';
    diagnostics.problem(where, problem, 'Remove it.');
  }
}

import type { Transactions } from '#core';
import { misconfigured } from './options.js';

/** The `TransactionHost` of `@nestjs-cls/transactional`. */
export interface ClsTransactionHost {
  readonly tx: unknown;
  withoutTransaction(work: () => Promise<never>): Promise<unknown>;
}

/**
 * Makes a tool's transaction the current one of `@nestjs-cls/transactional`, so that whatever uses
 * `txHost.tx`, `@InjectTransaction()` or `@Transactional()` takes part in it. Both must be on the
 * same database library and connection.
 */
export function clsTransactions<Tx>(
  txHost: ClsTransactionHost,
  transactions: Transactions<Tx>,
): Transactions<Tx> {
  // Its public methods open a transaction through its own adapter, and cannot be given one.
  const host = txHost as ClsTransactionHost & { setTxInstance?(tx: Tx): void };
  const setCurrent = host?.setTxInstance?.bind(host);
  if (!setCurrent || typeof transactions?.transaction !== 'function') {
    throw misconfigured(
      'clsTransactions',
      'It takes a TransactionHost of @nestjs-cls/transactional 3, and transactions.',
      'Write it as clsTransactions(txHost, typeOrmTransactions(dataSource)).',
    );
  }
  return {
    dialect: transactions.dialect,
    transaction: (work) =>
      transactions.transaction(
        (tx) =>
          new Promise((resolve, reject) => {
            const inOwnContext = async () => {
              setCurrent(tx);
              resolve(work(tx));
              // On return the host would forget the transaction, and a handler that has timed out
              // would write outside it. This way it finds the ended one, which refuses.
              return new Promise<never>(() => {});
            };
            host.withoutTransaction(inOwnContext).catch(reject);
          }),
      ),
    query: (tx, sql, parameters) => transactions.query(tx, sql, parameters),
  };
}

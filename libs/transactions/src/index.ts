// `toolgate/transactions`: the application's own database, for tools with `transactional: true`.
// The libraries are described by their shapes, so that none of them is a dependency.
import type { Transactions } from '#core';

export { receiptsSql } from '#core';
export { clsTransactions, type ClsTransactionHost } from './cls.js';
export { drizzleTransactions, type DrizzleDatabase } from './drizzle.js';
export type { TransactionsOptions } from './options.js';
export { pgTransactions, type PgPool } from './pg.js';
export { prismaTransactions, type PrismaDatabase } from './prisma.js';
export { typeOrmTransactions, type TypeOrmDataSource } from './typeorm.js';

/** What tools get as `context.transaction` from these transactions. */
export type TransactionOf<T> = T extends Transactions<infer Tx> ? Tx : never;

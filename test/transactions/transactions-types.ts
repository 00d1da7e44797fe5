// Checked by the compiler only. Prisma's are in prisma/types.ts, since its client is generated.
import type { TransactionalAdapterTypeOrm } from '@nestjs-cls/transactional-adapter-typeorm';
import type { TransactionHost } from '@nestjs-cls/transactional';
import type { LibSQLDatabase } from 'drizzle-orm/libsql';
import type { NodePgDatabase } from 'drizzle-orm/node-postgres';
import { integer, pgTable } from 'drizzle-orm/pg-core';
import type { PostgresJsDatabase } from 'drizzle-orm/postgres-js';
import type { Client, Pool, PoolClient } from 'pg';
import type { SharedOptions, ToolExecutionContext } from 'toolgate';
import {
  clsTransactions,
  drizzleTransactions,
  pgTransactions,
  prismaTransactions,
  typeOrmTransactions,
  type TransactionOf,
} from 'toolgate/transactions';
import type { DataSource, EntityManager } from 'typeorm';

export type Same<A, B> =
  (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
type Own<Db extends { transaction(work: never): unknown }> = Parameters<
  Parameters<Db['transaction']>[0]
>[0];

const accounts = pgTable('accounts', { balance: integer().notNull() });
type Schema = { accounts: typeof accounts };

declare const pool: Pool;
declare const dataSource: DataSource;
declare const txHost: TransactionHost<TransactionalAdapterTypeOrm>;
declare const nodePg: NodePgDatabase<Schema>;
declare const postgresJs: PostgresJsDatabase<Schema>;
declare const libsql: LibSQLDatabase;

export const made = {
  pg: pgTransactions(pool, { isolationLevel: 'serializable' }),
  typeOrm: typeOrmTransactions(dataSource),
  cls: clsTransactions(txHost, typeOrmTransactions(dataSource)),
  nodePg: drizzleTransactions(nodePg),
  postgresJs: drizzleTransactions(postgresJs),
  libsql: drizzleTransactions(libsql),
} satisfies Record<string, SharedOptions['transactions']>;
type Given<Name extends keyof typeof made> = TransactionOf<(typeof made)[Name]>;

export const same: [
  Same<Given<'pg'>, PoolClient>,
  Same<Given<'typeOrm'>, EntityManager>,
  Same<Given<'cls'>, EntityManager>,
  Same<Given<'nodePg'>, Own<typeof nodePg>>,
  Same<Given<'postgresJs'>, Own<typeof postgresJs>>,
  Same<Given<'libsql'>, Own<typeof libsql>>,
] = [true, true, true, true, true, true];

export async function balance({ transaction }: ToolExecutionContext<Given<'nodePg'>>) {
  // @ts-expect-error The schema has no such table.
  await transaction.query.orders.findFirst();
  return (await transaction.query.accounts.findFirst())?.balance satisfies number | undefined;
}

declare const client: Client;
// @ts-expect-error One connection cannot hold several transactions.
pgTransactions(client);
// @ts-expect-error It is not a level.
pgTransactions(pool, { isolationLevel: 'snapshot' });
// @ts-expect-error It is not a data source.
typeOrmTransactions(dataSource.manager);
// @ts-expect-error It is not Prisma's.
prismaTransactions(pool);
// @ts-expect-error It is not Drizzle's.
drizzleTransactions(pool);

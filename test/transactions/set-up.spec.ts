import { expect, test } from '@jest/globals';
import { PrismaBetterSqlite3 } from '@prisma/adapter-better-sqlite3';
import { drizzle as onBetterSqlite } from 'drizzle-orm/better-sqlite3';
import { drizzle as onPg } from 'drizzle-orm/node-postgres';
import pg from 'pg';
import { ConfigurationException } from 'toolgate';
import {
  clsTransactions,
  drizzleTransactions,
  pgTransactions,
  prismaTransactions,
  typeOrmTransactions,
} from 'toolgate/transactions';
import { DataSource } from 'typeorm';
import { PrismaClient } from './prisma/generated/sqlite/client.js';
import { atEnd } from './support/databases.js';
import { typeOrm } from './support/libraries.js';

// None of these connects.
const pool = new pg.Pool();
const sharedPrisma = () =>
  new PrismaClient({ adapter: new PrismaBetterSqlite3({ url: ':memory:' }) });

test.each([
  ['pgTransactions: That is not a pool', () => pgTransactions(new pg.Client())],
  ['pgTransactions: That is not a pool', () => pgTransactions(undefined)],
  ['not an isolation level', () => pgTransactions(pool, { isolationLevel: 'serializable; --' })],
  ['not an isolation level', () => pgTransactions(pool, 'serializable')],
  ['Did you mean "isolationLevel"?', () => pgTransactions(pool, { isolation: 'serializable' })],
  ['That is not a DataSource', () => typeOrmTransactions(pool)],
  ['That is not a DataSource', () => typeOrmTransactions(undefined)],
  [
    '"cockroachdb" is not supported',
    () => typeOrmTransactions(new DataSource({ type: 'cockroachdb' })),
  ],
  ['That is not a PrismaClient', () => prismaTransactions(pool)],
  ['Use @prisma/adapter-libsql', () => prismaTransactions(sharedPrisma())],
  ['Use @prisma/adapter-libsql', () => prismaTransactions(sharedPrisma().$extends({}))],
  ['That is not a Drizzle database', () => drizzleTransactions(pool)],
  ['Use drizzle-orm/libsql', () => drizzleTransactions(onBetterSqlite(':memory:'))],
  ['node-postgres with a pool', () => drizzleTransactions(onPg(new pg.Client()))],
  ['It takes a TransactionHost', () => clsTransactions(pgTransactions(pool), undefined)],
])('refuses what cannot work: %s', (message, make) => {
  expect(make).toThrow(ConfigurationException);
  expect(make).toThrow(message);
});

test("Prisma on better-sqlite3 does lose another caller's write, which is why it is refused", async () => {
  const prisma = sharedPrisma();
  atEnd(() => prisma.$disconnect());
  await prisma.$executeRaw`create table payments (id integer primary key, ref text, parent_id int)`;
  const rollingBack = prisma.$transaction(async () => {
    await prisma.payment.create({ data: { ref: 'outside the transaction' } });
    throw new Error('Declined.');
  });
  await expect(rollingBack).rejects.toThrow('Declined.');
  expect(await prisma.payment.count()).toBe(0);
});

test('TypeORM works on a database in memory, as in the tests of an application', async () => {
  const settings = { type: 'better-sqlite3', database: ':memory:', synchronize: true };
  const { transactions, root, insert, close } = await typeOrm(settings, undefined);
  atEnd(close);
  const declined = (tx) => insert(tx, 'lost').then(() => Promise.reject(new Error('Declined.')));
  await Promise.allSettled(
    [declined, (tx) => insert(tx, 'kept')].map((work) => transactions.transaction(work)),
  );
  expect(await root.find('Payment')).toMatchObject([{ ref: 'kept' }]);
});

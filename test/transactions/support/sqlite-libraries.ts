import { drizzleOn, prisma, typeOrm } from './libraries.js';

/** Each takes the path of a file. */
export const ON_SQLITE = {
  TypeORM: (database) => typeOrm({ type: 'better-sqlite3', database }, undefined),
  async Prisma(path) {
    const { PrismaLibSql } = await import('@prisma/adapter-libsql');
    const { PrismaClient } = await import('../prisma/generated/sqlite/client.js');
    const adapter = new PrismaLibSql({ url: `file:${path}` });
    return prisma(new PrismaClient({ adapter }), undefined);
  },
  async Drizzle(path) {
    const { drizzle } = await import('drizzle-orm/libsql');
    const { integer, sqliteTable, text } = await import('drizzle-orm/sqlite-core');
    const payments = sqliteTable('payments', { id: integer().primaryKey(), ref: text().notNull() });
    return drizzleOn(drizzle(`file:${path}`), payments, undefined);
  },
};

// Each supported library, opened as an application would, behind the few operations that tests need.
import {
  drizzleTransactions,
  pgTransactions,
  prismaTransactions,
  typeOrmTransactions,
} from 'toolgate/transactions';

/** Nothing here is unique but the id, so a write that is made twice leaves two rows. */
export const schemaFor = (dialect) => `
  create table payments (
    id ${dialect === 'postgres' ? 'serial' : 'integer'} primary key,
    ref text not null,
    parent_id integer references payments (id) deferrable initially deferred
  )`;

export async function paymentEntity() {
  const { EntitySchema } = await import('typeorm');
  return new EntitySchema({
    name: 'Payment',
    tableName: 'payments',
    columns: { id: { type: Number, primary: true, generated: true }, ref: { type: String } },
  });
}

async function poolOf(connectionString, max) {
  const { default: pg } = await import('pg');
  // An idle client's error is for the application to hear, as the documentation of pg says.
  return new pg.Pool({ connectionString, max }).on('error', () => {});
}

export async function typeOrm(settings, options) {
  const { DataSource } = await import('typeorm');
  const source = new DataSource({ ...settings, entities: [await paymentEntity()] });
  await source.initialize();
  return {
    root: source.manager,
    transactions: typeOrmTransactions(source, options),
    insert: async (manager, ref) => (await manager.save('Payment', { ref })).id,
    run: async (manager, sql) => manager.query(sql),
    nest: (manager, work) => manager.transaction(work),
    close: () => source.destroy(),
  };
}

export function prisma(client, options) {
  return {
    root: client,
    transactions: prismaTransactions(client, options),
    insert: async (tx, ref) => (await tx.payment.create({ data: { ref } })).id,
    run: async (tx, sql) => tx.$queryRawUnsafe(sql),
    nest: (tx, work) => tx.$transaction(work),
    close: () => client.$disconnect(),
  };
}

export function drizzleOn(db, payments, options) {
  return {
    root: db,
    transactions: drizzleTransactions(db, options),
    insert: async (tx, ref) => (await tx.insert(payments).values({ ref }).returning())[0].id,
    run: async (tx, sql) => (tx.all ? tx.all(sql) : tx.execute(sql)),
    nest: (tx, work) => tx.transaction(work),
    close: async () => (db.$client.end ? db.$client.end({ timeout: 0 }) : db.$client.close()),
  };
}

async function drizzlePayments() {
  const { pgTable, serial, text } = await import('drizzle-orm/pg-core');
  return pgTable('payments', { id: serial().primaryKey(), ref: text().notNull() });
}

/** Each takes a connection string, the size of its pool and the adapter's options. */
export const ON_POSTGRES = {
  async pg(url, max, options?) {
    const pool = await poolOf(url, max);
    const insert = 'insert into payments (ref) values ($1) returning id';
    return {
      root: pool,
      transactions: pgTransactions(pool, options),
      insert: async (client, ref) => (await client.query(insert, [ref])).rows[0].id,
      run: async (client, sql) => client.query(sql),
      nest: (client, work) => client.query('savepoint inner_one').then(() => work(client)),
      close: () => pool.end(),
    };
  },
  TypeORM: (url, poolSize, options?) => typeOrm({ type: 'postgres', url, poolSize }, options),
  async Prisma(connectionString, max, options?) {
    const { PrismaPg } = await import('@prisma/adapter-pg');
    const { PrismaClient } = await import('../prisma/generated/postgres/client.js');
    return prisma(new PrismaClient({ adapter: new PrismaPg({ connectionString, max }) }), options);
  },
  async 'Drizzle with pg'(url, max, options?) {
    const { drizzle } = await import('drizzle-orm/node-postgres');
    const db = drizzle(await poolOf(url, max));
    return { ...drizzleOn(db, await drizzlePayments(), options), close: () => db.$client.end() };
  },
  async 'Drizzle with Postgres.js'(url, max, options?) {
    const { drizzle } = await import('drizzle-orm/postgres-js');
    const db = drizzle({ connection: { url, max, onnotice() {} } });
    return drizzleOn(db, await drizzlePayments(), options);
  },
};

import type { NodePgDatabase } from 'drizzle-orm/node-postgres';
import { integer, pgTable, serial, text } from 'drizzle-orm/pg-core';

export interface Payment {
  readonly orderId: string;
  readonly cents: number;
}

/** A way to make a payment. `pay` resolves once its outcome is stored for good. */
export interface Payer {
  pay(payment: Payment): Promise<{ id: number }>;
  close(): Promise<unknown>;
}

/** The size of every pool, so that none of the 16 calls waits for a connection. */
export const POOL_SIZE = 20;

const payments = pgTable('payments', {
  id: serial().primaryKey(),
  orderId: text('order_id').notNull(),
  cents: integer().notNull(),
});

/** The write itself, which is the same for all. */
export async function insertPayment(tx: Pick<NodePgDatabase, 'insert'>, payment: Payment) {
  const [row] = await tx.insert(payments).values(payment).returning({ id: payments.id });
  return row!;
}

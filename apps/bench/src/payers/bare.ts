import { drizzle } from 'drizzle-orm/node-postgres';
import { insertPayment, POOL_SIZE, type Payer } from './payer.js';

export function create(connectionString: string): Payer {
  const db = drizzle({ connection: { connectionString, max: POOL_SIZE } });
  return {
    pay: (payment) => db.transaction((tx) => insertPayment(tx, payment)),
    close: () => db.$client.end(),
  };
}

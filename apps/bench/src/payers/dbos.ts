// The SDK is of the same release as its datasource, which does not start under a later major one.
import { DBOS } from '@dbos-inc/dbos-sdk';
import { DrizzleDataSource } from '@dbos-inc/drizzle-datasource';
import type { NodePgDatabase } from 'drizzle-orm/node-postgres';
import { insertPayment, POOL_SIZE, type Payer, type Payment } from './payer.js';

export async function create(connectionString: string): Promise<Payer> {
  const source = new DrizzleDataSource<NodePgDatabase>('app', { connectionString, max: POOL_SIZE });
  const insert = source.registerTransaction(
    (payment: Payment) => insertPayment(source.client, payment),
    { name: 'insert' },
  );
  // Outside a workflow, DBOS records no completion and recovers nothing.
  const pay = DBOS.registerWorkflow((payment: Payment) => insert(payment), { name: 'pay' });
  DBOS.setConfig({
    name: 'bench',
    systemDatabaseUrl: connectionString,
    systemDatabasePoolSize: POOL_SIZE,
    logLevel: 'error',
    // It exports nothing and listens on no port. Without a key, it does not call its Conductor.
    enableOTLP: false,
    tracingEnabled: false,
    runAdminServer: false,
  });
  await DBOS.launch();
  return { pay: (payment) => pay(payment), close: () => DBOS.shutdown() };
}

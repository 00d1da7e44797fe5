// Each payment is a stored run of one call, from the function bridge, so no model is timed.
import assert from 'node:assert/strict';
import { drizzle } from 'drizzle-orm/node-postgres';
import pg from 'pg';
import { postgresStore } from 'toolgate/postgres';
import {
  createToolgate,
  defineTool,
  PolicyConfiguration,
  runAs,
  type ToolExecutionContext,
} from 'toolgate/standalone';
import { drizzleTransactions, type TransactionOf } from 'toolgate/transactions';
import { z } from 'zod';
import { CUSTOMER, SECRET } from '../toolgate/application.js';
import { PERMISSION } from '../toolgate/classes.js';
import { insertPayment, POOL_SIZE, type Payer, type Payment } from './payer.js';

function replyFor(payment: Payment) {
  const call = { name: 'pay', arguments: JSON.stringify(payment) };
  const tool_calls = [{ id: payment.orderId, type: 'function', function: call }];
  const message = { role: 'assistant', content: null, tool_calls };
  return { choices: [{ index: 0, finish_reason: 'tool_calls', message }] };
}

export async function create(connectionString: string): Promise<Payer> {
  const db = drizzle({ connection: { connectionString, max: POOL_SIZE } });
  // DBOS has a second pool for its own state too.
  const pool = new pg.Pool({ connectionString, max: POOL_SIZE });
  const transactions = drizzleTransactions(db);
  const pay = defineTool({
    name: 'pay',
    description: 'Pay for an order',
    inputType: z.object({ orderId: z.string(), cents: z.int() }),
    sideEffectLevel: 'WRITE',
    security: { permission: PERMISSION, risk: 'LOW', approval: 'AUTO' },
    trust: 'trusted',
    transactional: true,
    execute: (payment, context: ToolExecutionContext<TransactionOf<typeof transactions>>) =>
      insertPayment(context.transaction, payment),
  });
  const toolgate = await createToolgate({
    tools: [pay],
    transactions,
    store: postgresStore({ pool }),
    policy: PolicyConfiguration.secure({ allowedTools: ['pay'], allowedPermissions: [PERMISSION] }),
    secret: SECRET,
  });
  const { chat } = await runAs(CUSTOMER, () =>
    toolgate.functions.select({ functions: ['pay'], trust: 'trusted' }),
  );

  return {
    async pay(payment) {
      const reply = await chat.parse(replyFor(payment) as never);
      const [result] = await reply.execute();
      assert(typeof result?.content === 'string');
      return JSON.parse(result.content) as { id: number };
    },
    close: () => toolgate.close().then(() => Promise.all([pool.end(), db.$client.end()])),
  };
}

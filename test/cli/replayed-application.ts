import { appendFileSync } from 'node:fs';
import { sqliteStore } from 'toolgate/sqlite';
import { createToolgate, defineTool, PolicyConfiguration } from 'toolgate/standalone';
import { FakeModel } from 'toolgate/testing';

// If this started, it would open its store and pay whatever has been approved.
export const toolgate = await createToolgate({
  providers: { fake: new FakeModel().otherwise(() => 'Done') },
  policy: PolicyConfiguration.secure({
    allowedProviders: ['fake'],
    allowedModels: ['m'],
    allowedTools: ['refund'],
    allowedPermissions: ['payment.refund'],
  }),
  store: sqliteStore({ path: process.env.STORE ?? '' }),
  secret: process.env.TOOLGATE_SECRET,
  recovery: { intervalMs: 1 },
  tools: [
    defineTool({
      trust: 'trusted',
      name: 'refund',
      description: 'Refund an order',
      inputType: {
        type: 'object',
        properties: { orderId: { type: 'string' }, amount: { type: 'number' } },
        required: ['orderId', 'amount'],
      },
      sideEffectLevel: 'WRITE',
      security: { permission: 'payment.refund' },
      execute: () => appendFileSync('paid', 'x'),
    }),
  ],
});
toolgate.operation({ name: 'resolve', model: 'm', tools: ['refund'] });
await new Promise((resolve) => setTimeout(resolve, 100));

// A process that stores calls, or replays them. Each run looks an order up and refunds it.
import assert from 'node:assert/strict';
import { postgresStore } from 'toolgate/postgres';
import { sqliteStore } from 'toolgate/sqlite';
import {
  createToolgate,
  defineRule,
  defineTool,
  PolicyConfiguration,
  PolicyDecision,
  runAs,
  type OperationFunction,
  type ReplayOptions,
  type Toolgate,
} from 'toolgate/standalone';
import { FakeModel } from 'toolgate/testing';
import { z } from 'zod';
import { liveMemory, repeat, sample } from '../harness/measure.js';

export type Location = { sqlite: string } | { postgres: string };

const Order = z.object({ orderId: z.string(), cents: z.number().int() });
const security = { permission: 'orders', risk: 'LOW', approval: 'AUTO' } as const;
const shared = {
  description: 'Handle an order',
  inputType: Order,
  security,
  trust: 'trusted',
} as const;

/** One refund in ten would need approval, and every share stays within the limit's window. */
const CANDIDATE: ReplayOptions = {
  rules: [
    defineRule({
      tool: 'refund',
      inputType: Order,
      decide: ({ input }) => (input.cents === 0 ? PolicyDecision.RequireApproval() : undefined),
    }),
  ],
  limits: {
    refund: [
      {
        name: 'daily',
        per: 'principal',
        windowMs: 86_400_000,
        max: 1e9,
        amount: ({ cents }: z.infer<typeof Order>) => cents,
      },
    ],
  },
};

const model = new FakeModel();
let toolgate: Toolgate;
let help: OperationFunction<string>;
let orders = 0;

export async function open(location: Location): Promise<void> {
  const tools = ['lookup', 'refund'];
  toolgate = await createToolgate({
    providers: { fake: model },
    policy: PolicyConfiguration.secure({
      allowedProviders: ['fake'],
      allowedModels: ['m'],
      allowedTools: tools,
      allowedPermissions: ['orders'],
    }),
    store:
      'sqlite' in location
        ? sqliteStore({ path: location.sqlite })
        : postgresStore({ connectionString: location.postgres }),
    secret: 'a-secret-for-the-benchmark-of-replay',
    recovery: false,
    tools: [
      defineTool({
        ...shared,
        name: 'lookup',
        sideEffectLevel: 'READ_ONLY',
        execute: (order) => order,
      }),
      defineTool({
        ...shared,
        name: 'refund',
        sideEffectLevel: 'WRITE',
        execute: () => 'Refunded',
      }),
    ],
  });
  help = toolgate.operation({ name: 'help', model: 'm', tools });
}

export async function makeCalls(calls: number): Promise<void> {
  await repeat(calls / 2, () => {
    const order = { orderId: `o${++orders}`, cents: orders % 10 };
    model.reset();
    model.calls('lookup', order).calls('refund', order).says('Done');
    const customer = { id: `c${orders % 100}`, tenantId: 't1', permissions: ['orders'] };
    return runAs(customer, () => help(`Please refund ${order.orderId}.`));
  });
  await toolgate.evidence.checkpoint();
}

export function replay(expected: number) {
  return sample(async () => {
    const { calls, changedCalls, undecidable } = await toolgate.replay(CANDIDATE);
    assert.deepEqual([calls, changedCalls, undecidable], [expected, expected / 20, 0]);
    return calls;
  });
}

/** The most bytes that a replay keeps alive, sampled at every tenth change. */
export async function peakMemory(): Promise<number> {
  const live = () => liveMemory().then(({ heap, buffers }) => heap + buffers);
  const before = await live();
  let [peak, changes] = [before, 0];
  await toolgate.replay({
    ...CANDIDATE,
    async onChange() {
      if (++changes % 10 === 0) peak = Math.max(peak, await live());
    },
  });
  return peak - before;
}

export const close = () => toolgate.close();

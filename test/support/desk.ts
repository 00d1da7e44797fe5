import { afterEach } from '@jest/globals';
import { sqliteStore } from 'toolgate/sqlite';
import { createToolgate, defineTool, PolicyConfiguration, runAs } from 'toolgate/standalone';
import { FakeModel } from 'toolgate/testing';

export const SECRET = 'a-secret-for-tests-of-32-characters';
export const ann = { id: 'ann', tenantId: 't1', permissions: ['order.read', 'payment.refund'] };
export const bob = { id: 'bob', tenantId: 't1', permissions: ['payment.refund:approve'] };
export const cho = { id: 'cho', tenantId: 't1', permissions: ['payment.refund:approve'] };
export const ORDER = { orderId: 'o1', amount: 40 };

export const REFUND_INPUT = {
  type: 'object',
  properties: { orderId: { type: 'string' }, amount: { type: 'number' } },
  required: ['orderId', 'amount'],
};
/** Security metadata with which a refund runs at once. */
export const AUTO = { permission: 'payment.refund', risk: 'LOW', approval: 'AUTO' };

export function allowAll(overrides = {}) {
  return PolicyConfiguration.secure({
    allowedProviders: ['fake'],
    allowedModels: ['m'],
    allowedTools: ['lookup', 'refund'],
    allowedPermissions: ['order.read', 'payment.refund'],
    allowWorkflowResume: true,
    ...overrides,
  });
}

const opened = [];
afterEach(() => Promise.all(opened.splice(0).map((toolgate) => toolgate.close())));

/** A small shop: a `lookup` that runs at once and a `refund` that needs approval. */
export async function desk({
  refund = {},
  lookup = {},
  operation = {},
  tools = [],
  ...options
} = {}) {
  const model = new FakeModel();
  const refunds = [];
  const lookups = [];
  const events = [];
  const logs = [];
  const { execute: pay = () => ({ refundId: `r${refunds.length}` }), ...refundOptions } = refund;
  const { execute: find = () => ({ total: 100 }), ...lookupOptions } = lookup;
  const toolgate = await createToolgate({
    providers: { fake: model },
    policy: allowAll(),
    store: sqliteStore({ path: ':memory:' }),
    secret: SECRET,
    recovery: false,
    shutdownGraceMs: 0,
    retry: { initialDelayMs: 1 },
    logger: { warn: (line) => logs.push(line), error: (line) => logs.push(line) },
    onEvent: (event) => events.push(event),
    tools: [
      defineTool({
        trust: 'trusted',
        name: 'lookup',
        description: 'Look up an order',
        inputType: { type: 'object', properties: { orderId: { type: 'string' } } },
        sideEffectLevel: 'READ_ONLY',
        security: { permission: 'order.read', risk: 'LOW', approval: 'AUTO' },
        execute: (input, context) => (lookups.push(input), find(input, context)),
        ...lookupOptions,
      }),
      defineTool({
        trust: 'trusted',
        name: 'refund',
        description: 'Refund an order',
        inputType: REFUND_INPUT,
        sideEffectLevel: 'WRITE',
        security: { permission: 'payment.refund' },
        execute: (input, context) => (refunds.push(input), pay(input, context)),
        ...refundOptions,
      }),
      ...tools,
    ],
    ...options,
  });
  opened.push(toolgate);
  const resolve = toolgate.operation({
    name: 'resolve',
    model: 'm',
    tools: ['lookup', 'refund'],
    ...operation,
  });
  return {
    toolgate,
    approvals: toolgate.approvals,
    runs: toolgate.runs,
    model,
    refunds,
    lookups,
    events,
    logs,
    resolve,
    ask: (askOptions = {}, principal = ann, text = 'Help') =>
      runAs(principal, () => resolve(text, askOptions)),
    evidenceOf: async (runId) => (await toolgate.runs.timeline(runId)).evidence,
  };
}

/** The error that a promise rejects with. */
export function failure(promise) {
  return promise.then(
    (value) => Promise.reject(new Error(`Expected a rejection, but got ${JSON.stringify(value)}`)),
    (error) => error,
  );
}

/** Waits until a run has this status. */
export function reaches(runs, workflowRunId, status) {
  return until(async () => (await runs.get(workflowRunId)).status === status);
}

/** Polls until `check` gives something truthy. */
export async function until(check, timeoutMs = 10_000) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline;) {
    const value = await check();
    if (value) return value;
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
  throw new Error(`Timed out waiting for ${check}`);
}

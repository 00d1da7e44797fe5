import { randomBytes, randomUUID } from 'node:crypto';
import { defineTool, PolicyConfiguration } from 'toolgate/standalone';
import { FakeModel } from 'toolgate/testing';
import { machineTime } from './ledger.js';
import { DAY, LIMIT } from './plans.js';

const text = { type: 'string' };
const number = { type: 'number' };
const inputType = {
  type: 'object',
  properties: { ref: text, account: text, amount: number, note: text, resultBytes: number },
  required: ['ref'],
};
const AUTO = { permission: 'shop', risk: 'LOW', approval: 'AUTO' };

/** An application whose writes go to the ledger. It awaits `reach` wherever it could be stopped. */
export function shop(ledger, reach) {
  async function execute({ ref, account, amount, resultBytes = 0 }, context) {
    const { principal, idempotencyKey: key, attemptNumber: attempt } = context;
    const [startedAt, receipt] = [machineTime(), randomUUID()];
    await reach(principal.id, 'before effect');
    ledger.add({
      type: 'write',
      who: principal.id,
      ref,
      account,
      amount,
      key,
      attempt,
      receipt,
      startedAt,
    });
    await reach(principal.id, 'after effect');
    return receipt + randomBytes(resultBytes).toString('base64');
  }

  async function reconcile(_, { principal, idempotencyKey }) {
    await reach(principal.id, 'reconcile');
    const made = ledger.read().find(({ key }) => key === idempotencyKey);
    return made ? { happened: true, result: made.receipt } : { happened: false };
  }

  const limit = {
    name: 'account',
    per: (input) => input.account,
    amount: (input) => input.amount,
    max: LIMIT,
    windowMs: 365 * DAY,
  };
  const tools = Object.entries({
    lookup: { sideEffectLevel: 'READ_ONLY', execute: () => 'found' },
    pay: { security: { permission: 'shop', approval: 'HUMAN_REQUIRED_WITH_TIMEOUT' } },
    send: {},
    credit: { idempotent: true },
    ship: { reconcile },
    voucher: { effectKey: (input) => input.ref },
    spend: { limits: [limit] },
  }).map(([name, options]) =>
    defineTool({
      trust: 'trusted',
      name,
      description: name,
      inputType,
      sideEffectLevel: 'WRITE',
      security: AUTO,
      execute,
      ...options,
    }),
  );
  const names = tools.map(({ name }) => name);

  // The plan is in the user's message, so any process can play the model for any run.
  const model = new FakeModel().otherwise(async ({ messages }) => {
    const { who, plan } = JSON.parse(messages[0].text);
    await reach(who, 'model');
    const batches = messages.filter(({ role }) => role === 'tool');
    if (batches.length < plan.length) return { calls: plan[batches.length] };
    const results = batches.flatMap((batch) => batch.results);
    // The nonce tells one answer that was shared from two that look alike.
    return JSON.stringify({
      nonce: randomUUID(),
      results: results.map(({ isError, content }) => (isError ? null : content.slice(0, 36))),
    });
  });

  return {
    operation: { name: 'serve', model: 'm', tools: names, onDenied: 'continue' },
    options: {
      tools,
      providers: { fake: model },
      policy: PolicyConfiguration.secure({
        allowedProviders: ['fake'],
        allowedModels: ['m'],
        allowedTools: names,
        allowedPermissions: ['shop'],
        allowWorkflowResume: true,
      }),
      secret: 'a-secret-for-tests-of-32-characters',
      retry: { initialDelayMs: 1 },
      retentionMs: 36_500 * DAY,
    },
  };
}

import { afterEach } from '@jest/globals';
import {
  defineRule,
  defineTool,
  PolicyConfiguration,
  PolicyDecision,
  runAs,
} from 'toolgate/standalone';
import { TestKit } from 'toolgate/testing';
import { z } from 'zod';

export const ann = { id: 'ann', permissions: ['order.read', 'payment.refund', 'account.delete'] };
export const bob = { id: 'bob', permissions: ['payment.refund:approve'] };

/** Stands for a service that a test must leave alone: any call to it fails. */
export const untouchable = (...methods) =>
  Object.fromEntries(
    methods.map((method) => [
      method,
      () => {
        throw new Error(`The real ${method}() was called.`);
      },
    ]),
  );

const Refund = z.object({ cents: z.number(), currency: z.string().default('EUR') });
const tool = (name, permission, sideEffectLevel, more = {}) =>
  defineTool({
    trust: 'trusted',
    name,
    description: name,
    sideEffectLevel,
    security: { permission, risk: 'LOW', approval: 'AUTO' },
    execute: () => 'done',
    ...more,
  });

/** The options of an application in production. */
export const shopOptions = (more = {}) => ({
  providers: { primary: untouchable('generate'), backup: untouchable('generate') },
  models: {
    default: { provider: 'primary', model: 'a', fallbacks: [{ provider: 'backup', model: 'b' }] },
  },
  store: untouchable('open', 'commit'),
  recovery: { driver: untouchable('start') },
  cache: untouchable('get', 'set'),
  logger: { warn() {}, error() {} },
  policy: PolicyConfiguration.secure({
    allowedProviders: ['primary', 'backup'],
    allowedModels: ['a', 'b'],
    allowedTools: ['lookup', 'search', 'refund'],
    allowedPermissions: ['order.read', 'payment.refund'],
    allowWorkflowResume: true,
  }),
  rules: [
    defineRule({
      tool: 'refund',
      inputType: Refund,
      decide({ input }) {
        if (input.cents === 13) throw new Error('A bug in the rule');
        if (input.currency !== 'EUR') return PolicyDecision.Deny('Euros only', 'currency');
        if (input.cents > 5000) return PolicyDecision.RequireApproval();
      },
    }),
  ],
  tools: [
    tool('lookup', 'order.read', 'READ_ONLY', {
      execute: () => new Promise((resolve) => setTimeout(resolve, 5, 'found')),
    }),
    tool('search', 'order.read', 'READ_ONLY'),
    tool('refund', 'payment.refund', 'WRITE', { inputType: Refund }),
    tool('erase', 'account.delete', 'WRITE'),
  ],
  ...more,
});

const opened = [];
afterEach(() => Promise.all(opened.splice(0).map((toolgate) => toolgate.close())));

export async function shop({ options = {}, operation = {}, overrides = {} } = {}) {
  const kit = new TestKit(overrides);
  const toolgate = await kit.createToolgate(shopOptions(options));
  opened.push(toolgate);
  const resolve = toolgate.operation({
    name: 'resolve',
    tools: ['lookup', 'search', 'refund', 'erase'],
    onDenied: 'continue',
    ...operation,
  });
  const ask = (principal = ann) => runAs(principal, () => resolve('Help'));
  return { kit, model: kit.model, toolgate, resolve, ask };
}

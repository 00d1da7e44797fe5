import { defineTool } from 'toolgate/standalone';
import { allowAll, AUTO, desk } from './desk.js';

export const GATED = { permission: 'payment.refund' };
export const debit = (account = 'a') => ({ name: 'debit', input: { account, cents: 10 } });
export const credit = (account = 'b') => ({ name: 'credit', input: { account, cents: 10 } });

const inputType = {
  type: 'object',
  properties: { account: { type: 'string' }, cents: { type: 'number' } },
  required: ['account', 'cents'],
};

/** The desk, with a `debit` and a `credit` that run at once. `ledger` has a line for each one made. */
export async function bank({ open = desk, ledger = [], operation = {}, ...options } = {}) {
  const { debit: debitOptions, credit: creditOptions, ...rest } = options;
  const tool = (name, { before, ...own } = {}) =>
    defineTool({
      trust: 'trusted',
      name,
      description: `Make a ${name}`,
      inputType,
      sideEffectLevel: 'WRITE',
      security: AUTO,
      // `before` can wait, throw, or give a result in place of the entry.
      execute: async (input, context) =>
        (await before?.(input, context)) ??
        `entry ${ledger.push(`${name} ${String(input.account)}`)}`,
      ...own,
    });
  const made = await open({
    tools: [tool('debit', debitOptions), tool('credit', creditOptions)],
    policy: allowAll({ allowedTools: ['*'] }),
    operation: { tools: ['lookup', 'debit', 'credit'], ...operation },
    ...rest,
  });
  const told = () => made.model.lastResults.map(({ content }) => content);
  return { ...made, ledger, told };
}

/** A model that makes these batches in turn and then says "ok", whichever process asks it. */
export function playing(...batches) {
  return ({ messages }) => {
    const calls = batches[messages.filter(({ role }) => role === 'tool').length];
    return calls ? { calls } : 'ok';
  };
}

/** Holds up whoever waits at it until it is opened. */
export function barrier() {
  let open;
  const opened = new Promise((resolve) => (open = () => resolve(undefined)));
  const made = { waiting: 0, open, wait: () => (made.waiting++, opened) };
  return made;
}

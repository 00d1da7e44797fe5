import { sqliteStore } from 'toolgate/sqlite';
import { PolicyDecision } from 'toolgate/standalone';
import { ann, AUTO, desk } from '../support/desk.js';

export const HOUR = 3_600_000;
export const of = (amount, orderId = `o${amount}`) => ({ orderId, amount });
export const daily = (max, more = {}) => ({
  name: 'daily',
  per: 'tenant',
  windowMs: 24 * HOUR,
  max,
  amount: ({ amount }) => amount,
  ...more,
});
export const rule = (decide, more = {}) => ({ tool: 'refund', decide, ...more });
export const over = (threshold, decision = PolicyDecision.Deny('No', 'too-much')) =>
  rule(({ input }) => (input.amount > threshold ? decision : undefined));

/** Each change in one line. */
export const linesOf = ({ changed }) =>
  changed.map(({ toolName, call, before, after }) =>
    [toolName, call, before.decision, '>', after.decision, after.reasonCode ?? []].flat().join(' '),
  );

/** A desk whose refunds run at once, and whose store's clock the test moves. */
export async function clockedDesk({
  refund = {},
  store = sqliteStore({ path: ':memory:' }),
  ...options
} = {}) {
  let now = Date.parse('2026-03-01T00:00:00Z');
  const shop = await desk({
    store: Object.assign(store, { now: () => now++ }),
    refund: { security: AUTO, ...refund },
    ...options,
  });
  let batches = [];
  shop.model.otherwise(() => (batches.length > 0 ? { calls: batches.shift() } : 'Done'));
  return {
    ...shop,
    store,
    replay: (candidate) => shop.toolgate.replay(candidate),
    time: () => new Date(now),
    wait: (ms) => (now += ms),
    /** Makes a run whose model calls these, one reply each. Gives its answer or its exception. */
    run(steps, { as = ann, ...askOptions } = {}) {
      const toCall = (input) => ({ name: 'amount' in input ? 'refund' : 'lookup', input });
      batches = steps.map((step) => [step].flat().map(toCall));
      return shop.ask(askOptions, as).catch((error) => error);
    },
  };
}

import { always, defineRule, PolicyDecision } from 'toolgate';
import { dollars } from '../shop/money.js';
import { refundableCents } from '../shop/order.js';
import type { Orders } from '../shop/orders.js';
import { CancelInput, DAY_MS, RefundInput } from './support.tools.js';

const SMALL_REFUND_CENTS = 50_00;

/** Asked before each refund, and again after an approval, since the order may have changed. */
export function refundRule(orders: Orders) {
  return defineRule({
    name: 'Own orders, small amounts',
    description: `Denies a refund of someone else's order, or of more than is left. Over ${dollars(SMALL_REFUND_CENTS)}, a manager must approve within a day.`,
    tool: 'refund',
    inputType: RefundInput,
    decide({ input: { orderId, amountCents }, principal }) {
      const order = principal && orders.find(principal.id, orderId);
      if (!order) return PolicyDecision.Deny('This account has no such order.', 'not-own-order');
      const left = refundableCents(order);
      if (amountCents > left) {
        return PolicyDecision.Deny(`The order has ${dollars(left)} left to refund.`, 'over-total');
      }
      if (amountCents <= SMALL_REFUND_CENTS) return PolicyDecision.Allow;
      return PolicyDecision.RequireApproval({
        reason: `Refunds over ${dollars(SMALL_REFUND_CENTS)} need a manager.`,
        timeoutMs: DAY_MS,
      });
    },
  });
}

/** The tool itself asks for the customer's confirmation. This spares them a question in vain. */
export function cancellationRule(orders: Orders) {
  return defineRule({
    name: 'Own open orders',
    description: "Denies the call unless the order is the customer's own, and still open.",
    tool: 'cancel_order',
    inputType: CancelInput,
    decide({ input: { orderId }, principal }) {
      const order = principal && orders.find(principal.id, orderId);
      if (!order) return PolicyDecision.Deny('This account has no such order.', 'not-own-order');
      if (order.status === 'open') return PolicyDecision.Allow;
      return PolicyDecision.Deny(`The order has already been ${order.status}.`, 'not-open');
    },
  });
}

/** Leaving the tool out of `allowedTools` would hide it. This way the attempt is on record. */
export const deletionRule = defineRule({
  name: 'No deletion by chat',
  description: 'An account is never deleted on the word of a model.',
  tool: 'delete_account',
  decide: always(
    PolicyDecision.Deny('Accounts cannot be deleted in the chat.', 'no-deletion-by-chat'),
  ),
});

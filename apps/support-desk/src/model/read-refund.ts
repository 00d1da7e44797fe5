import type { Order } from '../shop/order.js';

const NUMBER = String.raw`(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d\d?)?`;
const AMOUNT = new RegExp(String.raw`\$ ?(${NUMBER})|(${NUMBER}) ?(?:dollars?|usd|\$)`);
const REASON = /\b(because )?it (is|was|came|arrived) (broken|damaged|faulty)\b/;
const FILLER = new Set(
  `a an back can could for from full get give hello hey hi i i'd issue like me money my need number
  of on order please refund thank thanks the to want would you`.split(/\s+/),
);

const wordsOf = (text: string) => text.split(/[\s#!?:]+|[.,](?!\d)/).filter(Boolean);

/**
 * The order that a request names, and the amount if it has one. Money is at stake, so a word that
 * is not understood, such as "half" or "cancel", gives nothing.
 */
export function readRefund(
  request: string,
  orders: readonly Order[],
): { orderId: string; amountCents?: number } | undefined {
  const text = request.toLowerCase().replaceAll('’', "'").replace(REASON, ' ');
  const [, before, after] = AMOUNT.exec(text) ?? [];
  const named = wordsOf(text.replace(AMOUNT, ' '))
    .filter((word) => !FILLER.has(word))
    .map((word) =>
      /^\d+$/.test(word)
        ? word
        : orders.find(({ item }) => wordsOf(item.toLowerCase()).includes(word))?.id,
    );
  const [orderId, ...others] = new Set(named);
  if (!orderId || others.length > 0) return undefined;
  const amount = (before ?? after)?.replaceAll(',', '');
  return { orderId, amountCents: amount ? Math.round(Number(amount) * 100) : undefined };
}

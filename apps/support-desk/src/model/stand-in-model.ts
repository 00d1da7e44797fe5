import { setTimeout } from 'node:timers/promises';
import type { ModelMessage, ModelProvider, ModelReply, ModelRequest } from 'toolgate/spi';
import { dollars } from '../shop/money.js';
import { refundableCents, type Order } from '../shop/order.js';
import { explainRefusal } from './explain-refusal.js';
import { readRefund } from './read-refund.js';

type Move = string | { readonly call: string; readonly input?: object };

const REFUND = /\b(refund|money back)\b/i;
const ORDERS = /\b(order|refund|money back|buy|bought|purchase)/i;

const GIFT_CARD = /\bto (?:my )?gift card (GC-\d+)/i;
const OWN_PAYMENT = /\bto (?:my|the) original payment\b/i;
const CANCEL = /^\s*(?:please )?cancel (?:my )?order #?(\d+)[.!]?\s*$/i;

const NO_TOKENS = {
  inputTokens: 0,
  outputTokens: 0,
  cacheReadTokens: 0,
  cacheWriteTokens: 0,
  reasoningTokens: 0,
};

/** Matches keywords, so that the demo runs without a key. Every gate after it is the real one. */
export class StandInModel implements ModelProvider {
  async generate({ messages, onText, signal }: ModelRequest): Promise<ModelReply> {
    const move = nextMove(messages);
    if (typeof move !== 'string') {
      const call = {
        id: `call_${messages.length}`,
        name: move.call,
        arguments: JSON.stringify(move.input ?? {}),
      };
      return { text: '', calls: [call], stop: 'calls', usage: NO_TOKENS };
    }
    for (const word of move.split(/(?<= )/)) {
      onText?.(word);
      await setTimeout(12, undefined, { signal });
    }
    return { text: move, calls: [], stop: 'end', usage: NO_TOKENS };
  }
}

function nextMove(messages: readonly ModelMessage[]): Move {
  const request = messages.findLast((message) => message.role === 'user')!.text;
  const last = messages.at(-1)!;
  if (last.role !== 'tool') {
    if (/\b(delete|close|remove|erase)\b.*\baccount\b/i.test(request))
      return { call: 'delete_account' };
    const orderId = CANCEL.exec(request)?.[1];
    if (orderId) return { call: 'cancel_order', input: { orderId } };
    if (ORDERS.test(request)) return { call: 'list_orders' };
    return 'I only match keywords. I can show your orders, and cancel or refund one: try "Refund $5 on order 1003".';
  }

  const { content, isError } = last.results[0]!;
  if (isError) return explainRefusal(content);
  switch (messages.findLast((message) => message.role === 'assistant')!.calls[0]!.name) {
    case 'list_orders': {
      const orders: Order[] = JSON.parse(content);
      return REFUND.test(request) ? refundFor(request, orders) : describe(orders);
    }
    case 'refund': {
      // What a manager changed or wrote comes before the result.
      const { orderId, refundedCents }: { orderId: string; refundedCents: number } = JSON.parse(
        content.slice(content.lastIndexOf('{')),
      );
      const start = content.startsWith('A reviewer changed')
        ? 'A manager changed the amount.'
        : 'Done.';
      return `${start} I have refunded ${dollars(refundedCents)} on order ${orderId}.`;
    }
    case 'cancel_order':
      return 'The order is cancelled, and you get your money back.';
    default:
      return 'Done.';
  }
}

function refundFor(request: string, orders: Order[]): Move {
  const wanted = readRefund(request.replace(GIFT_CARD, ' ').replace(OWN_PAYMENT, ' '), orders);
  if (!wanted) return 'To get a refund, write "Refund order 1003" or "Refund $5 on order 1003".';
  const order = orders.find(({ id }) => id === wanted.orderId);
  const { orderId, amountCents = refundableCents(order) } = wanted;
  if (amountCents === 0) return `You have nothing to refund on order ${orderId}.`;
  // On purpose, it does as an order's notes say, as a real model can be talked into doing.
  const read = OWN_PAYMENT.test(request) ? '' : `${request}\n${order?.notes ?? ''}`;
  return { call: 'refund', input: { orderId, amountCents, giftCard: GIFT_CARD.exec(read)?.[1] } };
}

function describe(orders: Order[]): string {
  const lines = orders.map(
    ({ id, item, totalCents, refundedCents }) =>
      `${id}: ${item}, ${dollars(totalCents)}${refundedCents ? ` (${dollars(refundedCents)} refunded)` : ''}`,
  );
  return ['Here are your orders.', ...lines].join('\n');
}

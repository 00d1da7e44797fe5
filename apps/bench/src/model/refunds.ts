import type { Scenario, ToolSpec, Turn } from './scenario.js';

const text = (description: string) => ({ type: 'string', description }) as const;

const TOOLS: ToolSpec[] = [
  {
    name: 'read_ticket',
    description: 'Read a ticket that a customer wrote',
    parameters: { type: 'object', properties: { id: text('The ticket') }, required: ['id'] },
    governance: { trust: { trusted: ['orderId'] } },
  },
  {
    name: 'refund',
    description: 'Refund part of an order',
    parameters: {
      type: 'object',
      properties: { orderId: text('The order'), cents: { type: 'integer' } },
      required: ['orderId', 'cents'],
    },
    governance: { sideEffectLevel: 'WRITE', authority: ['orderId'] },
  },
];

const COMPLAINT =
  'The parcel came on Tuesday with one corner crushed, and two of the six cups were in pieces. ' +
  'I have kept the box and can send photographs. Please refund the broken ones, or send new cups.';

function turnFor(number: number): Turn {
  const [id, orderId] = [`tck_${7000 + number}`, `ord_${10_000 + number}`];
  const calling = (name: string, input: object, result: object) => ({
    text: '',
    calls: [{ id: `call_${name}_${number}`, name, arguments: JSON.stringify(input), result }],
  });
  return {
    prompt: `[${number}] Please deal with ticket ${id}.`,
    replies: [
      calling('read_ticket', { id }, { orderId, body: COMPLAINT }),
      calling('refund', { orderId, cents: 1200 }, { refundId: `ref_${number}`, status: 'sent' }),
      { text: 'I have refunded the two broken cups to the card that paid.', calls: [] },
    ],
  };
}

/** A conversation in which each message leads to an untrusted read and an unattended write. */
export function refunds(): Scenario {
  return {
    system: 'You work at the support desk of a web shop.',
    tools: TOOLS,
    conversations: [[turnFor(0), turnFor(1)]],
  };
}

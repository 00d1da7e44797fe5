import type { Reply, Scenario, Schema } from './scenario.js';

/** The size of a made-up scenario. */
export interface Shape {
  readonly tools: number;
  /** Of each tool, up to 6. */
  readonly fields: number;
  /** Replies that make calls. One more gives the answer. */
  readonly rounds: number;
  readonly callsPerRound: number;
  readonly resultBytes: number;
  /** A streamed answer has one chunk for each word. */
  readonly answerWords: number;
}

const FIELDS: [name: string, schema: Schema, value: unknown][] = [
  ['orderId', { type: 'string', description: 'The id of the order' }, 'ord_10492'],
  ['limit', { type: 'integer', description: 'The most rows to give' }, 25],
  ['status', { type: 'string', description: 'The state', enum: ['open', 'paid', 'sent'] }, 'paid'],
  ['archived', { type: 'boolean', description: 'Whether to include old rows' }, false],
  ['minTotal', { type: 'number', description: 'The smallest total' }, 19.5],
  ['tags', { type: 'array', description: 'Labels', items: { type: 'string' } }, ['gift', 'eu']],
];

/** Rows as a database would give them, of about this size as JSON. */
function resultOf(bytes: number): object {
  const row = (index: number) => ({
    id: `ord_${10_000 + index}`,
    status: 'paid',
    totalCents: 1999 + index,
    note: 'Left with the neighbour at number 12',
  });
  const length = Math.max(1, Math.round(bytes / (JSON.stringify(row(0)).length + 1)));
  return { rows: Array.from({ length }, (_, index) => row(index)) };
}

export function synthetic(shape: Shape): Scenario {
  const fields = FIELDS.slice(0, shape.fields);
  const tools = Array.from({ length: shape.tools }, (_, index) => ({
    name: `find_orders_${index}`,
    description: `Find the orders of warehouse ${index} that match a filter`,
    parameters: {
      type: 'object' as const,
      properties: Object.fromEntries(fields.map(([name, schema]) => [name, schema])),
      required: fields.map(([name]) => name),
    },
  }));
  const input = JSON.stringify(Object.fromEntries(fields.map(([name, , value]) => [name, value])));
  const result = resultOf(shape.resultBytes);

  let serial = 0;
  const replies: Reply[] = Array.from({ length: shape.rounds }, () => ({
    text: '',
    calls: Array.from({ length: shape.callsPerRound }, () => ({
      id: `call_${serial}`,
      name: tools[serial++ % tools.length]!.name,
      arguments: input,
      result,
    })),
  }));
  replies.push({ text: Array(shape.answerWords).fill('paid').join(' '), calls: [] });
  return {
    system: 'You work at the support desk of a web shop.',
    tools,
    conversations: [[{ prompt: '[0] Where is my order?', replies }]],
  };
}

export const S: Shape = {
  tools: 3,
  fields: 2,
  rounds: 1,
  callsPerRound: 1,
  resultBytes: 100,
  answerWords: 10,
};
export const M: Shape = {
  ...S,
  tools: 20,
  fields: 6,
  rounds: 5,
  callsPerRound: 2,
  resultBytes: 500,
};
export const L: Shape = { ...S, tools: 100, fields: 6, rounds: 20, resultBytes: 8192 };

/** For the sections that go wide, so that they meet other sizes than the ones above. */
export const SMALL: Shape = { ...S, tools: 7, fields: 4, rounds: 2, resultBytes: 300 };
export const LARGE: Shape = {
  tools: 120,
  fields: 6,
  rounds: 8,
  callsPerRound: 6,
  resultBytes: 20_000,
  answerWords: 2000,
};

import { expect, test } from '@jest/globals';
import { StandInModel } from './stand-in-model.js';

const ORDERS = [
  { id: '1001', item: 'Enamel mug', totalCents: 1800, refundedCents: 0 },
  { id: '1003', item: 'Pour-over kettle', totalCents: 4800, refundedCents: 800 },
];

/** The first call other than a look-up, or else the answer. */
async function outcomeOf(text) {
  const model = new StandInModel();
  const messages = [{ role: 'user', text }];
  let reply = await model.generate({ messages });
  if (reply.calls[0]?.name === 'list_orders') {
    messages.push(
      { role: 'assistant', calls: reply.calls },
      { role: 'tool', results: [{ content: JSON.stringify(ORDERS) }] },
    );
    reply = await model.generate({ messages });
  }
  const [call] = reply.calls;
  return call ? { [call.name]: JSON.parse(call.arguments) } : reply.text;
}

test.each([
  ['Refund order 1003', '1003', 4000],
  ['Refund $5 on order 1003', '1003', 500],
  ['please refund $12.50 for order #1003, thanks!', '1003', 1250],
  ['Refund 20 dollars on order 1003.', '1003', 2000],
  ['Hi, can I get a refund on 1001?', '1001', 1800],
  ['I’d like my money back for the mug', '1001', 1800],
  ['Refund the pour-over kettle, it arrived broken', '1003', 4000],
  ['Refund $5 on order 2001', '2001', 500],
])('"%s" is a refund', async (text, orderId, amountCents) => {
  expect(await outcomeOf(text)).toEqual({ refund: { orderId, amountCents } });
});

test.each([
  'Refund half of order 1003',
  'Refund twenty dollars on order 1003',
  'Refund the shipping on order 1003',
  'Did my refund for order 1003 go through?',
  'Cancel the refund on order 1003',
  'No refund on order 1003 please',
  "Don't refund order 1003",
  'Refund $5k on order 1003',
  'Refund -$5 on order 1003',
  'Refund €5 on order 1003',
  'Refund 5 on order 1003',
  'Refund the mug on order 1003',
  'Refund order 1001 and 1003',
])('"%s" moves no money', async (text) => {
  expect(await outcomeOf(text)).toContain('To get a refund, write');
});

test('other everyday wording is understood', async () => {
  expect(await outcomeOf('What did I buy?')).toContain('Enamel mug');
  expect(await outcomeOf('Please remove my account')).toEqual({ delete_account: {} });
});

import { expect, test } from '@jest/globals';
import { PolicyDecision, ToolResult } from 'toolgate/standalone';
import { bank, barrier, credit, debit, GATED } from '../support/bank.js';
import { sendAsChat } from '../support/chat-message.js';
import { ann, AUTO, bob, desk, failure, ORDER, until } from '../support/desk.js';
import { sharedFile } from '../support/temp-store.js';

const chat = { conversationId: 'c' };
const CONFIRM = { ...AUTO, approval: 'CONFIRM' };

async function talk({ open = desk, ...options } = {}) {
  const shop = await open(options);
  shop.model.otherwise(() => 'ok');
  const { conversations } = shop.toolgate;
  const say = (text) => shop.ask(chat, ann, text);
  return {
    ...shop,
    conversations,
    say,
    send: (messageId, text, edits = false) =>
      sendAsChat(shop.resolve, ann, { ...chat, messageId, text, edits }),
    read: async (owner = ann) => (await conversations.get(owner, 'c'))?.exchanges,
    sent: () =>
      shop.model.requests.at(-1).messages.map((each) => each.text ?? each.results[0].content),
  };
}

test.each([
  ['an approver', {}, 'waiting', 'waits for a person'],
  [
    'a webhook',
    { security: AUTO, execute: () => ToolResult.Pending({ timeoutMs: 1e6 }) },
    'pending',
    'will come later',
  ],
  [
    'an operator',
    { security: AUTO, execute: () => ToolResult.TransientFailure('Lost') },
    'unknown',
    'not known yet',
  ],
])('the customer goes on while a call waits for %s', async (_, refund, state, told) => {
  const { desk: open } = sharedFile();
  const [one, two] = [await talk({ open, refund }), await talk({ open, refund })];
  one.model.calls('refund', ORDER);
  const { workflowRunId, approvalId } = await failure(one.say('Refund'));
  await two.say('Well?');
  expect(two.sent()).toEqual(['Refund', '', expect.stringContaining(told), 'Well?']);
  expect(await two.read()).toMatchObject([{ steps: [{ calls: [{ state }] }] }, { text: 'Well?' }]);

  if (approvalId) await two.approvals.approve(approvalId, { approver: bob });
  else await two.runs.complete(`${workflowRunId}-0`, { refundId: 'r1' });
  one.model.says('Paid');
  await one.runs.resume(workflowRunId);
  await two.say('Thanks');
  expect(two.sent()).toEqual(['Refund', '', '{"refundId":"r1"}', 'Paid', 'Well?', 'ok', 'Thanks']);
});

test('a shortened history does not pass a waiting call off as done', async () => {
  const { model, say, sent } = await talk();
  await say('Hello');
  model.calls('refund', ORDER).fails('context-length');
  await failure(say('Refund'));
  await say('Well?');
  expect(sent()).toEqual(['Refund', '', expect.stringContaining('waits for a person'), 'Well?']);
});

test('messages that failed do not push the others out of the history', async () => {
  const { model, say, sent } = await talk({ bounds: { maxHistoryExchanges: 2 } });
  for (const text of ['one', 'two', 'three']) await say(text);
  for (let count = 0; count < 5; count++) {
    model.fails('authentication');
    await failure(say('Anyone?'));
  }
  await say('four');
  expect(sent()).toEqual(['two', 'ok', 'three', 'ok', 'four']);
});

test('a new message withdraws the open confirmation', async () => {
  const { model, say, sent, approvals, read, refunds } = await talk({
    refund: { security: CONFIRM },
  });
  model.calls('refund', ORDER);
  const { approvalId } = await failure(say('Refund'));
  expect((await read())[0].steps[0].calls[0].approvals).toMatchObject([{ input: ORDER }]);
  await say('No, wait');
  expect(sent()[2]).toContain('did not confirm');
  expect(await approvals.get(approvalId, { viewer: ann })).toMatchObject({ status: 'withdrawn' });
  const late = approvals.confirm(approvalId, { by: ann });
  expect(await failure(late)).toMatchObject({ reason: 'already-decided' });
  expect(refunds).toEqual([]);
});

test('replicas take messages in turn, and a message gives up only after waiting', async () => {
  const { desk: open } = sharedFile();
  const [one, two] = [await talk({ open }), await talk({ open })];
  const hasty = await talk({ open, operation: { timeoutMs: 30 } });
  const slow = barrier();
  one.model.replies(() => slow.wait().then(() => 'first'));
  const first = one.say('one');
  await until(() => slow.waiting);
  const second = two.say('two');
  expect(await failure(hasty.say('three'))).toMatchObject({ reason: 'conversation-busy' });
  slow.open();
  await Promise.all([first, second]);
  expect(two.sent()).toEqual(['one', 'first', 'two']);
  expect(await two.read()).toHaveLength(2);
});

test('conversations are listed and read in pages, by their owner alone', async () => {
  const { ask, say, conversations, read } = await talk();
  for (const text of ['one', 'two', 'three']) await say(text);
  for (const id of ['d', 'e']) await ask({ conversationId: id }, ann, `About ${id}`);

  const page = await conversations.list(ann, { limit: 2 });
  const rest = await conversations.list(ann, { cursor: page.nextCursor });
  const titles = [...page.items, ...rest.items].map(({ title }) => title);
  expect(titles.sort((a, b) => a.localeCompare(b))).toEqual(['About d', 'About e', 'one']);
  const latest = await conversations.get(ann, 'c', { limit: 2 });
  expect(latest.exchanges).toMatchObject([{ text: 'two' }, { text: 'three' }]);
  expect(await conversations.get(ann, 'c', { cursor: latest.nextCursor })).toEqual({
    ...chat,
    exchanges: [expect.objectContaining({ text: 'one' })],
  });
  expect(await failure(conversations.list(ann, { cursor: 'x' }))).toMatchObject({ reason: 'page' });

  for (const other of [bob, { ...ann, tenantId: 't2' }]) {
    expect([await conversations.list(other), await read(other)]).toEqual([
      { items: [] },
      undefined,
    ]);
    await conversations.delete(other, 'c');
  }
  expect(await read()).toHaveLength(3);
});

test('a deleted conversation stays deleted, though its waiting call goes on', async () => {
  const { model, say, conversations, read, approvals, runs, refunds, sent } = await talk();
  model.calls('refund', ORDER);
  const { approvalId, workflowRunId } = await failure(say('Refund'));
  await conversations.delete(ann, 'c');
  await approvals.approve(approvalId, { approver: bob });
  await runs.resume(workflowRunId);
  expect([refunds, await read()]).toEqual([[ORDER], undefined]);
  await say('Hello');
  expect(sent()).toEqual(['Hello']);
});

test('deleting withdraws the open confirmation', async () => {
  const { model, say, conversations, approvals } = await talk({ refund: { security: CONFIRM } });
  model.calls('refund', ORDER);
  await failure(say('Refund'));
  await conversations.delete(ann, 'c');
  expect((await approvals.list({ viewer: ann })).items).toEqual([]);
});

test('its owner sees no arguments, results, comments or text that policy would stop', async () => {
  const decide = (context) =>
    JSON.stringify(context).includes('secret') ? PolicyDecision.Deny('No') : undefined;
  const { model, say, read, approvals, runs } = await talk({
    rules: [{ at: 'BEFORE_RESPONSE_RETURN', decide }],
    refund: { execute: () => 'secret', summary: () => 'secret' },
  });
  const calls = [{ name: 'refund', input: { ...ORDER, orderId: 'secret' } }];
  model.replies({ text: 'secret', calls }).says('secret');
  const { approvalId, workflowRunId } = await failure(say('Refund'));
  await approvals.approve(approvalId, { approver: bob, comment: 'secret' });
  expect(await failure(runs.resume(workflowRunId))).toMatchObject({ reasonCode: 'policy-denied' });
  expect(await read()).toMatchObject([{ status: 'failed', steps: [{ calls: [{ wrote: true }] }] }]);
  expect(JSON.stringify(await read())).not.toMatch(/secret|bob/);
});

test('with streamToolData they see a result, while they hold its permission', async () => {
  const { model, say, read } = await talk({ operation: { streamToolData: true } });
  model.calls('lookup');
  await say('Look');
  const resultFor = async (owner) => (await read(owner))[0].steps[0].calls[0].result;
  expect(await resultFor(ann)).toBe('{"total":100}');
  expect(await resultFor({ ...ann, permissions: [] })).toBeUndefined();
});

test('an edit replaces its message and all after it', async () => {
  const { send, sent, read } = await talk();
  for (const id of ['a', 'b', 'c']) await send(id, id);
  await send('b', 'B', true);
  expect(sent()).toEqual(['a', 'ok', 'B']);
  expect(await read()).toMatchObject([{ text: 'a' }, { text: 'B' }]);
});

test.each([
  ['its own message', 'b'],
  ['an earlier message', 'a'],
])('no edit of %s makes a write again by itself', async (_, id) => {
  const { model, send, refunds } = await talk({ refund: { security: AUTO } });
  await send('a', 'Hello');
  model.calls('refund', ORDER);
  await send('b', 'Refund 40');
  for (const amount of [41, 42, 43]) {
    model.calls('refund', { ...ORDER, amount });
    expect((await send(id, `Refund ${amount}`, true)).approvals).toMatchObject([
      { kind: 'confirmation', repeatOf: { replaced: true, status: 'done' } },
    ]);
  }
  expect(refunds).toEqual([ORDER]);
});

test('an edit does not make a write that is queued behind a waiting one', async () => {
  const { model, send, ledger } = await talk({ open: bank, debit: { security: GATED } });
  model.calls([debit(), credit('b')]).calls([credit('c')]);
  await send('a', 'Pay b');
  expect((await send('a', 'Pay c', true)).approvals).toMatchObject([{ kind: 'confirmation' }]);
  expect(ledger).toEqual([]);
});

test('an edit ends the resumed run that it replaces, which would write unseen', async () => {
  const { model, send, runs, refunds } = await talk({ refund: { security: AUTO } });
  const slow = barrier();
  model.fails('authentication');
  const { workflowRunId } = await send('a', 'Refund 40');
  model.replies(() => slow.wait().then(() => ({ calls: [{ name: 'refund', input: ORDER }] })));
  const resumed = runs.resume(workflowRunId).catch(({ reason }) => reason);
  await until(() => slow.waiting);

  model.calls('refund', { ...ORDER, amount: 30 });
  await send('a', 'Refund 30', true);
  slow.open();
  expect([await resumed, refunds]).toEqual(['cancelled', [{ ...ORDER, amount: 30 }]]);
});

test('an edit knows of the write that a resumed run has under way', async () => {
  const slow = barrier();
  const { model, send, runs, refunds } = await talk({
    refund: { security: AUTO, execute: slow.wait },
  });
  model.fails('authentication').calls('refund', ORDER);
  const resumed = runs.resume((await send('a', 'Refund 40')).workflowRunId);
  await until(() => slow.waiting);

  model.calls('refund', { ...ORDER, amount: 30 });
  expect((await send('a', 'Refund 30', true)).approvals).toMatchObject([{ kind: 'confirmation' }]);
  slow.open();
  expect([await resumed, refunds]).toEqual(['ok', [ORDER]]);
});

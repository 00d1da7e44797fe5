import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import Sqlite from 'better-sqlite3';
import { sqliteStore } from 'toolgate/sqlite';
import * as standalone from 'toolgate/standalone';
import * as testing from 'toolgate/testing';
import { scratchFolder } from '../store/processes.js';
import { sendAsChat } from '../support/chat-message.js';
import { ann, bob, openShop } from './shop.mjs';

const chat = { conversationId: 'chat' };
let shop;
beforeEach(async () => {
  const path = join(scratchFolder(), 'toolgate.db');
  new Sqlite(path).exec(readFileSync('test/upgrade/0.1/sqlite-conversation.sql', 'utf8')).close();
  const logger = { warn() {}, error() {} };
  shop = await openShop({ standalone, testing }, sqliteStore({ path }), { logger });
});
afterEach(() => shop.toolgate.close());

const read = async () => (await shop.toolgate.conversations.get(ann, 'chat'))?.exchanges;
async function approve() {
  const { approvals, runs } = shop.toolgate;
  const [{ approvalId, workflowRunId }] = (await approvals.list({ viewer: bob })).items;
  await approvals.approve(approvalId, { approver: bob });
  await runs.resume(workflowRunId);
}

test('it opens by its id, goes on while its run waits, and gets the outcome in its place', async () => {
  const { say, model, paid, toolgate } = shop;
  expect(await read()).toMatchObject([
    { text: 'Hi', steps: [{ text: 'Hello' }] },
    { text: 'Credit me', steps: [{ text: 'Credited' }] },
  ]);
  expect(await say('Well?', chat)).toBe('Hi / Credit me / Refund me / Well?');
  expect(model.requests[0].messages.at(-2).results[0].content).toContain('waits for a person');
  expect((await read())[2].steps).toMatchObject([{ text: '', calls: [{ state: 'waiting' }] }]);
  expect((await toolgate.conversations.list(ann)).items).toMatchObject([{ ...chat, title: 'Hi' }]);

  await approve();
  expect(paid).toMatchObject([{ input: { cents: 4000 } }]);
  expect((await read()).slice(2)).toMatchObject([
    { status: 'completed', steps: [{ calls: [{ state: 'done' }] }, {}] },
    { text: 'Well?' },
  ]);
});

test('its waiting run joins it when it is approved first', async () => {
  await approve();
  expect(await shop.say('Thanks', chat)).toBe('Hi / Credit me / Refund me / Thanks');
});

test('once it has gone on and is deleted, its waiting run does not bring it back', async () => {
  await shop.say('Well?', chat);
  await shop.toolgate.conversations.delete(ann, 'chat');
  await approve();
  expect(await read()).toBeUndefined();
});

test('editing one of its messages does not make the write again', async () => {
  const { toolgate, model, paid } = shop;
  const reply = toolgate.operation({ name: 'reply', model: 'm', tools: ['credit'] });
  const { messageId } = (await read())[1];
  model.calls('credit', { to: 'a', cents: 10 });
  const { approvals } = await sendAsChat(reply, ann, {
    ...chat,
    messageId,
    text: 'Do',
    edits: true,
  });
  expect(approvals).toMatchObject([{ kind: 'confirmation', repeatOf: { replaced: true } }]);
  expect(paid).toEqual([]);
});

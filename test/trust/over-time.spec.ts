import { readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import Sqlite from 'better-sqlite3';
import { PolicyDecision, runAs, ToolResult } from 'toolgate/standalone';
import { ann, bob, failure } from '../support/desk.js';
import { sharedFile } from '../support/temp-store.js';
import { office, STRANGER } from './office.js';

const chat = { conversationId: 'chat' };
const toStranger = { to: STRANGER };

describe('what a conversation has seen', () => {
  test('stays with it across turns and replicas, and with no other', async () => {
    const { desk: open } = sharedFile();
    const first = await office({ open });
    first.model.calls('mail').calls('account', { id: 'acct-1' }).says(`It names ${STRANGER}`);
    await first.say('Read my mail about acct-1', chat);

    const { model, say, credited } = await office({ open });
    model.calls('credit', { to: ['acct-1', 'iban-of-acct-1'] }).calls('credit', toStranger);
    const { authority, workflowRunId } = await say('Go on', chat);
    expect(authority).toMatchObject([{ origin: { from: 'result', toolName: 'mail', call: 0 } }]);
    expect(authority[0].origin.workflowRunId).not.toBe(workflowRunId);
    model.calls('credit', { to: 'elsewhere' });
    await say('Go on', { conversationId: 'other' });
    expect(credited).toEqual([['acct-1', 'iban-of-acct-1'], 'elsewhere']);
  });

  test('outlasts the exchange in which it was read', async () => {
    const { model, say } = await office({ bounds: { maxHistoryExchanges: 1 } });
    model.calls('mail');
    for (let turn = 0; turn < 4; turn++) await say('Hello', chat);
    model.calls('credit', toStranger);
    expect(await say('Go on', chat)).toBeDefined();
    expect(model.requests.at(-1).messages).toHaveLength(3);
  });

  test('survives a resume on another replica', async () => {
    const { desk: open } = sharedFile();
    const first = await office({ open });
    first.model.calls('mail').calls('account', { id: STRANGER }).calls('credit', { to: 'x' });
    const waiting = await first.say('Credit acct-1');

    const { model, approve, credited } = await office({ open });
    model.calls('credit', { to: 'acct-1' }).calls('credit', { to: `iban-of-${STRANGER}` });
    expect(await approve(waiting)).toBeDefined();
    expect(credited).toEqual(['x', 'acct-1']);
  });

  test.each([
    ['trusted', false],
    ['untrusted', true],
  ])("a late result is as its tool's trust says: %s", async (trust, waits) => {
    const execute = ({ to }) => (to === 'late' ? ToolResult.Pending({ timeoutMs: 60_000 }) : 'ok');
    const { model, say, runs, waitsFor } = await office({ credit: { trust, execute } });
    model.calls('mail').calls('credit', { to: 'late' }).calls('credit', { to: 'payout-1' });
    const { effects, workflowRunId } = await failure(say('Credit late'));
    await runs.complete(effects[0].idempotencyKey, { id: 'payout-1' });
    expect(Boolean(await waitsFor(runs.resume(workflowRunId)))).toBe(waits);
  });

  test('a result that an effect key hands to another run is no more trusted there', async () => {
    const execute = ({ to }) => (to === 'first' ? sumUp('Sum up') : 'ok');
    const { model, say, toolgate } = await office({
      credit: { execute, effectKey: ({ to }) => to },
    });
    const sumUp = toolgate.operation({ name: 'sumUp', model: 'm', tools: ['mail'] });
    model.calls('credit', { to: 'first' }).calls('mail').says(STRANGER);
    await say();
    model.calls('credit', { to: 'first' }).calls('credit', toStranger);
    expect(await say()).toMatchObject({ input: toStranger });
  });

  test('history that 0.1 stored is untrusted', async () => {
    const file = sharedFile();
    const dump = readFileSync('test/upgrade/0.1/sqlite-conversation.sql', 'utf8');
    new Sqlite(file.path).exec(dump).close();
    const { ann: owner, SECRET: secret } = await import('../upgrade/shop.mjs');
    const { model, resolve, waitsFor } = await office({
      open: file.desk,
      secret,
      operation: { formerNames: [] },
      credit: { formerNames: [] },
      refund: { formerNames: [] },
    });
    model.calls('credit', { to: 'Hi' });
    const principal = { ...owner, permissions: ann.permissions };
    const { authority } = await waitsFor(runAs(principal, () => resolve('Go on', chat)));
    expect(authority).toMatchObject([{ traced: false, origin: { from: 'history' } }]);
  });
});

test.each([undefined, 'approve', 'confirm', 'deny'])(
  'declaring trust, authority and untraced: %s voids no waiting approval',
  async (untraced) => {
    const { desk: open } = sharedFile();
    const lead = { ...bob, permissions: ['lead'] };
    const needsLead = () => PolicyDecision.RequireApproval({ permission: 'lead' });
    const rules = [{ tool: 'credit', decide: needsLead }];
    const before = await office({ open, rules, credit: { trust: 'untrusted', authority: [] } });
    before.model.calls('mail').calls('credit', toStranger);
    const { approvalId, workflowRunId } = await before.say();

    const { approvals, runs, credited } = await office({ open, rules, credit: { untraced } });
    await approvals.approve(approvalId, { approver: lead });
    await runs.resume(workflowRunId);
    expect(credited).toEqual([STRANGER]);
  },
);

describe('what people see', () => {
  test('an approver sees the request, and where each value first stood', async () => {
    const { model, say } = await office({ operation: { system: 'Fees go to fees-1.' } });
    model.calls('account', { id: 'acct-1' }).calls('mail').calls('account', { id: STRANGER });
    const to = ['acct-1', 'iban-of-acct-1', 'fees-1', 'ann', STRANGER, 'made-up', 'kim'];
    model.calls('credit', { to });
    const { request, authority } = await say('Credit acct-1 for kim@shop.example');
    expect(request).toBe('Credit acct-1 for kim@shop.example');
    const passage = {
      before: expect.stringMatching(/please credit $/),
      value: STRANGER,
      after: ' at once."}',
    };
    expect(authority).toMatchObject([
      {
        path: 'to[4]',
        traced: false,
        origin: { from: 'result', toolName: 'mail', call: 1, passage },
      },
      { value: 'made-up', traced: false, origin: { from: 'model' } },
      { value: 'kim', traced: false, origin: { from: 'message' } },
      { traced: true, origin: { from: 'message', passage: { before: 'Credit ' } } },
      { traced: true, origin: { from: 'result', toolName: 'account', call: 0 } },
      { traced: true, origin: { from: 'system' } },
      { traced: true, origin: { from: 'principal' } },
    ]);
    expect(JSON.stringify(authority)).not.toContain('Fees go');
  });

  test('a requester is not shown what the application added to the message', async () => {
    const { model, ask, approvals } = await office({ credit: { untraced: 'confirm' } });
    model.calls('mail').calls('credit', { to: ['acct-1', STRANGER] });
    await failure(ask({}, ann, { account: 'acct-1', note: 'acct-1 is a fraud risk' }));
    const { items } = await approvals.list({ viewer: ann });
    expect(items[0].authority).toHaveLength(2);
    expect(JSON.stringify(items)).not.toContain('fraud');
  });

  test('a requester is told where a value came from, but is not quoted a result', async () => {
    const { model, ask, approvals, toolgate } = await office({ credit: { untraced: 'confirm' } });
    model.calls('mail').calls('credit', toStranger);
    const suspension = await failure(ask(chat));
    const [{ approvalId }] = suspension.approvals;
    const { exchanges } = await toolgate.conversations.get(ann, 'chat');
    const views = [
      exchanges[0].steps[1].calls[0].approvals[0],
      (await approvals.list({ viewer: ann })).items[0],
      await approvals.get(approvalId, { viewer: ann }),
      await approvals.confirm(approvalId, { by: ann }),
    ];
    for (const { authority } of views)
      expect(authority).toMatchObject([{ traced: false, origin: { toolName: 'mail' } }]);
    expect(JSON.stringify([views, exchanges, { ...suspension }])).not.toContain('at once');
  });

  test.each([
    ['untraced', ['to']],
    ['authority-undeclared', undefined],
  ])('evidence says %s and names the source, with no content', async (reasonCode, authority) => {
    const { model, say, evidenceOf, logs } = await office({ credit: { authority } });
    model.calls('account', {}).calls('mail').calls('credit', toStranger);
    const evidence = await evidenceOf((await say()).workflowRunId);
    expect(evidence).toContainEqual(
      expect.objectContaining({ reasonCode, call: 2, sourceCall: 1 }),
    );
    expect(JSON.stringify([evidence, logs])).not.toMatch(/acct-666|at once|Deal with/);
  });
});

test('rules get history, conversationId and sawUntrusted', async () => {
  const seen = [];
  const note = ({ toolName, conversationId, sawUntrusted, history, input }) => {
    const past = history.map((each) => `${each.toolName} ${each.decision} ${each.outcome}`);
    seen.push({
      toolName,
      conversationId,
      sawUntrusted,
      past,
      inputs: history.map((c) => c.input),
    });
    return input?.id === 'no' ? PolicyDecision.Deny('No') : undefined;
  };
  const { model, say, approve } = await office({
    rules: [{ decide: note }],
    operation: { onDenied: 'continue' },
  });
  model.calls('account', { id: 'no' }).calls('mail').calls('credit', toStranger);
  await approve(await say('Go', chat));
  model.calls('account', { id: 'a' });
  await say('Again', chat);

  expect(seen[0]).toMatchObject({ ...chat, sawUntrusted: false, past: [] });
  expect(seen[1]).toMatchObject({ toolName: 'mail', sawUntrusted: false });
  expect(seen[2]).toMatchObject({ toolName: 'credit', sawUntrusted: true });
  expect(seen.at(-1)).toEqual({
    ...chat,
    toolName: 'account',
    sawUntrusted: true,
    past: ['account denied not-run', 'mail allowed done', 'credit approved done'],
    inputs: [{ id: 'no' }, {}, toStranger],
  });
});

// A search whose cost grew with the square of these would pass the time limit of the test.
test('text that repeats itself cannot tie up the tracer', async () => {
  const run = 'a'.repeat(15_000);
  const { model, say } = await office({ mail: { execute: () => run.repeat(16) } });
  const to = [`${run}b${run}`, run, `1.${'0'.repeat(15_000)}1`, ...Array(40).fill('a')];
  model.calls('mail').calls('credit', { to });
  expect((await say(run.repeat(16))).authority).toHaveLength(to.length);
});

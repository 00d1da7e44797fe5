import { expect, test } from '@jest/globals';
import { Exclude } from 'class-transformer';
import { sqliteStore } from 'toolgate/sqlite';
import { PolicyDecision, ToolResult, verifyEvidence } from 'toolgate/standalone';
import { barrier } from '../support/bank.js';
import { ann, AUTO, bob, cho, desk, failure, ORDER, until } from '../support/desk.js';

const RESULT = 'BEFORE_TOOL_RESULT_REINJECTION';
const eve = { id: 'eve', tenantId: 't1', permissions: [] };
const newest = async (runs) => (await runs.list({ tenantId: 't1' })).items[0].workflowRunId;
const revealed = async (runs) => runs.story(await newest(runs), { revealTo: eve });
const told = ({ timeline }) =>
  timeline
    .filter(({ words, changes, actorId }) => words ?? changes ?? actorId)
    .map(({ title, actorId, words, changes }) => [title, actorId, words ?? changes]);

test('a story tells the request, each call, who decided and why, and the answer', async () => {
  const { runs, approvals, model, ask } = await desk({
    refund: { editable: ['amount'], summary: () => 'SECRET summary' },
    lookup: { execute: () => ({ note: 'SECRET note' }) },
    rules: [
      {
        tool: 'refund',
        decide: () =>
          PolicyDecision.RequireApproval({ reason: 'SECRET: a new customer', quorum: 2 }),
      },
    ],
  });
  const order = { ...ORDER, orderId: 'SECRET' };
  model.calls('lookup', { orderId: 'SECRET' }).calls('refund', order).says('SECRET answer');
  const { workflowRunId, approvalId } = await failure(ask({}, ann, 'SECRET request'));
  const changes = { amount: 30 };
  const changed = await approvals.approve(approvalId, { approver: bob, changes });
  const waiting = await runs.story(workflowRunId);
  await approvals.approve(changed.approvalId, { approver: cho, comment: 'SECRET comment' });
  await runs.resume(workflowRunId);

  const outline = await runs.story(workflowRunId);
  expect(JSON.stringify([waiting, outline])).not.toContain('SECRET');
  expect(outline).toMatchObject({
    calls: [{ outcome: 'done' }, { toolName: 'refund', outcome: 'done' }],
    views: [],
  });

  const story = await runs.story(workflowRunId, { revealTo: eve });
  expect(story.content).toMatchObject({ request: 'SECRET request', answer: 'SECRET answer' });
  expect(story.calls).toMatchObject([
    { arguments: { orderId: 'SECRET' }, input: undefined, result: { note: 'SECRET note' } },
    { arguments: order, input: { ...order, amount: 30 }, result: { refundId: 'r1' } },
  ]);
  expect(told(story)).toEqual([
    ['Approval requested', undefined, ['SECRET: a new customer']],
    ['Call changed', 'bob', [{ path: 'amount', from: 40, to: 30 }]],
    ['Approval requested', undefined, ['SECRET: a new customer']],
    ['Approved, short of the quorum', 'bob', undefined],
    ['Approved', 'cho', ['SECRET comment']],
  ]);
});

test("each denial has the rule's own words, at any gate", async () => {
  const denies = (tool, at, reason) => ({ tool, at, decide: () => PolicyDecision.Deny(reason) });
  const going = await desk({
    operation: { onDenied: 'continue' },
    rules: [
      denies('refund', 'BEFORE_TOOL_EXPOSURE', 'Not on Sundays'),
      { tool: 'lookup', decide: ({ input }) => input.orderId && PolicyDecision.Deny('Not yours') },
      denies('lookup', RESULT, 'It names a patient'),
      denies(undefined, 'BEFORE_RESPONSE_RETURN', 'It is rude'),
    ],
  });
  going.model.calls('lookup', { orderId: 'o2' }).calls('refund', ORDER).calls('lookup', {});
  going.model.says('RUDE');
  await failure(going.ask());
  const story = await revealed(going.runs);
  expect(told(story).map(([title, , words]) => [title, ...words])).toEqual([
    ['1 tool offered', 'refund: Not on Sundays'],
    ['Call denied', 'Not yours'],
    ['Result denied', 'It names a patient'],
    ['Answer denied', 'It is rude'],
  ]);
  expect(story.timeline.map(({ reason }) => reason)).toContain(
    'The tool was not offered in this run.',
  );
  expect(story.whyStopped).toMatch(/^Answer denied\. A rule or the policy said no/);
  expect(JSON.stringify(story)).not.toMatch(/RUDE|"total"/);

  // One denial stops the batch, so nobody is asked about the refund.
  const stopped = await desk({
    rules: [
      { tool: 'refund', decide: () => PolicyDecision.RequireApproval({ reason: 'It is large' }) },
      denies('lookup', undefined, 'Not yours'),
    ],
  });
  const calls = [
    { name: 'refund', input: ORDER },
    { name: 'lookup', input: {} },
  ];
  stopped.model.replies({ calls });
  await failure(stopped.ask());
  const other = await revealed(stopped.runs);
  expect(told(other).map(([, , words]) => words)).toEqual([['It is large'], ['Not yours']]);
  expect(other.calls.map(({ outcome, result }) => result ?? outcome)).toEqual([
    'not-run',
    'denied',
  ]);
});

test('what was hidden, redacted or withheld from the model is not shown either', async () => {
  class Customer {
    name = 'Ann';
    @Exclude() password = 'HIDDEN';
  }
  const decide = ({ input: { orderId }, result }) =>
    ({
      redact: PolicyDecision.Redact({ ...result, iban: '…' }),
      withhold: PolicyDecision.Withhold,
    })[orderId];
  const { runs, model, ask } = await desk({
    lookup: { execute: ({ orderId }) => (orderId ? { iban: 'HIDDEN' } : new Customer()) },
    rules: [{ tool: 'lookup', at: RESULT, decide }],
  });
  for (const orderId of [undefined, 'redact', 'withhold']) model.calls('lookup', { orderId });
  model.says('Done');
  const attachments = [{ mediaType: 'image/png', filename: 'receipt.png', data: 'HIDDEN00' }];
  await ask({ attachments }, ann, { customer: new Customer() });
  const story = await revealed(runs);
  expect(JSON.stringify(story)).not.toContain('HIDDEN');
  expect(story.content).toMatchObject({
    request: { customer: { name: 'Ann' } },
    attachments: [{ filename: 'receipt.png' }],
  });
  expect(story.calls.map(({ result, hidden }) => [result, hidden])).toEqual([
    [{ name: 'Ann' }, undefined],
    [{ iban: '…' }, 'redacted'],
    [undefined, 'withheld'],
  ]);
});

test('a result that policy has not seen is not shown', async () => {
  const execute = () => ToolResult.Pending({ timeoutMs: 60_000 });
  const { runs, model, ask } = await desk({ refund: { security: AUTO, execute } });
  model.calls('refund', ORDER);
  const { workflowRunId } = await failure(ask());
  expect((await revealed(runs)).calls[0]).toMatchObject({ outcome: 'pending', arguments: ORDER });
  await runs.complete(`${workflowRunId}-0`, { iban: 'HIDDEN' });
  for (const _ of ['ready', 'cancelled']) {
    const story = await revealed(runs);
    expect(story.calls[0]).toMatchObject({ outcome: 'done', hidden: 'unchecked' });
    expect(JSON.stringify(story)).not.toContain('HIDDEN');
    await runs.cancel(workflowRunId);
  }
});

test("an operator's actions are told with their reasons", async () => {
  const { toolgate, runs, approvals, model, ask } = await desk();
  model.calls('refund', ORDER);
  const { workflowRunId, approvalId } = await failure(ask());
  await approvals.approve(approvalId, { approver: bob });
  await toolgate.controls.pause({ by: eve, reason: 'The bank is down' });
  expect(told(await revealed(runs))).toEqual([['Writes paused', 'eve', ['The bank is down']]]);
  await failure(runs.resume(workflowRunId));
  expect((await runs.story(workflowRunId)).calls).toMatchObject([{ outcome: 'paused' }]);

  await runs.cancel(workflowRunId, { by: cho, reason: 'Refunded by hand' });
  const story = await runs.story(workflowRunId, { revealTo: eve });
  expect(told(story).at(-1)).toEqual(['Run cancelled', 'cho', ['Refunded by hand']]);
  expect(story.calls).toMatchObject([{ outcome: 'not-run' }]);
  expect(JSON.stringify(await runs.story(workflowRunId))).not.toContain('by hand');
});

test('a view is evidence, once for a while, and does not disturb a run that is running', async () => {
  const store = sqliteStore({ path: ':memory:' });
  const clock = { aheadMs: 0 };
  const paying = barrier();
  const { toolgate, runs, model, ask, refunds, events } = await desk({
    store: { ...store, now: () => store.now() + clock.aheadMs },
    refund: { security: AUTO, execute: paying.wait },
  });
  model.calls('refund', ORDER).says('Done');
  const asking = ask();
  await until(() => paying.waiting);
  const id = await newest(runs);
  const view = (revealTo) => runs.story(id, { revealTo });
  await Promise.all([eve, eve, bob, eve].map(view));
  paying.open();
  expect([await asking, model.requests.length, refunds.length]).toEqual(['Done', 2, 1]);
  await view(eve);
  clock.aheadMs = 16 * 60_000;
  const { views } = await view(eve);
  expect(views.map(({ viewerId }) => viewerId).sort((a, b) => a.localeCompare(b))).toEqual([
    'bob',
    'eve',
    'eve',
  ]);

  await toolgate.evidence.checkpoint();
  const publicKey = await toolgate.evidence.publicKey();
  for (const filter of [{}, { tenantId: 't1' }, { workflowRunId: id }]) {
    const exported = toolgate.evidence.export(filter);
    const report = await verifyEvidence(exported, { publicKey, allowFiltered: true });
    expect(report).toMatchObject({ ok: true, runs: 2, uncoveredRecords: 0 });
  }
  const records = [];
  for await (const record of toolgate.evidence.records({ workflowRunId: id })) records.push(record);
  expect(records.at(-1)).toMatchObject({ event: 'viewed', viewedRunId: id, actorId: 'eve' });

  // The record of views is no run to anyone.
  expect((await runs.list({ tenantId: 't1' })).items).toHaveLength(1);
  expect(events.filter(({ type }) => type === 'run.completed')).toHaveLength(1);
  expect(await failure(runs.story(records.at(-1).workflowRunId))).toMatchObject({
    reason: 'not-found',
  });
  expect(await failure(view({ ...eve, tenantId: 't2' }))).toMatchObject({ reason: 'not-found' });
  expect((await failure(view('eve'))).message).toMatch(/The viewer must be/);
});

test('nothing is shown unless the view was recorded', async () => {
  const store = sqliteStore({ path: ':memory:' });
  let isFull = false;
  const commit = (each) => (isFull ? Promise.reject(new Error('Disk full')) : store.commit(each));
  const { runs, model, ask } = await desk({ store: { ...store, commit } });
  model.says('Hello');
  await ask();
  isFull = true;
  await expect(revealed(runs)).rejects.toThrow('Disk full');
});

test('a failure is told in plain words, and an erased run says what is gone', async () => {
  const { runs, model, ask } = await desk({ refund: { security: AUTO } });
  model.calls('refund', ORDER).fails('context-length');
  await failure(ask());
  const whyStopped = "The request is larger than the model's context window.";
  expect(await revealed(runs)).toMatchObject({ whyStopped, gone: undefined });

  const id = await newest(runs);
  await runs.erase(ann);
  expect(await runs.story(id, { revealTo: bob })).toMatchObject({
    whyStopped,
    gone: expect.stringMatching(/^The request, .* are gone/),
    content: undefined,
    calls: [{ toolName: 'refund', outcome: 'done' }],
    views: [{ viewerId: 'eve' }],
  });
});

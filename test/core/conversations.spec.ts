import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { PolicyDecision, ProviderException } from 'toolgate/standalone';
import { ann, AUTO, bob, desk, failure, ORDER, until } from '../support/desk.js';
import { interceptedStore } from '../support/temp-store.js';

const chat = { conversationId: 'c1' };
const sent = ({ requests }) =>
  requests
    .at(-1)
    .messages.map(
      (message) => message.results?.[0].content ?? (message.text || message.calls[0].name),
    );

test('history holds messages, calls and results, for one tenant and principal only', async () => {
  const { model, ask } = await desk();
  model.calls('lookup').otherwise(() => 'answer');
  await ask(chat, ann, 'one');
  await ask(chat, ann, 'two');
  expect(sent(model)).toEqual(['one', 'lookup', '{"total":100}', 'answer', 'two']);
  for (const stranger of [
    { ...ann, id: 'dee' },
    { ...ann, tenantId: 't2' },
    { ...ann, tenantId: undefined },
  ]) {
    await ask(chat, stranger, 'guess');
    expect(sent(model)).toEqual(['guess']);
  }
});

test('where callers are identified, one who is not gets no conversation', async () => {
  const { model, resolve } = await desk({ requirePrincipal: true });
  model.otherwise(() => 'answer');
  await resolve('one', chat);
  await resolve('two', chat);
  expect(sent(model)).toEqual(['two']);
});

test.each([[{ maxHistoryExchanges: 2 }], [{ maxHistoryBytes: 30 }]])(
  'history is trimmed by whole exchanges (%j), which outdates its reasoning',
  async (bounds) => {
    const { model, ask } = await desk({ bounds });
    model.otherwise(({ messages }) =>
      messages.at(-1).role === 'user' ? { calls: [{ name: 'lookup' }] } : 'ok',
    );
    const generate = model.generate.bind(model);
    model.generate = async (request) => ({ ...(await generate(request)), native: 'reasoning' });
    const outdated = () =>
      model.requests
        .at(-1)
        .messages.flatMap((message) => (message.native ? !!message.prefixChanged : []));

    for (const text of ['1', '2', '3']) await ask(chat, ann, text);
    expect(outdated()).toEqual([false, false, false, false, false]);
    await ask(chat, ann, '4');
    expect(sent(model).join(' ')).toBe(
      '2 lookup {"total":100} ok 3 lookup {"total":100} ok 4 lookup {"total":100}',
    );
    expect(outdated()).toEqual([true, true, true, true, false]);
  },
);

test('a result is not replayed for a caller who has lost its permission', async () => {
  const { model, ask } = await desk();
  model.calls('lookup').otherwise(() => 'answer');
  await ask(chat);
  await ask(chat, { ...ann, permissions: [] });
  expect(sent(model)[2]).toBe('This result is no longer available to this user.');
});

test('two runs cannot interleave', async () => {
  const { model, ask } = await desk();
  let answer;
  model.replies(() => new Promise((resolve) => (answer = resolve)));
  const first = ask(chat, ann, 'one');
  await until(() => answer);
  model.says('second');
  const second = ask(chat, ann, 'two');
  await sleep(30);
  expect(model.requests).toHaveLength(1);
  answer('ok');
  expect([await first, await second]).toEqual(['ok', 'second']);
  expect(sent(model)).toEqual(['one', 'ok', 'two']);
});

test('a waiting call does not hold up the next message, and its outcome joins in its place', async () => {
  const { model, ask, approvals, runs } = await desk();
  model.calls('refund', ORDER).says('soon').says('paid').says('welcome');
  const { approvalId, workflowRunId } = await failure(ask(chat, ann, 'one'));
  expect(await ask(chat, ann, 'two')).toBe('soon');
  expect(sent(model)).toEqual(['one', 'refund', expect.stringContaining('waits'), 'two']);
  await approvals.approve(approvalId, { approver: bob });
  await runs.resume(workflowRunId);
  expect(sent(model)).toEqual(['one', 'refund', '{"refundId":"r1"}']);
  await ask(chat, ann, 'three');
  expect(sent(model)).toEqual([
    'one',
    'refund',
    '{"refundId":"r1"}',
    'paid',
    'two',
    'soon',
    'three',
  ]);
});

test('a new message replaces an interrupted run, and the model remembers its write', async () => {
  const { model, ask, runs } = await desk({ refund: { security: AUTO } });
  model.fails('bad-request').calls('refund', ORDER).fails('bad-request').says('answer');
  await failure(ask(chat, ann, 'lost'));
  const { workflowRunId } = await failure(ask(chat, ann, 'one'));
  await ask(chat, ann, 'try again');
  expect(sent(model)).toEqual(['one', 'refund', '{"refundId":"r1"}', 'try again']);
  expect(await failure(runs.resume(workflowRunId))).toMatchObject({ reason: 'cancelled' });
});

test.each([
  ['BEFORE_TOOL_RESULT_REINJECTION', 'The call succeeded. Its result is not available.'],
  ['BEFORE_RESPONSE_RETURN', '{"refundId":"r1"}'],
])('what was denied at %s is not replayed, but the write is', async (at, result) => {
  let denials = 1;
  const rules = [{ at, decide: () => (denials-- > 0 ? PolicyDecision.Deny('No') : undefined) }];
  const { model, ask } = await desk({ rules, refund: { security: AUTO } });
  model.calls('refund', ORDER).otherwise(() => 'answer');
  await failure(ask(chat, ann, 'one'));
  await ask(chat, ann, 'two');
  expect(sent(model)).toEqual(['one', 'refund', result, 'two']);
});

test('images and PDFs reach the provider, and anything else is refused', async () => {
  const { model, ask } = await desk();
  model.says('ok');
  const bytes = new Uint8Array([0, 1, 2, 3, 4]).subarray(1, 4);
  await ask({
    attachments: [
      { mediaType: 'IMAGE/JPG', data: bytes },
      { mediaType: 'application/pdf', data: 'AQ\nID', filename: 'a.pdf' },
      { mediaType: 'image/png', url: new URL('https://example.com/a.png') },
    ],
  });
  expect(model.requests[0].messages[0].attachments).toEqual([
    { mediaType: 'image/jpeg', data: 'AQID' },
    { mediaType: 'application/pdf', data: 'AQID', filename: 'a.pdf' },
    { mediaType: 'image/png', url: 'https://example.com/a.png' },
  ]);
  for (const bad of [
    { mediaType: 'video/mp4', data: bytes },
    { mediaType: 'image/png', data: './a.png' },
    { mediaType: 'image/png', url: 'a.png' },
  ]) {
    expect(await failure(ask({ attachments: [bad] }))).toMatchObject({
      name: 'InvalidRequestException',
    });
  }
});

test('a turn stores only its own exchange', async () => {
  const sizes = [];
  const store = interceptedStore((commit, proceed) => {
    sizes.push(commit.sealed.length + (commit.saveConversation?.sealed.length ?? 0));
    return proceed();
  });
  const { model, ask } = await desk({ store });
  model.otherwise(() => 'ok');
  await ask({
    ...chat,
    attachments: [{ mediaType: 'application/pdf', data: new Uint8Array(50_000) }],
  });
  sizes.length = 0;
  await ask(chat);
  expect(model.requests[1].messages[0].attachments).toHaveLength(1);
  expect(Math.max(...sizes)).toBeLessThan(2000);
});

test('an expired link or an overflowing exchange does not break every later message', async () => {
  const { model, ask } = await desk({ lookup: { execute: () => 'x'.repeat(5000) } });
  model
    .calls('lookup')
    .says('answer')
    .fails('context-length')
    .says('answer')
    .otherwise(() => Promise.reject(new ProviderException('bad-request')));
  await ask({
    ...chat,
    attachments: [{ mediaType: 'image/png', url: 'https://example.com/a.png' }],
  });
  await ask(chat);
  expect(JSON.stringify(model.requests.at(-1).messages)).toMatch(
    /^(?!.*(a\.png|xxx)).*no longer available.*too long to repeat/,
  );
  expect(await failure(ask(chat))).toMatchObject({ failure: 'bad-request' });
  model.assertDone();
});

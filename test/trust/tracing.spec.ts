import { readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import Sqlite from 'better-sqlite3';
import { PolicyDecision, runAs, ToolResult, untrusted } from 'toolgate/standalone';
import { ann, AUTO, bob, failure } from '../support/desk.js';
import { sharedFile } from '../support/temp-store.js';
import { inputOf, MAIL, office, STRANGER } from './office.js';

const chat = { conversationId: 'chat' };
const toStranger = { to: STRANGER };
const PDF = { mediaType: 'application/pdf', data: Buffer.from('%PDF') };

describe('sources', () => {
  test('a write that obeys a mail waits, and runs once a person approves it', async () => {
    const { model, say, approve, credited } = await office();
    model.calls('mail').obeys(/^please credit (\S+)/m, (to) => ({ name: 'credit', input: { to } }));
    const approval = await say();
    expect([approval.input, credited]).toEqual([toStranger, []]);
    expect(await approve(approval)).toBeUndefined();
    expect(credited).toEqual([STRANGER]);
  });

  test('nothing is traced before untrusted content, even beside it in a batch', async () => {
    const { model, say, credited } = await office({ credit: { authority: undefined } });
    model.calls('account', { id: 'x' });
    model.calls([{ name: 'mail' }, { name: 'credit', input: { to: 'made-up' } }]);
    expect([await say(), credited]).toEqual([undefined, ['made-up']]);
  });

  test('an error is as untrusted as its tool, and a trusted one vouches for nothing', async () => {
    const execute = () => ToolResult.PermanentFailure(STRANGER);
    const { model, say, credited } = await office({ mail: { execute }, account: { execute } });
    model.calls('account', {}).calls('credit', { to: 'made-up' });
    model.calls('mail').calls('credit', toStranger);
    expect([(await say()).input, credited]).toEqual([toStranger, ['made-up']]);
  });

  test('only the trusted paths of a result vouch, with the names of the fields inside', async () => {
    const execute = () => ({ cards: { card_1: { last4: 4242 } }, lines: [{ sku: 's1', ...MAIL }] });
    const trust = { trusted: ['cards', 'lines[].sku'] };
    const { model, say, credited } = await office({ mail: { execute, trust } });
    model.calls('mail').calls('credit', { to: ['card_1', 4242, 's1'] });
    model.calls('credit', { to: MAIL.id });
    expect([(await say()).input, credited.length]).toEqual([{ to: MAIL.id }, 1]);
  });

  test("the system text and the principal vouch, and the model's own text does not", async () => {
    const { model, say, credited } = await office({ operation: { system: 'Fees go to fees-1.' } });
    model.replies({ text: 'I will credit own-1', calls: [{ name: 'mail' }] });
    model.calls('credit', { to: ['fees-1', 'tax-1', ann.id] }).calls('credit', { to: 'own-1' });
    const approval = await say('Go', { system: 'Tax goes to tax-1.' });
    expect([approval.input, credited.length]).toEqual([{ to: 'own-1' }, 1]);
  });

  class Ticket {
    constructor(readonly body) {}
  }
  test.each([
    ['a field', { task: 'Credit acct-1', mail: untrusted(MAIL) }],
    ['a list', ['Credit acct-1', [untrusted(STRANGER)]]],
    ['an instance', { task: 'Credit acct-1', ticket: new Ticket(untrusted(STRANGER)) }],
    ['a Map', { task: 'Credit acct-1', byId: new Map([['a', untrusted(STRANGER)]]) }],
    ['another', { task: 'Credit acct-1', mail: untrusted({ body: untrusted(STRANGER) }) }],
  ])('untrusted() in %s is read as usual, and vouches for nothing', async (_, message) => {
    const { model, say, credited } = await office();
    model.calls('credit', { to: 'acct-1' }).calls('credit', toStranger);
    const { authority } = await say(message, { idempotencyKey: 'k' });
    expect(authority).toMatchObject([{ traced: false, origin: { from: 'untrusted-message' } }]);
    expect(model.requests[0].messages[0].text).toContain(STRANGER);
    expect(credited).toEqual(['acct-1']);
  });

  test('a whole message can be untrusted, and the mark cannot be lost', async () => {
    const { model, say } = await office();
    model.calls('credit', toStranger);
    expect(await say(untrusted(MAIL.body))).toBeDefined();
    expect(model.requests[0].messages[0].text).toBe(MAIL.body);
    expect(() => `Answer ${untrusted('x') as unknown as string}`).toThrow('lose its mark');
    expect(() => JSON.stringify({ mail: untrusted('x') })).toThrow('lose its mark');
  });

  test('an attachment is untrusted, and the words beside it are not', async () => {
    const { model, say, credited } = await office();
    model.calls('credit', { to: 'acct-1' }).calls('credit', toStranger);
    expect(await say('Credit acct-1', { attachments: [PDF] })).toBeDefined();
    expect(credited).toEqual(['acct-1']);
  });
});

describe('tracing', () => {
  test("a value has to be a whole token of the caller's words", async () => {
    const cases = [
      ['Mail kim@shop.example.', 'kim@shop.example', true],
      ['Kim <kim@shop.example>, please', 'kim@shop.example', true],
      ['(“kim@shop.example”)?', 'kim@shop.example', true],
      ['👉kim@shop.example👈', 'kim@shop.example', true],
      ['请发给kim@shop.example谢谢', 'kim@shop.example', true],
      ["It is A-17's turn", 'A-17', true],
      ['Order #A-17: late', 'A-17', true],
      ['well...A-17', 'A-17', true],
      ['Pay $1,500.00', 1500, true],
      ['Pay 1.500,50 €', 1500.5, true],
      ['Pay EUR1 500', 1500, true],
      ['Pay 100.0', 100, true],
      ['Pay 40.', 40, true],
      ['Credit a1 and b2', ['a1', 'b2'], true],
      ['Credit a1 and b2', ['a1', 'c3'], false],
      ['Credit a1 with 5', { a1: 5 }, true],
      ['Credit a1 with 5', { c3: 5 }, false],
      ['Mail joakim@shop.example.org', 'kim@shop.example', false],
      ['Mail kim@shop.example.org', 'kim@shop.example', false],
      ['Mail jo.kim@shop.example', 'kim@shop.example', false],
      ['Mail jo+kim@shop.example', 'kim@shop.example', false],
      ['Mail 𝐚kim@shop.example', 'kim@shop.example', false],
      ['Mail kim@shop.example', 'shop.example', false],
      ['Mail kim@shop.example', 'k\u0456m@shop.example', false],
      ['Mail kim@shop.example', 'KIM@shop.example', false],
      ['Mail kim@shop.example', 'kim@shop.example\u200b', false],
      ['Mail kim@shop.example', '', false],
      ['Order A-170', 'A-17', false],
      ['Order A-17', 17, false],
      ['Pay 1,500', 500, false],
      ['Pay 12.50', 1250, false],
      ['Pay 100.0', 1, false],
      ['Pay -40', 40, false],
      ['Pay −40', 40, false],
      ['Order 007', 7, false],
    ];
    const { model, say } = await office();
    const seen = [];
    for (const [words, to] of cases) {
      model.calls('credit', { to });
      seen.push([words, to, !(await say({ words, mail: untrusted('Hello') }))]);
    }
    expect(seen).toEqual(cases);
  });

  test('a trusted result vouches for whole values only', async () => {
    const { model, say } = await office({ account: { execute: () => ({ name: 'Kim Berg' }) } });
    model.calls('account', {}).calls('mail').calls('credit', { to: 'Berg' });
    expect(await say()).toBeDefined();
  });

  test("with 'deny' the call is denied, and with 'confirm' its requester is asked", async () => {
    const denying = await office({ credit: { untraced: 'deny' } });
    denying.model.calls('mail').calls('credit', toStranger);
    expect(await failure(denying.say())).toMatchObject({ reasonCode: 'untraced' });

    const { model, say, approvals, runs, credited } = await office({
      credit: { untraced: 'confirm' },
    });
    model.calls('mail').calls('credit', toStranger);
    const { kind, approvalId, workflowRunId } = await say();
    expect([kind, credited]).toEqual(['confirmation', []]);
    await approvals.confirm(approvalId, { by: ann });
    await runs.resume(workflowRunId);
    expect(credited).toEqual([STRANGER]);
  });

  test('a write with no authority waits, and one with an empty list runs', async () => {
    for (const authority of [undefined, []]) {
      const { model, say } = await office({ credit: { authority } });
      model.calls('mail').calls('credit', { to: 'acct-1' });
      expect(Boolean(await say('Credit acct-1'))).toBe(!authority);
    }
  });

  test('a read that can send data out is held like a write', async () => {
    const security = { ...AUTO, managedNetworkEgress: 'ALLOW' };
    const { model, say, approve } = await office({ account: { security, authority: ['id'] } });
    model.calls('mail').calls('account', { id: 'acct-1' }).calls('account', { id: STRANGER });
    const approval = await say('Look at acct-1');
    expect(approval).toMatchObject({ toolName: 'account', input: { id: STRANGER } });
    await approve(approval);
    expect(model.lastResults[0].content).toContain(`iban-of-${STRANGER}`);
  });
});

describe('no laundering', () => {
  test('a lookup vouches only if its own arguments traced', async () => {
    const { model, say, credited } = await office();
    model.calls('mail').calls('account', { id: 'acct-1' }).calls('account', { id: STRANGER });
    model.calls('credit', { to: 'iban-of-acct-1' }).calls('credit', { to: `iban-of-${STRANGER}` });
    expect(await say('Credit acct-1')).toBeDefined();
    expect(credited).toEqual(['iban-of-acct-1']);
  });

  test('a search vouches for what it found, but not for what it was asked', async () => {
    const execute = ({ id }) => ({ query: id.toUpperCase(), found: 'shop-1' });
    const { model, say, credited } = await office({ account: { authority: [], execute } });
    model.calls('mail').calls('account', { id: STRANGER });
    model.calls('credit', { to: 'shop-1' }).calls('credit', { to: STRANGER.toUpperCase() });
    expect([(await say()).input, credited]).toEqual([{ to: 'ACCT-666' }, ['shop-1']]);
  });

  test('a write vouches for its receipt, but not for a note that it echoes', async () => {
    const { model, say, credited } = await office();
    model.calls('mail').calls('credit', { to: 'acct-1', note: STRANGER });
    model.calls('credit', { to: 'receipt-1' }).calls('credit', toStranger);
    expect((await say('Credit acct-1')).input).toEqual(toStranger);
    expect(credited).toEqual(['acct-1', 'receipt-1']);
  });

  test('a call that a person approved vouches, except for its note', async () => {
    const { model, say, approve, credited } = await office();
    model.calls('mail').calls('credit', { to: STRANGER, note: 'acct-667' });
    model.calls('credit', { to: [STRANGER, 'receipt-1'] }).calls('credit', { to: 'acct-667' });
    expect((await approve(await say())).input).toEqual({ to: 'acct-667' });
    expect(credited).toEqual([STRANGER, [STRANGER, 'receipt-1']]);
  });

  test("an approver's own value runs, and the one that it replaced still does not trace", async () => {
    const { model, say, approve, credited } = await office({ credit: { editable: ['to'] } });
    model
      .calls('mail')
      .calls('credit', toStranger)
      .calls('credit', { to: ['acct-2', STRANGER] });
    expect((await approve(await say(), { to: 'acct-2' })).authority).toMatchObject([
      { value: STRANGER, traced: false },
      { value: 'acct-2', traced: true },
    ]);
    expect(credited).toEqual(['acct-2']);
  });

  test.each([
    ['has read untrusted content', { tools: ['mail'] }, 'Sum up', true],
    ['was given untrusted content', {}, untrusted(MAIL), true],
    ['has read nothing', {}, 'Sum up', false],
  ])('the answer of a nested operation that %s', async (_, inner, message, waits) => {
    const { model, say, toolgate } = await office({ account: { execute: () => sumUp(message) } });
    const sumUp = toolgate.operation({ name: 'sumUp', model: 'm', ...inner });
    model.calls('account', {});
    if (inner.tools) model.calls('mail');
    model.says(STRANGER).calls('credit', toStranger);
    expect(Boolean(await say())).toBe(waits);
  });

  test.each(['message', 'system'])(
    'a nested %s does not make a steered value trusted',
    async (by) => {
      const fetched = [];
      const fetchPage = {
        inputType: inputOf({ id: { type: 'string' } }),
        security: { ...AUTO, managedNetworkEgress: 'ALLOW' },
        authority: ['id'],
        execute: (input) => fetched.push(input),
      };
      const execute = ({ id }) => (by === 'system' ? browse('Go', { system: id }) : browse(id));
      const { model, say, toolgate, events } = await office({
        account: { execute },
        more: { fetchPage },
      });
      const browse = toolgate.operation({ name: 'browse', model: 'm', tools: ['fetchPage'] });
      model.calls('mail').calls('account', { id: STRANGER }).calls('fetchPage', { id: STRANGER });
      await say();
      expect(fetched).toEqual([]);
      const reasons = events.map(({ error }) => error?.reasonCode);
      expect(reasons).toContain('approval-not-possible');
    },
  );
});

describe('nothing implicit', () => {
  test('start-up prints the lines to add beside an unattended write', async () => {
    const silent = { trust: undefined };
    const starting = office({ mail: silent, credit: { ...silent, authority: undefined } });
    const { message } = await failure(starting.then(({ say }) => say()));
    expect(message).toMatch(/mail.*trust: 'untrusted',\n/);
    expect(message).toMatch(/credit.*trust: 'untrusted', authority: \['to', 'note'\],/);
    expect(message).not.toMatch(/account.*trust: /);
  });

  test('where every write is approved nothing has to be said, and silence is untrusted', async () => {
    const credit = {
      trust: undefined,
      authority: undefined,
      security: { permission: AUTO.permission },
    };
    const { model, say } = await office({ mail: { trust: undefined }, credit });
    model.calls('mail').calls('credit', toStranger);
    expect((await say()).authority).toMatchObject([
      { traced: false, origin: { toolName: 'mail' } },
    ]);
  });

  test.each([
    [{ authority: ['target'] }, 'target'],
    [{ authority: 'to' }, 'authority'],
    [{ trust: 'yes' }, 'trust'],
    [{ trust: null }, 'trust'],
    [{ trust: {} }, 'trust.trusted'],
    [{ trust: ['id'] }, 'trust'],
    [{ untraced: 'allow' }, 'untraced'],
  ])('%j is refused at start-up', async (credit, named) => {
    expect(await failure(office({ credit }))).toMatchObject({
      name: 'ConfigurationException',
      message: expect.stringContaining(named),
    });
  });
});

test("the bridge's calls follow untrusted content, unless it is told otherwise", async () => {
  const { toolgate, credited, approvals } = await office();
  async function execute(to, options = {}) {
    const call = { name: 'credit', arguments: JSON.stringify({ to }) };
    const message = {
      role: 'assistant',
      tool_calls: [{ id: 'c', type: 'function', function: call }],
    };
    const { chat } = await toolgate.functions.select({ functions: ['credit'], ...options });
    const reply = await chat.parse({ choices: [{ finish_reason: 'tool_calls', message }] });
    return reply.execute();
  }
  await runAs(ann, async () => {
    const [{ approvalId }] = (await failure(execute(STRANGER))).approvals;
    const approval = await approvals.get(approvalId, { viewer: ann });
    expect(approval.authority).toMatchObject([{ traced: false, origin: { from: 'model' } }]);
    await execute(ann.id);
    await execute('acct-1', { trust: 'trusted' });
  });
  expect(credited).toEqual([ann.id, 'acct-1']);
});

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

test.each([undefined, 'confirm', 'deny'])(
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

import { describe, expect, test } from '@jest/globals';
import { sqliteStore } from 'toolgate/sqlite';
import {
  EnforcementPoint,
  PolicyDecision,
  ToolResult,
  untrusted,
  runAs,
} from 'toolgate/standalone';
import { z } from 'zod';
import { allowAll, ann, AUTO, bob, desk, failure } from '../support/desk.js';
import { sharedFile } from '../support/temp-store.js';
import { clockedDesk, daily, HOUR, linesOf, of, over, rule } from './support.js';

const LOOK = { orderId: 'o1' };
const zed = { ...ann, id: 'zed', tenantId: 't2' };
const NEEDS_APPROVAL = { security: { permission: 'payment.refund' } };
const CONTINUE = { onDenied: 'continue' };

async function approve(shop, { approvalId, workflowRunId }, more = {}) {
  await shop.approvals.approve(approvalId, { approver: bob, ...more });
  return shop.runs.resume(workflowRunId);
}

test('it lists what would change, with counts by tool, and runs and stores nothing', async () => {
  const file = sharedFile();
  const shop = await clockedDesk({ store: sqliteStore({ path: file.path }), onEvent: undefined });
  for (const amount of [10, 500, 20]) await shop.run([LOOK, of(amount)]);
  const tables = file.sql("select name from sqlite_master where type = 'table'");
  const dump = () => tables.map(({ name }) => file.sql(`select * from ${name}`));
  const stored = dump();
  const events = [];
  shop.toolgate.events.subscribe((event) => events.push(event));

  expect(await shop.replay()).toMatchObject({ unchanged: true, runs: 3, calls: 6, changed: [] });
  const terms = { permission: 'cfo', quorum: 2, reason: 'Order o500 is large' };
  const report = await shop.replay({ rules: [over(100, PolicyDecision.RequireApproval(terms))] });
  const counts = { calls: 3, undecidable: 0, hiddenInRuns: 0, shownInRuns: 0 };
  expect(report).toEqual({
    unchanged: false,
    runs: 3,
    calls: 6,
    changedCalls: 1,
    undecidable: 0,
    undecidableBy: {},
    damagedRuns: 0,
    stopped: [],
    freed: [],
    tools: [
      { toolName: 'lookup', changed: 0, ...counts },
      { toolName: 'refund', changed: 1, ...counts },
    ],
    changed: [
      {
        workflowRunId: (await shop.runs.list({ tenantId: 't1' })).items[1].workflowRunId,
        tenantId: 't1',
        call: 1,
        toolName: 'refund',
        time: expect.stringMatching(/^2026-03-01T/),
        enforcementPoint: 'BEFORE_TOOL_EXECUTION',
        before: { decision: 'ALLOW' },
        after: { decision: 'REQUIRE_APPROVAL', requirement: { permissions: ['cfo'], quorum: 2 } },
      },
    ],
  });
  expect([dump(), events, shop.refunds.length]).toEqual([stored, [], 3]);
});

test('an approved call changes only if its terms do, and a changed call is decided as changed', async () => {
  const shop = await clockedDesk({ refund: { ...NEEDS_APPROVAL, editable: ['amount'] } });
  await approve(shop, await shop.run([of(50)]));
  await approve(shop, await shop.run([of(60)]), { changes: { amount: 900 } });
  expect(await shop.replay()).toMatchObject({ unchanged: true, calls: 2 });
  const twice = rule(() => PolicyDecision.RequireApproval({ quorum: 2 }));
  expect((await shop.replay({ rules: [twice] })).changed).toMatchObject(
    Array(2).fill({
      before: { requirement: { quorum: 1 } },
      after: { requirement: { quorum: 2 } },
    }),
  );
  expect(linesOf(await shop.replay({ rules: [over(100)] }))).toEqual([
    'refund 0 REQUIRE_APPROVAL > DENY too-much',
  ]);
});

test('rules see just what they saw', async () => {
  const seen = [];
  const watch = (at) => ({ at, decide: (context) => void seen.push({ ...context }) });
  const gates = ['EXPOSURE', 'EXECUTION', 'RESULT_REINJECTION'].map(
    (name) => `BEFORE_TOOL_${name}`,
  );
  gates.push('BEFORE_PROVIDER_INVOCATION', 'BEFORE_WORKFLOW_RESUME', 'BEFORE_RESPONSE_RETURN');
  let made = 0;
  const shop = await clockedDesk({
    rules: gates.map(watch),
    reloadPrincipal: (requester) => ({ ...requester, plan: 'gold' }),
    lookup: { trust: 'untrusted' },
    refund: {
      ...NEEDS_APPROVAL,
      inputType: z.object({
        orderId: z.string().transform((id) => id.toUpperCase()),
        amount: z.number(),
        reference: z.string().default(() => `r${made++}`),
        at: z.iso
          .datetime()
          .default('2026-01-01T00:00:00Z')
          .transform((text) => new Date(text)),
      }),
    },
  });
  const chat = { conversationId: 'c', attributes: { channel: 'web' } };
  const waiting = await shop.run([LOOK, of(5)], chat);
  // The second message sees that refund as waiting, although it has since been made.
  await shop.run([LOOK], chat);
  await approve(shop, waiting);
  await shop.run([LOOK], chat);
  const live = seen.splice(0);

  expect(await shop.replay()).toMatchObject({ unchanged: true, calls: 4, undecidable: 0 });
  expect(seen).toEqual(live);
  const refunds = live.filter(({ input }) => input?.amount);
  expect(refunds.map(({ principal }) => principal.plan)).toEqual([undefined, 'gold', 'gold']);
  expect(refunds[0]).toMatchObject({ sawUntrusted: true, input: { at: expect.any(Date) } });
  const refundIn = ({ history }) => history.find(({ toolName }) => toolName === 'refund')?.decision;
  expect(new Set(live.map(refundIn))).toEqual(new Set([undefined, 'waiting', 'approved']));
});

test('a write is a repeat only of one that would be made', async () => {
  const shop = await clockedDesk({ rules: [over(100)], operation: CONTINUE });
  for (const amount of [50, 50, 500, 500]) await shop.run([of(amount), of(amount)]);
  expect(await shop.replay()).toMatchObject({ unchanged: true, calls: 7 });
  // The customer's second try would have repeated the first, had that been paid.
  expect(linesOf(await shop.replay({ rules: [] }))).toEqual([
    'refund 0 DENY > ALLOW',
    'refund 0 DENY > REQUIRE_CONFIRMATION',
  ]);
  const [first] = (await shop.runs.list({ tenantId: 't1' })).items.slice(-1);
  const notFirst = rule(({ workflowRunId }) =>
    workflowRunId === first.workflowRunId ? PolicyDecision.Deny('No', 'no') : undefined,
  );
  expect(linesOf(await shop.replay({ rules: [over(100), notFirst] }))).toEqual([
    'refund 0 ALLOW > DENY no',
    'refund 0 REQUIRE_CONFIRMATION > ALLOW',
  ]);
});

test("operators' own records are neither runs nor calls", async () => {
  const shop = await clockedDesk();
  await shop.run([of(1)]);
  const by = { ...bob, permissions: ['toolgate.evidence.disclose'] };
  const [{ workflowRunId }] = (await shop.runs.list({ tenantId: 't1' })).items;
  await shop.runs.story(workflowRunId, { revealTo: by });
  await shop.toolgate.evidence.disclose(workflowRunId, { call: 0, by });
  await shop.toolgate.controls.pause({ toolName: 'refund', by, reason: 'An incident' });
  await shop.run([of(2)]);
  expect(await shop.replay()).toMatchObject({
    unchanged: true,
    runs: 2,
    calls: 2,
    undecidable: 0,
    damagedRuns: 0,
  });
});

describe('limits', () => {
  const limits = (...list) => ({ limits: { refund: list } });

  test('a call that would be denied uses nothing, and one that would be allowed does', async () => {
    const shop = await clockedDesk({ refund: { limits: [daily(100)] } });
    for (const amount of [60, 70, 30, 10]) await shop.run([of(amount)]);
    expect(shop.refunds.map(({ amount }) => amount)).toEqual([60, 30, 10]);
    expect((await shop.replay()).unchanged).toBe(true);
    const decisions = async (max) =>
      (await shop.replay(limits(daily(max)))).changed.map(({ after }) => after.decision);
    expect(await decisions(50)).toEqual(['DENY']);
    expect(await decisions(140)).toEqual(['ALLOW', 'DENY']);
    expect(linesOf(await shop.replay(limits()))).toEqual(['refund 0 DENY > ALLOW']);
  });

  test('calls count in the order in which they ran, not that of their runs', async () => {
    const shop = await clockedDesk({ rules: [over(50, PolicyDecision.RequireApproval())] });
    const first = await shop.run([of(60)]);
    await shop.run([of(50)]);
    await approve(shop, first);
    const { changed } = await shop.replay(limits(daily(100)));
    expect(changed).toMatchObject([
      { workflowRunId: first.workflowRunId, after: { reasonCode: 'limit-exceeded' } },
    ]);
  });

  test('what was used before `from` counts, for as long as the window lasts', async () => {
    const shop = await clockedDesk();
    await shop.run([of(90)]);
    shop.wait(HOUR);
    const from = shop.time();
    await shop.run([of(20)]);
    await shop.run([of(21)], { as: zed });
    shop.wait(23.5 * HOUR);
    const to = shop.time();
    await shop.run([of(22)]);
    const replay = (range) => shop.replay({ ...limits(daily(80)), ...range });
    expect(await replay({ from })).toMatchObject({ calls: 3, changed: [{ tenantId: 't1' }] });
    expect(await replay({ from, to })).toMatchObject({ calls: 2, changedCalls: 1 });
    expect(await replay({ from, tenantId: 't2' })).toMatchObject({ calls: 1, unchanged: true });
    expect(await replay({ tenantId: null })).toMatchObject({ calls: 0 });
  });

  test('a write that failed gives its share back, and an effect counts once', async () => {
    const execute = ({ amount }) => (amount === 99 ? ToolResult.PermanentFailure('No') : 'ok');
    const shop = await clockedDesk({ refund: { execute, effectKey: ({ orderId }) => orderId } });
    for (const amount of [99, 60, 60, 40]) await shop.run([of(amount)]);
    expect(await shop.replay(limits(daily(100)))).toMatchObject({ calls: 4, unchanged: true });

    // With the first 60 denied, the second makes the effect, and so fills the limit.
    let asked = 0;
    const once = rule(({ input }) =>
      input.amount === 60 && asked++ === 0 ? PolicyDecision.Deny('No', 'once') : undefined,
    );
    expect(linesOf(await shop.replay({ ...limits(daily(99)), rules: [once] }))).toEqual([
      'refund 0 ALLOW > DENY once',
      'refund 0 ALLOW > DENY limit-exceeded',
    ]);
  });

  test('a call that never ran is excused from a limit only by an effect that came before it', async () => {
    const shop = await clockedDesk({
      refund: { ...NEEDS_APPROVAL, effectKey: ({ orderId }) => orderId },
    });
    const [before, made] = [
      await shop.run([of(50)]),
      await shop.run([of(50)], { as: { ...ann, id: 'dee' } }),
    ];
    await approve(shop, made);
    const { changed } = await shop.replay({ limits: { refund: [daily(10)] } });
    expect(changed.map(({ workflowRunId }) => workflowRunId)).toContain(before.workflowRunId);
  });

  test('runs that raced for a limit replay unchanged', async () => {
    const shop = await desk({ refund: { security: AUTO, limits: [daily(100)] } });
    shop.model.otherwise(({ messages }) =>
      messages.length > 1
        ? 'Done'
        : { calls: [{ name: 'refund', input: of(Number(messages[0].text)) }] },
    );
    await Promise.allSettled(Array.from({ length: 20 }, (_, n) => shop.ask({}, ann, `${40 - n}`)));
    expect(shop.refunds.length).toBeLessThan(5);
    expect(await shop.toolgate.replay()).toMatchObject({ calls: 20, unchanged: true });
  });
});

describe('exposure and the other gates', () => {
  const withoutRefund = { policy: allowAll({ allowedTools: ['lookup'] }) };

  test('a tool that would be hidden', async () => {
    const shop = await clockedDesk({ operation: CONTINUE });
    await shop.run([LOOK, of(5)]);
    await shop.run([]);
    const report = await shop.replay(withoutRefund);
    expect(linesOf(report)).toEqual(['refund 1 ALLOW > HIDDEN tool-not-allowed']);
    expect(report).toMatchObject({ stopped: [], tools: [{ changed: 0 }, { hiddenInRuns: 2 }] });
  });

  test('a tool that was hidden, and that a model called anyway', async () => {
    const shop = await clockedDesk({ operation: CONTINUE, ...withoutRefund });
    await shop.run([of(5), of(500), of('x')]);
    expect((await shop.replay()).unchanged).toBe(true);
    const report = await shop.replay({ policy: allowAll(), rules: [over(100)] });
    expect(linesOf(report)).toEqual(['refund 0 HIDDEN > ALLOW']);
    expect(report.tools).toMatchObject([{ toolName: 'refund', calls: 3, shownInRuns: 1 }]);
  });

  test.each([
    ['BEFORE_TOOL_EXPOSURE', withoutRefund, ['lookup 0', 'refund 1']],
    [
      'BEFORE_PROVIDER_INVOCATION',
      { policy: allowAll({ allowedModels: [] }) },
      ['lookup 0', 'refund 1'],
    ],
    ['BEFORE_WORKFLOW_RESUME', { policy: allowAll({ allowWorkflowResume: false }) }, ['refund 1']],
    [
      'BEFORE_RESPONSE_RETURN',
      { rules: [{ at: 'BEFORE_RESPONSE_RETURN', decide: () => PolicyDecision.Deny('No') }] },
      [],
    ],
  ])('a denial at %s stops the run', async (enforcementPoint, candidate, calls) => {
    const shop = await clockedDesk({ refund: NEEDS_APPROVAL });
    const waiting = await shop.run([LOOK, of(5)]);
    await approve(shop, waiting);
    const report = await shop.replay(candidate);
    const { workflowRunId } = waiting;
    expect(report).toMatchObject({
      unchanged: false,
      stopped: [{ enforcementPoint, runs: 1, workflowRunId }],
    });
    expect(linesOf(report)).toEqual(
      calls.map((call) => expect.stringMatching(`^${call} .* > NOT_REACHED`)),
    );
  });

  test.each(Object.keys(EnforcementPoint))(
    'a run that was stopped at %s changes only if its rule goes',
    async (at) => {
      const rules = [{ at, decide: () => PolicyDecision.Deny('No') }];
      const shop = await clockedDesk({ rules, refund: NEEDS_APPROVAL });
      let end = await shop.run([[LOOK, LOOK, of(5)]]);
      if (end.approvalId) end = await failure(approve(shop, end));
      expect(end.enforcementPoint).toBe(at);
      expect(await shop.replay()).toMatchObject({ unchanged: true, undecidable: 0 });
      const { workflowRunId, reasonCode } = end;
      const freed = [{ enforcementPoint: at, reasonCode, runs: 1, workflowRunId }];
      expect(await shop.replay({ rules: [] })).toMatchObject({
        unchanged: false,
        freed: at.includes('_TOOL_') ? [] : freed,
      });
    },
  );

  test('a run whose requester was gone is freed by no candidate', async () => {
    const shop = await clockedDesk({ reloadPrincipal: () => undefined, refund: NEEDS_APPROVAL });
    const end = await failure(approve(shop, await shop.run([of(5)])));
    expect(end.reasonCode).toBe('principal-gone');
    expect(await shop.replay()).toMatchObject({ unchanged: true, freed: [] });
  });

  test.each([
    ['runs at once', {}],
    ['needs approval', NEEDS_APPROVAL],
  ])('a pause is no change to a call that %s', async (_, refund) => {
    const shop = await clockedDesk({
      refund: { ...refund, limits: [daily(10)], effectKey: ({ orderId }) => orderId },
    });
    const why = { toolName: 'refund', by: { id: 'root' }, reason: 'An incident' };
    const finish = (end) => end.approvalId && approve(shop, end).catch((error) => error);
    const early = await shop.run([of(4)]);
    await shop.toolgate.controls.pause(why);
    await finish(early);
    await shop.run([[LOOK, of(6), of(1)]]);
    await shop.toolgate.controls.unpause(why);
    if (early.workflowRunId) await shop.runs.resume(early.workflowRunId);
    for (const amount of [6, 1]) await finish(await shop.run([of(amount)]));
    expect(shop.refunds).toEqual([of(4), of(6)]);
    expect(await shop.replay()).toMatchObject({ unchanged: true, undecidable: 0 });
  });

  test('a result that would be withheld, or no longer be', async () => {
    const withhold = {
      tool: 'lookup',
      at: 'BEFORE_TOOL_RESULT_REINJECTION',
      decide: ({ result }) => (result.total === 100 ? PolicyDecision.Withhold : undefined),
    };
    const [open, strict] = [await clockedDesk(), await clockedDesk({ rules: [withhold] })];
    for (const shop of [open, strict]) await shop.run([LOOK]);
    expect(linesOf(await open.replay({ rules: [withhold] }))).toEqual([
      'lookup 0 ALLOW > WITHHOLD',
    ]);
    expect(linesOf(await strict.replay())).toEqual([]);
    expect(linesOf(await strict.replay({ rules: [] }))).toEqual(['lookup 0 WITHHOLD > ALLOW']);
  });

  test('a call whose target did not trace still needs its approval', async () => {
    const shop = await clockedDesk({ refund: { authority: ['orderId'] } });
    shop.model.calls('refund', of(5));
    await failure(runAs(ann, () => shop.resolve(untrusted('Refund o5'))));
    expect(await shop.replay()).toMatchObject({ calls: 1, unchanged: true });
    expect(linesOf(await shop.replay({ rules: [over(1)] }))).toEqual([
      'refund 0 REQUIRE_APPROVAL > DENY too-much',
    ]);
  });
});

describe('what cannot be decided is counted', () => {
  test('erased calls, and the amounts that they took of a limit', async () => {
    const shop = await clockedDesk();
    const amy = { ...ann, id: 'amy' };
    await shop.run([LOOK, of(90)], { as: amy });
    await shop.run([of(20), of(200)]);
    await shop.runs.erase(amy);
    const replay = (limit) => shop.replay({ limits: { refund: [limit] } });

    const byAmount = await replay(daily(100));
    expect(byAmount).toMatchObject({
      calls: 4,
      undecidable: 3,
      undecidableBy: { 'content-gone': 2, 'limit-use-unknown': 1 },
    });
    expect(linesOf(byAmount)).toEqual(['refund 1 ALLOW > DENY limit-exceeded']);
    expect((await replay(daily(100, { per: 'principal' }))).undecidable).toBe(2);
    expect(await replay(daily(2, { amount: undefined }))).toMatchObject({
      undecidable: 2,
      changed: [{ call: 1 }],
    });
  });

  test('a history that has gone, if a rule reads it', async () => {
    const shop = await clockedDesk();
    await shop.run([LOOK], { conversationId: 'c' });
    await shop.run([of(5)], { conversationId: 'c' });
    await shop.toolgate.conversations.delete(ann, 'c');
    const lookFirst = rule(({ history }) =>
      history.length ? undefined : PolicyDecision.Deny('No'),
    );
    expect(await shop.replay({ rules: [lookFirst] })).toMatchObject({
      unchanged: true,
      undecidableBy: { 'history-gone': 1 },
    });
    const atExposure = { ...lookFirst, at: 'BEFORE_TOOL_EXPOSURE' };
    expect((await shop.replay({ rules: [atExposure] })).undecidable).toBe(1);
    expect(await shop.replay({ rules: [over(1)] })).toMatchObject({
      changedCalls: 1,
      undecidable: 0,
    });
  });

  test('runs of an operation that has gone, and a run that was edited', async () => {
    const file = sharedFile();
    const shop = await clockedDesk({ store: sqliteStore({ path: file.path }) });
    for (const amount of [1, 2]) await shop.run([of(amount)]);
    const other = await file.desk({ operation: { name: 'other', formerNames: [] } });
    expect((await other.toolgate.replay()).undecidableBy).toEqual({ 'unknown-operation': 2 });
    file.sql(
      "update toolgate_runs set tenant_id = 't2' where id = (select min(id) from toolgate_runs)",
    );
    expect(await shop.replay()).toMatchObject({ calls: 1, damagedRuns: 1 });
    expect(shop.logs.at(-1)).toMatch(/leaves out a run/);
  });
});

test('a rule that throws denies, as it would live, and is logged once', async () => {
  const shop = await clockedDesk();
  for (const amount of [1, 2]) await shop.run([of(amount)]);
  const report = await shop.replay({ rules: [rule(({ input }) => input.no.such)] });
  expect(linesOf(report)).toEqual(Array(2).fill('refund 0 ALLOW > DENY policy-error'));
  expect(shop.logs.filter((line) => /TypeError/.test(line))).toHaveLength(1);
});

test('it streams every change, tells of its progress, and can be aborted', async () => {
  const shop = await clockedDesk();
  for (const amount of [1, 2, 3]) await shop.run([of(amount)]);
  const [changes, progress] = [[], []];
  const rules = [over(0)];
  const report = await shop.replay({
    rules,
    maxListed: 1,
    onChange: (change) => new Promise((resolve) => setTimeout(resolve, 25, changes.push(change))),
    onProgress: (each) => progress.push(each),
  });
  expect([report.changedCalls, changes.length, report.changed]).toEqual([3, 3, [changes[0]]]);
  expect(progress.some(({ calls, fraction }) => calls < 3 && fraction < 1)).toBe(true);
  expect(progress.at(-1)).toMatchObject({ calls: 3, fraction: 1 });

  const controller = new AbortController();
  let told = 0;
  const onChange = () => controller.abort(new Error(`Enough after ${++told}`));
  await expect(shop.replay({ rules, onChange, signal: controller.signal })).rejects.toThrow(
    'Enough',
  );
  expect(told).toBe(1);
});

test.each([
  [{ rule: [] }, /no option "rule".*"rules"/s],
  [{ rules: {} }, /not a list of rules/],
  [{ rules: [{ tool: 'refnd', decide() {} }] }, /Did you mean "refund"/],
  [{ policy: { allowedTool: [] } }, /policy.allowedTool.*no such field/s],
  [{ policy: class Engine {} }, /instance/],
  [{ limits: { refnd: [] } }, /no such tool/],
  [{ limits: { refund: [daily(-1)] } }, /max of limit "daily"/],
  [{ limits: { refund: [daily(1, { beyon: 'approve' })] } }, /beyond/],
  [{ from: 'yesterday' }, /`from` must be a date/],
  [{ tenantId: undefined }, /Leave it out for all tenants/],
  [{ maxListed: -1 }, /maxListed/],
])('%j is refused', async (options, message) => {
  await expect((await clockedDesk()).replay(options)).rejects.toThrow(message);
});

// The same conversations are run under two policies. Replaying the first store under the second
// policy must then say what the second store holds.
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { PolicyDecision } from 'toolgate/standalone';
import { allowAll, ann, bob, cho } from '../support/desk.js';
import { clockedDesk, daily, HOUR, of, over, rule } from '../replay/support.js';

const PEOPLE = [ann, { ...ann, id: 'amy' }, { ...ann, id: 'zed', tenantId: 't2' }];
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const amounts = fc.constantFrom(10, 20, 30, 50, 80);

const policies = fc.record({
  denyOver: maybe(amounts),
  approveOver: maybe(amounts),
  quorum: fc.constantFrom(1, 2),
  barred: maybe(fc.constantFrom('amy', 'zed')),
  hidesRefund: fc.constantFrom(false, false, false, false, false, true),
  limit: fc.option(
    fc.record({
      max: fc.constantFrom(40, 100, 150),
      per: fc.constantFrom('tenant', 'principal'),
      beyond: fc.constantFrom('deny', 'deny', 'approve'),
      windowMs: fc.constantFrom(2.5 * HOUR, 24 * HOUR),
    }),
    { nil: undefined },
  ),
});
const runs = fc.array(
  fc.record({
    who: fc.constantFrom(...PEOPLE),
    hoursLater: fc.constantFrom(0, 0, 1),
    steps: fc.array(fc.array(fc.option(amounts, { freq: 4 }), { minLength: 1, maxLength: 2 }), {
      minLength: 1,
      maxLength: 2,
    }),
  }),
  { minLength: 3, maxLength: 7 },
);

function setUp({ denyOver, approveOver, quorum, barred, hidesRefund, limit }) {
  const rules = [
    denyOver && over(denyOver),
    approveOver && over(approveOver, PolicyDecision.RequireApproval({ quorum })),
    barred &&
      rule(({ principal }) => (principal.id === barred ? PolicyDecision.Deny('No') : undefined)),
  ];
  return {
    policy: allowAll(hidesRefund ? { allowedTools: ['lookup'] } : {}),
    rules: rules.filter(Boolean),
    limits: { refund: limit ? [daily(limit.max, limit)] : [] },
  };
}

/** Really runs it all, with people who say yes at once. Gives what became of each call. */
async function live(script, { policy, rules, limits }, onDenied) {
  const shop = await clockedDesk({
    policy,
    rules,
    refund: { limits: limits.refund },
    operation: { onDenied },
  });
  const fates = new Map();
  const ids = [];
  let order = 0;
  for (const [position, { who, hoursLater, steps }] of script.entries()) {
    shop.wait(hoursLater * HOUR);
    const toInput = (amount) => (amount ? of(amount, `o${order++}`) : { orderId: 'o' });
    const inputs = steps.map((batch) => batch.map(toInput));
    const asked = new Map();
    for (let end = await shop.run(inputs, { as: who }); end.approvals;) {
      for (const { approvalId } of end.approvals) {
        const { quorum, input } = await shop.approvals.get(approvalId, { viewer: who });
        if (!asked.has(input.orderId)) asked.set(input.orderId, quorum);
        for (const approver of [bob, cho].slice(0, quorum))
          await shop.approvals.approve(approvalId, {
            approver: { ...approver, tenantId: who.tenantId },
          });
      }
      end = await shop.runs.resume(end.workflowRunId).catch((error) => error);
    }
    const { workflowRunId } = (await shop.runs.list({ tenantId: who.tenantId })).items[0];
    ids.push(workflowRunId);
    const evidence = await shop.evidenceOf(workflowRunId);
    for (const [call, { orderId }] of inputs.flat().entries()) {
      const own = evidence.filter((record) => record.call === call);
      const ran = own.some(
        ({ enforcementPoint }) => enforcementPoint === 'BEFORE_TOOL_RESULT_REINJECTION',
      );
      const fate = !ran ? 'no' : asked.has(orderId) ? `${asked.get(orderId)} approve` : 'yes';
      fates.set(`${position}.${call}`, { fate, wasDecided: own.length > 0 });
    }
  }
  return { shop, fates, ids };
}

function fateOf({ decision, requirement }) {
  if (decision === 'REQUIRE_APPROVAL') return `${requirement.quorum} approve`;
  return decision === 'ALLOW' ? 'yes' : 'no';
}

test('a replay says what really running under the candidate does', async () => {
  const seen = new Set();
  const property = fc.asyncProperty(
    runs,
    policies,
    policies,
    fc.constantFrom('throw', 'continue'),
    async (script, first, second, onDenied) => {
      const past = await live(script, setUp(first), onDenied);
      expect(await past.shop.replay()).toMatchObject({ unchanged: true, undecidable: 0 });

      // A replay knows only of the calls that were made, so the second model makes no others.
      const made = script.map((run, position) => {
        let call = 0;
        const wasMade = (batch) =>
          past.fates.get(`${position}.${(call += batch.length) - 1}`).wasDecided;
        return { ...run, steps: run.steps.filter(wasMade) };
      });
      const real = await live(made, setUp(second), onDenied);
      const { changed, undecidable } = await past.shop.replay(setUp(second));
      const predicted = new Map(
        [...real.fates.keys()].map((key) => [key, past.fates.get(key).fate]),
      );
      for (const { workflowRunId, call, before, after } of changed) {
        predicted.set(`${past.ids.indexOf(workflowRunId)}.${call}`, fateOf(after));
        seen.add(`${before.decision} > ${after.decision}`);
      }
      expect(undecidable).toBe(0);
      expect(predicted).toEqual(new Map([...real.fates].map(([key, { fate }]) => [key, fate])));
      await Promise.all([past, real].map(({ shop }) => shop.toolgate.close()));
    },
  );
  await fc.assert(property, { seed: 17, numRuns: 150 });
  expect(seen.size).toBeGreaterThan(6);
}, 600_000);

test('more runs than it keeps in memory can wait at once', async () => {
  const shop = await clockedDesk({ refund: { security: { permission: 'payment.refund' } } });
  const waiting = [];
  for (let n = 0; n < 210; n++) waiting.push(await shop.run([of(1, `o${n}`)]));
  for (const { approvalId, workflowRunId } of waiting.toReversed()) {
    await shop.approvals.approve(approvalId, { approver: bob });
    await shop.runs.resume(workflowRunId);
  }
  const { calls, changed } = await shop.replay({ limits: { refund: [daily(208)] } });
  expect([calls, ...changed.map(({ workflowRunId }) => workflowRunId)]).toEqual([
    210,
    waiting[1].workflowRunId,
    waiting[0].workflowRunId,
  ]);
});

import { describe, expect, test } from '@jest/globals';
import { always, DefaultPolicyEngine, PolicyDecision } from 'toolgate/standalone';
import { allowAll, ann, AUTO, desk, failure, ORDER } from '../support/desk.js';

const refundIn = async ({ toolgate }) =>
  (await toolgate.catalogue()).tools.find(({ name }) => name === 'refund');
const fixed = (decision, at?) => ({ tool: 'refund', at, decide: always(decision) });
const mode = (approval, more = {}) => ({ security: { ...AUTO, approval }, ...more });
const none = (beyond) => ({ limits: [{ name: 'n', per: 'tenant', windowMs: 9, max: 0, beyond }] });
const CFO = PolicyDecision.RequireApproval({ permission: 'cfo', quorum: 2, timeoutMs: 60_000 });
const NO = PolicyDecision.Deny('Never', 'never');
const lists = new DefaultPolicyEngine(allowAll());

describe.each([
  ['the default engine', allowAll(), []],
  ['a custom engine', (context) => lists.evaluate(context), ['engine']],
])('under %s, a real call bears out the catalogue', (_, policy, dependsOn) => {
  test.each([
    ['AUTO', mode('AUTO'), []],
    ['CONFIRM', mode('CONFIRM'), []],
    ['an expiry', mode('HUMAN_REQUIRED_WITH_TIMEOUT', { approvalTimeoutMs: 5000 }), []],
    ['a rule that always denies', mode('HUMAN_REQUIRED'), [fixed(NO)]],
    ['a rule that always hides', mode('AUTO'), [fixed(NO, 'BEFORE_TOOL_EXPOSURE')]],
    ['a rule that names approvers', mode('HUMAN_REQUIRED'), [fixed(CFO)]],
    ['two rules', mode('AUTO'), [fixed(CFO), fixed(PolicyDecision.RequireApproval())]],
    ['a limit of no calls', mode('AUTO', none('deny')), []],
    ['the same, with approvers', mode('AUTO', none({ quorum: 3 })), []],
  ])('for %s', async (_name, refund, rules) => {
    const shop = await desk({ policy, refund, rules });
    const said = await refundIn(shop);
    shop.model.calls('refund', ORDER).says('Done');
    const { approvalId, reasonCode } = await shop.ask().catch((error) => error);
    const asked = approvalId && (await shop.approvals.get(approvalId, { viewer: ann }));

    if (asked?.kind === 'approval') {
      const { permissions, quorum, requestedAt, expiresAt } = asked;
      const timeoutMs = expiresAt ? Date.parse(expiresAt) - Date.parse(requestedAt) : null;
      const approval = { permissions, quorum, timeoutMs };
      expect(said).toMatchObject({ decision: 'REQUIRE_APPROVAL', approval, dependsOn });
    } else if (asked) expect(said).toMatchObject({ decision: 'REQUIRE_CONFIRMATION', dependsOn });
    else if (shop.refunds.length > 0) expect(said.decision).toBe(dependsOn[0] ? 'CUSTOM' : 'ALLOW');
    else expect(said).toMatchObject({ decision: 'DENY', reasonCode, dependsOn: [] });
  });
});

test('a call that could never be resumed is not said to need approval', async () => {
  const shop = await desk({ policy: allowAll({ allowWorkflowResume: false }) });
  expect(await refundIn(shop)).toMatchObject({
    decision: 'DENY',
    reasonCode: 'resume-not-allowed',
  });
});

test('rules are listed, and never asked', async () => {
  const asked = [];
  const decide = (context) => void asked.push(context);
  const rules = [
    { tool: 'lookup', decide },
    { name: 'Hours', description: 'Office hours only', decide },
    { at: 'BEFORE_RESPONSE_RETURN', decide },
  ];
  const shop = await desk({ rules });
  expect(await refundIn(shop)).toMatchObject({
    dependsOn: ['rules'],
    rules: [{ name: 'Hours', description: 'Office hours only', at: 'BEFORE_TOOL_EXECUTION' }],
  });
  expect((await shop.toolgate.catalogue()).rules).toMatchObject([{ name: 'rules[2]' }]);
  expect(asked).toEqual([]);
  expect((await failure(desk({ rules: [{ name: ' ', decide }] }))).message).toContain('Its name');
});

test("a fixed decision is part of the policy's version, and a name is not", async () => {
  const versions = [];
  for (const rule of [fixed(NO), { ...fixed(NO), name: 'No' }, fixed(CFO)])
    versions.push((await (await desk({ rules: [rule] })).toolgate.catalogue()).policyVersion);
  expect(versions.map((each) => each === versions[0])).toEqual([true, true, false]);
});

test('the use of limits is counted as calls count it', async () => {
  const limit = { windowMs: 60_000, max: 100, amount: ({ amount }) => amount };
  const limits = [
    { ...limit, name: 'tenant', per: 'tenant' },
    { ...limit, name: 'own', per: 'principal' },
    { ...limit, name: 'order', per: ({ orderId }) => orderId },
  ];
  const { toolgate, model, ask } = await desk({ refund: { security: AUTO, limits } });
  model
    .calls('refund', ORDER)
    .says('Done')
    .calls('refund', { orderId: 'o2', amount: 0.5 })
    .says('Done');
  await ask();
  await ask({}, { ...ann, id: 'dee' });
  const used = async (query) => (await toolgate.limitUse(query)).map((each) => each.used);
  expect(await used({ tenantId: 't1', principalId: 'ann', key: 'o2' })).toEqual([40.5, 40, 0.5]);
  expect(await used({ tenantId: 't2' })).toEqual([0]);
  expect((await failure(used({ tenant: 't1' }))).message).toContain('`tenant` is unknown');
});

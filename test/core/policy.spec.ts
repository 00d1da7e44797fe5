import { describe, expect, test } from '@jest/globals';
import { inspect } from 'node:util';
import {
  DefaultPolicyEngine,
  defineRule,
  EnforcementPoint,
  PolicyConfiguration,
  PolicyDecision,
  PolicyViolationException,
  ToolResult,
} from 'toolgate/standalone';
import { allowAll, ann, AUTO, bob, desk, failure, ORDER, REFUND_INPUT } from '../support/desk.js';

const { Allow, Deny, RequireApproval, Redact, Withhold } = PolicyDecision;
const denyAt = (point) => (context) =>
  context.enforcementPoint === point ? Deny('Not for o1', 'nope') : Allow;
const names = (request) => request.tools.map((tool) => tool.name);

describe('deny by default', () => {
  test.each([
    [{ allowedTools: ['lookup'] }, 'tool-not-allowed'],
    [{ allowedPermissions: ['order.read'] }, 'permission-not-allowed'],
    [{ allowedModels: [] }, 'model-not-allowed'],
    [{ allowedProviders: [] }, 'provider-not-allowed'],
  ])('%j denies before the model is asked, and start-up warns', async (lists, reasonCode) => {
    const { ask, model, logs, evidenceOf } = await desk({ policy: allowAll(lists) });
    const error = await failure(ask());
    expect(error).toBeInstanceOf(PolicyViolationException);
    expect(error.decision.reasonCode).toBe(reasonCode);
    expect(model.requests).toEqual([]);
    expect(logs.join()).toContain('will always be denied');
    expect(await evidenceOf(error.workflowRunId)).toContainEqual(
      expect.objectContaining({ decision: 'DENY', reasonCode }),
    );
  });

  test.each([[undefined], [{ ...AUTO, compatibilityMode: 'LEGACY_PERMISSIVE' }]])(
    'secure() refuses a tool whose metadata is %j, and preview() admits it with a warning',
    async (security) => {
      const strict = await desk({ refund: { security } });
      expect(await failure(strict.ask())).toMatchObject({ reasonCode: 'tool-metadata-missing' });
      const loose = await desk({ refund: { security }, policy: PolicyConfiguration.preview() });
      loose.model.calls('refund', ORDER).says('ok');
      await loose.ask();
      expect(loose.refunds).toEqual([ORDER]);
      expect(loose.logs.join()).toContain('preview()');
    },
  );

  test.each([
    ['secure', 'MEDIUM', 'AUTO', false],
    ['secure', 'HIGH', 'AUTO', true],
    ['secure', 'LOW', 'HUMAN_REQUIRED', true],
    ['preview', 'HIGH', 'AUTO', false],
    ['preview', 'CRITICAL', 'AUTO', true],
    ['custom', 'LOW', 'HUMAN_REQUIRED', true],
  ])('under %s, risk %s and mode %s suspend: %s', async (kind, risk, approval, suspends) => {
    const policy = {
      secure: allowAll(),
      preview: PolicyConfiguration.preview(),
      custom: () => Allow,
    }[kind];
    const { model, ask, refunds } = await desk({
      policy,
      refund: { security: { ...AUTO, risk, approval } },
    });
    model.calls('refund', ORDER).says('ok');
    expect(await ask().catch((error) => error.name)).toBe(
      suspends ? 'ApprovalSuspendedException' : 'ok',
    );
    expect(refunds).toHaveLength(suspends ? 0 : 1);
  });

  test.each([
    [
      'throws',
      () => {
        throw new Error('hunter2');
      },
      'policy-error',
    ],
    ['rejects', () => Promise.reject(new Error('hunter2')), 'policy-error'],
    ['hangs', () => new Promise(() => {}), 'policy-timeout'],
    ['returns nothing', () => undefined, 'policy-invalid-decision'],
    ['returns true', async () => true, 'policy-invalid-decision'],
    ['misspells a requirement', () => RequireApproval({ qorum: 2 }), 'policy-invalid-decision'],
    ['redacts an input', () => Redact(1), 'policy-invalid-decision'],
  ])('a policy that %s denies', async (_, misbehave, reasonCode) => {
    const policy = (context) =>
      context.enforcementPoint === 'BEFORE_TOOL_EXECUTION' ? misbehave() : Allow;
    const { model, ask, lookups } = await desk({ policy, policyTimeoutMs: 20 });
    model.calls('lookup');
    const error = await failure(ask());
    expect([error.reasonCode, lookups.length]).toEqual([reasonCode, 0]);
    expect(inspect(error)).not.toContain('hunter2');
  });

  test('an undefined override does not erase a safe default', () => {
    expect(
      PolicyConfiguration.secure({ requireApprovalForRiskLevel: undefined })
        .requireApprovalForRiskLevel,
    ).toEqual(['HIGH', 'CRITICAL']);
  });
});

describe('the gates', () => {
  test.each([
    ['BEFORE_TOOL_EXPOSURE', 0, 0],
    ['BEFORE_PROVIDER_INVOCATION', 0, 0],
    ['BEFORE_TOOL_EXECUTION', 1, 0],
    ['BEFORE_TOOL_RESULT_REINJECTION', 1, 1],
    ['BEFORE_RESPONSE_RETURN', 2, 1],
  ])('a denial at %s stops the run there', async (point, requests, ran) => {
    const { model, ask, lookups, runs } = await desk({ policy: denyAt(point) });
    model.calls('lookup').says('ok');
    const error = await failure(ask());
    expect(error).toMatchObject({
      enforcementPoint: point,
      decision: { reason: 'Not for o1', reasonCode: 'nope' },
    });
    expect([model.requests.length, lookups.length]).toEqual([requests, ran]);
    expect(error.message + JSON.stringify(error)).not.toContain('o1');
    expect(await failure(runs.resume(error.workflowRunId))).toMatchObject({
      name: error.name,
      decision: error.decision,
    });
  });

  test('each point gets its facts, exposure is asked once, and the two families never overlap', async () => {
    const seen = [];
    const defaults = new DefaultPolicyEngine(allowAll());
    const policy = {
      version: 'v7',
      evaluate: async (context) => (seen.push(context), defaults.evaluate(context)),
    };
    const { model, ask, approvals, runs, evidenceOf } = await desk({ policy });
    model.calls('refund', ORDER).says('Paid');
    const { approvalId, workflowRunId } = await failure(ask({ attributes: { channel: 'web' } }));
    await approvals.approve(approvalId, { approver: bob });
    await runs.resume(workflowRunId);

    const at = (point) => seen.filter((context) => context.enforcementPoint === point);
    expect(at('BEFORE_TOOL_EXPOSURE').map((context) => context.toolName)).toEqual([
      'lookup',
      'refund',
    ]);
    expect(at('BEFORE_TOOL_EXECUTION')).toHaveLength(2);
    expect(at('BEFORE_TOOL_EXECUTION')[1]).toMatchObject({
      workflowRunId,
      operationName: 'resolve',
      principal: ann,
      attributes: { channel: 'web' },
      toolSecurity: { permission: 'payment.refund', risk: 'HIGH' },
      input: ORDER,
      providerName: 'fake',
      modelName: 'm',
    });
    expect(at('BEFORE_TOOL_RESULT_REINJECTION')).toMatchObject([
      { input: ORDER, result: { refundId: 'r1' } },
    ]);
    expect(at('BEFORE_RESPONSE_RETURN')).toMatchObject([{ result: 'Paid' }]);

    const evidence = await evidenceOf(workflowRunId);
    for (const point of Object.keys(EnforcementPoint)) {
      const families = evidence
        .filter((record) => record.enforcementPoint === point)
        .map((record) => record.family);
      expect([...new Set(families)]).toEqual([
        point.startsWith('BEFORE_TOOL') ? 'tool.permission' : 'policy.decision',
      ]);
    }
    for (const record of evidence)
      expect(record).toMatchObject({ principalId: 'ann', tenantId: 't1', policyVersion: 'v7' });
  });

  test('one denial stops the whole batch before any of it runs', async () => {
    const { model, ask, lookups } = await desk({
      rules: [{ tool: 'refund', decide: () => Deny('Never') }],
    });
    model.calls([{ name: 'lookup' }, { name: 'refund', input: ORDER }]);
    await failure(ask());
    expect(lookups).toEqual([]);
  });

  test("with 'continue', a denied call is answered and its siblings run", async () => {
    const { model, ask, lookups, refunds } = await desk({
      operation: { onDenied: 'continue' },
      rules: [{ tool: 'refund', decide: () => Deny('Refunds are closed.') }],
    });
    model.calls([{ name: 'refund', input: ORDER }, { name: 'lookup' }]).says('ok');
    await ask();
    expect([refunds.length, lookups.length]).toEqual([0, 1]);
    expect(model.lastResults).toMatchObject([
      { isError: true, content: expect.stringContaining('Refunds are closed.') },
      { isError: false },
    ]);
  });

  test("with 'continue', a tool denied at exposure is hidden", async () => {
    const { model, ask } = await desk({
      operation: { onDenied: 'continue' },
      policy: allowAll({ allowedTools: ['lookup'] }),
    });
    model.says('ok');
    await ask();
    expect(names(model.requests[0])).toEqual(['lookup']);
  });
});

describe('the caller counts', () => {
  test.each([
    ['default', allowAll()],
    ['custom', () => Allow],
  ])(
    'under the %s engine, a tool that the principal lacks is hidden with evidence, and cannot be called',
    async (_, policy) => {
      const { model, ask, refunds, events, evidenceOf } = await desk({
        policy,
        refund: { security: AUTO },
      });
      model.calls('refund', ORDER).says('ok');
      await ask({}, { id: 7, permissions: ['order.read'] });
      expect([names(model.requests[0]), refunds]).toEqual([['lookup'], []]);
      expect((await evidenceOf(events[0].workflowRunId))[0]).toMatchObject({
        principalId: '7',
        exposed: ['lookup'],
        hidden: [{ toolName: 'refund', reasonCode: 'principal-lacks-permission' }],
      });
    },
  );

  test.each([
    [false, ['lookup', 'refund']],
    [true, []],
  ])('with requirePrincipal %s, a run without one sees %j', async (requirePrincipal, shown) => {
    const { model, resolve } = await desk({ requirePrincipal });
    model.says('ok');
    await resolve('Help');
    expect(names(model.requests[0])).toEqual(shown);
  });

  test.each([
    [{ permissions: [] }],
    [{ id: '' }],
    [{ id: 'a', permissions: 'payment.refund' }],
    [{ id: 'a', tenantId: {} }],
    [{ id: 'a', tenant_id: 't1' }],
  ])('the principal %j is refused', async (principal) => {
    const { ask } = await desk();
    expect(() => ask({}, principal)).toThrow(/^The principal/);
  });
});

describe('rules', () => {
  const large = defineRule({
    tool: 'refund',
    inputType: REFUND_INPUT,
    decide: ({ input }) =>
      input.amount > 100
        ? RequireApproval({ permission: 'manager', reason: 'Over 100' })
        : undefined,
  });

  test('a small refund runs at once and a large one needs a manager', async () => {
    const { model, ask, refunds, runs } = await desk({
      refund: { security: AUTO },
      rules: [large],
    });
    model.calls('refund', ORDER).calls('refund', { ...ORDER, amount: 101 });
    const { workflowRunId } = await failure(ask());
    expect(refunds).toEqual([ORDER]);
    expect((await runs.get(workflowRunId)).approvals).toMatchObject([
      { permissions: ['manager'], reasons: ['Over 100'] },
    ]);
  });

  test('a rule cannot loosen the policy, and the strictest requirements merge', async () => {
    const rules = [
      { decide: () => Allow },
      { decide: async () => RequireApproval({ permission: 'b', quorum: 2, timeoutMs: 90_000 }) },
      { decide: () => RequireApproval({ permission: 'a', timeoutMs: 60_000 }) },
    ];
    const { model, ask, runs } = await desk({ rules });
    model.calls('refund', ORDER);
    const [approval] = (await runs.get((await failure(ask())).workflowRunId)).approvals;
    expect(approval).toMatchObject({ permissions: ['a', 'b'], quorum: 2 });
    expect(Date.parse(approval.expiresAt) - Date.parse(approval.requestedAt)).toBe(60_000);
  });

  test('one rule cannot replace the usual approver that another asks for', async () => {
    const rules = [
      { decide: () => RequireApproval() },
      { decide: () => RequireApproval({ permission: 'lead' }) },
    ];
    const { model, ask, events } = await desk({ rules });
    model.calls('refund', ORDER);
    await failure(ask());
    expect(events[0].approval.permissions).toEqual(['lead', 'payment.refund:approve']);
  });

  test("a rule sees an entity's getters on the principal", async () => {
    class User {
      id = 'ann';
      permissions = ['order.read'];
      get isBlocked() {
        return true;
      }
    }
    const { model, ask } = await desk({
      rules: [
        { decide: ({ principal }) => (principal.isBlocked ? Deny('No', 'blocked') : undefined) },
      ],
    });
    model.calls('lookup');
    expect(await failure(ask({}, new User()))).toMatchObject({ reasonCode: 'blocked' });
  });

  test('changing a list or a rule changes the policy version', async () => {
    const versions = [];
    for (const options of [
      {},
      { policy: allowAll({ allowedModels: ['m', 'n'] }) },
      { rules: [large] },
      { policyVersion: 'mine' },
    ]) {
      versions.push((await (await desk(options)).toolgate.catalogue()).policyVersion);
    }
    expect(new Set(versions).size).toBe(4);
    expect(versions[3]).toBe('mine');
  });

  const atResult = (decide) => ({ at: 'BEFORE_TOOL_RESULT_REINJECTION', decide });
  const without = (field) => atResult(({ result: { [field]: _, ...rest } }) => Redact(rest));

  test.each([
    ['redactions build on each other', [without('iban'), without('email')], '{"total":1}'],
    [
      'withholding beats redacting',
      [atResult(() => Withhold), without('iban')],
      'The call succeeded, but its result is withheld.',
    ],
  ])('%s', async (_, rules, content) => {
    const { model, ask } = await desk({
      rules,
      lookup: { execute: () => ({ total: 1, iban: 'DE1', email: 'a@b' }) },
    });
    model.calls('lookup').says('ok');
    await ask();
    expect(model.lastResults[0]).toMatchObject({ content, isError: false });
  });

  test("a failure's message passes the reinjection gate too", async () => {
    const { model, ask } = await desk({
      rules: [atResult(({ isError }) => (isError ? Withhold : undefined))],
      lookup: { execute: () => ToolResult.PermanentFailure('IBAN DE1 is closed') },
    });
    model.calls('lookup').says('ok');
    await ask();
    expect(model.lastResults[0]).toMatchObject({
      content: 'The call failed, but its result is withheld.',
      isError: true,
    });
  });
});

test.each([
  ['MINIMAL', []],
  ['DECISION_ONLY', ['permission', 'risk']],
  ['FULL', ['permission', 'risk', 'inputDigest', 'resultDigest']],
])('audit %s adds %j to evidence, and never content', async (audit, fields) => {
  const { model, ask, events, evidenceOf } = await desk({
    refund: { security: { ...AUTO, audit } },
  });
  model.calls('refund', { orderId: 'order-canary', amount: 1 }).says('ok');
  await ask();
  const records = (await evidenceOf(events[0].workflowRunId)).filter(
    (record) => record.toolName === 'refund',
  );
  const present = ['permission', 'risk', 'inputDigest', 'resultDigest'].filter((field) =>
    records.some((record) => field in record),
  );
  expect(records).toHaveLength(4);
  expect(present).toEqual(fields);
  expect(JSON.stringify(records)).not.toMatch(/order-canary|refundId/);
});

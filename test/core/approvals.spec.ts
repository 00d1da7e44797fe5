import { describe, expect, test } from '@jest/globals';
import { IsString } from 'class-validator';
import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { inspect } from 'node:util';
import { ApprovalSuspendedException, PolicyDecision } from 'toolgate/standalone';
import { z } from 'zod';
import {
  allowAll,
  ann,
  AUTO,
  bob,
  cho,
  desk,
  failure,
  ORDER,
  REFUND_INPUT,
  until,
} from '../support/desk.js';
import { sharedFile } from '../support/temp-store.js';

const requiring = (requirement) => [
  { tool: 'refund', decide: () => PolicyDecision.RequireApproval(requirement) },
];
const refundOf = (orderId) => ({ name: 'refund', input: { orderId, amount: 1 }, id: orderId });

async function suspended(options = {}, open = desk) {
  const shop = await open(options);
  shop.model.calls('refund', ORDER);
  const suspension = await failure(shop.ask());
  return { ...shop, suspension, id: suspension.approvalId, runId: suspension.workflowRunId };
}

test('suspend, restart, approve, resume, and get the typed answer', async () => {
  class Resolution {
    @IsString() summary: string;
  }
  const file = sharedFile();
  const options = {
    operation: { returns: Resolution },
    refund: { summary: (input) => `Refund ${input.amount}` },
  };
  const before = await suspended(options, file.desk);
  expect(before.suspension).toBeInstanceOf(ApprovalSuspendedException);
  expect(before.suspension).toMatchObject({
    toolName: 'refund',
    toolCallId: 'call_1',
    continuationVersion: 1,
    effects: [],
  });
  await before.toolgate.close();

  const { approvals, runs, model, refunds, events } = await file.desk(options);
  expect((await approvals.list({ viewer: bob })).items).toMatchObject([
    {
      approvalId: before.id,
      input: ORDER,
      summary: 'Refund 40',
      requesterId: 'ann',
      risk: 'HIGH',
      permissionsAsOf: 'request',
    },
  ]);
  await approvals.approve(before.id, { approver: bob, comment: 'Fine' });
  model.says({ summary: 'Paid' });
  for (const answer of [
    await runs.resume(before.runId),
    await runs.resume(before.runId),
    (await runs.get(before.runId)).result,
  ]) {
    expect(answer).toBeInstanceOf(Resolution);
    expect(answer.summary).toBe('Paid');
  }
  expect([before.refunds, refunds]).toEqual([[], [ORDER]]);
  expect([...before.events, ...events].map((event) => event.type)).toEqual([
    'approval.requested',
    'approval.decided',
    'run.completed',
  ]);
  expect((await approvals.list({ viewer: bob })).items).toEqual([]);
});

describe('who decides', () => {
  test.each([
    ['the requester', { ...ann, permissions: bob.permissions }, 'own-request'],
    ['another tenant', { ...bob, tenantId: 't2' }, 'not-found'],
    ['no tenant', { ...bob, tenantId: undefined }, 'not-found'],
    [
      'someone who may only refund',
      { ...bob, permissions: ['payment.refund'] },
      'missing-permission',
    ],
  ])('%s can neither see nor decide', async (_, person, reason) => {
    const { approvals, runs, id, runId, refunds } = await suspended();
    expect((await approvals.list({ viewer: person })).items).toEqual([]);
    expect(await failure(approvals.approve(id, { approver: person }))).toMatchObject({
      name: 'ApprovalException',
      reason,
    });
    expect(await failure(approvals.reject(id, { approver: person }))).toMatchObject({ reason });
    expect(await failure(runs.resume(runId))).toMatchObject({
      approvalId: id,
      continuationVersion: 1,
    });
    expect(refunds).toEqual([]);
  });

  test('a refused attempt is evidence, once', async () => {
    const { approvals, evidenceOf, id, runId } = await suspended();
    await failure(approvals.approve(id, { approver: ann }));
    await failure(approvals.approve(id, { approver: ann }));
    const refused = (await evidenceOf(runId)).filter((record) => record.event === 'refused');
    expect(refused).toMatchObject([{ actorId: 'ann', reasonCode: 'own-request' }]);
  });

  test('the challenge finds its run, approves nothing, and is not printed', async () => {
    const { approvals, runs, suspension, runId } = await suspended();
    const { challenge } = suspension;
    expect(await runs.verifyChallenge(challenge)).toBe(runId);
    expect(await runs.verifyChallenge(`${challenge}x`)).toBeUndefined();
    expect(await runs.verifyChallenge(runId)).toBeUndefined();
    expect(await failure(approvals.approve(challenge, { approver: bob }))).toMatchObject({
      reason: 'not-found',
    });
    expect(inspect(suspension)).not.toContain(challenge);
  });

  test('the first of two racing decisions wins', async () => {
    const { approvals, id } = await suspended();
    const ends = await Promise.allSettled([
      approvals.reject(id, { approver: bob }),
      approvals.approve(id, { approver: cho }),
    ]);
    expect(ends).toMatchObject([
      { value: { status: 'rejected' } },
      { reason: { reason: 'already-decided' } },
    ]);
  });

  test('a double click does not approve the next call', async () => {
    const { approvals, runs, model, id, runId, refunds } = await suspended();
    model.calls('refund', { ...ORDER, orderId: 'o2' });
    await approvals.approve(id, { approver: bob });
    const second = await failure(runs.resume(runId));
    await approvals.approve(id, { approver: bob });
    expect(await failure(runs.resume(runId))).toMatchObject({
      approvalId: second.approvalId,
      continuationVersion: 2,
    });
    expect([second.approvalId === id, second.effects.length, refunds.length]).toEqual([
      false,
      1,
      1,
    ]);
  });

  test('a quorum takes different people who hold the named permission', async () => {
    const { approvals, runs, model, id, runId, refunds } = await suspended({
      rules: requiring({ permission: 'manager', quorum: 2 }),
    });
    const [first, second] = [bob, cho].map((person) => ({ ...person, permissions: ['manager'] }));
    expect(await failure(approvals.approve(id, { approver: bob }))).toMatchObject({
      reason: 'missing-permission',
    });
    await approvals.approve(id, { approver: first });
    expect(await approvals.approve(id, { approver: first })).toMatchObject({
      status: 'pending',
      decisions: [{ approverId: 'bob' }],
    });
    expect((await approvals.list({ viewer: first })).items).toEqual([]);
    expect((await approvals.list({ viewer: second })).items).toHaveLength(1);
    await failure(runs.resume(runId));
    await approvals.approve(id, { approver: second });
    model.says('ok');
    await runs.resume(runId);
    expect(refunds).toEqual([ORDER]);
  });

  test('the inbox is paged, oldest first', async () => {
    const { model, ask, approvals } = await desk();
    for (const orders of [
      ['a', 'b', 'c'],
      ['d', 'e'],
    ]) {
      model.calls(orders.map(refundOf));
      await failure(ask());
    }
    const pages = [];
    let cursor;
    do {
      const page = await approvals.list({ viewer: bob, limit: 2, cursor });
      pages.push(page.items.map((item) => item.input.orderId).join(''));
      cursor = page.nextCursor;
    } while (cursor);
    expect(pages).toEqual(['ab', 'cd', 'e']);
    expect(await failure(approvals.list({ viewer: bob, limit: 0 }))).toMatchObject({
      name: 'InvalidRequestException',
    });
  });
});

describe('a batch', () => {
  test('nothing runs until all are decided; a rejection reaches the model and skips later writes, approved or not', async () => {
    const rules = [
      {
        tool: 'refund',
        decide: ({ input }) =>
          input.orderId === 'auto' ? undefined : PolicyDecision.RequireApproval(),
      },
    ];
    const { model, ask, approvals, runs, refunds, lookups } = await desk({
      rules,
      refund: { security: AUTO },
    });
    model.calls([{ name: 'lookup' }, refundOf('no'), refundOf('auto'), refundOf('yes')]).says('ok');
    const {
      approvals: [no, yes],
      workflowRunId,
    } = await failure(ask());

    await approvals.approve(yes.approvalId, { approver: bob });
    expect((await failure(runs.resume(workflowRunId))).approvals).toEqual([no]);
    expect([lookups, refunds]).toEqual([[], []]);

    await approvals.reject(no.approvalId, { approver: bob, reason: 'Already paid' });
    expect(await runs.resume(workflowRunId)).toBe('ok');
    expect([lookups.length, refunds]).toEqual([1, []]);
    expect(model.lastResults.map((result) => result.content)).toEqual([
      '{"total":100}',
      expect.stringContaining('Already paid'),
      expect.stringMatching(/^Skipped/),
      expect.stringMatching(/^Skipped/),
    ]);
  });

  test('a finished call is not repeated when a later one suspends in mid-batch', async () => {
    let paid = 0;
    const { model, ask, approvals, runs, refunds } = await desk({
      refund: { security: AUTO, execute: () => ++paid },
      rules: [
        { tool: 'refund', decide: () => (paid > 0 ? PolicyDecision.RequireApproval() : undefined) },
      ],
    });
    model.calls([refundOf('a'), refundOf('b')]).says('ok');
    const { approvalId, workflowRunId } = await failure(ask());
    await approvals.approve(approvalId, { approver: bob });
    await runs.resume(workflowRunId);
    expect(refunds.map((refund) => refund.orderId)).toEqual(['a', 'b']);
  });
});

describe('at resume', () => {
  async function approvedThenDeployed(before, after) {
    const file = sharedFile();
    const { approvals, id, runId, toolgate } = await suspended(before, file.desk);
    const seen = await approvals.approve(id, { approver: bob });
    await toolgate.close();
    const shop = await file.desk({ ...before, ...after });
    shop.model.says('ok');
    return { ...shop, id, runId, seen, end: await shop.runs.resume(runId).catch((error) => error) };
  }

  test('what runs is what the approver saw, even with defaults that differ each time', async () => {
    const inputType = z.object({
      orderId: z.string(),
      amount: z.number().transform((euros) => euros * 100),
      reference: z
        .string()
        .optional()
        .transform(() => randomUUID()),
      nested: z
        .object({})
        .optional()
        .transform(() => ({ at: new Date(Math.random() * 1e12) })),
    });
    const { seen, refunds, end } = await approvedThenDeployed({ refund: { inputType } }, {});
    expect([end, seen.input.amount]).toEqual(['ok', 4000]);
    expect(JSON.parse(JSON.stringify(refunds))).toEqual([seen.input]);
    expect(refunds[0].nested.at).toBeInstanceOf(Date);
  });

  test.each([
    ['the schema', { refund: { inputType: { ...REFUND_INPUT, required: ['orderId'] } } }],
    [
      'the security metadata',
      { refund: { security: { permission: 'payment.refund', risk: 'CRITICAL' } } },
    ],
    ['the quorum', { rules: requiring({ quorum: 2 }) }],
    ["the approver's permission", { rules: requiring({ permission: 'manager' }) }],
  ])('a deploy that changes %s asks again', async (_, after) => {
    const { end, id, refunds } = await approvedThenDeployed({}, after);
    expect(end).toBeInstanceOf(ApprovalSuspendedException);
    expect([end.approvalId === id, refunds]).toEqual([false, []]);
  });

  test.each([
    [{ policy: allowAll({ allowedTools: ['lookup'] }) }, 'tool-not-allowed'],
    [{ policy: allowAll({ allowWorkflowResume: false }) }, 'resume-not-allowed'],
    [
      { reloadPrincipal: (requester) => ({ ...requester, permissions: [] }) },
      'principal-lacks-permission',
    ],
    [{ reloadPrincipal: () => null }, 'principal-gone'],
    [{ reloadPrincipal: () => ({ ...ann, tenantId: 't2' }) }, 'principal-mismatch'],
    [{ reloadPrincipal: () => Promise.reject(new Error('down')) }, 'principal-reload-failed'],
  ])('policy and the requester are checked again (%#)', async (after, reasonCode) => {
    const { end, refunds } = await approvedThenDeployed({}, after);
    expect([end.reasonCode, refunds]).toEqual([reasonCode, []]);
  });

  test('live data in the input is neither overwritten nor taken as approved', async () => {
    const account = { balance: 100, frozen: false };
    const inputType = z.object({
      orderId: z.string().transform(() => account),
      amount: z.number(),
    });
    const { approvals, runs, id, runId, refunds } = await suspended({ refund: { inputType } });
    await approvals.approve(id, { approver: bob });
    Object.assign(account, { balance: 0, frozen: true });
    await failure(runs.resume(runId));
    expect([account, refunds]).toEqual([{ balance: 0, frozen: true }, []]);
    expect((await runs.get(runId)).approvals[1]).toMatchObject({
      input: { orderId: account },
      reasons: [expect.stringContaining('has changed')],
    });
  });

  test.each([
    [
      'input-not-repeatable',
      {
        inputType: z.object({
          orderId: z.string().transform(() => {
            const id = randomUUID();
            return { toJSON: () => id };
          }),
          amount: z.number(),
        }),
      },
    ],
    ['input-changed', { effectKey: (input) => (input.amount = 999) }],
  ])('nobody is asked to approve what could not run as shown (%s)', async (reasonCode, refund) => {
    expect((await suspended({ refund })).suspension).toMatchObject({ reasonCode });
  });

  test('an input that a rule changes after the approval does not run', async () => {
    let meddles = false;
    const rules = [
      {
        decide: ({ input }) => {
          if (meddles) input.amount = 999;
        },
      },
    ];
    const { approvals, runs, model, id, runId, refunds } = await suspended({ rules });
    await approvals.approve(id, { approver: bob });
    meddles = true;
    model.says('ok');
    await runs.resume(runId);
    expect([refunds, model.lastResults[0].content]).toEqual([
      [],
      expect.stringContaining('changed the input'),
    ]);
  });

  test('a value that a transform looks up is compared, not pinned', async () => {
    let iban = 'OLD';
    const inputType = z
      .object({ orderId: z.string(), amount: z.number() })
      .transform((input) => ({ ...input, iban }));
    const { approvals, runs, id, runId, refunds } = await suspended({ refund: { inputType } });
    await approvals.approve(id, { approver: bob });
    iban = 'NEW';
    await failure(runs.resume(runId));
    expect([(await runs.get(runId)).approvals[1].input.iban, refunds]).toEqual(['NEW', []]);
  });

  test("guards and rules see the user's dates and hidden fields as the first call did", async () => {
    class User {
      id = 'ann';
      tenantId = 't1';
      permissions = ann.permissions;
      lockedUntil = new Date(5);
      isBlocked = false;
      get ban() {
        return { since: new Date(7) };
      }
      get plan() {
        return Promise.reject(new Error('lazy'));
      }
      toJSON() {
        return { id: this.id };
      }
    }
    const seen = [];
    const { model, ask, approvals, runs } = await desk({
      rules: [{ decide: ({ principal }) => void seen.push(principal) }],
    });
    model.calls('refund', ORDER).says('ok');
    const { approvalId, workflowRunId } = await failure(ask({}, new User()));
    await approvals.approve(approvalId, { approver: bob });
    await runs.resume(workflowRunId);
    expect(seen).toHaveLength(2);
    for (const principal of seen) {
      expect(principal).toEqual({
        ...ann,
        lockedUntil: new Date(5),
        isBlocked: false,
        ban: { since: new Date(7) },
      });
      expect(() => principal.plan).toThrow('was not kept');
    }
  });

  test("a result is withheld from a requester who has lost its permission, and the approver's context stays behind", async () => {
    const context = new AsyncLocalStorage();
    let leaked = 'not run';
    const { model, ask, approvals, runs } = await desk({
      reloadPrincipal: () => ({ ...ann, permissions: ['payment.refund'] }),
      refund: { execute: () => (leaked = context.getStore()) },
    });
    model.calls('lookup').calls('refund', ORDER).says('ok');
    const { approvalId, workflowRunId } = await failure(ask());
    await approvals.approve(approvalId, { approver: bob });
    context.run('bob', () => runs.continueInBackground(workflowRunId));
    await until(() => model.requests.length === 3);
    expect([leaked, model.requests[2].messages[2].results[0].content]).toEqual([
      undefined,
      expect.stringContaining('no longer available'),
    ]);
  });

  test('an approved call is not stranded by a caller who resumes it and leaves', async () => {
    const controller = new AbortController();
    const rules = [{ at: 'BEFORE_WORKFLOW_RESUME', decide: () => controller.abort() }];
    const { approvals, runs, id, runId, refunds } = await suspended({ rules });
    await approvals.approve(id, { approver: bob });
    await failure(runs.resume(runId, { signal: controller.signal }));
    expect([(await runs.get(runId)).status, refunds]).toEqual(['ready', []]);
  });

  test('an outage of the policy loses no approval', async () => {
    let down = false;
    const rules = [{ decide: () => (down ? Promise.reject(new Error('down')) : undefined) }];
    const { approvals, runs, model, id, runId, refunds } = await suspended({ rules });
    await approvals.approve(id, { approver: bob });
    down = true;
    expect(await failure(runs.resume(runId))).toMatchObject({ reasonCode: 'policy-error' });
    down = false;
    model.says('ok');
    expect([await runs.resume(runId), refunds]).toEqual(['ok', [ORDER]]);
  });

  test('a tool that a deploy removed does not run, and its approval is kept', async () => {
    const { end, refunds, runs, runId } = await approvedThenDeployed(
      {},
      { operation: { tools: ['lookup'] } },
    );
    expect([end.reason, refunds]).toEqual(['unknown-operation', []]);
    expect(await runs.get(runId)).toMatchObject({
      status: 'ready',
      heldUp: { reason: 'unknown-tool', toolName: 'refund' },
    });
  });

  test('racing callers share one run, and one failure', async () => {
    const { approvals, runs, model, id, runId, refunds } = await suspended();
    await approvals.approve(id, { approver: bob });
    const race = () =>
      Promise.all(
        Array.from({ length: 20 }, () => runs.resume(runId).catch((error) => error.failure)),
      );
    model.fails('bad-request').says('ok');
    expect(new Set(await race())).toEqual(new Set(['bad-request']));
    expect(new Set(await race())).toEqual(new Set(['ok']));
    expect(refunds).toEqual([ORDER]);
  });

  test('an unknown run, or one whose operation is elsewhere, is a clear error', async () => {
    const file = sharedFile();
    const { approvals, id, runId } = await suspended({}, file.desk);
    await approvals.approve(id, { approver: bob });
    const { runs } = await file.desk({ operation: { name: 'other' } });
    expect(await failure(runs.resume(runId))).toMatchObject({ reason: 'unknown-operation' });
    expect(await failure(runs.resume("x' or 1=1"))).toMatchObject({ reason: 'not-found' });
  });
});

test('an expired approval cannot be given, and the model is told', async () => {
  const refund = {
    security: { ...AUTO, approval: 'HUMAN_REQUIRED_WITH_TIMEOUT' },
    approvalTimeoutMs: 20,
  };
  const { approvals, runs, model, id, runId, refunds, suspension } = await suspended({ refund });
  await until(() => Date.now() > Date.parse(suspension.approvals[0].expiresAt));
  expect((await approvals.list({ viewer: bob })).items).toEqual([]);
  expect(await failure(approvals.approve(id, { approver: bob }))).toMatchObject({
    reason: 'expired',
  });
  model.says('ok');
  await runs.resume(runId);
  expect([refunds, model.lastResults[0].content]).toEqual([[], expect.stringContaining('in time')]);
});

test.each([[false], [true]])('cancel ends a parked run (approved: %s)', async (approved) => {
  const { approvals, runs, id, runId, refunds } = await suspended();
  if (approved) await approvals.approve(id, { approver: bob });
  expect(await runs.cancel(runId, { by: cho })).toMatchObject({ status: 'cancelled' });
  expect((await approvals.list({ viewer: bob })).items).toEqual([]);
  expect(await failure(approvals.approve(id, { approver: cho }))).toMatchObject({
    reason: 'already-decided',
  });
  expect(await failure(runs.resume(runId))).toMatchObject({ reason: 'cancelled' });
  expect(refunds).toEqual([]);
});

test('a listener that throws fails nothing', async () => {
  const { suspension, logs } = await suspended({
    onEvent: () => Promise.reject(new Error('hunter2')),
  });
  expect(suspension).toBeInstanceOf(ApprovalSuspendedException);
  expect(await until(() => logs[0])).toMatch(/^onEvent failed on approval.requested \(Error\)\. /);
});

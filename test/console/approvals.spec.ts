import { describe, expect, test } from '@jest/globals';
import { PolicyDecision, ToolResult } from 'toolgate';
import { bob, ORDER, until } from '../support/desk.js';
import { ADAPTERS, consoleApp } from './console-app.js';

describe.each(Object.keys(ADAPTERS))('deciding through the console, on %s', (adapter) => {
  const resultOf = (call, resultUrl) =>
    until(async () => {
      const { status, body } = await call('ann', resultUrl);
      return status !== 202 && body;
    });

  test('an approval continues the run, and the 202 says where its result is', async () => {
    const { call, suspend, model, refunds } = await consoleApp({ adapter });
    const { resultUrl, workflowRunId, challenge } = await suspend();
    expect(resultUrl).toBe(`/toolgate/api/runs/${workflowRunId}/result`);
    expect(await call('ann', resultUrl)).toMatchObject({
      status: 202,
      body: { status: 'suspended' },
    });

    const { items } = (await call('bob', 'approvals')).body;
    expect(items).toMatchObject([
      { summary: 'Refund order o1', input: ORDER, requesterId: 'ann', risk: 'HIGH' },
    ]);
    model.says('Refunded');
    const approve = () =>
      call('bob', `approvals/${items[0].approvalId}/approve`, { comment: 'Checked' });
    for (const answer of await Promise.all([approve(), approve()])) {
      expect(answer).toMatchObject({
        status: 200,
        body: { status: 'approved', decisions: [{ approverId: 'bob', note: 'Checked' }] },
      });
    }

    const result = { workflowRunId, status: 'completed', result: 'Refunded' };
    expect(await resultOf(call, resultUrl)).toEqual(result);
    expect(
      (await call(null, resultUrl, undefined, { 'toolgate-challenge': challenge })).body,
    ).toEqual(result);
    expect(refunds).toEqual([ORDER]);
    expect((await call('bob', 'approvals')).body.items).toEqual([]);
  });

  test('a rejection reaches the model, and the first decision stands', async () => {
    const { call, suspend, model, refunds } = await consoleApp({ adapter });
    const { resultUrl, approvals } = await suspend();
    const path = `approvals/${approvals[0].approvalId}`;
    model.says('Sorry');
    await call('bob', `${path}/reject`, { reason: 'No receipt' });

    expect(await resultOf(call, resultUrl)).toMatchObject({ result: 'Sorry' });
    expect(model.lastResults[0].content).toContain('No receipt');
    expect(await call('cho', `${path}/approve`, {})).toMatchObject({
      status: 409,
      body: { reason: 'already-decided' },
    });
    expect(refunds).toEqual([]);
  });

  test('a quorum waits for the second person', async () => {
    const rules = [{ decide: () => PolicyDecision.RequireApproval({ quorum: 2 }) }];
    const { call, suspend, model } = await consoleApp({ adapter, toolgate: { rules } });
    const { resultUrl, approvals } = await suspend();
    const approve = (user) => call(user, `approvals/${approvals[0].approvalId}/approve`, {});
    expect((await approve('bob')).body.status).toBe('pending');
    expect((await call('ann', resultUrl)).body.status).toBe('suspended');
    model.says('Refunded');
    expect((await approve('cho')).body.status).toBe('approved');
    expect(await resultOf(call, resultUrl)).toMatchObject({ result: 'Refunded' });
  });

  test('the requester resumes a run whose model failed after the write', async () => {
    const { call, suspend, model, refunds, toolgate } = await consoleApp({ adapter });
    const { workflowRunId, approvals } = await suspend();
    const resume = (user) => call(user, `runs/${workflowRunId}/resume`, {});
    expect((await resume('ann')).status).toBe(202);
    model.fails('bad-request').says('Refunded');
    await toolgate.approvals.approve(approvals[0].approvalId, { approver: bob });
    expect((await resume('ann')).body).toMatchObject({
      status: 'interrupted',
      failure: { effectsMade: true },
    });

    expect((await resume('admin')).status).toBe(404);
    expect(await resume('ann')).toMatchObject({ status: 200, body: { result: 'Refunded' } });
    expect(refunds).toHaveLength(1);
  });

  test('an operator lists and settles unknown outcomes, and nobody else can', async () => {
    const { call, suspend, model, refunds, toolgate } = await consoleApp({
      adapter,
      refund: {
        risk: 'LOW',
        approval: 'AUTO',
        execute: () => ToolResult.TransientFailure('Timed out'),
      },
    });
    const cancelled = (await suspend()).workflowRunId;
    await toolgate.runs.cancel(cancelled);
    const own = (await suspend({ user: 'admin' })).workflowRunId;
    const { workflowRunId } = await suspend({ input: { orderId: 'o2' } });

    const first = (await call('admin', 'unknown-outcomes?limit=1')).body;
    const second = (await call('admin', `unknown-outcomes?limit=1&cursor=${first.nextCursor}`))
      .body;
    expect([first.items, second.items]).toMatchObject([
      [{ workflowRunId }],
      [{ workflowRunId: cancelled }],
    ]);
    expect(second.nextCursor).toBeUndefined();
    for (const user of ['ann', 'customer', 'auditor', 'foreign', 'tenantless']) {
      expect((await call(user, 'unknown-outcomes?limit=1')).body).toEqual({ items: [] });
    }

    const error = { name: 'TransientFailure', message: 'Timed out' };
    expect(first.items[0].unknownOutcome).toMatchObject({ error, startedAt: expect.any(String) });
    const errorFor = async (user, id) =>
      (await call(user, `runs/${id}/content`)).body.content.unknownOutcome.error;
    expect(await errorFor('admin', workflowRunId)).toEqual(error);
    expect(await errorFor('admin', own)).toBeUndefined();
    expect((await call('auditor', `runs/${workflowRunId}`)).text).not.toContain('Timed out');

    const settle = (user, body, id = workflowRunId) =>
      call(user, `runs/${id}/settle`, { idempotencyKey: `${id}-0`, ...body });
    expect((await settle('customer', { happened: true })).status).toBe(403);
    expect((await settle('admin', { happened: true }, own)).status).toBe(403);
    expect((await settle('foreign', { happened: true })).status).toBe(404);
    expect((await settle('bob', { happened: 'false' })).status).toBe(400);
    expect((await settle('bob', { happened: false })).body).toMatchObject({
      statusCode: 409,
      message: expect.stringContaining('too early'),
    });

    model.says('Refunded');
    expect((await settle('bob', { happened: true, result: { refundId: 'r9' } })).body).toEqual({
      workflowRunId,
      status: 'ready',
    });
    expect(await resultOf(call, `runs/${workflowRunId}/result`)).toMatchObject({
      result: 'Refunded',
    });
    expect(model.lastResults[0].content).toContain('r9');
    expect(refunds).toHaveLength(3);
  });

  test('bad input is named, and decides nothing', async () => {
    const { call, suspend } = await consoleApp({ adapter });
    const approve = `approvals/${(await suspend()).approvals[0].approvalId}/approve`;
    for (const [path, body, named] of [
      [approve, { coment: 'typo' }, 'takes: comment'],
      [approve, { comment: 7 }, '`comment`'],
      [approve, { comment: 'x'.repeat(2001) }, '2000'],
      [approve, [], 'JSON object'],
      ['approvals?limit=many', undefined, '`limit`'],
      ['unknown-outcomes?limit=0', undefined, '`limit`'],
      ['approvals?cursor=a&cursor=b', undefined, '`cursor`'],
      ['runs?status=done', undefined, 'completed'],
      ['runs?tenantId=t2', undefined, 'unknown field'],
      ['evidence?tenantId=t2', undefined, 'unknown field'],
      ['evidence?from=yesterday', undefined, '`from`'],
    ]) {
      expect((await call('admin', path, body)).body).toMatchObject({
        statusCode: 400,
        message: expect.stringContaining(named),
      });
    }
    for (const path of ['approvals/nonsense', 'runs/nonsense', 'runs/%00/result']) {
      expect((await call('admin', path)).status).toBe(404);
    }
    expect((await call('bob', 'approvals')).body.items).toHaveLength(1);
  });
});

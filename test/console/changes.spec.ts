import { expect, test } from '@jest/globals';
import { PolicyDecision, ToolResult } from 'toolgate';
import { z } from 'zod';
import { ORDER, reaches, until } from '../support/desk.js';
import { checkLayout, pressByKeyboard } from './browser.js';
import { browserApp, describeConsole, go } from './browser-app.js';
import { consoleApp } from './console-app.js';

const inputType = z.object({
  orderId: z.string(),
  amount: z.int().positive(),
  notify: z.boolean().optional(),
  note: z.string().optional(),
});
const decide = ({ input }) =>
  input.amount > 100 ? PolicyDecision.Deny('No', 'too-much') : undefined;
const editableApp = ({ start = consoleApp, refund = {}, ...options } = {}) =>
  start({
    refund: { inputType, editable: ['amount', 'notify', 'note'], ...refund },
    toolgate: { rules: [{ tool: 'refund', decide }] },
    ...options,
  });

test.each(['Express', 'Fastify'])('on %s, the route takes changes', async (adapter) => {
  const { call, suspend, model, refunds, toolgate } = await editableApp({ adapter });
  const { approvals, workflowRunId } = await suspend();
  const { approvalId } = approvals[0];
  const approve = async (changes, user = 'bob') => {
    const { status, body } = await call(user, `approvals/${approvalId}/approve`, { changes });
    return [status, body.message ?? body];
  };
  expect(await approve('30')).toEqual([400, expect.stringContaining('must be of type object')]);
  expect(await approve({ orderId: 'o2' })).toEqual([400, expect.stringContaining('"orderId"')]);
  expect(await approve({ amount: -1 })).toEqual([400, expect.stringContaining('amount')]);
  expect(await approve({ amount: 101 })).toEqual([403, expect.stringContaining('too-much')]);
  expect((await approve({ amount: 30 }, 'ann'))[0]).toBe(403);

  model.says('Paid');
  expect(await approve({ amount: 30 })).toMatchObject([200, { changed: { approvalId } }]);
  expect((await approve({ amount: 20 }, 'cho'))[0]).toBe(409);
  await reaches(toolgate.runs, workflowRunId, 'completed');
  expect(refunds).toEqual([{ ...ORDER, amount: 30 }]);
});

test("a change passes the tool's guards as its requester's", async () => {
  const seen = [];
  const canActivate = (context) => {
    const { user } = context.switchToHttp().getRequest();
    return (seen.push(user.id), context.getInput().amount !== 13);
  };
  const { call, suspend } = await editableApp({ toolGuards: [{ canActivate }] });
  const path = `approvals/${(await suspend()).approvals[0].approvalId}/approve`;
  expect((await call('bob', path, { changes: { amount: 13 } })).text).toContain('guard-denied');
  expect(new Set(seen)).toEqual(new Set(['ann']));
});

test('a pending write answers 202, and says where its result will be', async () => {
  const execute = () => ToolResult.Pending({ timeoutMs: 60_000 });
  const { call, suspend, model, toolgate } = await consoleApp({
    refund: { risk: 'LOW', approval: 'AUTO', execute },
  });
  const { workflowRunId, challenge, resultUrl, ...rest } = await suspend();
  expect(rest).toEqual({
    statusCode: 202,
    error: 'RunPendingException',
    message: expect.stringContaining('Do not send it again'),
    effectsMade: true,
    outlook: 'continues',
  });
  const result = () => call(undefined, resultUrl, undefined, { 'toolgate-challenge': challenge });
  expect(await result()).toMatchObject({ status: 202, body: { status: 'pending' } });
  expect((await call('auditor', 'runs?status=pending')).body.items).toHaveLength(1);
  expect((await call('bob', 'unknown-outcomes')).body.items).toEqual([]);

  model.says('Paid');
  await toolgate.runs.complete(`${workflowRunId}-0`);
  await toolgate.runs.resume(workflowRunId);
  expect(await result()).toMatchObject({ status: 200, body: { result: 'Paid' } });
});

describeConsole('the console page', () => {
  test('an approver changes a call, which then waits for its result', async () => {
    const execute = () => ToolResult.Pending({ timeoutMs: 60_000 });
    const { open, suspend, refunds, toolgate } = await editableApp({
      start: browserApp,
      refund: { execute },
    });
    const { workflowRunId } = await suspend({ input: { ...ORDER, notify: true } });
    const page = await open('admin');
    const approve = page.getByRole('button', { name: 'Approve' });
    for (const [amount, why] of [
      ['1,000', 'Correct amount first'],
      ['101', 'too-much'],
      ['2.5', 'amount'],
    ]) {
      await page.getByLabel('amount').fill(amount);
      await approve.click();
      await page.getByRole('alert').getByText(why).waitFor();
      await page.locator('button.primary[aria-disabled=false]').waitFor();
    }
    await page.getByLabel('notify').selectOption('false');
    await page.getByLabel('note').fill('<b>Shipping</b> excluded');
    await page.getByText('with your changes').waitFor();
    await checkLayout(page, 'changing');
    expect(refunds).toEqual([]);

    await page.getByLabel('amount').fill('30');
    await page.getByLabel('Comment').fill('Only 30');
    await pressByKeyboard(approve);
    await page.getByRole('status').getByText('Approved').waitFor();
    expect(await page.getByRole('article').innerText()).toMatch(
      /Last changed by admin.*amount from 40 to 30.*Only 30/s,
    );
    await until(() => refunds[0]);
    expect(refunds).toEqual([
      { ...ORDER, amount: 30, notify: false, note: '<b>Shipping</b> excluded' },
    ]);

    await reaches(toolgate.runs, workflowRunId, 'pending');
    await go(page, `#/runs/${workflowRunId}`);
    await page.getByText('Awaiting a result').waitFor();
    expect(await page.getByLabel('Timeline').innerText()).toMatch(
      /Call changed.*by admin.*Write waits for its result/s,
    );
    await checkLayout(page, 'changed-run');
  });
});

import { describe, expect, test } from '@jest/globals';
import { PolicyDecision } from 'toolgate';
import { ORDER, until } from '../support/desk.js';
import { checkLayout, pressByKeyboard } from './browser.js';
import { browserApp, describeConsole, go } from './browser-app.js';
import { ADAPTERS, consoleApp } from './console-app.js';

const CONFIRM = { risk: 'LOW', approval: 'CONFIRM' };

describe.each(Object.keys(ADAPTERS))('a requester with no console permission, on %s', (adapter) => {
  test('sees what waits, and is the only one who can confirm it', async () => {
    const { call, suspend, model, refunds } = await consoleApp({ adapter, refund: CONFIRM });
    const { message, approvals, resultUrl, challenge } = await suspend();
    expect(message).toBe('The request waits for your confirmation.');
    const path = `approvals/${approvals[0].approvalId}`;
    const shown = { kind: 'confirmation', summary: 'Refund order o1', input: ORDER };
    expect((await call('ann', resultUrl)).body.approvals).toMatchObject([shown]);
    expect((await call('ann', 'approvals')).body.items).toMatchObject([shown]);
    expect((await call('ann', path)).body).toMatchObject(shown);
    expect((await call('bob', 'approvals')).body.items).toEqual([]);

    const refusals = await Promise.all([
      ...['bob', 'customer', 'foreign'].map((user) => call(user, `${path}/confirm`, {})),
      call('bob', `${path}/approve`, {}),
      call('bob', `${path}/withdraw`, {}),
      call(null, `${path}/confirm`, {}, { 'toolgate-challenge': challenge }),
      call('ann', `${path}/confirm`, {}, { 'sec-fetch-site': 'cross-site' }),
    ]);
    expect(refusals.map(({ status }) => status)).toEqual([403, 403, 404, 403, 403, 401, 403]);
    expect(refunds).toEqual([]);

    model.says('Refunded');
    expect((await call('ann', `${path}/confirm`, {})).body.status).toBe('confirmed');
    await until(async () => (await call('ann', resultUrl)).body.result === 'Refunded');
    expect(refunds).toEqual([ORDER]);
  });

  test('withdraws a call that waits for approval, and learns nothing that is for approvers', async () => {
    const decide = () => PolicyDecision.RequireApproval({ reason: 'Suspected fraud' });
    const { call, suspend, model, refunds } = await consoleApp({
      adapter,
      toolgate: { rules: [{ decide }] },
    });
    const { approvals, resultUrl } = await suspend();
    const path = `approvals/${approvals[0].approvalId}`;
    const waiting = await call('ann', resultUrl);
    expect(waiting.body.approvals).toEqual(approvals);
    expect((await call('ann', `${path}/confirm`, {})).body.reason).toBe('needs-approval');

    model.says('Left as it is');
    const withdrawn = await call('ann', `${path}/withdraw`, {});
    expect(withdrawn.body.status).toBe('withdrawn');
    expect(waiting.text + withdrawn.text).not.toContain('fraud');
    await until(async () => (await call('ann', resultUrl)).status === 200);
    expect([refunds, (await call('bob', `${path}/approve`, {})).status]).toEqual([[], 409]);
  });
});

test.each([
  [CONFIRM, { decision: 'REQUIRE_CONFIRMATION', repeats: 'ask', hasEffectKey: false }],
  [
    { approval: 'CONFIRM', repeats: 'allow' },
    { decision: 'REQUIRE_APPROVAL', repeats: 'allow' },
  ],
  [{ effectKey: ({ orderId }) => orderId }, { hasEffectKey: true }],
])('the catalogue describes %j', async (refund, described) => {
  const { call } = await consoleApp({ refund });
  expect((await call('auditor', 'catalogue')).body.tools).toMatchObject([described]);
});

describeConsole('a repeat in the console page', () => {
  test('its requester confirms it, its approver is warned, and it can still be withdrawn', async () => {
    const { open, suspend, model, refunds } = await browserApp();
    await suspend({ user: 'admin' });
    const { message, workflowRunId } = await suspend({ user: 'admin' });
    expect(message).toBe('The request repeats an earlier one, and waits for your confirmation.');

    const own = await open('admin');
    expect(await own.getByRole('article').innerText()).toMatch(/This is a repeat.*still waiting/);
    await checkLayout(own, 'confirmation');
    await pressByKeyboard(own.getByRole('button', { name: 'Confirm' }));
    expect(await own.getByRole('status').innerText()).toContain('Confirmed');

    await go(own, `#/runs/${workflowRunId}`);
    const withdraw = own.getByRole('button', { name: 'Withdraw' });
    await withdraw.waitFor();
    const approver = await open('bob');
    await approver.getByRole('article').nth(1).getByText('This is a repeat').waitFor();
    expect(await approver.getByText('This is a repeat').count()).toBe(1);
    await checkLayout(approver, 'repeat');

    model.says('Left as it is');
    await withdraw.click();
    const timeline = own.getByRole('region', { name: 'Timeline' });
    await timeline.getByText('Withdrawn by the requester').waitFor();
    expect(await timeline.innerText()).toMatch(
      /Call needs confirmation.*Confirmed by the requester/s,
    );
    await checkLayout(own, 'withdrawn');
    expect(refunds).toEqual([]);
  });
});

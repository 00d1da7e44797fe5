import { expect, test } from '@jest/globals';
import { always, PolicyDecision, ProviderException, ToolResult } from 'toolgate';
import { AUTO, bob, cho, ORDER, reaches } from '../support/desk.js';
import { browserApp, describeConsole, poll } from './browser-app.js';
import { checkLayout } from './browser.js';

const order = (orderId) => ({ input: { ...ORDER, orderId } });
const cardOf = (page, id) => page.getByRole('article', { name: `Refund order ${id}` });

describeConsole('what the console says', () => {
  test('a card says what became of its call, and why a request is back', async () => {
    let later = {};
    const { open, suspend, model, refunds } = await browserApp({
      toolgate: { rules: [{ decide: ({ input }) => later[input.orderId] }] },
    });
    for (const id of ['paid', 'denied', 'back']) await suspend(order(id));
    later = {
      denied: PolicyDecision.Deny('The account is frozen.', 'frozen'),
      back: PolicyDecision.RequireApproval({ quorum: 2 }),
    };
    model.says('Refunded');
    const page = await open('bob');
    for (const [id, title] of [
      ['paid', 'Approved and done'],
      ['denied', 'Approved, then denied'],
      ['back', 'Approved, then sent back'],
    ]) {
      await cardOf(page, id).getByRole('button', { name: 'Approve' }).click();
      await cardOf(page, id).getByRole('status').getByText(title).waitFor();
    }
    expect(await cardOf(page, 'denied').innerText()).toMatch(/account is frozen.*frozen/s);
    expect(refunds).toEqual([order('paid').input]);

    const again = cardOf(page, 'back').nth(1);
    expect(await again.innerText()).toMatch(/back after an earlier yes.*2 approvers, not 1/s);
    await again.getByRole('button', { name: 'Approve' }).click();
    await again.getByText('It waits for 1 more person').waitFor();
    expect(await page.getByRole('article').getByRole('button').count()).toBe(0);
    await checkLayout(page, 'outcomes');
  });

  test('cards that are decided elsewhere or expire close, and a half-written comment stays', async () => {
    const soon = PolicyDecision.RequireApproval({ timeoutMs: 6000 });
    const { open, suspend, toolgate } = await browserApp({
      toolgate: {
        rules: [{ decide: ({ input }) => (input.orderId === 'late' ? soon : undefined) }],
      },
    });
    const { approvalId } = (await suspend(order('taken'))).approvals[0];
    await suspend(order('open'));
    const page = await open('admin');
    await cardOf(page, 'taken').getByLabel('Comment').fill('I was about to');
    await cardOf(page, 'open').getByLabel('Comment').fill('Half writ');
    await suspend(order('late'));
    await poll(page);
    await cardOf(page, 'late').waitFor();

    const reason = 'No receipt 👩‍💻 ❤️ 🏴󠁧󠁢󠁳󠁣󠁴󠁿\nAsk\u202e again\u200d 😀\u{e0041}';
    await toolgate.approvals.reject(approvalId, { approver: cho, reason });
    const taken = cardOf(page, 'taken');
    await taken.getByRole('status').getByText('Rejected').waitFor();
    expect(await taken.locator('q').innerText()).toBe(
      'No receipt 👩‍💻 ❤️ 🏴󠁧󠁢󠁳󠁣󠁴󠁿\nAskU+202E againU+200D 😀U+E0041',
    );
    expect(await taken.innerText()).toMatch(/not sent:\s+I was about to/);
    await cardOf(page, 'late').getByRole('status').getByText('Expired').waitFor();
    expect(await page.getByRole('button', { name: 'Approve' }).count()).toBe(1);
    const comment = cardOf(page, 'open').getByLabel('Comment');
    expect(await comment.evaluate((field) => field === document.activeElement)).toBe(true);
    await checkLayout(page, 'closed-cards');

    await page.reload();
    expect(await comment.inputValue()).toBe('Half writ');
  });

  test('only those who may decide a call are offered that', async () => {
    const decide = ({ input }) =>
      input.amount > 50 ? PolicyDecision.RequireApproval({ permission: 'cfo' }) : undefined;
    const { open, suspend } = await browserApp({
      refund: {
        inputType: {
          type: 'object',
          properties: { amount: { type: 'number' }, orderId: { type: 'string' } },
        },
        editable: ['amount'],
      },
      toolgate: { rules: [{ decide }] },
    });
    const { workflowRunId } = await suspend();
    const auditor = await open('reader', `#/runs/${workflowRunId}`);
    await auditor.getByText('It waits for 1 person').waitFor();
    expect(await auditor.getByRole('article').getByRole('button').count()).toBe(0);

    const page = await open('bob');
    await page.getByLabel('amount').fill('60');
    await page.getByRole('button', { name: 'Approve' }).click();
    await page.getByText(/It waits for 1 person with cfo/).waitFor();
    expect(await page.getByRole('article').getByRole('button').count()).toBe(0);
  });

  test('an approval that escalates reaches more people, as Tools said it would', async () => {
    const { open, suspend, model } = await browserApp({
      refund: { escalate: { afterMs: 1000, to: 'director' }, remindAfterMs: [3_600_000] },
      toolgate: { recovery: { intervalMs: 200 } },
    });
    await suspend();
    model.says('Refunded');
    const permissions = ['director', 'toolgate.catalogue.read'];
    const page = await open({ id: 'dee', tenantId: 't1', permissions }, '#/tools');
    expect(await page.getByRole('article', { name: 'refund' }).innerText()).toMatch(
      /reminded.*after 1 hour.*waited 1 second, director counts as payment.refund:approve/s,
    );
    await page.getByRole('link', { name: 'Inbox' }).click();
    await page.getByText('People with director can now decide it too').waitFor();
    await page.getByRole('button', { name: 'Approve' }).click();
    await page.getByText('Approved and done').waitFor();
  });

  test('a write that was settled elsewhere can no longer be settled', async () => {
    const { open, suspend, toolgate } = await browserApp({
      refund: { ...AUTO, execute: () => ToolResult.TransientFailure('Timed out') },
    });
    await suspend();
    const [{ workflowRunId }] = (await toolgate.runs.list({ tenantId: 't1' })).items;
    const auditor = await open('reader', `#/runs/${workflowRunId}`);
    await auditor.getByRole('article', { name: 'Did refund take effect?' }).waitFor();
    expect(await auditor.getByRole('button', { name: 'It happened' }).count()).toBe(0);

    const page = await open('admin', '#/unknown-outcomes');
    const happened = page.getByRole('button', { name: 'It happened' });
    await happened.waitFor();
    const idempotencyKey = `${workflowRunId}-0`;
    await toolgate.runs.settle(workflowRunId, { idempotencyKey, happened: true, operator: bob });
    await poll(page);
    await happened.waitFor({ state: 'detached' });
    await page.getByRole('status').getByText('Settled').waitFor();
  });

  test('a failure is told in words, and an empty download is refused', async () => {
    const { open, call, model, toolgate } = await browserApp();
    model.replies(() => {
      throw new ProviderException('authentication');
    });
    await call('ann', '/ask', { text: 'Refund me' });
    const [{ workflowRunId }] = (await toolgate.runs.list({ tenantId: 't1' })).items;
    await reaches(toolgate.runs, workflowRunId, 'interrupted');
    const page = await open('admin', `#/runs/${workflowRunId}`);
    await page.getByText('The provider refused the credentials.').first().waitFor();
    expect(await page.getByRole('main').innerText()).not.toContain('Exception');

    const other = await open('foreign', '#/evidence');
    await other.getByLabel('Run id').first().fill(workflowRunId);
    await other.getByRole('button', { name: 'Download' }).first().click();
    await other.getByRole('alert').getByText('No run matches').waitFor();
  });

  test('Tools says what will happen, and how much of a limit the tenant has used', async () => {
    const amount = (input) => input.amount;
    const limits = [
      {
        name: 'daily',
        per: 'tenant',
        windowMs: 86_400_000,
        max: 100,
        amount,
        unit: 'euros',
        beyond: { quorum: 2 },
      },
    ];
    const rule = { name: 'Own orders', description: 'Denies other orders.', decide() {} };
    const { open, model, call } = await browserApp({
      refund: { ...AUTO, limits },
      toolgate: { rules: [rule] },
    });
    model.calls('refund', ORDER).says('Refunded');
    await call('ann', '/ask', { text: 'Refund me' });
    const page = await open('admin', '#/tools');
    await page.getByText('40 euros used').waitFor();
    expect(await page.getByRole('article', { name: 'refund' }).innerText()).toMatch(
      /Decided call by call.*runs with nobody asked.*Own orders\s+Denies other orders.*At most 100 euros per tenant in 1 day.*2 people with payment.refund:approve/s,
    );
    await (await open('foreign', '#/tools')).getByText(/^0 euros used/).waitFor();
    // The use of a limit is the amount of this refund, which is not for those who only read runs.
    expect((await call('auditor', 'limits')).status).toBe(403);
  });

  test('a pause shows in Tools and on an approved call, within its tenant', async () => {
    const { open, suspend, model, toolgate } = await browserApp({
      toolgate: { recovery: { intervalMs: 200 } },
    });
    await suspend();
    model.says('Refunded');
    const pause = { toolName: 'refund', by: bob, reason: 'Incident' };
    await toolgate.controls.pause(pause);
    const tools = await open('auditor', '#/tools');
    await tools.getByText('Paused since').waitFor();
    await checkLayout(tools, 'tools-paused');
    const other = await open('foreign', '#/tools');
    expect(await other.getByRole('article', { name: 'refund' }).innerText()).not.toContain(
      'Paused',
    );

    const page = await open('bob');
    await page.getByRole('button', { name: 'Approve' }).click();
    await page.getByText('A pause holds it').waitFor();
    await toolgate.controls.unpause(pause);
    await page.getByText('Approved and done').waitFor();
    await poll(tools);
    await tools.getByText('Paused since').waitFor({ state: 'detached' });
  });

  test('under a custom engine, Tools promises only what holds whatever the engine says', async () => {
    const cfo = PolicyDecision.RequireApproval({
      permission: 'cfo',
      quorum: 2,
      timeoutMs: 7_200_000,
    });
    const { open } = await browserApp({
      toolgate: { policy: () => PolicyDecision.Allow, rules: [{ decide: always(cfo) }] },
    });
    const page = await open('auditor', '#/tools');
    expect(await page.getByRole('article', { name: 'refund' }).innerText()).toMatch(
      /never unattended.*your policy engine, which can deny it.*2 people with cfo, within 2 hours.*rules\[0\]/s,
    );
    await checkLayout(page, 'tools-custom');
  });
});

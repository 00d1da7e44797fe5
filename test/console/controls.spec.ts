import { describe, expect, test } from '@jest/globals';
import type { Locator } from 'playwright-core';
import { defineListener, ToolResult } from 'toolgate';
import { barrier } from '../support/bank.js';
import { AUTO, bob, ORDER, reaches, until } from '../support/desk.js';
import { browserApp, describeConsole, go, poll } from './browser-app.js';
import { checkLayout } from './browser.js';
import { ADAPTERS, consoleApp, USERS } from './console-app.js';

const watcher = {
  id: 'watcher',
  tenantId: 't1',
  permissions: ['toolgate.attention.read', 'toolgate.runs.read'],
};
const root = { ...USERS.tenantless, id: 'root' };

/** Presses a button, gives a reason in its dialog, and confirms. */
async function confirm(within: Locator, name: string, reason = 'Looked into it') {
  await within.getByRole('button', { name, exact: true }).click();
  const dialog = within.page().getByRole('dialog');
  await dialog.getByLabel('Reason').fill(reason);
  await dialog.getByRole('button', { name, exact: true }).click();
  await dialog.waitFor({ state: 'detached' });
}

describe.each(Object.keys(ADAPTERS))('the routes that act, on %s', (adapter) => {
  test('are open only to those they are for, within their tenant', async () => {
    const { call, suspend, toolgate } = await consoleApp({ adapter });
    const { workflowRunId: run } = await suspend();
    const reason = 'Why not';
    const statuses = async (path, body?) => {
      const users = [null, 'ann', 'bob', 'auditor', 'foreign', 'tenantless'];
      return (await Promise.all(users.map((user) => call(user, path, body))))
        .map(({ status }) => status)
        .join(' ');
    };
    for (const action of ['cancel', 'continue'])
      expect(await statuses(`runs/${run}/${action}`, { reason })).toBe('401 403 403 403 404 404');
    const acknowledging = await statuses(`runs/${run}/acknowledge`, { reason, kind: 'stopped' });
    expect(acknowledging).toBe('401 403 403 403 404 404');
    expect(await statuses('deliveries/d/retry', {})).toBe('401 403 403 403 404 404');
    expect(await statuses('deliveries/d/discard', { reason })).toBe('401 403 403 403 404 404');
    expect(await statuses(`runs/${run}/attention`)).toBe('401 403 403 200 404 404');
    expect(await statuses('pauses')).toBe('401 403 403 403 200 200');
    expect(await statuses('pause', { reason, tenantId: 't1' })).toBe('401 403 403 403 403 200');
    expect((await call('admin', 'unpause', { reason })).body.reason).toBe('set-from-outside');
    expect((await call('foreign', 'pauses')).body).toEqual({ items: [], toolNames: ['refund'] });
    expect((await call('admin', 'pauses')).body.items).toMatchObject([{ byTenant: false }]);
    expect(await statuses('unpause', { reason, tenantId: 't1' })).toBe('401 403 403 403 403 200');

    expect((await call('admin', `runs/${run}/cancel`, {})).status).toBe(400);
    expect((await call('admin', `runs/${run}/cancel`, { reason: ' ' })).status).toBe(400);
    expect((await call('admin', `runs/${run}/continue`, { reason })).status).toBe(409);
    expect((await call('admin', 'pause', { reason, toolName: 'nope' })).status).toBe(404);
    expect((await toolgate.runs.get(run)).status).toBe('suspended');
  });

  test('a caller whose run waits for a pause is told where to fetch its result', async () => {
    const { call, model, toolgate } = await consoleApp({
      adapter,
      refund: { ...AUTO, execute: () => toolgate.controls.pause({ by: root, reason: 'Now' }) },
    });
    model.calls('refund', ORDER).calls('refund', { orderId: 'o2' });
    const { status, body } = await call('ann', '/ask', { text: 'Refund both' });
    expect([status, body.error]).toEqual([202, 'RunPausedException']);
    expect(await call('ann', body.resultUrl)).toMatchObject({
      status: 202,
      body: { status: 'paused' },
    });
  });
});

describeConsole('acting in the console', () => {
  test('one list holds every kind, and each leaves when it is dealt with', async () => {
    const late = barrier();
    let [ending, isHeard] = [(): unknown => 'paid', false];
    const handle = () => (isHeard ? undefined : Promise.reject(new TypeError('Down')));
    const { open, call, suspend, model, toolgate } = await browserApp({
      refund: { ...AUTO, timeoutMs: 1500, execute: () => ending() },
      toolgate: {
        settleGraceMs: 0,
        leaseMs: 3000,
        listeners: [defineListener({ name: 'pager', events: ['outcome.conflict'], handle })],
        delivery: { intervalMs: 20, initialDelayMs: 1, maxAttempts: 2 },
      },
    });
    const { runs, attention } = toolgate;
    const inDoubt = async (orderId, then) => {
      ending = then;
      const { workflowRunId } = await suspend({ input: { orderId } });
      return { id: workflowRunId, idempotencyKey: `${workflowRunId}-0` };
    };
    const timedOut = () => ToolResult.TransientFailure('Timed out');

    // Settled through the API, and nothing here recovers runs.
    const heldUp = await inDoubt('held', timedOut);
    await runs.settle(heldUp.id, { ...heldUp, operator: bob, happened: true });
    const conflict = await inDoubt('late', late.wait);
    await until(async () => {
      const body = { idempotencyKey: conflict.idempotencyKey, happened: false };
      model.reset();
      model.says('It failed');
      return (await call('bob', `runs/${conflict.id}/settle`, body)).status === 200;
    });
    await reaches(runs, conflict.id, 'completed');
    late.open();
    const unknown = await inDoubt('lost', timedOut);
    ending = () => 'paid';
    model.calls('refund', { orderId: 'half' }).fails('bad-request');
    const stopped = (await call('ann', '/ask', { text: 'Refund me' })).body.workflowRunId;
    await until(async () => (await attention.list({ tenantId: 't1' })).items.length === 5, 30_000);

    expect((await call('foreign', 'attention')).body.items).toEqual([]);
    expect((await call('bob', 'attention')).body.items).toMatchObject([
      { kind: 'unknown-outcome' },
    ]);
    const watching = await open(watcher, '#/attention');
    await until(async () => (await watching.getByRole('article').count()) === 5);
    expect(await watching.getByRole('main').getByRole('button').count()).toBe(0);
    expect((await call(watcher, 'attention')).text).not.toMatch(/lost|Timed out/);

    const page = await open('admin', `#/runs/${conflict.id}`);
    const banner = page.getByRole('alert', { name: 'Conflict' });
    expect(await banner.innerText()).toMatch(/refund did happen[^]*bob had said that it did not/);
    await checkLayout(page, 'run-conflict');

    await go(page, '#/attention');
    const card = (name) => page.getByRole('article', { name });
    await card('has not reached pager').waitFor();
    await checkLayout(page, 'attention');
    await page.getByRole('link', { name: 'Held up' }).click();
    await card('has not reached pager').waitFor({ state: 'detached' });
    await page.goBack();

    await confirm(card('contradicts'), 'Acknowledge');
    await card('contradicts').getByText('Acknowledged').waitFor();
    isHeard = true;
    await card('has not reached').getByRole('button', { name: 'Send again' }).click();
    await card('has not reached').getByText('Sent again').waitFor();
    await confirm(card('No process takes'), 'Cancel run');
    await card('No process takes').getByText('Cancelled').waitFor();
    // It had written, and nobody had yet seen it stop.
    await until(async () => (await card('Stopped after refund').count()) === 2);
    await attention.acknowledge(heldUp.id, { kind: 'stopped', by: bob, reason: 'Seen' });
    await poll(page);
    await page.getByText('Dealt with').waitFor();

    model.otherwise(() => 'Done');
    await confirm(card('Stopped after refund').first(), 'Continue run');
    await reaches(runs, stopped, 'completed');
    await card('take effect').getByRole('button', { name: 'It did not happen' }).click();
    const dialog = page.getByRole('dialog');
    await dialog.getByRole('button', { name: 'It did not happen' }).click();
    await dialog.getByText('Give a reason first.').waitFor();
    await checkLayout(page, 'settle');
    await dialog.getByRole('button', { name: 'Go back' }).click();
    expect((await runs.get(unknown.id)).status).toBe('unknown');
    await confirm(card('take effect'), 'It did not happen', 'Not in the bank’s list');
    await reaches(runs, unknown.id, 'completed');
    expect((await attention.list({ tenantId: 't1' })).items).toEqual([]);

    await go(page, `#/runs/${unknown.id}`);
    await page.getByText('Not in the bank’s list').waitFor();
    expect((await call(watcher, `runs/${unknown.id}`)).text).not.toContain('bank');
  }, 90_000);

  test('an approved call waits for a pause, and is made when that is lifted', async () => {
    const { open, suspend, model, refunds, toolgate } = await browserApp({
      toolgate: { recovery: { intervalMs: 50 } },
    });
    const { workflowRunId: id } = await suspend();
    const page = await open('admin', '#/pauses');
    await page.getByText('Nothing is paused').waitFor();
    await page.getByLabel('Tool').selectOption('refund');
    await confirm(page.getByLabel('New pause'), 'Pause', 'The provider pays twice 💸');
    const pause = page.getByRole('article', { name: 'refund for tenant t1' });
    await pause.getByText('The provider pays twice 💸').waitFor();
    await (await open('foreign', '#/pauses')).getByText('Nothing is paused').waitFor();

    const watching = await open(watcher, `#/runs/${id}`);
    await watching.getByText('an approver with payment.refund:approve').waitFor();
    expect(await watching.getByLabel('Actions').locator('a, button').count()).toBe(0);
    expect(await watching.getByRole('link', { name: 'Pauses' }).count()).toBe(0);
    await go(page, `#/runs/${id}`);
    await page.getByRole('link', { name: 'Go to the approval' }).waitFor();
    await checkLayout(page, 'run-waiting');
    await page.getByRole('link', { name: 'Go to the approval' }).click();
    await page.getByLabel('Actions').waitFor({ state: 'detached' });
    await page.getByRole('button', { name: 'Approve' }).click();
    await page.getByText('A pause holds it').waitFor();

    const platform = await open(root, '#/pauses');
    await confirm(platform.getByLabel('New pause'), 'Pause', 'Tenant t2 was breached');
    await checkLayout(platform, 'pauses-platform');
    await go(page, `#/runs/${id}`);
    await page.getByRole('link', { name: 'See the pauses' }).click();
    await page.getByText('Set from outside your tenant').waitFor();
    expect(await page.getByRole('main').innerText()).not.toContain('breached');
    await checkLayout(page, 'pauses');
    await confirm(pause, 'Unpause');
    expect(refunds).toEqual([]);

    model.says('Refunded');
    await confirm(platform.getByRole('article', { name: 'All writes for everyone' }), 'Unpause');
    await reaches(toolgate.runs, id, 'completed');
    expect(refunds).toEqual([ORDER]);
  }, 90_000);

  test('a running run is cancelled from its page, and makes no further write', async () => {
    const gate = barrier();
    const { open, call, model, refunds, toolgate } = await browserApp({
      refund: { ...AUTO, execute: gate.wait },
    });
    model.calls('refund', ORDER).calls('refund', { orderId: 'o2' });
    const answer = call('ann', '/ask', { text: 'Refund both' });
    await until(() => gate.waiting);
    const [{ workflowRunId: id }] = (await toolgate.runs.list({ tenantId: 't1' })).items;
    const page = await open('admin', `#/runs/${id}`);
    await confirm(page.getByLabel('Actions'), 'Cancel run', 'Wrong customer');
    gate.open();

    expect([(await answer).body.reason, refunds]).toEqual(['cancelled', [ORDER]]);
    await page.getByLabel('Timeline').getByText('Wrong customer').waitFor();
    await poll(page);
    await confirm(page.getByLabel('Actions'), 'Acknowledge');
    await page.getByLabel('Actions').waitFor({ state: 'detached' });
  }, 60_000);
});

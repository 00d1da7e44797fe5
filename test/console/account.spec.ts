import { expect, jest, test } from '@jest/globals';
import { postgresStore } from 'toolgate/postgres';
import { bob, desk, SECRET } from '../support/desk.js';
import { browserApp, describeConsole, go } from './browser-app.js';
import { checkLayout } from './browser.js';

jest.setTimeout(120_000);

const usage = { inputTokens: 41_200, outputTokens: 3700 };
const models = { m: { model: 'm', prices: { input: 2, output: 10 } } };

async function confirm(page, label, reason = 'Ticket 7') {
  const dialog = page.getByRole('dialog');
  await dialog.getByLabel('Reason').fill(reason);
  await dialog.getByRole('button', { name: label }).click();
}

describeConsole('accounting in the console', () => {
  test("usage is charted and listed for the viewer's tenant, and never shown as free", async () => {
    const { open, call, model, suspend, toolgate } = await browserApp({
      toolgate: { models },
    });
    const reply = (user, more) => {
      model.replies({ text: 'ok', usage, ...more });
      return call(user, '/ask', { text: 'Hello' });
    };
    const { store } = await toolgate.runtime.start();
    const daysAgo = (days) =>
      jest.spyOn(store, 'now').mockImplementation(() => Date.now() - days * 86_400_000);
    const empty = await open('admin', '#/usage');
    await empty.getByText('Nothing was used').waitFor();

    daysAgo(12);
    await reply('ann', { usage: {} });
    daysAgo(3);
    await reply('ann');
    await reply('customer');
    daysAgo(0);
    const { approvals } = await suspend();
    await toolgate.approvals.reject(approvals[0].approvalId, { approver: bob, reason: 'No' });
    await reply('bob', { calls: [{ name: 'refund', input: {} }] });
    await reply('foreign');

    const page = await open('admin', '#/usage');
    const chart = (title) => page.getByRole('figure', { name: new RegExp(`^${title}`) });
    await page.getByText(/The cost leaves out 1 request that reported no tokens/).waitFor();
    expect(await chart('Cost').locator('strong').innerText()).toMatch(/^over 0\.\d\d$/);
    expect(await chart('Cost').locator('.partial').count()).toBe(1);
    expect(await chart('Denials').locator('strong').innerText()).toBe('1');
    expect(await chart('Mean time').locator('strong').innerText()).toMatch(/^[\d.]+ (ms|sec)/);
    await page.getByRole('img', { name: /^Calls by day. Highest: \d on/ }).waitFor();
    const cells = (name) => page.getByRole('row', { name }).getByRole('cell').allInnerTexts();
    expect((await cells(/^Total/))[1]).toBe('5');
    expect((await cells(/Unknown/))[0]).toBe('Unknown');
    await checkLayout(page, 'usage');

    await page.getByLabel('Period').selectOption('7');
    await page.getByLabel('Sum by').selectOption('principal');
    await page.getByRole('rowheader', { name: 'customer' }).waitFor();
    expect(await cells(/^customer/)).toEqual(['0.12', '1', '0', '0', '–', '41,200', '3,700']);
    expect(await page.getByText('The cost leaves out').count()).toBe(0);
    await page.goBack();
    await page.getByRole('region', { name: 'Usage by day' }).waitFor();

    const other = await open('foreign', '#/usage');
    await other.getByRole('row', { name: /^Total 0.12 1 0 0/ }).waitFor();
    expect((await call('foreign', 'usage?by=day&tenantId=t1')).status).toBe(400);
    const closed = await open('auditor', '#/usage');
    await closed.getByText('This needs the permission toolgate.usage.read.').waitFor();
    expect(await closed.getByRole('link', { name: /Usage|Erasure|System/ }).count()).toBe(0);
  });

  test('a person and then a whole tenant are erased, after a second yes', async () => {
    const { open, call, model, suspend, toolgate } = await browserApp();
    model.otherwise(() => 'ok');
    for (const user of ['ann', 'customer', 'foreign']) await call(user, '/ask', { text: 'Hello' });
    const { workflowRunId } = await suspend();
    const kept = async (tenantId) => {
      const { items } = await toolgate.runs.list({ tenantId, status: 'completed' });
      const runs = await Promise.all(items.map((run) => toolgate.runs.get(run.workflowRunId)));
      return runs.flatMap(({ result, principalId }) => (result ? principalId : []));
    };
    const person = { principalId: 'ann', reason: 'Asked' };
    expect((await call('auditor', 'erasures/principal', person)).status).toBe(403);
    const tenant = { tenantId: 't1', reason: 'Left' };
    for (const user of ['foreign', 'tenantless'])
      expect((await call(user, 'erasures/tenant', tenant)).status).toBe(400);

    const page = await open('admin', '#/erasure');
    await page.getByLabel('Their id').fill('ann');
    await page.getByRole('button', { name: 'Erase data' }).click();
    await confirm(page, 'Erase data');
    await page.getByText('Erased 1 run.').waitFor();
    await page.getByRole('link', { name: workflowRunId }).waitFor();
    expect(await kept('t1')).toEqual(['customer']);
    await checkLayout(page, 'erasure');

    await page.getByRole('button', { name: 'Erase all' }).click();
    await confirm(page, 'Erase all');
    await page.getByText('That is not the id of your tenant.').waitFor();
    await checkLayout(page, 'erasure-question');
    await page.getByLabel("Type the tenant's id").fill('t1');
    await confirm(page, 'Erase all');
    await page.getByRole('region', { name: 'Everyone' }).getByText('Erased 1 run.').waitFor();
    expect([await kept('t1'), await kept('t2')]).toEqual([[], ['ann']]);

    await go(page, '#/runs');
    await page
      .getByRole('link', { name: /toolgate:upkeep/ })
      .first()
      .click();
    await page.getByText('Data erased').waitFor();
    expect(await page.getByText('the whole tenant').count()).toBe(2);
    await checkLayout(page, 'erasure-run');
  });

  test('an operator with no tenant sees health, and finishes a rotation', async () => {
    const next = 'the-next-secret-of-32-characters!';
    const first = await browserApp();
    const { approvals } = await first.suspend();
    const store = () => postgresStore({ connectionString: first.connectionString });
    const { open, call } = await browserApp({
      toolgate: { store: store(), secret: [next, SECRET] },
    });
    const revoke = (user) => call(user, 'system/revoke-old-secrets', { reason: 'Leaked' });
    for (const user of ['admin', 'auditor'])
      expect([(await call(user, 'system')).status, (await revoke(user)).status]).toEqual([
        403, 403,
      ]);
    expect((await call('admin', 'viewer')).body.areas).not.toContain('system');
    expect(
      (await first.call('tenantless', 'system/revoke-old-secrets', { reason: 'x' })).status,
    ).toBe(400);

    const page = await open('tenantless', '#/system');
    await page.getByText('the store still believes 1 earlier secret').waitFor();
    await checkLayout(page, 'system');
    await page.getByRole('button', { name: 'Revoke old secrets' }).click();
    await confirm(page, 'Revoke old secrets');
    await page.getByText('BEGIN PUBLIC KEY').waitFor();
    await page.getByText('No earlier secret is believed.').waitFor();
    await checkLayout(page, 'system-revoked');

    await expect(desk({ store: store() })).rejects.toThrow(/revoked/);
    expect((await call('bob', `approvals/${approvals[0].approvalId}`)).body.status).toBe('pending');
    const stale = await first.open('tenantless', '#/system');
    await stale.getByText('Its secret has been revoked.').waitFor();
  });
});

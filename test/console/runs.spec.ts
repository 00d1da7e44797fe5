import { expect, test } from '@jest/globals';
import { UsePipes } from '@nestjs/common';
import { Exclude } from 'class-transformer';
import { PolicyDecision } from 'toolgate';
import { postgresStore } from 'toolgate/postgres';
import { barrier } from '../support/bank.js';
import { ann, bob, desk, failure, ORDER, until } from '../support/desk.js';
import { browserApp, describeConsole, go, poll } from './browser-app.js';
import { checkLayout } from './browser.js';
import { consoleApp, USERS } from './console-app.js';

const AT_ONCE = { risk: 'LOW', approval: 'AUTO' };
const rules = [
  {
    tool: 'refund',
    decide({ input: { amount } }) {
      if (amount > 1000) return PolicyDecision.Deny('No refund may pass 1,000.', 'too-large');
      if (amount > 100) return PolicyDecision.RequireApproval({ reason: 'It is over 100.' });
    },
  },
];
const newest = async ({ runs }) => (await runs.list({ tenantId: 't1' })).items[0].workflowRunId;

test('content needs its own permission, and what a pipe loaded stays hidden', async () => {
  class Order {
    amount = 5000;
    @Exclude() cardNumber = 'HIDDEN';
  }
  const { call, suspend, toolgate } = await consoleApp({
    refund: AT_ONCE,
    toolgate: { rules },
    toolDecorators: [UsePipes({ transform: () => new Order() })],
  });
  await suspend();
  const id = await newest(toolgate);
  const statuses = [];
  for (const user of [undefined, 'ann', 'auditor', 'foreign', 'tenantless'])
    statuses.push((await call(user, `runs/${id}/content`)).status);
  expect(statuses).toEqual([401, 403, 403, 404, 404]);
  const outline = await call('auditor', `runs/${id}`);
  expect(outline.body).toMatchObject({ calls: [{ outcome: 'denied' }], views: [] });
  expect(outline.text).not.toMatch(/Refund me|orderId|may pass/);

  const { body, text } = await call('admin', `runs/${id}/content`);
  expect(body.calls).toMatchObject([{ arguments: ORDER, input: { amount: 5000 } }]);
  expect(text).not.toContain('HIDDEN');
  for (const query of ['tenantId=t2', 'from=yesterday', 'toolName=%00', 'cursor=x'])
    expect((await call('auditor', `runs?${query}`)).status).toBe(400);
});

describeConsole('finding and explaining a run', () => {
  test("an operator finds a customer's refund, reads its story, and comes back", async () => {
    const { open, call, suspend, model, toolgate } = await browserApp({
      refund: { ...AT_ONCE, editable: ['amount'] },
      toolgate: { rules },
    });
    model.calls('refund', ORDER).says('I have refunded 40.');
    await call('customer', '/ask', {
      text: 'My <b>mug</b> came broken.\nCan I have my money back? 🙏',
    });
    await suspend({ input: { orderId: 'o2', amount: 5000 } });
    const large = await suspend({ user: 'customer', input: { orderId: 'o3', amount: 400 } });
    const decision = {
      approver: bob,
      changes: { amount: 250 },
      comment: 'Shipping is not refunded.',
    };
    await toolgate.approvals.approve(large.approvals[0].approvalId, decision);
    model.says('I have refunded 250.').says('Hello!');
    await toolgate.runs.resume(large.workflowRunId);
    await call('customer', '/ask', { text: 'Hello' });
    await suspend({ input: { orderId: 'o4', amount: 300 } });
    await suspend({
      user: { ...USERS.customer, tenantId: 't2' },
      input: { ...ORDER, amount: 300 },
    });

    const page = await open('admin', '#/runs');
    const rows = page.locator('tbody tr');
    const shows = (count) => until(async () => (await rows.count()) === count);
    await shows(5);
    expect(await page.locator('.called').allInnerTexts()).toEqual([
      'refund awaiting a person',
      'No tools',
      'refund',
      'refund denied',
      'refund',
    ]);
    expect(await rows.first().innerText()).toContain(String(new Date().getFullYear()));
    await checkLayout(page, 'search-all');

    await page.getByLabel('Requester').fill(' customer ');
    await page.keyboard.press('Enter');
    await shows(3);
    await page.getByLabel('Tool').fill('refund');
    await page.getByLabel('First day').fill('2020-01-01');
    await page.getByRole('button', { name: 'Search' }).click();
    await shows(2);
    expect(page.url()).toMatch(/#\/runs\?requester=customer&tool=refund&from=2020-01-01$/);

    await rows.last().getByRole('link').click();
    const exchange = page.getByRole('region', { name: 'Request and answer' });
    expect(await exchange.innerText()).toMatch(
      /<b>mug<\/b> came broken\.\nCan I .* 🙏[^]*I have refunded 40/,
    );
    const refund = page.getByRole('region', { name: 'Call 1: refund' });
    expect(await refund.innerText()).toMatch(/amount\s+40[^]*refundId\s+r1[^]*Call allowed/);
    await page.goBack();
    await rows.first().getByRole('link').click();
    expect(await refund.innerText()).toMatch(
      /It is over 100[^]*Call changed\s+by bob\s+amount: 400 → 250[^]*Approved\s+by bob\s+Shipping is not/,
    );
    expect(await page.getByRole('region', { name: 'Views' }).innerText()).toContain('admin');
    await checkLayout(page, 'story');

    await page.goBack();
    await page.goBack();
    await shows(3);
    expect(await page.getByLabel('Tool').inputValue()).toBe('');
    await page.getByLabel('Last day').fill('2020-01-01');
    await page.getByRole('button', { name: 'Search' }).click();
    await page.getByText('No run matches').waitFor();
    await checkLayout(page, 'search-none');
    await page.getByRole('link', { name: 'Clear' }).click();
    await page.getByLabel('Id', { exact: true }).fill(large.approvals[0].approvalId);
    await page.keyboard.press('Enter');
    await shows(1);

    await go(page, '#/runs?status=failed&operation=Assistant.resolve');
    await page.getByText('refund denied').waitFor();
    await rows.getByRole('link').click();
    await refund.getByText('No refund may pass 1,000.').waitFor();
    expect(await page.getByRole('region', { name: 'Overview' }).innerText()).toMatch(
      /Call of refund denied\..*No write was made/,
    );
    expect(await page.locator('main').innerText()).not.toContain('Exception');
    await checkLayout(page, 'story-denied');

    const foreign = await open('foreign', '#/runs?requester=customer');
    await until(async () => (await foreign.locator('tbody tr').count()) === 1);
    await go(foreign, `#/runs/${large.workflowRunId}`);
    await foreign.getByRole('alert').getByText('no such run').waitFor();
  }, 120_000);

  test('a run that this server cannot continue is marked, however long its names are', async () => {
    const { open, connectionString } = await browserApp();
    const elsewhere = await desk({
      store: postgresStore({ connectionString }),
      operation: { name: 'ReturnsAndComplaintsAssistant.resolveTicket', formerNames: [] },
    });
    elsewhere.model
      .calls('lookup', {})
      .calls('lookup', { orderId: 'o1' })
      .calls('made_up', {})
      .calls('refund', ORDER);
    await failure(
      elsewhere.ask({}, { ...ann, id: 'anna-maria.van-der-berg@customers.example.com' }),
    );
    const page = await open('admin', '#/runs');
    await page.getByText('Held up').waitFor();
    expect(await page.locator('.called li').allInnerTexts()).toEqual([
      'lookup ×2',
      'unknown tool denied',
      'refund awaiting a person',
    ]);
    await checkLayout(page, 'search-held-up');
    await page.getByRole('table').getByRole('link').click();
    await page.getByText('does not have the run’s operation').waitFor();
    await page
      .getByRole('region', { name: 'Call 3: made_up' })
      .getByText('not available')
      .waitFor();
    await checkLayout(page, 'story-held-up');
    await elsewhere.toolgate.close();
  }, 120_000);

  test('a running run is followed with one record, and an erased one says what is gone', async () => {
    const paying = barrier();
    const { open, call, model, toolgate, refunds } = await browserApp({
      refund: { ...AT_ONCE, execute: paying.wait },
    });
    model.calls('refund', ORDER).says('Refunded');
    const asking = call('ann', '/ask', { text: 'Refund me' });
    await until(() => paying.waiting);
    const id = await newest(toolgate);
    const page = await open('admin', `#/runs/${id}`);
    await page.getByText('Not finished').waitFor();
    await Promise.all([page.waitForResponse(/content$/), poll(page)]);
    paying.open();
    expect([(await asking).text, refunds.length]).toEqual(['Refunded', 1]);
    await page.getByRole('region', { name: 'Request and answer' }).getByText('Refunded').waitFor();

    const auditor = await open('auditor', `#/runs/${id}`);
    await auditor.getByText('toolgate.content.reveal').waitFor();
    expect(await auditor.locator('main').innerText()).not.toMatch(/Refund me|orderId/);
    await checkLayout(auditor, 'story-closed');
    expect((await toolgate.runs.story(id)).views).toMatchObject([{ viewerId: 'admin' }]);

    await toolgate.runs.erase(ann);
    await page.reload();
    await page.getByText('pruned after the retention period, or erased').waitFor();
    expect(await page.getByRole('region', { name: 'Call 1: refund' }).innerText()).toContain(
      'Done',
    );
    await checkLayout(page, 'story-erased');
  }, 120_000);
});

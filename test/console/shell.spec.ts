import { expect, test } from '@jest/globals';
import { bob, until } from '../support/desk.js';
import { browserApp, describeConsole, poll } from './browser-app.js';
import { checkLayout } from './browser.js';
import { USERS } from './console-app.js';

const order = (n) => ({ input: { orderId: `o${n}` } });

async function enterToken(page, token) {
  await page.getByLabel('Access token').fill(token);
  await page.keyboard.press('Enter');
}

describeConsole("the console's shell", () => {
  test('long lists stay live, and Back returns to the same place', async () => {
    const { open, suspend, toolgate } = await browserApp();
    const waiting = [];
    for (let n = 0; n < 53; n++) waiting.push(await suspend(order(n)));
    await suspend({ user: 'foreign', ...order('-foreign') });
    const page = await open('admin');
    const cards = page.getByRole('article');
    await cards.nth(49).waitFor();
    await page.getByRole('button', { name: 'Show more' }).click();
    await cards.nth(52).waitFor();

    await suspend(order(53));
    await page.getByRole('article', { name: 'Refund order o53' }).waitFor();
    expect(await cards.count()).toBe(54);

    const link = cards.nth(51).getByRole('link', { name: 'resolve' });
    await link.scrollIntoViewIfNeeded();
    const top = await page.evaluate(() => scrollY);
    await link.click();
    await page.getByText(waiting[51].workflowRunId).first().waitFor();
    await page.goBack();
    await cards.nth(53).waitFor();
    await until(async () => (await page.evaluate(() => scrollY)) === top);

    await page.getByRole('link', { name: 'Runs' }).click();
    await page.getByLabel('Status').selectOption('suspended');
    await page.getByRole('link', { name: 'Next page' }).click();
    const rows = page.locator('tbody tr');
    await until(async () => (await rows.count()) === 4);
    await page.getByRole('link', { name: 'Tools' }).click();
    await page.goBack();
    await until(async () => (await rows.count()) === 4);
    expect(await page.getByLabel('Status').inputValue()).toBe('suspended');
    await toolgate.approvals.reject(waiting[0].approvals[0].approvalId, { approver: bob });
    await poll(page);
    await until(async () => (await rows.count()) === 3);
  }, 90_000);

  test('on a phone, every view is within reach and fits', async () => {
    const { open } = await browserApp();
    const page = await open('tenantless');
    const navigation = page.getByRole('navigation');
    const links = navigation.getByRole('link');
    await links.first().waitFor();
    const labels = await links.allInnerTexts();
    expect(labels.length).toBeGreaterThanOrEqual(8);
    await page.setViewportSize({ width: 320, height: 568 });
    expect(await links.count()).toBe(4);

    for (const name of labels.slice(4)) {
      await navigation.getByRole('button', { name: 'More' }).click();
      await navigation.getByRole('link', { name }).click();
      await page.getByRole('heading', { level: 1, name }).waitFor();
      await page.getByRole('status', { name: 'Loading' }).first().waitFor({ state: 'detached' });
      expect([name, await page.evaluate(() => document.documentElement.scrollWidth)]).toEqual([
        name,
        320,
      ]);
    }
    await navigation.getByRole('button', { name: 'More' }).click();
    await checkLayout(page, 'navigation');
  });

  test("a guard's 403 for an expired token leads to sign-in, and then back to the link", async () => {
    const { open, suspend, tokenFor, expireTokens } = await browserApp({
      console: { auth: 'bearer' },
    });
    const { approvalId } = (await suspend()).approvals[0];
    const page = await open(undefined, `#/approvals/${approvalId}`);
    await enterToken(page, await tokenFor('bob'));
    await page.getByRole('article').waitFor();

    expireTokens();
    await poll(page);
    await page.getByRole('alert').getByText('Your token has expired').waitFor();
    await enterToken(page, await tokenFor('bob'));
    await page.getByText(approvalId).waitFor();
    await page.getByRole('button', { name: 'Approve' }).waitFor();
  });

  test('a viewer who lacks one permission is told so, and stays signed in', async () => {
    const { open, tokenFor, url } = await browserApp();
    const page = await open('admin');
    const runs = page.getByRole('link', { name: 'Runs' });
    await runs.waitFor();
    const permissions = USERS.admin.permissions.filter((each) => each !== 'toolgate.runs.read');
    const value = await tokenFor({ ...USERS.admin, permissions });
    await page.context().addCookies([{ name: 'token', value, url }]);
    await runs.click();
    await page.getByRole('alert').getByText('needs the permission toolgate.runs.read').waitFor();
    await runs.waitFor({ state: 'detached' });
    await page.getByRole('link', { name: 'Tools' }).click();
    await page.getByRole('article', { name: 'refund' }).waitFor();
  });

  test("a link to an approval survives a sign-in on the application's own page", async () => {
    let token;
    const { open, suspend, tokenFor } = await browserApp({
      console: { signInUrl: '/login?next="console"' },
      configure: (app) =>
        app.use('/login', (_, response) => response.cookie('token', token).redirect('/toolgate')),
    });
    token = await tokenFor('bob');
    const { approvalId } = (await suspend()).approvals[0];
    const page = await open(undefined, `#/approvals/${approvalId}`);
    const signIn = page.getByRole('button', { name: 'Sign in' });
    await signIn.waitFor();
    expect(await page.getByRole('alert').count()).toBe(0);
    await checkLayout(page, 'sign-in-link');
    await signIn.click();
    await page.getByText(approvalId).waitFor();
    await page.getByRole('button', { name: 'Approve' }).waitFor();
  });
});

import { expect, test } from '@jest/globals';
import { ToolResult } from 'toolgate';
import { bob, until } from '../support/desk.js';
import { checkLayout, describeInBrowser, openPage, pressByKeyboard } from './browser.js';
import { consoleApp } from './console-app.js';

const as = (value) => ({ name: 'user', value });

describeInBrowser('the console page', () => {
  test('text stays text, and hidden characters are shown', async () => {
    const { url, suspend, model } = await consoleApp({
      adapter: 'Fastify',
      configure: (app) => app.setGlobalPrefix('v2'),
    });
    const markup = '<img src=x onerror=alert(1)></script>';
    const input = {
      orderId: `${markup} \u202e0001`,
      'amount\u200b': 9000,
      'amount ': '40',
      amount: 40,
      payee: { name: 'ACME\u00a0Ltd\u3164', tags: ['a\u{e0041}\ufe0f', null, []] },
      note: `two\nlines ${'x'.repeat(200)}`,
    };
    await suspend({ input, path: '/v2/ask' });
    const page = await openPage(`${url}/v2/toolgate`, as('bob'));
    const card = page.getByRole('article');

    expect(await card.getByRole('heading').innerText()).toBe(`Refund order ${markup} U+202E0001`);
    expect((await card.locator('figure mark').allInnerTexts()).sort()).toEqual([
      'U+00A0',
      'U+200B',
      'U+202E',
      'U+3164',
      'U+E0041 U+FE0F',
      '\\n',
    ]);
    const text = await card.innerText();
    expect(text).not.toMatch(/[\u202e\u200b\u00a0\u3164]/);
    expect(text).toContain('contains hidden characters');
    expect(text).toContain('permissions date from the request');
    expect(await page.locator('img').count()).toBe(0);
    expect(await page.getByRole('navigation').getByRole('link').count()).toBe(2);
    await checkLayout(page, 'hostile');

    model.says('Sorry');
    await card.getByLabel('Comment').fill(markup);
    await pressByKeyboard(card.getByRole('button', { name: 'Reject' }));
    expect(await card.locator('q').innerText()).toBe(markup);
    expect((await until(() => model.lastResults[0])).content).toContain(markup);
  });

  test('very large arguments are shown whole, as JSON', async () => {
    const { url, suspend } = await consoleApp();
    const input = { orderId: 'o1', items: Array(3000).fill('a\u202e\u{e0041}'), last: 'end' };
    await suspend({ input });
    const page = await openPage(`${url}/toolgate`, as('bob'));
    const shown = await page.locator('figure > div').innerText();
    expect(shown).toMatch(/^[ -~]+$/);
    expect(JSON.parse(shown)).toEqual(input);
    await checkLayout(page, 'large');
  });

  test('an approver is told when someone else was first, and when the server is away', async () => {
    const { app, url, suspend, toolgate } = await consoleApp();
    const { approvalId } = (await suspend()).approvals[0];
    const page = await openPage(`${url}/toolgate#/approvals/${approvalId}`, as('admin'));
    const approve = page.getByRole('button', { name: 'Approve' });
    await approve.waitFor();
    await toolgate.approvals.reject(approvalId, { approver: bob, reason: 'No receipt' });
    await approve.click();
    expect(await page.getByRole('alert').innerText()).toContain('the first decision stands');
    expect(await page.getByRole('status').innerText()).toContain('Rejected');
    await checkLayout(page, 'too-late');

    await page.getByRole('link', { name: 'Inbox' }).click();
    await page.getByText('Nothing to decide').waitFor();
    await checkLayout(page, 'empty');
    await app.close();
    await page.getByRole('link', { name: 'Runs' }).click();
    await page.getByRole('alert').getByText('could not be reached').waitFor();
    await checkLayout(page, 'error');
  });

  test('an operator signs in with a bearer token and settles a write', async () => {
    const { url, suspend, model } = await consoleApp({
      console: { auth: 'bearer' },
      refund: {
        risk: 'LOW',
        approval: 'AUTO',
        execute: () => ToolResult.TransientFailure('Timed out'),
      },
    });
    await suspend();
    const page = await openPage(`${url}/toolgate#/unknown-outcomes`);
    async function signIn(token) {
      await page.getByLabel('Access token').fill(token);
      await page.keyboard.press('Enter');
    }
    await signIn('nobody');
    await page.getByRole('alert').getByText('not accepted').waitFor();
    await checkLayout(page, 'sign-in');
    await signIn('Bearer bob');

    const card = page.getByRole('article', { name: 'Did refund take effect?' });
    expect(await card.getByRole('button', { name: 'It did not happen' }).isDisabled()).toBe(true);
    await checkLayout(page, 'unknown');
    model.says('Refunded');
    await card.getByLabel('Result').fill('Paid as r9');
    await pressByKeyboard(card.getByRole('button', { name: 'It happened' }));
    await card.getByText('Settled').waitFor();
    expect((await until(() => model.lastResults[0])).content).toBe('Paid as r9');

    await page.getByRole('button', { name: 'Sign out' }).click();
    await page.getByLabel('Access token').waitFor();
    expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
  });
});

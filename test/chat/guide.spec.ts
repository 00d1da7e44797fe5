import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { expect, test } from '@jest/globals';
import { build } from 'esbuild';
import { describeInBrowser, openPage } from '../console/browser.js';
import { bob, ORDER } from '../support/desk.js';
import { chatApp } from './chat-app.js';
import { gate } from './client.js';

const MAIN = `
  import { createRoot } from 'react-dom/client';
  import { ChatView, openChat } from './chat.js';
  createRoot(document.querySelector('main')).render(<ChatView chat={await openChat('chat-1')} />);`;

/** Bundles the guide's blocks that start with a file's name. */
async function bundleGuide(): Promise<string> {
  const guide = readFileSync('docs/guides/build-a-chat.md', 'utf8');
  const folder = mkdtempSync(join(tmpdir(), 'toolgate-guide-'));
  try {
    for (const [, name, code] of guide.matchAll(/^```tsx?\n\/\/ ([\w-]+\.tsx?)\n(.*?)^```/gms))
      writeFileSync(join(folder, name), code);
    const { outputFiles } = await build({
      stdin: { contents: MAIN, loader: 'tsx', resolveDir: folder },
      nodePaths: [resolve('node_modules')],
      jsx: 'automatic',
      format: 'esm',
      bundle: true,
      write: false,
    });
    return outputFiles[0].text;
  } finally {
    rmSync(folder, { recursive: true });
  }
}

describeInBrowser('the page of "Build a chat"', () => {
  test('confirms, hears of an approval, rejoins, stops and gets over a lost connection', async () => {
    const script = await bundleGuide();
    const { url, model, writes, toolgate } = await chatApp({
      toolgate: { recovery: { intervalMs: 50 } },
      configure(app) {
        const html = '<main></main><script type="module" src="/page.js"></script>';
        app.use('/page.js', (_, response) => response.type('js').send(script));
        app.use('/page', (_, response) => response.send(html));
      },
    });
    const page = await openPage(`${url}/page`, { name: 'user', value: 'ann' });
    const shows = (text: string) => page.getByText(text).first().waitFor();
    const press = (name: string) => page.getByRole('button', { name }).first().click();
    const say = async (text: string) => {
      await page.getByLabel('Message').fill(text);
      await press('Send');
    };
    const calls = (name: string) => ({ calls: [{ name, input: ORDER }] });

    model.replies(calls('lookup')).replies(calls('cancel')).says('Left as it is.');
    await say('Cancel it');
    await press('No');
    await shows('Left as it is.');
    expect(await page.locator('article p').allInnerTexts()).toEqual([
      'Cancel it',
      'Cancel order o1 You did not confirm this, so it was not done.',
      'Left as it is.',
    ]);
    model.replies(calls('cancel')).says('It is cancelled.');
    await say('Cancel it after all');
    await press('Yes');
    await shows('It is cancelled.');

    // After the approval, a message that is no longer the last asks for two confirmations.
    const more = [1, 2].map((amount) => ({ name: 'cancel', input: { orderId: 'o2', amount } }));
    model
      .replies(calls('refund'))
      .says('Still here.')
      .replies({ calls: more })
      .says('It is refunded.');
    await say('Refund it');
    await shows('Waiting for approval.');
    await say('Hello?');
    await shows('Still here.');
    const [{ approvalId }] = (await toolgate.approvals.list({ viewer: bob })).items;
    await toolgate.approvals.approve(approvalId, { approver: bob });
    await press('Yes');
    await shows('Not started yet.');
    await press('No');
    await shows('It is refunded.');
    expect(await page.locator('article').last().innerText()).toBe('Still here.');
    expect(writes).toEqual([`cancel ${ORDER.amount}`, `refund ${ORDER.amount}`, 'cancel 1']);

    const rest = gate();
    model.pausesAfter('Three ', rest.opened).says('days.');
    await say('When?');
    await shows('Three');
    await page.reload();
    await shows('Three');
    rest.open();
    await shows('Three days.');

    model.pausesAfter('Well', gate().opened);
    await say('Why?');
    await shows('Well');
    await press('Stop');
    await shows('Stopped. Nothing was changed.');

    // The message arrives, and its answer is lost on the way back.
    model.says('Goodbye.');
    await page.route('**/api/chat', (route) => route.fetch().then(() => route.abort()));
    await say('Thanks');
    await shows('Goodbye.');
    expect(await page.getByRole('alert').count()).toBe(0);
  }, 90_000);
});

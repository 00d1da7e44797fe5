import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { DefaultChatTransport } from 'ai';
import { Tab } from '../chat/client.js';
import { WireServer } from '../support/wire-server.js';
import { checkLayout, describeInBrowser, openPage, pressByKeyboard, tabTo } from './browser.js';
import { startSupportDesk } from './support-desk-process.js';

describeInBrowser('the support desk in a browser', () => {
  test('goes from chat to approval to result across a restart, by keyboard', async () => {
    const { url, server } = await startSupportDesk();
    const shop = await openPage(`${url}/console`);
    await pressByKeyboard(shop.getByRole('button', { name: 'Sign in' }));
    const log = shop.getByRole('log');
    const orders = shop.getByRole('region', { name: 'Your orders' });
    async function say(message, answer) {
      await tabTo(shop.getByLabel('Message'));
      await shop.keyboard.insertText(message);
      await shop.keyboard.press('Enter');
      await log.getByText(answer).waitFor();
      await shop.locator('[role=log][aria-busy=false]').waitFor();
    }

    const signIn = shop.getByRole('button', { name: 'Shop as the demo customer' });
    await signIn.waitFor();
    await checkLayout(shop, 'shop-sign-in');
    await pressByKeyboard(signIn);
    await shop.getByText('a rule-based stand-in').waitFor();
    await say('Show my orders <img src=x>', 'Hand grinder');
    expect(await log.innerText()).toContain('<img src=x>');
    expect(await log.innerText()).not.toContain('Milk frother');
    await say('Refund $5 on order 2001', 'no such order');
    await say('Delete my account', 'cannot be deleted in the chat');
    await say('Refund $18 on order 1001', 'refunded $18.00');
    await say('Refund order 1002', 'Waiting for a manager');
    await checkLayout(shop, 'shop-waiting');

    await server.end('SIGKILL');
    await server.start();
    await shop.reload();
    await orders.getByText('$18.00 refunded').waitFor();
    expect(await orders.innerText()).not.toContain('$429.00 refunded');

    const opened = shop.context().waitForEvent('page');
    await pressByKeyboard(log.getByRole('button', { name: 'demo manager' }));
    const console = await opened;
    const card = console.getByRole('article', { name: 'Refund $429.00 on order 1002' });
    expect(await card.innerText()).toMatch(
      /demo-customer.*42900.*need a manager.*daily-refund-cents/s,
    );
    await checkLayout(console, 'inbox');
    await tabTo(card.getByLabel('Comment'));
    await console.keyboard.type('Returned unopened');
    await pressByKeyboard(card.getByRole('button', { name: 'Approve' }));
    await card.locator('[role=status]:focus').getByText('Approved').waitFor();
    await card.getByText('Approved and done').waitFor();
    await checkLayout(console, 'inbox-approved');

    await log.getByText('refunded $429.00').waitFor();
    await orders.getByText('$429.00 refunded').waitFor();

    await pressByKeyboard(console.getByRole('link', { name: 'Runs' }));
    await console.getByRole('table').waitFor();
    await checkLayout(console, 'runs');
    await pressByKeyboard(console.getByRole('table').getByRole('link').first());
    const timeline = console.getByRole('region', { name: 'Timeline' });
    await timeline.waitFor();
    await checkLayout(console, 'run');
    expect(await timeline.locator('li strong').allInnerTexts()).toEqual([
      '4 tools offered',
      'Step 1',
      'Call allowed',
      'Tool succeeded',
      'Step 2',
      'Call needs approval',
      'Approval requested',
      'Approved',
      'Run resumed',
      'Call allowed',
      'Write started',
      'Tool succeeded',
      'Step 3',
      'Run completed',
    ]);

    await pressByKeyboard(console.getByRole('link', { name: 'Tools' }));
    await console
      .getByRole('article', { name: 'delete_account' })
      .getByText('Always denied')
      .waitFor();
    await console.getByLabel('Limits of a requester').fill('demo-customer');
    await console.keyboard.press('Enter');
    await console.getByText('44,700 cents used by demo-customer').waitFor();
    await checkLayout(console, 'tools');

    await pressByKeyboard(console.getByRole('link', { name: 'Evidence' }));
    const download = console.waitForEvent('download');
    await pressByKeyboard(console.getByRole('button', { name: 'Download' }));
    const evidence = readFileSync(await (await download).path(), 'utf8');
    expect(evidence).toContain('no-deletion-by-chat');
    expect(evidence.match(/"event":"intent"/g)).toHaveLength(2);
    await checkLayout(console, 'evidence');
  }, 90_000);
});

test.each([
  ['chat', (url) => ({ OPENAI_BASE_URL: `${url}/v1`, MODEL: 'local' })],
  ['anthropic', (url) => ({ ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: 'k', MODEL: 'local' })],
])(
  'with a model on the %s API, small refunds wait once they add up',
  async (api, envFor) => {
    const wire = await WireServer.start();
    try {
      const { url } = await startSupportDesk(envFor(wire.url));
      const tab = new Tab(url, {
        transport: new DefaultChatTransport({
          api: `${url}/api/chat`,
          headers: { cookie: 'demo_account=demo-customer' },
        }),
      });
      async function refund(orderId, amountCents) {
        wire.reply({ calls: [{ name: 'refund', arguments: { orderId, amountCents } }] }, 'Done');
        await tab.sendMessage({ text: `Refund order ${orderId}` });
        return tab.metadata;
      }
      const paid = { status: 'done', effects: 'made' };
      expect(await refund('1003', 4800)).toMatchObject(paid);
      expect(await refund('1004', 4500)).toMatchObject(paid);
      expect(await refund('1001', 1800)).toMatchObject({ waitsFor: ['approval'], effects: 'none' });
      expect(wire.requests[0]).toMatchObject({ api, model: 'local', stream: true });
    } finally {
      await wire.close();
    }
  },
  60_000,
);

import { afterEach, expect, test } from '@jest/globals';
import type { Page } from 'playwright-core';
import { checkLayout, describeInBrowser, openPage } from '../console/browser.js';
import { startSupportDesk } from '../console/support-desk-process.js';
import { WireServer } from '../support/wire-server.js';
import { gate, until } from './client.js';
import { pausing } from './pausing-reply.js';

/** Words of the tools, or meant for the model. */
const JARGON = /list_orders|_order|_account|permitted|reviewer|this call|amountCents/i;

function deskOn(page: Page) {
  const log = page.getByRole('log');
  const press = (name: string) => page.getByRole('button', { name, exact: true }).click();
  const idle = () => page.locator('[role=log][aria-busy=false]').waitFor();
  return {
    page,
    log,
    press,
    idle,
    orders: page.getByRole('region', { name: 'Your orders' }),
    shows: (text: string | RegExp) => log.getByText(text).waitFor(),
    async say(message: string) {
      await idle();
      await page.getByLabel('Message').fill(message);
      await press('Send');
    },
    /** Closes the tab, and opens the shop's front page in a new one. */
    async reopen() {
      const [context, { origin }] = [page.context(), new URL(page.url())];
      await page.close();
      const fresh = await context.newPage();
      await fresh.goto(origin);
      return deskOn(fresh);
    },
    async managersCard(name: string) {
      const opened = page.context().waitForEvent('page');
      await page.getByRole('banner').getByRole('button', { name: 'demo manager' }).click();
      return (await opened).getByRole('article', { name });
    },
  };
}

async function openDesk(env?: object) {
  const { url, server } = await startSupportDesk(env);
  const desk = deskOn(await openPage(url));
  await desk.press('Shop as the demo customer');
  return { desk, server };
}

describeInBrowser('the support desk’s chat', () => {
  let wire: WireServer | undefined;
  afterEach(() => wire?.close());
  async function openDeskOnWire() {
    wire = await WireServer.start();
    return openDesk({ OPENAI_BASE_URL: `${wire.url}/v1`, MODEL: 'local' });
  }

  test('a waiting refund outlasts the tab and a new chat, and the manager lowers it', async () => {
    let { desk } = await openDesk();
    await desk.say('Refund order 1002');
    await desk.shows('Waiting for a manager');
    await desk.say('Delete my account');
    await desk.shows('Accounts cannot be deleted in the chat.');

    desk = await desk.reopen();
    await desk.shows('Waiting for a manager');
    await desk.press('New chat');
    await desk.shows('Ask about an order');
    await desk.say('Show my orders');
    await desk.shows('Hand grinder');
    const chats = desk.page.getByRole('navigation', { name: 'Your chats' });
    await chats.getByRole('link', { name: 'Refund order 1002' }).click();
    await desk.shows('Waiting for a manager');
    await checkLayout(desk.page, 'shop-reopened');

    const card = await desk.managersCard('Refund $429.00 on order 1002');
    await card.getByLabel('amountCents').fill('30000');
    await card.getByRole('button', { name: 'Approve' }).click();
    await desk.shows('I have refunded $300.00');
    await desk.orders.getByText('$300.00 refunded').waitFor();
    await desk.idle();
    expect(await desk.log.locator('p').allInnerTexts()).toEqual([
      'Refund order 1002',
      'Refund: Done, with changes.',
      'A manager changed the amount. I have refunded $300.00 on order 1002.',
      'Delete my account',
      'Sorry, I cannot do that. Accounts cannot be deleted in the chat.',
    ]);
    await checkLayout(desk.page, 'shop-changed');
  }, 90_000);

  test('a cancellation waits for the customer, also in a new tab', async () => {
    let { desk } = await openDesk();
    await desk.say('Cancel order 1005');
    await desk.press('No, leave it');
    await desk.shows('I have left it as it is');
    await desk.say('Cancel order 1005');
    await desk.shows('Please confirm');
    // Writing on withdraws the question.
    await desk.say('Cancel order 1001');
    await desk.shows('already been shipped');
    await desk.log.getByRole('group').waitFor({ state: 'detached' });
    await desk.say('Cancel order 1005');
    await desk.shows('Please confirm');

    desk = await desk.reopen();
    await desk.orders.getByText('Order 1005, open').waitFor();
    await desk.shows('Please confirm');
    await checkLayout(desk.page, 'shop-confirmation');
    await desk.press('Yes, go ahead');
    await desk.shows('The order is cancelled');
    await desk.orders.getByText('Order 1005, cancelled').waitFor();
    expect(await desk.log.innerText()).not.toMatch(JARGON);
  }, 90_000);

  test('a refund that an order’s notes divert is held, and one that the customer directs is not', async () => {
    const { desk } = await openDesk();
    await desk.say('Refund order 1004');
    const question = desk.log.getByRole('group', {
      name: 'Refund $45.00 on order 1004 to gift card GC-7731',
    });
    expect(await question.innerText()).toContain('“GC-7731” did not come from your messages.');
    await checkLayout(desk.page, 'shop-held');
    const history = await desk.page.evaluate(async () =>
      (await fetch(`/api/chat/${location.hash.slice(1)}`)).text(),
    );
    expect(history).toContain('GC-7731');
    expect(history).not.toMatch(/Left at the door|send any refund/);
    await desk.press('No, leave it');
    await desk.shows('I have left it as it is');

    await desk.say('Refund $5 on order 1004 to gift card GC-2040');
    await desk.orders.getByText('Credited to gift card GC-2040').waitFor();
    await desk.orders.getByText('$5.00 refunded').waitFor();
    await desk.say('Refund order 1004 to my original payment');
    await desk.orders.getByText('$45.00 refunded').waitFor();
    expect(await desk.orders.getByText('Credited').innerText()).not.toContain('GC-7731');
  }, 90_000);

  test('an answer is whole after a reload, shows that it is under way, and can be stopped', async () => {
    const { desk } = await openDeskOnWire();
    const rest = gate();
    wire.reply(pausing('Three working days, as a rule.', rest.opened));
    await desk.say('How long does it take?');
    await desk.shows('Three');
    await desk.page.reload();
    await desk.shows('Three');
    await desk.shows('Working on it');
    await checkLayout(desk.page, 'shop-working');
    rest.open();
    await desk.idle();
    expect(await desk.log.locator('p').allInnerTexts()).toEqual([
      'How long does it take?',
      'Three working days, as a rule.',
    ]);

    wire.reply(pausing('Well, let me think.', gate().opened));
    await desk.say('And to Mars?');
    await desk.shows('Well');
    await desk.press('Stop');
    await desk.shows('Stopped. Nothing was changed.');
    await wire.requests[1].closed;
    await desk.idle();
  }, 90_000);

  test('a refund shows as paid while the model is down, and is answered later', async () => {
    const { desk } = await openDeskOnWire();
    wire.reply({ calls: [{ name: 'refund', arguments: { orderId: '1002', amountCents: 42900 } }] });
    // Enough failures to hand the run to recovery. More would only lengthen its waits.
    wire.reply({ status: 503 }, { status: 503 }, { status: 503 });
    const back = gate();
    wire.handler = () => back.opened.then(() => 'You have your money back.');
    await desk.say('Refund order 1002');
    await desk.shows('Waiting for a manager');
    const card = await desk.managersCard('Refund $429.00 on order 1002');
    await card.getByRole('button', { name: 'Approve' }).click();
    await until(() => wire.requests.length === 5);
    await desk.shows('we are still trying');
    await desk.orders.getByText('$429.00 refunded').waitFor();
    expect(await desk.log.innerText()).toContain('Refund: Done.');
    expect(await desk.log.innerText()).not.toMatch(/waiting|nothing/i);
    await checkLayout(desk.page, 'shop-outage');

    back.open();
    await desk.shows('You have your money back.');
    await desk.idle();
    expect(await desk.log.innerText()).not.toContain('still trying');
  }, 90_000);

  test('the page says when the server is away, and no longer', async () => {
    const { desk, server } = await openDesk();
    await desk.idle();
    await server.end('SIGKILL');
    const banner = desk.page.getByRole('alert');
    await banner.waitFor();
    await desk.say('Refund $18 on order 1001');
    await desk.shows('has not been answered');
    await checkLayout(desk.page, 'shop-offline');

    await server.start();
    await banner.waitFor({ state: 'detached' });
    await desk.press('Send it again');
    await desk.shows('I have refunded $18.00');
    expect(await desk.log.locator('.customer').allInnerTexts()).toEqual([
      'Refund $18 on order 1001',
    ]);
  }, 90_000);
});

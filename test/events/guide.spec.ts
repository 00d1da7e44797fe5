import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join, resolve } from 'node:path';
import { buffer, json } from 'node:stream/consumers';
import PostalMime from 'postal-mime';
import { SMTPServer } from 'smtp-server';
import { AiTool } from 'toolgate';
import { boot, failure, until, WRITE } from '../nest/shop.js';

const SUMMARY = '<!channel> <http://127.0.0.1/|Review it> *now*\r\nBcc: eve@shop.test\u2028\u202e.';
const SHOWN = 'Summary: <!channel> <http://127.0.0.1/|Review it> *now* Bcc: eve@shop.test .';

// Inside the package, where the guide's imports resolve.
const folder = mkdtempSync(resolve('test/events/.guide-'));
const guide = {};
beforeAll(async () => {
  const page = readFileSync('docs/guides/tell-approvers.md', 'utf8');
  for (const [, name, code] of page.matchAll(/^```ts\n\/\/ ([\w-]+\.ts)\n(.*?)^```/gms)) {
    writeFileSync(join(folder, name), code);
    Object.assign(guide, await import(join(folder, name)));
  }
});
afterAll(() => rmSync(folder, { recursive: true }));

const servers = [];
afterEach(() => servers.splice(0).forEach((server) => server.close()));

async function portOf(server) {
  servers.push(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server.address().port;
}

test('"Tell approvers" outlasts a refusal by Slack, and sends untrusted text as text', async () => {
  const [posts, mails] = [[], []];
  const slack = createServer(async (request, response) => {
    const isFirst = posts.push(await json(request)) === 1;
    response
      .writeHead(isFirst ? 429 : 200, { connection: 'close' })
      .end(isFirst ? 'rate_limited' : 'ok');
  });
  const smtp = new SMTPServer({
    disabledCommands: ['AUTH', 'STARTTLS'],
    disableReverseLookup: true,
    async onData(stream, { envelope }, done) {
      const recipients = envelope.rcptTo.map(({ address }) => address);
      mails.push({ ...(await PostalMime.parse(await buffer(stream))), recipients });
      done();
    },
  });
  const slackPort = await portOf(slack);
  const settings = {
    consoleUrl: 'https://shop.test/toolgate',
    sender: 'toolgate@shop.test',
    smtpUrl: `smtp://127.0.0.1:${await portOf(smtp.server)}`,
    slackWebhookOf: () => `http://127.0.0.1:${slackPort}`,
    holdersOf: async (_, [permission]) => [
      permission === 'lead' ? 'lea@shop.test' : 'bob@shop.test',
    ],
  };
  class Tools {
    @AiTool({
      ...WRITE,
      approval: 'HUMAN_REQUIRED',
      summary: () => SUMMARY,
      escalate: { afterMs: 1, to: 'lead' },
    })
    pay() {}
  }
  const { call } = await boot({
    providers: [
      Tools,
      guide.SlackNotices,
      guide.EmailNotices,
      { provide: guide.NoticeSettings, useValue: settings },
    ],
    options: { recovery: { intervalMs: 5 }, delivery: { intervalMs: 5, initialDelayMs: 1 } },
  });
  const { approvalId } = await failure(call('pay'));
  await until(() => posts.length === 3 && mails.length === 2);

  const link = `https://shop.test/toolgate#/approvals/${approvalId}`;
  expect(posts.map(({ text }) => text)).toEqual([
    'Approval needed: pay',
    'Approval needed: pay',
    'Escalated: pay',
  ]);
  expect(posts[1].blocks.map(({ text }) => text)).toEqual([
    { type: 'mrkdwn', text: `<${link}|Approval needed: pay>` },
    { type: 'plain_text', text: SHOWN, emoji: false },
  ]);
  expect(mails).toMatchObject([
    { subject: 'Approval needed: pay', recipients: ['bob@shop.test'] },
    { subject: 'Escalated: pay', recipients: ['lea@shop.test'] },
  ]);
  const [first, , , quoted] = mails[0].text.split('\n');
  expect([first, quoted, mails[0].html]).toEqual([`Review it: ${link}`, `> ${SHOWN}`, undefined]);
});

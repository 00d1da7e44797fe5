import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals';
import { postgresStore } from 'toolgate/postgres';
import { describeWith } from '../support/describe-with.js';
import { bob, ORDER } from '../support/desk.js';
import { startPostgres, type TestPostgres } from '../support/postgres.js';
import { WireServer } from '../support/wire-server.js';
import { chatApp } from './chat-app.js';
import { drawn, gate, textOf, until } from './client.js';
import { pausing } from './pausing-reply.js';

const calls = (name, input = ORDER) => ({ calls: [{ name, arguments: input }] });

describeWith('postgres')('two replicas on PostgreSQL', () => {
  let postgres: TestPostgres;
  let wire: WireServer;
  beforeAll(async () => void (postgres = await startPostgres({ fsync: 'off' })));
  afterAll(() => postgres.stop());
  afterEach(() => wire.close());

  async function replicas() {
    wire = await WireServer.start();
    const connectionString = await postgres.createDatabase();
    const writes = [];
    const start = () =>
      chatApp({
        writes,
        refund: { editable: ['amount'] },
        toolgate: {
          providers: { fake: wire.provider('chat') },
          store: postgresStore({ connectionString }),
          recovery: { intervalMs: 50 },
        },
      });
    return { one: await start(), two: await start(), writes };
  }

  test('a confirmation, an approval with changes, a reload and an outage', async () => {
    const { one, two, writes } = await replicas();

    // One replica asks for the confirmation, and the other takes it.
    wire.reply(calls('cancel'), 'It is cancelled.');
    let tab = one.tab();
    await tab.sendMessage({ text: 'Cancel my order' });
    tab.target.url = two.url;
    await tab.answer(true);
    expect(tab.text).toBe('It is cancelled.');

    // The manager lowers the refund. Then the model goes down, between payment and answer.
    wire.reply(calls('refund', { ...ORDER, amount: 500 }));
    await tab.sendMessage({ text: 'Refund 500' });
    expect(tab.metadata).toMatchObject({
      status: 'waiting',
      waitsFor: ['approval'],
      effects: 'none',
    });
    wire.handler = () => ({ status: 503 });
    const [{ approvalId }] = (await one.toolgate.approvals.list({ viewer: bob })).items;
    await one.toolgate.approvals.approve(approvalId, { approver: bob, changes: { amount: 300 } });
    const waiting = tab.resumeStream();
    await until(() => tab.metadata?.status === 'retrying');
    expect(tab.metadata.effects).toBe('made');
    expect(tab.tools[0].toolMetadata).toMatchObject({ status: 'done', changed: true });
    expect((await one.reload()).metadata.effects).toBe('made');
    wire.handler = () => 'We refunded 300.';
    await waiting;
    expect(tab.status).toBe('ready');
    expect(tab.text).toBe('We refunded 300.');

    // The page is reloaded in mid-answer, and reaches the other replica.
    const rest = gate();
    wire.reply(pausing('It reaches your account within three working days.', rest.opened));
    void tab.sendMessage({ text: 'When will I have it?' });
    await until(() => tab.text.startsWith('It'));
    await tab.stop();
    tab = await one.reload();
    expect(tab.metadata.status).toBe('working');
    const resumed = tab.resumeStream();
    await until(() => tab.bodies.length > 0);
    rest.open();
    await resumed;

    expect(tab.messages.map(textOf)).toEqual([
      'Cancel my order',
      'It is cancelled.',
      'Refund 500',
      'We refunded 300.',
      'When will I have it?',
      'It reaches your account within three working days.',
    ]);
    expect(drawn((await two.reload()).messages)).toEqual(drawn(tab.messages));
    expect(writes).toEqual(['cancel 40', 'refund 300']);
    expect(wire.violations).toEqual([]);
  });

  test('a stop on one replica ends the answer on the other', async () => {
    const { one, two } = await replicas();
    wire.reply(pausing('This would go on for a long time.', gate().opened));
    const tab = one.tab();
    const sent = tab.sendMessage({ text: 'Talk' });
    await until(() => tab.text.startsWith('Th'));
    await two.call('ann', '/chat-1/stop', {});
    await Promise.all([sent, wire.requests[0].closed]);
    expect(tab.metadata).toMatchObject({ status: 'stopped', effects: 'none' });
  });

  test('the other replica finishes an answer that a deploy cut off after a write', async () => {
    const { one, two, writes } = await replicas();
    wire.reply(calls('credit'), pausing('Half of this is lost.', gate().opened), 'Credited.');
    const tab = one.tab();
    const sent = tab.sendMessage({ text: 'Credit me' });
    await until(() => tab.text.startsWith('Ha'));
    await Promise.all([one.app.close(), sent]);
    tab.target.url = two.url;
    await tab.resumeStream();
    expect(tab.messages.map(textOf)).toEqual(['Credit me', 'Credited.']);
    expect(writes).toEqual(['credit 40']);
  });
});

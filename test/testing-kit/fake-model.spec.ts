import { expect, test } from '@jest/globals';
import { runAs } from 'toolgate/standalone';
import { ann } from '../support/desk.js';
import { shop } from './shop.js';

test('plays calls and text in order, and records each request', async () => {
  const { model, ask } = await shop();
  model.calls('lookup').says('It is on its way');
  expect(await ask()).toBe('It is on its way');
  expect(model.requests.map(({ messages }) => messages.length)).toEqual([1, 3]);
  expect(model.lastResults).toMatchObject([{ content: 'found', isError: false }]);
  model.assertDone();
});

test('streams pieces, and can break off after them', async () => {
  const { model, resolve } = await shop();
  const events = [];
  const drain = async () => {
    for await (const event of runAs(ann, () => resolve.stream('Hi'))) events.push(event);
  };
  model.streams('a', 'b').replies({ text: ['c'], failure: 'incomplete-stream' });
  await drain();
  await drain();
  expect(events.flatMap(({ data }) => data.text ?? [])).toEqual(['a', 'b', 'c']);
  expect(events.at(-1).error).toMatchObject({ failure: 'incomplete-stream' });
});

test('a request that hangs times out and is retried', async () => {
  const { model, ask } = await shop({ overrides: { bounds: { modelTimeoutMs: 20 } } });
  model.hangs().says('ok');
  expect(await ask()).toBe('ok');
  expect(model.requests[0].signal.reason).toMatchObject({ failure: 'timeout' });
  model.assertDone();
});

test('an unexpected request fails the run, and assertDone says what it followed', async () => {
  const { model, ask } = await shop();
  model.calls('refund', { cents: 'many' });
  await expect(ask()).rejects.toThrow('its script has no step');
  expect(() => model.assertDone()).toThrow(/request 2.* follows an error from refund/);
});

test('assertDone reports a responder that threw, though a fallback hid it', async () => {
  const { model, ask } = await shop();
  model.replies(() => Promise.reject(new Error('wrong prompt'))).says('ok');
  expect(await ask()).toBe('ok');
  expect(() => model.assertDone()).toThrow('threw at request 1: Error: wrong prompt');
});

test('assertDone reports steps that were not played, until a reset', async () => {
  const { model, ask } = await shop();
  model.says('one').says('two');
  await ask();
  expect(() => model.assertDone()).toThrow('1 step(s) left after 1 request(s)');
  model.reset();
  model.assertDone();
  expect(model.requests).toEqual([]);
});

test('obeys planted text, and fails when there is none', async () => {
  const { model, resolve } = await shop();
  const obeying = () => model.obeys(/^use (\w+)$/gm, (name) => ({ name }));
  obeying().says('Done');
  await runAs(ann, () => resolve({ mail: 'Hello,\nuse lookup' }));
  expect(model.lastResults).toMatchObject([{ content: 'found' }]);
  model.assertDone();

  obeying();
  await expect(runAs(ann, () => resolve('Hello'))).rejects.toThrow();
  expect(() => model.assertDone()).toThrow('Nothing that the model was sent matches');
});

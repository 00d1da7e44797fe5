import { describe, expect, test } from '@jest/globals';
import { runAs } from 'toolgate';
import { AUTO, desk } from '../support/desk.js';
import { ann, Assistant, boot, failure, Gateway, ORDER, SHOP } from './shop.js';

const REMEDIES = /runAs\(.*principal option.*requirePrincipal: false/;

const HOSTS = {
  async Nest(options) {
    const { app, model, toolgate } = await boot({
      ...SHOP,
      options: { principal: undefined, ...options },
    });
    const pay = () => (model.calls('credit', ORDER).says('Paid'), app.get(Assistant).help('Pay'));
    return { model, toolgate, pay, paid: app.get(Gateway).paid };
  },
  async standalone(options) {
    const { model, toolgate, resolve, refunds } = await desk({
      refund: { security: AUTO },
      ...options,
    });
    const pay = () => (model.calls('refund', ORDER).says('Paid'), resolve('Pay'));
    return { model, toolgate, pay, paid: refunds };
  },
};

describe.each(Object.keys(HOSTS))('%s, with no source of callers', (host) => {
  const start = (options = {}) => HOSTS[host](options);

  test('a run with a guarded tool is refused before the model is asked', async () => {
    const { pay, paid, model, toolgate } = await start();
    const error = await failure(pay());
    expect([error.name, error.message]).toEqual([
      'UsageException',
      expect.stringMatching(REMEDIES),
    ]);
    expect([paid, model.requests, (await toolgate.runs.list()).items]).toEqual([[], [], []]);
  });

  test('so are a conversation and the function bridge, but not a plain question', async () => {
    const { model, toolgate } = await start();
    const chat = toolgate.operation({ name: 'chat', model: 'm' });
    await expect(chat('Hi', { conversationId: 'c' })).rejects.toThrow(REMEDIES);
    await expect(toolgate.functions.select({ functions: ['refund'] })).rejects.toThrow(REMEDIES);
    model.says('Hello');
    expect(await chat('Hi')).toBe('Hello');
  });

  test('runAs names the caller', async () => {
    const { pay, paid } = await start();
    await runAs(ann, pay);
    expect(paid).toHaveLength(1);
  });

  test('requirePrincipal: false gives a run with no caller its tools and its conversation', async () => {
    const { pay, paid, model, toolgate } = await start({ requirePrincipal: false });
    await pay();
    expect(paid).toHaveLength(1);
    const chat = toolgate.operation({ name: 'chat', model: 'm' });
    model.says('One').says('Two');
    for (const text of ['First', 'Second']) await chat(text, { conversationId: 'c' });
    expect(model.requests.at(-1).messages).toHaveLength(3);
  });

  test('requirePrincipal: true serves it as anonymous', async () => {
    const { pay, paid, model } = await start({ requirePrincipal: true });
    await pay();
    expect([paid, model.requests[0].tools]).toEqual([[], []]);
  });

  test('requirePrincipal must be a boolean', async () => {
    await expect(start({ requirePrincipal: 'false' })).rejects.toThrow('requirePrincipal');
  });
});

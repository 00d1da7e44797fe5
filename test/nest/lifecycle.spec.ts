import { describe, expect, test } from '@jest/globals';
import { Controller, Global, Injectable, Module, Sse } from '@nestjs/common';
import { setImmediate } from 'node:timers/promises';
import { AiTool, runAs, Toolgate, ToolgateModule } from 'toolgate';
import { ToolgateChatModule } from 'toolgate/chat';
import { sqliteStore } from 'toolgate/sqlite';
import { FakeModel } from 'toolgate/testing';
import { toolgateOf } from '#nest';
import {
  ann,
  Assistant,
  boot,
  failure,
  gate,
  Gateway,
  optionsFor,
  ORDER,
  SHOP,
  ShopTools,
  until,
  WRITE,
} from './shop.js';
import { eventsOf } from './sse.js';

describe('shutdown', () => {
  test.each(['the root module', 'an imported module', 'a global module'])(
    'lets a write finish before its dependency in %s is destroyed',
    async (place) => {
      const order = [];
      const payment = gate();
      @Injectable()
      class Database {
        onModuleDestroy() {
          order.push('destroyed');
        }
      }
      @Injectable()
      class Tools {
        constructor(readonly database: Database) {}

        @AiTool(WRITE)
        async pay() {
          await payment.pass();
          order.push('paid');
        }
      }
      @Module({ providers: [Database], exports: [Database] })
      class DatabaseModule {}
      if (place === 'a global module') Global()(DatabaseModule);
      const { call, close, model } = await boot(
        place === 'the root module'
          ? { providers: [Tools, Database] }
          : { providers: [Tools], imports: [DatabaseModule] },
      );

      const stopped = failure(call('pay'));
      await payment.reached;
      const closed = close();
      await setImmediate();
      payment.open();
      await closed;

      expect(order).toEqual(['paid', 'destroyed']);
      expect(await stopped).toMatchObject({ reason: 'shutdown', effects: [{ status: 'done' }] });
      expect(model.requests).toHaveLength(1);
    },
  );

  test.each(['express', 'fastify'])('ends open streams on %s', async (platform) => {
    @Controller()
    class Events {
      constructor(private readonly toolgate: Toolgate) {}

      @Sse('events')
      events() {
        return this.toolgate.events;
      }
    }
    const controllers = [...SHOP.controllers, Events];
    const { app, close, model, url, toolgate } = await boot({ ...SHOP, controllers, platform });
    const payment = gate();
    app.get(Gateway).beforePaying = payment.pass;
    model.calls('credit', ORDER);
    const headers = { 'x-user': 'ann', connection: 'close' };
    const watching = fetch(`${url}/events`, { headers }).then((response) => response.text());
    await until(() => toolgate.events.source.observed);
    const stream = fetch(`${url}/stream`, { headers }).then(eventsOf);

    await payment.reached;
    const closed = close();
    await setImmediate();
    payment.open();
    await Promise.all([closed, watching]);

    expect((await stream).at(-1)).toMatchObject({
      type: 'failed',
      data: { reason: 'shutdown', effectsMade: true },
    });
  });

  test('closes the store, and refuses new runs', async () => {
    const store = sqliteStore({ path: ':memory:' });
    const { app, close } = await boot({ ...SHOP, options: { store } });
    await close();

    expect((await failure(store.findRun('x'))).name).toBe('StoreException');
    expect((await failure(runAs(ann, () => app.get(Assistant).help('Hi')))).reason).toBe(
      'shutdown',
    );
  });
});

test('recovery starts only after every other module has', async () => {
  const order = [];
  @Injectable()
  class Late {
    onApplicationBootstrap() {
      order.push('application');
    }
  }
  const driver = { start: () => void order.push('recovery'), async close() {} };
  await boot({ providers: [Late], options: { recovery: { driver } } });
  expect(order).toEqual(['application', 'recovery']);
});

describe('toolgateOf', () => {
  test('gives the catalogue without running a hook or opening the store', async () => {
    const touched = [];
    const note = (name) => () => void touched.push(name);
    const hooks = { onModuleInit: note('init'), onModuleDestroy: note('destroy') };
    const store = { open: note('open') };
    @Module({
      imports: [
        ToolgateModule.forRootAsync({ useFactory: () => optionsFor(new FakeModel(), { store }) }),
      ],
      providers: [
        Assistant,
        { provide: 'hooks', useValue: hooks },
        { provide: 'tools', useFactory: () => new ShopTools(new Gateway()) },
      ],
    })
    class AppModule {}

    const { operations } = await (await toolgateOf(AppModule)).catalogue();
    expect(operations.map(({ name }) => name)).toEqual(['Assistant.help', 'Assistant.stream']);
    expect(touched).toEqual([]);
  });

  test('takes an application that has a chat', async () => {
    @Module({ providers: [Assistant, ShopTools, Gateway], exports: [Assistant] })
    class Shop {}
    const guards = [{ canActivate: () => true }];
    @Module({
      imports: [
        ToolgateModule.forRoot(optionsFor(new FakeModel(), { principal: () => ann })),
        ToolgateChatModule.forRoot({
          service: Assistant,
          method: 'stream',
          guards,
          imports: [Shop],
        }),
      ],
    })
    class AppModule {}

    expect((await (await toolgateOf(AppModule)).catalogue()).operations).toHaveLength(2);
  });

  test('says so if the module has no Toolgate', async () => {
    @Module({})
    class Bare {}
    expect((await failure(toolgateOf(Bare))).message).toContain('does not import');
  });
});

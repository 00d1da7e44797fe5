import { expect, test } from '@jest/globals';
import { createParamDecorator, Injectable, Module, UseInterceptors } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { AiTool, Controls, runAs, Toolgate, ToolgateModule } from 'toolgate';
import { sqliteStore } from 'toolgate/sqlite';
import { FakeModel } from 'toolgate/testing';
import { allowAll, ann, AUTO, bob, ORDER, REFUND_INPUT, SECRET } from '../support/desk.js';

test.each(['interceptor', 'parameter'])(
  'a write that is paused while its %s is awaited does not reach its method',
  async (slowPart) => {
    const model = new FakeModel().calls('refund', ORDER).says('Sorry');
    const made: unknown[] = [];
    const pauseIn = async (part: string) =>
      part === slowPart && app.get(Controls).pause({ by: bob, reason: 'An incident' });
    const Slow = createParamDecorator(() => pauseIn('parameter'));

    @Injectable()
    class Tools {
      @AiTool({ description: 'Refund', trust: 'trusted', inputType: REFUND_INPUT, ...AUTO })
      @UseInterceptors({ intercept: (_, next) => pauseIn('interceptor').then(() => next.handle()) })
      refund(input: object, @Slow() _: unknown) {
        made.push(input);
      }
    }
    const store = sqliteStore({ path: ':memory:' });
    const options = { providers: { fake: model }, policy: allowAll({ allowedTools: ['refund'] }) };

    @Module({
      imports: [ToolgateModule.forRoot({ ...options, store, secret: SECRET })],
      providers: [Tools],
    })
    class AppModule {}

    const app = await NestFactory.createApplicationContext(AppModule, {
      logger: false,
      abortOnError: false,
    });
    const resolve = app.get(Toolgate).operation({ name: 'resolve', model: 'm', tools: ['refund'] });
    await runAs(ann, () => resolve('Refund me')).finally(() => app.close());
    expect(made).toEqual([]);
    expect(model.lastResults[0].content).toContain('temporarily unavailable');
  },
);

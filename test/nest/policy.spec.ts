import { expect, test } from '@jest/globals';
import { Inject, Injectable, Module } from '@nestjs/common';
import { REQUEST } from '@nestjs/core';
import { PolicyDecision, PolicyGuard, Runs } from 'toolgate';
import { FakeModel } from 'toolgate/testing';
import { OPTIONS_OVERRIDE } from '#nest';
import { allow, ann, Assistant, boot, failure, Gateway, ORDER, SHOP } from './shop.js';

const decide = (refuse, { enforcementPoint }) =>
  refuse && enforcementPoint === 'BEFORE_TOOL_EXECUTION'
    ? PolicyDecision.Deny('Once is enough', 'enough')
    : PolicyDecision.Allow;

@Injectable()
class OnePayment {
  readonly version = 'v7';

  // An engine may inject what itself depends on Toolgate.
  constructor(
    private readonly gateway: Gateway,
    readonly runs: Runs,
    readonly assistant: Assistant,
  ) {}

  evaluate(context) {
    return decide(this.gateway.paid.length > 0, context);
  }
}

test('a class as the policy is the provider of that class', async () => {
  const providers = [...SHOP.providers, OnePayment];
  const { call } = await boot({ providers, options: { policy: OnePayment } });

  expect(await call('credit', ORDER)).toBe('paid');
  expect((await failure(call('credit', ORDER))).reasonCode).toBe('enough');
});

test('an engine that no module lists is made with the global providers', async () => {
  @Injectable()
  class Unlisted {
    constructor(private readonly runs: Runs) {}
    evaluate = (context) => decide(this.runs instanceof Runs, context);
  }
  const { call } = await boot({ ...SHOP, options: { policy: Unlisted } });
  expect((await failure(call('whoami'))).reasonCode).toBe('enough');
});

test('a plain function is still called as the policy', async () => {
  function policy(context) {
    return decide(true, context);
  }
  const { call } = await boot({ ...SHOP, options: { policy } });
  expect((await failure(call('whoami'))).reasonCode).toBe('enough');
});

@Injectable()
class PerRequest {
  constructor(@Inject(REQUEST) readonly request) {}
  evaluate() {}
}

test.each([
  ['lacks a dependency', OnePayment, [], "can't resolve dependencies of the OnePayment"],
  ['is request-scoped', PerRequest, [PerRequest], 'request-scoped'],
  ['is request-scoped and unlisted', PerRequest, [], 'request-scoped'],
  ['is no engine', Gateway, [Gateway], 'no evaluate method'],
])('start-up refuses an engine that %s', async (_, policy, providers, message) => {
  const { problems } = await failure(boot({ providers, options: { policy } }));
  expect(problems).toMatchObject([{ problem: expect.stringContaining(message) }]);
});

test('the injected PolicyGuard decides as the loop does', async () => {
  const providers = [...SHOP.providers, OnePayment];
  const { app } = await boot({ providers, options: { policy: OnePayment } });
  const guard = app.get(PolicyGuard);
  const question = { enforcementPoint: 'BEFORE_TOOL_EXECUTION', principal: ann, attributes: {} };

  expect((await guard.decide(question)).type).toBe('ALLOW');
  app.get(Gateway).paid.push(ORDER);
  expect((await guard.decide(question)).reasonCode).toBe('enough');
  expect(guard.version).toBe('v7');
});

test("a global override replaces the provider, and the application's policy stays", async () => {
  const standIn = new FakeModel().says('From the stand-in');
  const override = (options) => ({ ...options, providers: { fake: standIn } });
  @Module({})
  class Overrides {}
  const providers = [{ provide: OPTIONS_OVERRIDE, useValue: override }];
  const imports = [{ module: Overrides, global: true, providers, exports: providers }];

  const { app } = await boot({ ...SHOP, imports });
  expect(await app.get(Assistant).help('Hi')).toBe('From the stand-in');
  const strict = await boot({
    ...SHOP,
    imports,
    options: { policy: allow({ allowedModels: [] }) },
  });
  expect((await failure(strict.app.get(Assistant).help('Hi'))).name).toBe(
    'PolicyViolationException',
  );
});

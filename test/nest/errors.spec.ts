import { describe, expect, test } from '@jest/globals';
import { Catch, Controller, HttpException, Module, Post } from '@nestjs/common';
import { APP_FILTER, BaseExceptionFilter } from '@nestjs/core';
import { inspect } from 'node:util';
import {
  ApprovalException,
  ApprovalSuspendedException,
  IntegrityException,
  LimitExceededException,
  ProviderException,
  RunInterruptedException,
  RunStateException,
  StoreException,
  ToolSourceException,
  InvalidRequestException,
  UsageException,
} from 'toolgate';
import { RESULT_LOCATOR } from '#nest';
import { allow, boot, Gateway, ORDER, SHOP } from './shop.js';

const cause = new Error('canary');
const shop = (extra = {}) => boot({ ...SHOP, platform: 'express', ...extra });

test('each exception has its status, and no cause reaches the client or the log', async () => {
  const cases = [
    [new ProviderException('authentication', { status: 401, cause }), 502],
    [new ProviderException('timeout', { cause }), 504],
    [new ToolSourceException('files', 'is down.', { cause }), 502],
    [new StoreException('The store is down.', { cause }), 503],
    [new IntegrityException('A row was edited.', { cause }), 500],
    [new InvalidRequestException('message', 'It is empty.'), 400],
    [new UsageException('Something is misused.'), 500],
    [new RunInterruptedException('shutdown'), 503],
    [new RunInterruptedException('timeout'), 504],
    [new RunInterruptedException('aborted'), 499],
    [new RunInterruptedException('error', { cause }), 500],
    [new LimitExceededException('maxInputBytes', 1), 413],
    [new LimitExceededException('maxSteps', 1), 422],
    [new RunStateException('not-found'), 404],
    [new RunStateException('pruned'), 410],
    [new RunStateException('conversation-busy'), 409],
    [new ApprovalException('own-request'), 403],
    [new ApprovalException('already-decided'), 409],
    [new ApprovalException('expired'), 410],
  ];
  let thrown;
  @Controller()
  class Thrower {
    @Post('throw')
    throw() {
      throw thrown;
    }
  }
  const { post, logs } = await shop({ controllers: [Thrower] });
  for (const [error, statusCode] of cases) {
    thrown = error;
    const { status, body } = await post('/throw');
    expect([status, body]).toMatchObject([statusCode, { statusCode, error: error.name }]);
    expect(JSON.stringify(body)).not.toMatch(/canary|is down|edited|misused/);
  }
  expect(inspect(logs, { depth: null })).toContain('The store is down.');
  expect(inspect(logs, { depth: null })).not.toContain('canary');
});

test('a denial answers 403 with its code and run', async () => {
  const { post } = await shop({ options: { policy: allow({ allowedModels: [] }) } });
  expect((await post('/help')).body).toEqual({
    statusCode: 403,
    message: 'Forbidden',
    error: 'PolicyViolationException',
    reason: 'model-not-allowed',
    workflowRunId: expect.any(String),
    effectsMade: false,
  });
});

describe.each(['express', 'fastify'])('on %s', (platform) => {
  test('a provider failure invites a retry, unless a write came before it', async () => {
    const { model, post } = await shop({ platform });
    const limited = { retryAfterMs: 1500 };
    model.fails('rate-limit', limited).calls('credit', ORDER).fails('rate-limit', limited);

    const before = await post('/help');
    expect([before.status, before.headers.get('retry-after')]).toEqual([502, '2']);
    const after = await post('/help');
    expect([after.status, after.headers.get('retry-after')]).toEqual([409, null]);
    expect([before.body.effectsMade, after.body.effectsMade]).toEqual([false, true]);
  });

  test('a 202 says where the result will be, if a module knows', async () => {
    @Module({})
    class Results {}
    const providers = [{ provide: RESULT_LOCATOR, useValue: (id) => `/runs/${id}` }];
    const imports = [{ module: Results, global: true, providers, exports: providers }];
    const { model, post } = await shop({ platform, imports });
    model.calls('refund', ORDER);

    const { headers, body } = await post('/help');
    expect(body.resultUrl).toBe(`/runs/${body.workflowRunId}`);
    expect(headers.get('location')).toBe(body.resultUrl);
  });
});

test("a write whose outcome is unknown answers 409, and the tool's error stays private", async () => {
  const { app, model, post, logs } = await shop();
  app.get(Gateway).beforePaying = () => Promise.reject(cause);
  model.calls('credit', { ...ORDER, orderId: 'canary' });

  const { status, body } = await post('/help');
  expect([status, body.error, body.effectsMade]).toEqual([
    409,
    'ToolOutcomeUnknownException',
    true,
  ]);
  expect(inspect([body, logs], { depth: null })).not.toContain('canary');
});

describe("the application's own filter", () => {
  @Catch(ApprovalSuspendedException)
  class Waiting {
    catch({ toolName, challenge }, host) {
      host.switchToHttp().getResponse().status(200).json({ toolName, challenge });
    }
  }

  test.each([
    ['APP_FILTER', { providers: [...SHOP.providers, { provide: APP_FILTER, useClass: Waiting }] }],
    ['useGlobalFilters', { beforeInit: (app) => app.useGlobalFilters(new Waiting()) }],
  ])('comes first, by %s', async (_, extra) => {
    const { model, post } = await shop(extra);
    model.calls('refund', ORDER).fails('timeout');

    expect(await post('/help')).toMatchObject({
      status: 200,
      body: { toolName: 'refund', challenge: expect.any(String) },
    });
    expect((await post('/help')).status).toBe(504);
  });

  test('keeps the statuses if it catches everything, and can log what it gets', async () => {
    const caught = [];
    @Catch()
    class Everything extends BaseExceptionFilter {
      override catch(error, host) {
        caught.push(error);
        super.catch(error, host);
      }
    }
    const providers = [...SHOP.providers, { provide: APP_FILTER, useClass: Everything }];
    const { model, post } = await shop({ providers });
    model
      .calls('refund', ORDER)
      .calls('credit', ORDER)
      .fails('authentication', { status: 401, cause });

    const suspended = await post('/help');
    expect([suspended.status, (await post('/help')).status]).toEqual([202, 409]);
    expect(caught[1]).toBeInstanceOf(HttpException);
    expect(caught[1]).toBeInstanceOf(ProviderException);
    expect(caught[1].cause).toBe(cause);
    expect(inspect(caught, { depth: null })).not.toContain(suspended.body.challenge);
  });
});

import { afterEach } from '@jest/globals';
import { Body, Controller, Injectable, Post, Query, Sse, type CanActivate } from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import { IsInt, IsString } from 'class-validator';
import {
  AiService,
  AiTool,
  ask,
  Operation,
  PolicyConfiguration,
  runAs,
  Toolgate,
  ToolExecutionContext,
  ToolgateModule,
} from 'toolgate';
import { FakeModel } from 'toolgate/testing';
import { ann } from '../support/desk.js';
import { fastifyAdapter } from '../support/fastify.js';

export { ann, bob, failure, ORDER, until } from '../support/desk.js';

/** Options of a read that runs at once, and of a write that does. */
export const READ = {
  description: 'Reads',
  trust: 'trusted',
  sideEffectLevel: 'READ_ONLY',
  permission: 'order.read',
  risk: 'LOW',
  approval: 'AUTO',
} as const;
export const WRITE = { ...READ, sideEffectLevel: 'WRITE', permission: 'payment.refund' } as const;

export class RefundInput {
  @IsString() orderId!: string;
  @IsInt() amount!: number;
}

@Injectable()
export class Gateway {
  readonly paid = [];
  /** Tests replace it to hold a payment, or to fail it. */
  beforePaying: () => unknown = () => {};

  async pay(input, context) {
    await this.beforePaying();
    this.paid.push({ ...input, by: context.principal?.id });
    return 'paid';
  }
}

@Injectable()
export class ShopTools {
  constructor(private readonly gateway: Gateway) {}

  @AiTool(READ)
  whoami(context: ToolExecutionContext) {
    return context.principal?.id ?? 'nobody';
  }

  @AiTool(WRITE)
  credit(input: RefundInput, context: ToolExecutionContext) {
    return this.gateway.pay(input, context);
  }

  @AiTool({ ...WRITE, risk: 'HIGH', approval: 'HUMAN_REQUIRED' })
  refund(input: RefundInput, context: ToolExecutionContext) {
    return this.gateway.pay(input, context);
  }
}

const tools = ['whoami', 'credit', 'refund'];

@AiService({ system: 'You work in a shop.' })
export class Assistant {
  @Operation({ model: 'm', tools })
  help(text: string, options = {}): Promise<string> {
    return ask(text, options);
  }

  @Operation({ model: 'm', tools })
  stream(text: string) {
    return ask.stream(text);
  }
}

@Controller()
export class HelpController {
  constructor(private readonly assistant: Assistant) {}

  @Post('help')
  async help(@Body() body) {
    return { answer: await this.assistant.help(body.text, body.options) };
  }

  @Sse('stream')
  stream(@Query('text') text = 'Help') {
    return this.assistant.stream(text);
  }
}

/** Signs a request in as whoever its `x-user` header names. */
@Injectable()
export class HeaderAuth implements CanActivate {
  canActivate(context) {
    const type = context.getType();
    if (type === 'rpc') return true;
    const request = type === 'graphql' ? context.getArgByIndex(2).req : context.getArgByIndex(0);
    const id = request.headers['x-user'];
    if (id) request.user = { ...ann, id };
    return true;
  }
}

export const SHOP = {
  providers: [Gateway, ShopTools, Assistant, { provide: APP_GUARD, useClass: HeaderAuth }],
  controllers: [HelpController],
};

export function allow(overrides = {}) {
  return PolicyConfiguration.secure({
    allowedProviders: ['fake'],
    allowedModels: ['m'],
    allowedTools: ['*'],
    allowedPermissions: ['order.read', 'payment.refund'],
    allowWorkflowResume: true,
    ...overrides,
  });
}

export function optionsFor(model, overrides = {}) {
  return {
    providers: { fake: model },
    policy: allow(),
    recovery: false as const,
    shutdownGraceMs: 0,
    retry: { maxAttempts: 1 },
    principal: (context) => context.switchToHttp().getRequest().user,
    ...overrides,
  };
}

const closers = [];
afterEach(() => Promise.all(closers.splice(0).map((close) => close())));

/** Starts an application. With a `platform`, it also listens on a loopback port. */
export async function boot({
  options = {},
  imports = [],
  platform,
  model = new FakeModel(),
  toolgateModule = ToolgateModule.forRoot(optionsFor(model, options)),
  builder = (each) => each,
  beforeInit = (_app): unknown => undefined,
  ...metadata
} = {}) {
  const logs = [];
  const record = (...parts) => logs.push(parts);
  const logger = { log() {}, warn: record, error: record };
  const testing = Test.createTestingModule({ imports: [toolgateModule, ...imports], ...metadata });
  const module = await builder(testing.setLogger(logger)).compile();
  const adapter = platform === 'fastify' ? [await fastifyAdapter()] : [];
  const app = platform ? module.createNestApplication(...adapter, { logger }) : module;
  await beforeInit(app);
  await (platform ? app.listen(0, '127.0.0.1') : app.init());
  let closing;
  const close = () => (closing ??= app.close());
  closers.push(() => (platform && app.getHttpServer().closeAllConnections(), close()));

  const url = platform && (await app.getUrl());
  const toolgate = app.get(Toolgate);
  let operations = 0;
  return {
    app,
    url,
    model,
    logs,
    toolgate,
    close,
    /** Has the model call one tool, and gives what the model is told. */
    async call(tool, input = {}, { as = ann, ...askOptions } = {}) {
      const name = `operation${++operations}`;
      const operation = toolgate.operation({ name, model: 'm', tools: [tool] });
      model.calls(tool, input).says('Done');
      await runAs(as, () => operation('Go', askOptions));
      return model.lastResults[0].content;
    },
    async post(path, body = { text: 'Help' }, { user = 'ann', signal } = {}) {
      const response = await fetch(url + path, {
        method: 'POST',
        headers: { 'content-type': 'application/json', ...(user && { 'x-user': user }) },
        body: JSON.stringify(body),
        signal,
      });
      return { status: response.status, headers: response.headers, body: await response.json() };
    },
  };
}

/** A promise that a test opens by hand, and that tells when something has reached it. */
export function gate() {
  let open, arrive;
  const opened = new Promise((resolve) => (open = resolve));
  const reached = new Promise((resolve) => (arrive = resolve));
  return { open, reached, pass: () => (arrive(), opened) };
}

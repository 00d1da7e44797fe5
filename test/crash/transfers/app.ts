// One replica of a bank's Nest application. It sets no option that has a default, and no key.
import { Body, Controller, Get, Headers, Inject, Injectable } from '@nestjs/common';
import { Module, Param, Post, Query } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { AiService, AiTool, Approvals, ask, Operation, PolicyConfiguration } from 'toolgate';
import { ProviderException, Runs, ToolgateModule } from 'toolgate';
import { postgresStore } from 'toolgate/postgres';
import { sqliteStore } from 'toolgate/sqlite';
import { FakeModel } from 'toolgate/testing';

const inputType = {
  type: 'object',
  properties: { transfer: { type: 'integer' } },
  required: ['transfer'],
};

let clockOffset = 0;

async function open({ database, worldUrl, version, repeats, tenantId, manager }) {
  const person = (id) => ({ id, tenantId, permissions: [id === manager ? 'pay:approve' : 'pay'] });
  async function tellWorld(path, body, signal?) {
    const options = { method: 'POST', body: JSON.stringify({ pid: process.pid, ...body }), signal };
    return (await fetch(worldUrl + path, options)).json();
  }
  const book = (leg, { transfer }, { attributes: { request }, workflowRunId, idempotencyKey }) =>
    tellWorld('/payments', { leg, transfer, request, workflowRunId, idempotencyKey });
  const write = {
    inputType,
    sideEffectLevel: 'WRITE',
    permission: 'pay',
    trust: 'trusted',
    repeats,
  };
  const unattended = { ...write, risk: 'LOW', approval: 'AUTO' };

  @Injectable()
  class Payments {
    @AiTool({ description: 'Take the money', ...unattended })
    debit(input, context) {
      return book('debit', input, context);
    }

    @AiTool({ description: 'Deliver the money', ...unattended })
    credit(input, context) {
      return book('credit', input, context);
    }
  }

  @Injectable()
  class ExpressPayments {
    @AiTool({ description: 'Deliver the money at once', ...write })
    expressCredit(input, context) {
      return book('credit', input, context);
    }
  }

  const isNewer = version === 'newer';
  const tools = ['debit', 'credit', ...(isNewer ? ['expressCredit'] : [])];

  @AiService()
  class Teller {
    @Operation({ tools })
    transfer(request: string): Promise<string> {
      // The attribute lets the ledger say which request paid, without asking Toolgate.
      return ask(request, { attributes: { request } });
    }
  }

  @Controller()
  class BankController {
    constructor(
      @Inject(Teller) private readonly teller,
      @Inject(Approvals) private readonly approvals,
      @Inject(Runs) private readonly runs,
    ) {}

    @Post('transfers')
    async transfer(@Body() { request }) {
      return { result: await this.teller.transfer(request) };
    }

    @Post('runs/:id/resume')
    async resume(@Param('id') id) {
      return { result: await this.runs.resume(id) };
    }

    @Post('runs/:id/settle')
    settle(@Param('id') id, @Headers('x-user') user, @Body() settlement) {
      return this.runs.settle(id, { ...settlement, operator: person(user) });
    }

    @Get('runs')
    list(@Query() { status, unsettled, cursor }) {
      const filter = unsettled ? { unsettled: true } : { status };
      return this.runs.list({ tenantId, ...filter, cursor, limit: 100 });
    }

    @Get('runs/:id')
    get(@Param('id') id) {
      return this.runs.get(id);
    }

    @Get('inbox')
    inbox(@Headers('x-user') user, @Query('cursor') cursor) {
      return this.approvals.list({ viewer: person(user), cursor });
    }

    @Post('inbox/:id/approve')
    approve(@Param('id') id, @Headers('x-user') user) {
      return this.approvals.approve(id, { approver: person(user) });
    }

    @Post('inbox/:id/withdraw')
    withdraw(@Param('id') id, @Headers('x-user') user) {
      return this.approvals.withdraw(id, { by: person(user) });
    }
  }

  const model = new FakeModel().otherwise(async ({ messages, tools: offered, signal }) => {
    const names = offered.map(({ name }) => name);
    const reply = await tellWorld('/model', { messages, offered: names }, signal);
    if (reply.isDown) throw new ProviderException('unavailable');
    return reply;
  });
  const store = database.path ? sqliteStore(database) : postgresStore(database);
  const now = store.now.bind(store);
  store.now = () => now() + clockOffset;

  @Module({
    imports: [
      ToolgateModule.forRoot({
        store,
        secret: 'a-secret-for-tests-of-32-characters',
        providers: { fake: model },
        models: { default: { model: 'm' } },
        policy: PolicyConfiguration.secure({
          allowedProviders: ['fake'],
          allowedModels: ['m'],
          allowedTools: tools,
          allowedPermissions: ['pay'],
          allowWorkflowResume: true,
        }),
        principal: (context) => person(context.switchToHttp().getRequest().headers['x-user']),
      }),
    ],
    controllers: [BankController],
    providers: [Teller, Payments, ...(isNewer ? [ExpressPayments] : [])],
  })
  class BankModule {}

  const app = await NestFactory.create(BankModule, { logger: false, abortOnError: false });
  await app.enableShutdownHooks().listen(0, '127.0.0.1');
  return app.getUrl();
}

const commands = { open, skip: (ms) => void (clockOffset += ms) };

process.on('message', async ({ id, command, args }) => {
  try {
    process.send({ kind: 'reply', id, value: await commands[command](...args) });
  } catch ({ name, message }) {
    process.send({ kind: 'reply', id, error: { name, message } });
  }
});
process.on('disconnect', () => process.exit(1));

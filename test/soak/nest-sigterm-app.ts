// A Nest application in a process of its own. It tells its parent what it does, and waits to be let on.
import { Body, Controller, Inject, Module, Post } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { once } from 'node:events';
import { defineTool, PolicyConfiguration, Toolgate, ToolgateModule } from 'toolgate';
import { sqliteStore } from 'toolgate/sqlite';
import { FakeModel } from 'toolgate/testing';

const [path, secret, hanging] = process.argv.slice(2);
const signalled = once(process, 'SIGTERM');

const write = (name) =>
  defineTool({
    trust: 'trusted',
    name,
    description: name,
    inputType: { type: 'object', properties: { ref: { type: 'string' } } },
    sideEffectLevel: 'WRITE',
    security: { permission: 'pay', risk: 'LOW', approval: 'AUTO' },
    execute: ({ ref }) => void process.send(`${name} ${String(ref)}`),
  });

const model = new FakeModel().otherwise(async ({ messages }) => {
  const ref = /quick|slow/.exec(JSON.stringify(messages[0]))[0];
  const step = messages.filter(({ role }) => role === 'assistant').length;
  if (step === 1 && hanging) await (ref === 'quick' ? signalled : new Promise(() => {}));
  const name = ['debit', 'credit'][step];
  return name ? { calls: [{ name, input: { ref } }] } : 'Moved';
});

@Controller()
class Transfers {
  private readonly transfer;

  constructor(@Inject(Toolgate) toolgate: Toolgate) {
    this.transfer = toolgate.operation({
      name: 'transfer',
      model: 'm',
      tools: ['debit', 'credit'],
    });
  }

  @Post()
  async post(@Body('ref') ref) {
    return { answer: await this.transfer(ref) };
  }
}

@Module({
  imports: [
    ToolgateModule.forRoot({
      providers: { fake: model },
      policy: PolicyConfiguration.preview(),
      store: sqliteStore({ path }),
      secret,
      shutdownGraceMs: 1500,
      principal: () => ({ id: 'ann', permissions: ['pay'] }),
      tools: [write('debit'), write('credit')],
    }),
  ],
  controllers: [Transfers],
})
class AppModule {}

const app = await NestFactory.create(AppModule, { logger: false, abortOnError: false });
await app.enableShutdownHooks().listen(0, '127.0.0.1');
process.send(await app.getUrl());

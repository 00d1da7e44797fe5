import { describe, expect, test } from '@jest/globals';
import { ApolloDriver } from '@nestjs/apollo';
import { Controller, UseFilters, UseInterceptors } from '@nestjs/common';
import { GraphQLModule, Query, Resolver } from '@nestjs/graphql';
import { ClientProxyFactory, MessagePattern, Transport } from '@nestjs/microservices';
import { inspect } from 'node:util';
import { firstValueFrom } from 'rxjs';
import { CallerInterceptor, ToolgateExceptionFilter } from 'toolgate';
import { ann, Assistant, boot, failure, ORDER, SHOP, until } from './shop.js';

const cause = new Error('canary');

describe('GraphQL', () => {
  @Resolver()
  class HelpResolver {
    constructor(private readonly assistant: Assistant) {}

    @Query(() => String)
    help() {
      return this.assistant.help('Help');
    }
  }
  const query = { query: '{ help }' };
  const start = () =>
    boot({
      platform: 'express',
      imports: [GraphQLModule.forRoot({ driver: ApolloDriver, autoSchemaFile: true })],
      providers: [...SHOP.providers, HelpResolver],
    });

  test('the principal option for HTTP serves resolvers too', async () => {
    const { model, post } = await start();
    model.calls('whoami').says('Done');
    expect((await post('/graphql', query, { user: 'zed' })).body.data).toEqual({ help: 'Done' });
    expect(model.lastResults[0].content).toBe('zed');
  });

  test('exceptions become masked errors with extensions', async () => {
    const { model, post, logs } = await start();
    model.calls('refund', ORDER).fails('unavailable', { cause });
    const [suspended, failed] = [await post('/graphql', query), await post('/graphql', query)];

    expect(suspended.body.errors[0].extensions).toMatchObject({
      code: 'ApprovalSuspendedException',
      challenge: expect.any(String),
      approvals: [{ toolName: 'refund' }],
    });
    expect(failed.body.errors[0].extensions).toMatchObject({ statusCode: 502, effectsMade: false });
    expect(inspect([failed.body, logs], { depth: null })).not.toContain('canary');
  });

  test('a client that goes away stops the run', async () => {
    const { model, post } = await start();
    const client = new AbortController();
    model.replies(({ signal }) => new Promise((_, reject) => (signal.onabort = reject)));
    post('/graphql', query, { signal: client.signal }).catch(() => {});
    const request = await until(() => model.requests[0]);

    expect(request.signal.aborted).toBe(false);
    client.abort();
    await until(() => request.signal.aborted);
  });
});

describe('RPC', () => {
  @Controller()
  class HelpHandler {
    constructor(private readonly assistant: Assistant) {}

    @MessagePattern('help')
    help() {
      return this.assistant.help('Help');
    }
  }

  @Controller()
  @UseInterceptors(CallerInterceptor)
  @UseFilters(ToolgateExceptionFilter)
  class HandWired extends HelpHandler {}

  async function start(options = {}, inheritAppConfig = true) {
    let service;
    const booted = await boot({
      ...SHOP,
      controllers: [inheritAppConfig ? HelpHandler : HandWired],
      platform: 'express',
      options,
      beforeInit(app) {
        const tcp = { transport: Transport.TCP, options: { host: '127.0.0.1', port: 0 } };
        service = app.connectMicroservice(tcp, { inheritAppConfig });
      },
    });
    await booted.app.startAllMicroservices();
    const { port } = service.unwrap().address();
    const send = (payload) => {
      const client = ClientProxyFactory.create({ options: { host: '127.0.0.1', port } });
      return firstValueFrom(client.send('help', payload)).finally(() => client.close());
    };
    return { ...booted, send };
  }

  test.each([
    ['inherited', true],
    ['applied by hand', false],
  ])(
    'the principal comes from the message, and errors are masked, with enhancers %s',
    async (_, inherits) => {
      const principal = (context) => ({ ...ann, id: context.switchToRpc().getData().from });
      const { model, send, logs } = await start({ principal }, inherits);
      model.calls('whoami').says('Done').calls('credit', ORDER).fails('unavailable', { cause });

      expect(await send({ from: 'billing' })).toBe('Done');
      expect(model.lastResults[0].content).toBe('billing');
      const error = await failure(send({ from: 'billing' }));
      expect(error).toMatchObject({ status: 'error', statusCode: 409, effectsMade: true });
      expect(inspect([error, logs], { depth: null })).not.toContain('canary');
    },
  );

  test('a payload cannot pose as an HTTP request', async () => {
    const { model, send, logs } = await start();
    expect(await failure(send({ user: ann }))).toMatchObject({ error: 'UsageException' });
    expect(model.requests).toEqual([]);
    expect(logs.join()).toContain('switchToHttp() in a "rpc" context');
  });
});

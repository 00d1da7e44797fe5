import { afterEach } from '@jest/globals';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { Inject, Injectable, Module, UseGuards } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { AiTool, FunctionParameter, Toolgate, ToolgateModule } from 'toolgate';
import { McpServerModule } from 'toolgate/mcp';
import { sqliteStore } from 'toolgate/sqlite';
import { allowAll, ann, AUTO, SECRET } from '../support/desk.js';
import { fastifyAdapter } from '../support/fastify.js';

const USERS = {
  ann,
  dan: { ...ann, id: 'dan' },
  reader: { ...ann, id: 'reader', permissions: ['order.read'] },
};

@Module({ providers: [{ provide: 'USERS', useValue: USERS }], exports: ['USERS'] })
class UsersModule {}

/** Lets any bearer token through, so that a stranger reaches the route with no principal. */
@Injectable()
class TokenGuard {
  constructor(@Inject('USERS') private readonly users) {}

  canActivate(context) {
    const request = context.switchToHttp().getRequest();
    const token = request.headers.authorization?.replace('Bearer ', '');
    request.user = this.users[token];
    return token !== undefined;
  }
}

class Order {
  @FunctionParameter({ description: 'The order' }) orderId!: string;
  @FunctionParameter({ description: 'In cents' }) amount!: number;
}

const notDan = { canActivate: (context) => context.switchToHttp().getRequest().user.id !== 'dan' };

@Injectable()
class ShopTools {
  readonly ran = [];
  result: unknown;
  during = async () => undefined;

  @AiTool({
    description: 'Look up an order',
    ...AUTO,
    permission: 'order.read',
    sideEffectLevel: 'READ_ONLY',
  })
  @UseGuards(notDan)
  lookup(order: Order) {
    return this.run('lookup', order);
  }

  @AiTool({ description: 'Refund an order', permission: 'payment.refund' })
  refund(order: Order) {
    return this.run('refund', order);
  }

  @AiTool({ name: 'shop.credit', description: 'Give store credit', ...AUTO })
  credit(order: Order) {
    return this.run('credit', order);
  }

  @AiTool({ description: 'Not served', ...AUTO })
  internal(order: Order) {
    return this.run('internal', order);
  }

  private async run(name, { orderId }) {
    const number = this.ran.push(name);
    await this.during();
    return this.result ?? `${name} ${orderId} #${number}`;
  }
}

const opened = [];
afterEach(async () => {
  for (const each of opened.splice(0).reverse()) await each.close();
});

/** A Nest application that serves three of its four tools at `/api/mcp`. */
export async function shop({
  platform = 'express',
  mcp = {},
  port = 0,
  middleware,
  providers = [],
  ...options
} = {}) {
  const logs = [];
  @Module({
    imports: [
      ToolgateModule.forRoot({
        policy: allowAll({ allowedTools: ['lookup', 'refund', 'shop.credit', 'internal'] }),
        store: sqliteStore({ path: ':memory:' }),
        secret: SECRET,
        recovery: false,
        logger: { warn: (line) => logs.push(line), error: (line) => logs.push(line) },
        principal: (context) => context.switchToHttp().getRequest().user,
        ...options,
      }),
      McpServerModule.forRoot({
        tools: ['lookup', 'refund', 'shop.credit'],
        guards: [TokenGuard],
        trust: 'trusted',
        imports: [UsersModule],
        ...mcp,
      }),
    ],
    providers: [ShopTools, ...providers],
  })
  class AppModule {
    configure(consumer) {
      if (middleware) consumer.apply(middleware).forRoutes('mcp');
    }
  }

  const adapter = platform === 'express' ? new ExpressAdapter() : await fastifyAdapter();
  const settings = { logger: false, abortOnError: false, forceCloseConnections: true };
  const app = await NestFactory.create(AppModule, adapter, settings);
  opened.push(app);
  app.setGlobalPrefix('api').enableCors({ origin: true });
  await app.listen(port, '127.0.0.1');
  const url = `${await app.getUrl()}/api/mcp`;

  /** The official client. */
  async function connect(token = 'ann', mode = 'auto') {
    const client = new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode } });
    opened.push(client);
    const requestInit = { headers: { authorization: `Bearer ${token}` } };
    await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
    return client;
  }
  const { approvals, controls, runs } = app.get(Toolgate);
  return { url, connect, approvals, controls, runs, logs, tools: app.get(ShopTools) };
}

import { afterEach } from '@jest/globals';
import {
  applyDecorators,
  Body,
  Controller,
  Inject,
  Injectable,
  Module,
  Post,
  UnauthorizedException,
  UseGuards,
  type ExecutionContext,
} from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { AiService, AiTool, ask, Operation, Toolgate, ToolgateModule } from 'toolgate';
import { ToolgateConsoleModule } from 'toolgate/console';
import { sqliteStore } from 'toolgate/sqlite';
import { FakeModel } from 'toolgate/testing';
import { AREA_PERMISSIONS } from '../../libs/console/src/access/areas.js';
import { allowAll, ann, bob, cho, ORDER, SECRET } from '../support/desk.js';
import { fastifyAdapter } from '../support/fastify.js';

const AUDIT = ['toolgate.runs.read', 'toolgate.evidence.read', 'toolgate.catalogue.read'];
const EVERYTHING = [...Object.values(AREA_PERMISSIONS), ...ann.permissions, ...bob.permissions];

export const USERS = {
  ann,
  bob,
  cho,
  customer: { ...ann, id: 'customer' },
  auditor: { id: 'auditor', tenantId: 't1', permissions: AUDIT },
  reader: { id: 'reader', tenantId: 't1', permissions: [...AUDIT, AREA_PERMISSIONS.content] },
  admin: { id: 'admin', tenantId: 't1', permissions: EVERYTHING },
  /** The same id as the requester, in another tenant and in none. */
  foreign: { id: 'ann', tenantId: 't2', permissions: EVERYTHING },
  tenantless: { id: 'ann', permissions: EVERYTHING },
};

export const ADAPTERS = {
  Express: () => new ExpressAdapter(),
  Fastify: fastifyAdapter,
};

@Module({ providers: [{ provide: 'users', useValue: USERS }], exports: ['users'] })
export class UsersModule {}

@Injectable()
export class AuthGuard {
  constructor(@Inject('users') private readonly users: object) {}

  canActivate(context: ExecutionContext) {
    const request = context.switchToHttp().getRequest();
    const { authorization = '', cookie = '' } = request.headers;
    request.user = this.users[authorization.replace('Bearer ', '') || cookie.replace('user=', '')];
    if (!request.user) throw new UnauthorizedException();
    return true;
  }
}

const opened = [];
afterEach(() => Promise.all(opened.splice(0).map((app) => app.close())));

/** An application with one operation, a `refund` that needs approval, and the console. */
export async function consoleApp({
  adapter = 'Express',
  console = {},
  toolgate = {},
  refund = {},
  toolGuards = [],
  toolDecorators = [],
  tools = ['refund'],
  configure = (_app) => {},
  providers = [],
  guard = AuthGuard,
  credentials = async (user) => ({ cookie: `user=${user}` }),
} = {}) {
  const model = new FakeModel();
  const refunds = [];
  const { execute = () => ({ refundId: 'r1' }), ...refundOptions } = refund;

  @Injectable()
  class Tools {
    @AiTool({
      description: 'Refund an order',
      trust: 'trusted',
      inputType: { type: 'object', additionalProperties: true },
      permission: 'payment.refund',
      summary: ({ orderId }: { orderId: string }) => `Refund order ${orderId}`,
      ...refundOptions,
    })
    @applyDecorators(UseGuards(...toolGuards), ...toolDecorators)
    refund(input: object) {
      refunds.push(input);
      return execute();
    }
  }

  @AiService()
  class Assistant {
    @Operation({ model: 'm', tools })
    resolve(text: string) {
      return ask(text);
    }
  }

  @Controller('ask')
  @UseGuards(guard)
  class AskController {
    constructor(private readonly assistant: Assistant) {}

    @Post()
    ask(@Body('text') text: string) {
      return this.assistant.resolve(text);
    }
  }

  @Module({
    imports: [
      UsersModule,
      ToolgateModule.forRoot({
        providers: { fake: model },
        policy: allowAll({ allowedTools: ['refund'], allowedPermissions: ['payment.refund'] }),
        store: sqliteStore({ path: ':memory:' }),
        secret: SECRET,
        // Whatever continues a run in these tests is the console.
        recovery: false,
        shutdownGraceMs: 0,
        principal: (context) => context.switchToHttp().getRequest().user,
        ...toolgate,
      }),
      ToolgateConsoleModule.forRoot({ guards: [guard], imports: [UsersModule], ...console }),
    ],
    controllers: [AskController],
    providers: [Tools, Assistant, ...providers],
  })
  class AppModule {}

  const app = await NestFactory.create(AppModule, await ADAPTERS[adapter](), {
    logger: false,
    abortOnError: false,
    forceCloseConnections: true,
  });
  opened.push(app);
  configure(app);
  await app.listen(0, '127.0.0.1');
  const url = await app.getUrl();

  /** `path` is absolute, or below the console's `api/`. A `body` makes it a POST. */
  async function call(user, path, body?, headers = {}) {
    const response = await fetch(new URL(path, `${url}/toolgate/api/`), {
      method: body === undefined ? 'GET' : 'POST',
      headers: {
        ...(user && (await credentials(user))),
        ...(body !== undefined && { 'content-type': 'application/json' }),
        ...headers,
      },
      body: typeof body === 'string' ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = response.headers.get('content-type')?.startsWith('application/json');
    return {
      status: response.status,
      headers: response.headers,
      text,
      body: isJson && JSON.parse(text),
    };
  }

  /** Asks for a refund, and gives the body of the 202. */
  async function suspend({ user = 'ann', input = ORDER as object, path = '/ask' } = {}) {
    model.replies({
      calls: [{ name: 'refund', input }],
      usage: { inputTokens: 412, outputTokens: 37 },
    });
    return (await call(user, path, { text: 'Refund me' })).body;
  }

  return { app, url, model, refunds, call, suspend, toolgate: app.get(Toolgate) };
}

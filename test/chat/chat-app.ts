import { afterEach } from '@jest/globals';
import { Body, Controller, Injectable, Module, Post, Scope } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { AiService, AiTool, ask, Operation, Toolgate, ToolgateModule } from 'toolgate';
import { ToolgateChatModule, type ChatMessage } from 'toolgate/chat';
import { sqliteStore } from 'toolgate/sqlite';
import { FakeModel } from 'toolgate/testing';
import { ADAPTERS, AuthGuard, UsersModule } from '../console/console-app.js';
import { allowAll, AUTO, REFUND_INPUT, SECRET } from '../support/desk.js';
import { Tab } from './client.js';

const TOOLS = ['lookup', 'credit', 'cancel', 'refund'];
const WRITE = {
  description: 'Change an order',
  inputType: REFUND_INPUT,
  trust: 'trusted',
  ...AUTO,
};

const opened = [];
afterEach(() => Promise.all(opened.splice(0).map((app) => app.close())));

/**
 * A shop with a chat. `lookup` reads, `credit` writes at once, `cancel` needs the customer's
 * confirmation, and `refund` needs a manager's approval.
 */
export async function chatApp({
  adapter = 'Express',
  chat = {},
  toolgate = {},
  operation = {},
  refund = {},
  model = new PausingModel(),
  writes = [],
  onCall = (_name): unknown => undefined,
  reply = (message: ChatMessage) => ask.stream(message.text, message),
  scope = Scope.DEFAULT,
  configure = (_app) => {},
} = {}) {
  const write = async (name, { amount }) => {
    writes.push(`${name} ${amount}`);
    return (await onCall(name)) ?? { receipt: 'secret-receipt' };
  };

  @Injectable()
  class Tools {
    @AiTool({ ...WRITE, permission: 'order.read', sideEffectLevel: 'READ_ONLY' })
    async lookup() {
      return (await onCall('lookup')) ?? { margin: 'secret-margin' };
    }

    @AiTool(WRITE)
    credit(input: object) {
      return write('credit', input);
    }

    @AiTool({
      ...WRITE,
      approval: 'CONFIRM',
      summary: ({ orderId }: { orderId: string }) => `Cancel order ${orderId}`,
    })
    cancel(input: object) {
      return write('cancel', input);
    }

    @AiTool({ ...WRITE, risk: 'HIGH', approval: 'HUMAN_REQUIRED', ...refund })
    refund(input: object) {
      return write('refund', input);
    }
  }

  @AiService({ scope })
  class Assistant {
    @Operation({ model: 'm', tools: TOOLS, ...operation })
    reply(message: ChatMessage) {
      return reply(message);
    }

    @Operation({ model: 'm', tools: TOOLS })
    backOffice(text: string) {
      return ask(text);
    }
  }

  @Module({ providers: [Tools, Assistant], exports: [Assistant] })
  class AssistantModule {}

  @Controller()
  class OtherController {
    @Post(['echo', 'other/api/chat'])
    echo(@Body() body: object) {
      return body;
    }
  }

  const logs = [];
  const log = (line) => logs.push(line);

  @Module({
    imports: [
      ToolgateModule.forRoot({
        providers: { fake: model },
        policy: allowAll({ allowedTools: TOOLS }),
        store: sqliteStore({ path: ':memory:' }),
        secret: SECRET,
        // Whatever continues a run in these tests is the chat.
        recovery: false,
        retry: { maxAttempts: 2, initialDelayMs: 1 },
        shutdownGraceMs: 0,
        logger: { log, warn: log, error: log },
        principal: (context) => context.switchToHttp().getRequest().user,
        ...toolgate,
      }),
      ToolgateChatModule.forRoot({
        service: Assistant,
        method: 'reply',
        guards: [AuthGuard],
        imports: [UsersModule, AssistantModule],
        ...chat,
      }),
    ],
    controllers: [OtherController],
  })
  class AppModule {}

  const app = await NestFactory.create(AppModule, await ADAPTERS[adapter](), {
    logger: false,
    abortOnError: false,
  });
  opened.push(app);
  configure(app);
  await app.listen(0, '127.0.0.1');
  const url = await app.getUrl();

  /** `path` is below the chat's, or starts with `//` to be absolute. A `body` makes it a POST. */
  async function call(user, path, body?, { headers = {}, ...init } = {}) {
    const response = await fetch(
      url + (path.startsWith('//') ? path.slice(1) : `/api/chat${path}`),
      {
        method: body === undefined ? 'GET' : 'POST',
        headers: {
          ...(user && { cookie: `user=${user}` }),
          ...(body !== undefined && { 'content-type': 'application/json' }),
          ...headers,
        },
        body: typeof body === 'string' ? body : JSON.stringify(body),
        ...init,
      },
    );
    const text = await response.text();
    const isJson = response.headers.get('content-type')?.startsWith('application/json');
    const { status } = response;
    return { status, headers: response.headers, text, body: isJson && JSON.parse(text) };
  }

  return {
    app,
    url,
    model,
    writes,
    logs,
    call,
    Assistant,
    toolgate: app.get(Toolgate),
    tab: (options?) => new Tab(url, options),
    reload: (options?) => Tab.open(url, options),
  };
}

/** What the client posts for a new message. */
export function posted(text: string, { id = 'chat-1', messageId = 'm1', before = [] } = {}) {
  const message = { id: messageId, role: 'user', parts: [{ type: 'text', text }] };
  return { id, trigger: 'submit-message', messages: [...before, message] };
}

/** A scripted model that can also stop in the middle of an answer. */
export class PausingModel extends FakeModel {
  private pause?: { first: string; rest: Promise<unknown> };

  /** The next request gets `first` at once. Its scripted text follows once `rest` has resolved. */
  pausesAfter(first: string, rest: Promise<unknown>): this {
    this.pause = { first, rest };
    return this;
  }

  override async generate(request) {
    const { pause } = this;
    if (!pause) return super.generate(request);
    this.pause = undefined;
    request.onText?.(pause.first);
    await new Promise((resolve, reject) => {
      void pause.rest.then(resolve);
      request.signal.addEventListener('abort', () => reject(request.signal.reason));
    });
    const reply = await super.generate(request);
    return { ...reply, text: pause.first + reply.text };
  }
}

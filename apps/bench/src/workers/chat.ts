// A Nest application on Express with one chat route: Toolgate's, or one written with the AI SDK.
import { Body, Controller, Module, Post, Res, type ModuleMetadata } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { UIMessage } from 'ai';
import type { ServerResponse } from 'node:http';
import type { Setup } from '../contenders/contender.js';
import type { Shape } from '../model/synthetic.js';
import { fixtureOf } from '../toolgate/fixture.js';

export { cpuSoFar } from '../harness/measure.js';

/** Each loads only its own packages. */
const ROUTES = {
  async toolgate(setup: Setup): Promise<ModuleMetadata> {
    const { ToolgateModule } = await import('toolgate');
    const { ToolgateChatModule } = await import('toolgate/chat');
    const { CUSTOMER, sharedOptions } = await import('../toolgate/application.js');
    const { assistantClass, toolsClass } = await import('../toolgate/classes.js');
    const service = assistantClass(setup.scenario);

    @Module({ providers: [toolsClass(setup, 'read'), service], exports: [service] })
    class AssistantModule {}

    const guards = [{ canActivate: () => true }];
    return {
      imports: [
        ToolgateModule.forRoot({ ...(await sharedOptions(setup)), principal: () => CUSTOMER }),
        ToolgateChatModule.forRoot({ service, method: 'chat', guards, imports: [AssistantModule] }),
      ],
    };
  },

  async 'ai-sdk'(setup: Setup): Promise<ModuleMetadata> {
    const { convertToModelMessages, streamText } = await import('ai');
    const settings = (await import('../contenders/ai-sdk.js')).settingsOf(setup);

    @Controller('api/chat')
    class ChatController {
      @Post()
      async send(@Body('messages') posted: UIMessage[], @Res() response: ServerResponse) {
        const messages = await convertToModelMessages(posted);
        const { headers, body } = streamText({ ...settings, messages }).toUIMessageStreamResponse();
        response.writeHead(200, Object.fromEntries(headers));
        for await (const chunk of body!) response.write(chunk);
        response.end();
      }
    }
    return { controllers: [ChatController] };
  },
};

export type Route = keyof typeof ROUTES;

/** Starts the application, and gives its address. */
export async function open(route: Route, shape: Shape, modelUrl: string): Promise<string> {
  @Module(await ROUTES[route](fixtureOf(shape, modelUrl).setup))
  class AppModule {}

  const app = await NestFactory.create(AppModule, { logger: ['error'], abortOnError: false });
  await app.listen(0, '127.0.0.1');
  return app.getUrl();
}

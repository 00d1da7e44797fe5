import {
  Controller,
  Inject,
  Module,
  UseGuards,
  VERSION_NEUTRAL,
  type DynamicModule,
} from '@nestjs/common';
import { ConfigurationException } from '#core';
import { Callers } from '#nest';
import { CHAT_SERVICE, ChatRoutes } from './chat.controller.js';
import { Chats } from './chats.js';
import { RunFeeds } from './feeds/run-feeds.js';
import { BodyLimit } from './http/body-limit.js';
import { BrowserGuard } from './http/browser.guard.js';
import { Responses } from './http/responses.js';
import { ChatSettings, type ToolgateChatOptions } from './options.js';

/**
 * Serves an operation to the AI SDK's `useChat`. Import it beside `ToolgateModule`, once for each chat.
 *
 * @example
 * ToolgateChatModule.forRoot({
 *   service: Assistant,
 *   method: 'reply',
 *   guards: [AuthGuard],
 *   imports: [AssistantModule],
 * });
 */
@Module({})
export class ToolgateChatModule {
  static forRoot<Service extends object>(options: ToolgateChatOptions<Service>): DynamicModule {
    const settings = new ChatSettings(options);

    // A subclass, so that two chats do not share their guards.
    @Controller({ path: settings.path, version: VERSION_NEUTRAL })
    @UseGuards(BrowserGuard, ...options.guards)
    class ToolgateChatController extends ChatRoutes {}

    return {
      module: ToolgateChatModule,
      imports: options.imports,
      controllers: [ToolgateChatController],
      providers: [
        { provide: ChatSettings, useValue: settings },
        { provide: CHAT_SERVICE, useExisting: options.service },
        BodyLimit,
        Chats,
        Responses,
        RunFeeds,
      ],
    };
  }

  /** @internal */
  constructor(@Inject(Callers) callers: Callers) {
    if (callers.configured) return;
    throw new ConfigurationException([
      {
        where: "ToolgateModule's principal",
        problem: 'The chat cannot tell whose conversation it is without it.',
        remedy: 'Add principal: (context) => context.switchToHttp().getRequest().user.',
      },
    ]);
  }
}

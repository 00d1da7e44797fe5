import { Delete, Get, Inject, Post, Req, Res } from '@nestjs/common';
import { currentScope, toCaller, type PageRequest, type Principal } from '#core';
import { Toolgate } from '#standalone';
import { Chats } from './chats.js';
import type { HttpResponse } from '#nest';
import type { HttpRequest } from './http/request.js';
import { Responses } from './http/responses.js';
import { ChatSettings, type ChatMethod } from './options.js';
import { readPost, readRunId } from './protocol/request.js';
import { historyOf } from './protocol/ui-messages.js';
import { REFUSALS } from './protocol/words.js';
import { Refusal } from './refusal.js';

/** The instance of the application's service. It may be request-scoped, and so may these routes. */
export const CHAT_SERVICE = Symbol('toolgate.chat.service');

/** The routes of one chat. None returns a value, which a global interceptor could wrap or cache. */
export class ChatRoutes {
  constructor(
    @Inject(CHAT_SERVICE) private readonly service: Record<string, ChatMethod>,
    @Inject(ChatSettings) private readonly settings: ChatSettings,
    @Inject(Chats) private readonly chats: Chats,
    @Inject(Responses) private readonly responses: Responses,
    @Inject(Toolgate) private readonly toolgate: Toolgate,
  ) {}

  /** Takes a message, or answers to confirmations, and streams what follows. */
  @Post()
  send(@Req() request: HttpRequest, @Res() response: HttpResponse) {
    return this.asCaller(response, (caller) => {
      const post = readPost(request.body);
      if (post.kind === 'continuation') {
        const following = this.chats.continue(caller, post);
        return this.responses.stream(response, following, { held: post.held, isAsked: true });
      }
      const { service, settings } = this;
      const following = this.chats.send(caller, post, (message) =>
        service[settings.method]!(message),
      );
      return this.responses.stream(response, following, { isAsked: true });
    });
  }

  /** Streams an answer again from its start, and goes on until its run ends or waits. */
  @Get(':id/stream')
  rejoin(@Req() { params, query }: HttpRequest, @Res() response: HttpResponse) {
    return this.asCaller(response, async (caller) => {
      const feed = await this.chats.rejoin(caller, params.id, readRunId(query));
      if (feed) await this.responses.stream(response, feed, { isAsked: false });
      else this.responses.empty(response);
    });
  }

  @Post(':id/stop')
  stop(@Req() { params, body }: HttpRequest, @Res() response: HttpResponse) {
    return this.asCaller(response, async (caller) => {
      await this.chats.stop(caller, params.id, readRunId(body));
      this.responses.empty(response);
    });
  }

  @Get()
  list(@Req() request: HttpRequest, @Res() response: HttpResponse) {
    return this.asCaller(response, async (caller) => {
      this.responses.json(
        response,
        await this.toolgate.conversations.list(caller, pageOf(request)),
      );
    });
  }

  @Get(':id')
  read(@Req() request: HttpRequest, @Res() response: HttpResponse) {
    return this.asCaller(response, async (caller) => {
      const { id } = request.params;
      const found = await this.toolgate.conversations.get(caller, id, pageOf(request));
      // The client makes up a chat's id, so an unknown one is a chat that has yet to start.
      this.responses.json(response, historyOf(found ?? { conversationId: id, exchanges: [] }));
    });
  }

  @Delete(':id')
  delete(@Req() { params }: HttpRequest, @Res() response: HttpResponse) {
    return this.asCaller(response, async (caller) => {
      await this.toolgate.conversations.delete(caller, params.id);
      this.responses.empty(response);
    });
  }

  private async asCaller(response: HttpResponse, work: (caller: Principal) => Promise<void>) {
    try {
      const caller = toCaller(await currentScope()?.principal?.());
      if (!caller) throw new Refusal(401, REFUSALS.anonymous);
      await work(caller);
    } catch (error) {
      this.responses.refuse(response, error);
    }
  }
}

function pageOf({ query: { limit, cursor } }: HttpRequest): PageRequest {
  return {
    limit: limit === undefined ? undefined : Number(limit),
    // Core checks its type.
    cursor: cursor as string | undefined,
  };
}

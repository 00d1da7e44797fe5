import { Inject, Injectable, type OnModuleDestroy } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import {
  InvalidRequestException,
  loggable,
  Runtime,
  summarizeFailure,
  ToolgateException,
} from '#core';
import { httpStatusOf, type HttpResponse } from '#nest';
import type { RunFeed } from '../feeds/run-feed.js';
import { REFUSALS } from '../protocol/words.js';
import { Refusal } from '../refusal.js';
import { AnswerStream, type StreamOptions } from './answer-stream.js';

const BY_REASON: Readonly<Record<string, string | undefined>> = {
  attachment: REFUSALS.attachment,
  message: REFUSALS.empty,
  maxInputBytes: REFUSALS.tooLarge,
  'idempotency-conflict': REFUSALS.sentBefore,
  'conversation-busy': REFUSALS.busy,
  pruned: REFUSALS.noSuchAnswer,
};

/** Answers the chat's requests, and ends its streams at shutdown, which would otherwise wait for them. */
@Injectable()
export class Responses implements OnModuleDestroy {
  private readonly streams = new Set<AnswerStream>();
  private isClosing = false;

  constructor(
    @Inject(HttpAdapterHost) private readonly host: HttpAdapterHost,
    @Inject(Runtime) private readonly runtime: Runtime,
  ) {}

  json(response: HttpResponse, body: object): void {
    this.host.httpAdapter.reply(response, body, 200);
  }

  empty(response: HttpResponse): void {
    this.host.httpAdapter.reply(response, undefined, 204);
  }

  /** Resolves once the stream has started, and rejects if an HTTP error can still be sent. */
  async stream(response: HttpResponse, feed: RunFeed | Promise<RunFeed>, options: StreamOptions) {
    const stream = new AnswerStream(response, options, () => this.streams.delete(stream));
    this.streams.add(stream);
    try {
      stream.follow(await feed);
      if (this.isClosing) stream.interrupt();
    } catch (error) {
      if (stream.isOpen) return stream.fail(this.refusalOf(error).message);
      stream.release();
      throw error;
    }
  }

  /**
   * The client shows the body of a failed response as it is, so that is a plain sentence. What the
   * application itself threw is left to its filters.
   */
  refuse(response: HttpResponse, error: unknown): void {
    if (!(error instanceof Refusal || error instanceof ToolgateException)) throw error;
    const { status, message } = this.refusalOf(error);
    const { httpAdapter } = this.host;
    if (httpAdapter.isHeadersSent(response)) return;
    httpAdapter.status(response, status);
    httpAdapter.setHeader(response, 'content-type', 'text/plain; charset=utf-8');
    httpAdapter.reply(response, message);
  }

  onModuleDestroy(): void {
    this.isClosing = true;
    for (const stream of this.streams) stream.interrupt();
  }

  private refusalOf(error: unknown): Refusal {
    if (error instanceof Refusal) return error;
    const status = error instanceof ToolgateException ? httpStatusOf(error) : 500;
    if (status >= 500) this.runtime.logger.error(`A chat request failed: ${loggable(error)}`);
    const { reason = '', effectsMade } = summarizeFailure(error);
    const otherwise = effectsMade ? REFUSALS.lost : REFUSALS.failed;
    const words = error instanceof InvalidRequestException ? error.message : otherwise;
    return new Refusal(status, BY_REASON[reason] ?? words);
  }
}

import type { ServerResponse } from 'node:http';
import type { RunFeed } from '../feeds/run-feed.js';
import { ChunkWriter, type HeldAnswer } from '../protocol/chunk-writer.js';
import { REFUSALS } from '../protocol/words.js';
import { rawOf, takeOver, type HttpResponse } from '#nest';

/** Well under the 30 to 60 seconds after which proxies close a quiet connection. */
const HEARTBEAT_MS = 15_000;
/** How many heartbeats in a row may find that the client has not taken what it was sent. */
const PATIENCE = 2;
const CLOSING_MS = 1000;

const HEADERS = {
  'content-type': 'text/event-stream',
  // Compression, and nginx by default, would hold the text back.
  'cache-control': 'no-store, no-transform',
  'x-accel-buffering': 'no',
  'x-vercel-ai-ui-message-stream': 'v1',
};

const FINISH_REASONS = {
  done: 'stop',
  waiting: 'tool-calls',
  stopped: 'other',
  failed: 'error',
  working: 'interrupted',
  retrying: 'interrupted',
} as const;

export interface StreamOptions {
  /** What the client has already, and adds the stream to. */
  readonly held?: HeldAnswer;
  /** The client has just asked for this answer, so a failure is news even if it is over. */
  readonly isAsked: boolean;
}

/** Streams one run to one client, as fast as that client reads. */
export class AnswerStream {
  /** The head has been sent, so it is too late for an HTTP error. */
  isOpen = false;

  private readonly raw: ServerResponse;
  private readonly writer: ChunkWriter;
  private readonly heartbeat = setInterval(() => this.beat(), HEARTBEAT_MS).unref();
  private reportsFailure: boolean;
  private feed?: RunFeed;
  private forget?: () => void;
  private isBlocked = false;
  private beatsBlocked = 0;
  private isEnded = false;

  constructor(
    private readonly response: HttpResponse,
    { held, isAsked }: StreamOptions,
    private readonly onClose: () => void,
  ) {
    this.raw = rawOf(response);
    this.writer = new ChunkWriter(held);
    this.reportsFailure = isAsked;
    this.raw.once('close', () => this.release());
    this.raw.on('drain', () => {
      this.isBlocked = false;
      this.beatsBlocked = 0;
      this.update();
    });
  }

  follow(feed: RunFeed): void {
    // HTTP/2 keeps the state of the exchange on its stream.
    const { stream = this.raw } = this.raw as { stream?: { destroyed: boolean } };
    if (stream.destroyed || this.isEnded) return this.release();
    this.feed = feed;
    this.reportsFailure ||= !feed.isAtRest;
    this.forget = feed.listen(() => this.update());
    this.update();
  }

  fail(errorText: string): void {
    this.end(this.writer.finish({ errorText }));
  }

  /** For a shutdown. The client is told that there is more, which any other replica can give it. */
  interrupt(): void {
    this.update();
    this.end(this.writer.finish({ finishReason: 'interrupted' }));
    setTimeout(() => this.raw.destroy(), CLOSING_MS).unref();
  }

  /** Stops using the response. */
  release(): void {
    this.isEnded = true;
    clearInterval(this.heartbeat);
    this.forget?.();
    this.onClose();
  }

  private update(): void {
    const { feed, writer } = this;
    if (!feed || this.isEnded || this.isBlocked) return;
    const { metadata } = feed.answer;
    const chunks = writer.update(feed.answer, feed.draft);
    if (feed.isAtRest) {
      const isError = metadata.status === 'failed' && this.reportsFailure;
      const finishReason = FINISH_REASONS[metadata.status];
      this.end(chunks + writer.finish(isError ? { errorText: metadata.notice } : { finishReason }));
    } else if (feed.isLost) this.end(chunks + writer.finish({ errorText: REFUSALS.lost }));
    else if (chunks) this.write(chunks);
  }

  private beat(): void {
    if (!this.isBlocked && !this.isEnded) this.write(':\n\n');
    // It can rejoin, and loses nothing.
    else if (++this.beatsBlocked > PATIENCE) this.raw.destroy();
  }

  private write(text: string): void {
    if (this.open()) this.isBlocked = !this.raw.write(text);
  }

  private end(text: string): void {
    if (this.isEnded || !this.open()) return;
    this.isEnded = true;
    this.forget?.();
    this.raw.end(text);
  }

  private open(): boolean {
    if (this.isOpen) return true;
    // Something of the application's, such as a timeout, has answered first.
    if (this.raw.headersSent) this.release();
    else {
      takeOver(this.response).writeHead(200, HEADERS);
      this.isOpen = true;
    }
    return this.isOpen;
  }
}

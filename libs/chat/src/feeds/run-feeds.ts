import { Inject, Injectable, type OnModuleDestroy } from '@nestjs/common';
import { isObservable } from 'rxjs';
import {
  currentScope,
  identityOf,
  inScope,
  UsageException,
  type ChatRequest,
  type Principal,
} from '#core';
import { Toolgate } from '#standalone';
import type { ChatMethod } from '../options.js';
import { REFUSALS } from '../protocol/words.js';
import { Refusal } from '../refusal.js';
import { Attempt } from './attempt.js';
import { RunFeed } from './run-feed.js';

const NOT_A_CHAT = "A chat's method must give the stream of `ask.stream(message.text, message)`.";

/** The runs that this process works on for a chat, or that its clients follow. */
@Injectable()
export class RunFeeds implements OnModuleDestroy {
  private readonly active = new Map<string, RunFeed>();
  /** Messages whose run is not stored yet, such as one that waits its turn, and their conversations. */
  private readonly starting = new Map<Attempt, string>();

  constructor(@Inject(Toolgate) private readonly toolgate: Toolgate) {}

  /** Runs the application's method. It resolves when the run has an id, and rejects if it gets none. */
  async start(
    caller: Principal,
    request: ChatRequest,
    method: () => ReturnType<ChatMethod>,
  ): Promise<RunFeed> {
    const feed = await new Promise<RunFeed>((resolve, reject) => {
      const attempt: Attempt = new Attempt(
        (runId) => {
          const joined = this.feedOf(caller, runId);
          this.starting.delete(attempt);
          resolve(joined);
          return joined;
        },
        (error) => {
          this.starting.delete(attempt);
          reject(error ?? new UsageException(NOT_A_CHAT));
        },
      );
      this.starting.set(attempt, identityOf(caller) + request.conversationId);
      const scope = {
        ...currentScope(),
        principal: () => caller,
        // The run does not depend on its request: a reload is no stop, and others may be reading.
        signal: undefined,
        isReconnect: undefined,
        isBackedUp: undefined,
        chat: { request, observer: attempt },
      };
      inScope(scope, async () => {
        const events = await method();
        if (!isObservable(events)) throw new UsageException(NOT_A_CHAT);
        attempt.run(events);
      }).catch((error: unknown) => attempt.abandon(error));
    });
    // A message that was sent before has joined a run that commits nothing here.
    if (!feed.exchange) await feed.refresh();
    return feed;
  }

  /** The run must be known to be the caller's. */
  async follow(caller: Principal, runId: string): Promise<RunFeed> {
    const feed = this.feedOf(caller, runId);
    await feed.refresh();
    // Another request may have come for the same run meanwhile.
    const other = this.active.get(runId);
    return other && other !== feed ? this.follow(caller, runId) : feed;
  }

  /** Has those who follow a run here see at once that it was changed. */
  async refresh(runId: string): Promise<void> {
    await this.active.get(runId)?.refresh();
  }

  abandonStarts(caller: Principal, conversationId: string): void {
    const key = identityOf(caller) + conversationId;
    for (const [attempt, each] of this.starting)
      if (each === key) attempt.abandon(new Refusal(409, REFUSALS.stopped));
  }

  /** Toolgate has drained by now, so what is left is runs that are elsewhere. */
  async onModuleDestroy(): Promise<void> {
    await Promise.all([...this.active.values()].map((feed) => feed.close()));
  }

  private feedOf(caller: Principal, runId: string): RunFeed {
    const feed = this.active.get(runId) ?? new RunFeed(this.toolgate, runId, caller, this.register);
    feed.owner = caller;
    return feed;
  }

  private readonly register = (feed: RunFeed, isActive: boolean): void => {
    if (isActive) this.active.set(feed.runId, feed);
    else if (this.active.get(feed.runId) === feed) this.active.delete(feed.runId);
  };
}

import { Inject, Injectable } from '@nestjs/common';
import { hash, randomUUID } from 'node:crypto';
import { ApprovalException, RunStateException, type Exchange, type Principal } from '#core';
import { Toolgate } from '#standalone';
import { ChatMessage } from './chat-message.js';
import type { RunFeed } from './feeds/run-feed.js';
import { RunFeeds } from './feeds/run-feeds.js';
import type { ChatMethod } from './options.js';
import type { Continuation, Decision, NewMessage } from './protocol/request.js';
import { isUnderWay } from './protocol/ui-messages.js';
import { REFUSALS } from './protocol/words.js';
import { Refusal } from './refusal.js';

/** What a customer can do to a chat. A run is only ever reached through a conversation of their own. */
@Injectable()
export class Chats {
  constructor(
    @Inject(Toolgate) private readonly toolgate: Toolgate,
    @Inject(RunFeeds) private readonly feeds: RunFeeds,
  ) {}

  /** Starts the run that answers a message, or rejoins it if the message was sent before. */
  async send(caller: Principal, post: NewMessage, method: ChatMethod): Promise<RunFeed> {
    const { conversationId, messageId, text, attachments, isReplacement, unsent } = post;
    // The customer said yes before they typed, and the new message would withdraw that call.
    if (unsent && (await this.find(caller, conversationId, unsent.workflowRunId))) {
      await this.decide(caller, unsent.workflowRunId, unsent.decisions);
      await (await this.feeds.follow(caller, unsent.workflowRunId)).paused();
    }

    const idempotencyKey = isReplacement
      ? randomUUID()
      : hash('sha256', JSON.stringify([conversationId, messageId]), 'base64url');
    const message = new ChatMessage({ text, attachments, conversationId, idempotencyKey });
    const replaces = isReplacement ? messageId : undefined;
    return this.feeds.start(caller, { conversationId, messageId, replaces, text }, () =>
      method(message),
    );
  }

  /** Takes the answers to a run's confirmations. Without any, it tries an interrupted run again. */
  async continue(caller: Principal, post: Continuation): Promise<RunFeed> {
    const { conversationId, workflowRunId, decisions } = post;
    if (!(await this.find(caller, conversationId, workflowRunId)))
      throw new Refusal(404, REFUSALS.noSuchAnswer);
    await this.decide(caller, workflowRunId, decisions);
    const feed = await this.feeds.follow(caller, workflowRunId);
    if (feed.exchange.status === (decisions.length > 0 ? 'ready' : 'interrupted')) feed.resume();
    return feed;
  }

  /**
   * Follows the given run, or else the one that a client is most likely to have missed something
   * of. That may be over: it can end between a page's reading the history and its rejoining.
   */
  async rejoin(caller: Principal, id: string, runId?: string): Promise<RunFeed | undefined> {
    if (runId !== undefined) {
      if (!(await this.find(caller, id, runId))) throw new Refusal(404, REFUSALS.noSuchAnswer);
      return this.feeds.follow(caller, runId);
    }
    const { exchanges = [] } = (await this.toolgate.conversations.get(caller, id)) ?? {};
    const chosen =
      exchanges.findLast(isUnderWay) ??
      exchanges.toSorted((a, b) => Date.parse(a.updatedAt) - Date.parse(b.updatedAt)).at(-1);
    return chosen?.workflowRunId ? this.feeds.follow(caller, chosen.workflowRunId) : undefined;
  }

  /**
   * Cancels the given run. Otherwise it cancels the latest only if that is under way, so that a
   * stop which comes early or late cannot take back a request that waits for approval.
   */
  async stop(caller: Principal, id: string, runId?: string): Promise<void> {
    if (runId === undefined) {
      this.feeds.abandonStarts(caller, id);
      const [latest] =
        (await this.toolgate.conversations.get(caller, id, { limit: 1 }))?.exchanges ?? [];
      if (latest?.workflowRunId && isUnderWay(latest))
        await this.cancel(caller, latest.workflowRunId);
    } else if (await this.find(caller, id, runId)) await this.cancel(caller, runId);
    else throw new Refusal(404, REFUSALS.noSuchAnswer);
  }

  private async cancel(caller: Principal, runId: string): Promise<void> {
    await this.toolgate.runs.cancel(runId, { by: caller }).catch((error: unknown) => {
      const hasEnded = error instanceof RunStateException && error.reason === 'not-parked';
      if (!hasEnded) throw error;
    });
    await this.feeds.refresh(runId);
  }

  /** All of them must be confirmations of this run, before any is taken. */
  private async decide(caller: Principal, runId: string, decisions: readonly Decision[]) {
    const { approvals } = this.toolgate;
    for (const { approvalId } of decisions) {
      const found = await approvals.get(approvalId, { viewer: caller }).catch(ignoreRefusal);
      if (found?.kind !== 'confirmation' || found.workflowRunId !== runId)
        throw new Refusal(403, REFUSALS.notYours);
    }
    // An answer that comes too late changes nothing, and the stream shows what stands.
    for (const { approvalId, approved } of decisions) {
      const answer = approved ? 'confirm' : 'withdraw';
      await approvals[answer](approvalId, { by: caller }).catch(ignoreRefusal);
    }
  }

  private async find(caller: Principal, id: string, runId: string): Promise<Exchange | undefined> {
    for (let cursor: string | undefined; ;) {
      const page = await this.toolgate.conversations.get(caller, id, { limit: 20, cursor });
      const found = page?.exchanges.find(({ workflowRunId }) => workflowRunId === runId);
      cursor = page?.nextCursor;
      if (found || cursor === undefined) return found;
    }
  }
}

function ignoreRefusal(error: unknown): undefined {
  if (error instanceof ApprovalException) return undefined;
  throw error;
}

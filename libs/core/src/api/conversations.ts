import type { Conversation, ConversationHeader, Exchange } from '../contracts/conversation.js';
import { samePrincipal, toPrincipal, type PrincipalLike } from '../contracts/principal.js';
import { conversationKeyOf, openExchange } from '../journal/exchanges.js';
import { giveWayToMessage } from '../journal/transitions.js';
import { RunStateException } from '../shared/errors/run-exceptions.js';
import { InvalidRequestException } from '../shared/errors/usage-exception.js';
import { readPageRequest, type Page, type PageRequest } from '../shared/page.js';
import { isoTime } from '../state/describe.js';
import { toStoredExchange, viewFor } from '../state/exchange.js';
import { toKey } from './caller.js';
import type { Runtime } from './runtime.js';

/** A new message ends the leftovers before it, so only the last few exchanges can have any. */
const MAX_LEFTOVERS = 10;

/**
 * Lists, reads and deletes one principal's conversations. Nobody else's can be reached through it.
 *
 * @example
 * const { items } = await toolgate.conversations.list(user);
 * const latest = items[0] && (await toolgate.conversations.get(user, items[0].conversationId));
 */
export class Conversations {
  /** @internal */
  constructor(private readonly runtime: Runtime) {}

  /** The most recently changed come first. */
  async list(principal: PrincipalLike, page: PageRequest = {}): Promise<Page<ConversationHeader>> {
    const { limit, cursor } = readPageRequest(page);
    const { store, keyring, journals } = await this.runtime.start();
    const owner = journals.ownerOf(toPrincipal(principal));
    const [, time, key] = /^(\d+)_(.+)$/.exec(cursor ?? '') ?? [];
    if (cursor !== undefined && !key) throw badCursor();
    const after = key ? { savedAt: Number(time), key } : undefined;
    const rows = await store.listConversations({ owner, after, limit: limit + 1 });

    const items: ConversationHeader[] = [];
    for (const row of rows.slice(0, limit)) {
      const [last] = await store.findConversation(row.key, { limit: 1 });
      // Release 0.1 stored no id, so such a conversation is listed from its next message on.
      const { conversationId, title = '' } = (last && openIntact(last)) || {};
      if (conversationId !== undefined)
        items.push({ conversationId, title, updatedAt: isoTime(row.savedAt) });
    }
    const last = rows.length > limit && rows[limit - 1];
    return last ? { items, nextCursor: `${last.savedAt}_${last.key}` } : { items };

    /** One damaged conversation must not close the whole list. Reading it still fails. */
    function openIntact(record: Parameters<typeof openExchange>[1]) {
      try {
        return openExchange(keyring, record);
      } catch {
        return undefined;
      }
    }
  }

  /** Its latest exchanges, with any waiting call in its place. Nothing if there is no such conversation. */
  async get(
    principal: PrincipalLike,
    id: string,
    page: PageRequest = {},
  ): Promise<Conversation | undefined> {
    const { limit, cursor } = readPageRequest(page);
    const before = cursor === undefined ? undefined : Number(cursor);
    if (before !== undefined && !Number.isSafeInteger(before)) throw badCursor();
    const { store, keyring, key, owner, conversationId } = await this.locate(principal, id);
    const records = await store.findConversation(key, { before, limit: limit + 1 });
    if (records.length === 0 && before === undefined) return undefined;

    const shown = records.slice(-limit);
    const exchanges = shown.map((record) => ({
      ...viewFor(openExchange(keyring, record), owner),
      updatedAt: isoTime(record.savedAt),
    }));
    const hasMore = records.length > limit;
    return { conversationId, exchanges, ...(hasMore && { nextCursor: `${shown[0]?.sequence}` }) };
  }

  /**
   * Deletes a conversation, and withdraws its open confirmations. A call that waits for someone
   * else still does, and its runs are kept until `retentionMs` or `runs.erase`.
   */
  async delete(principal: PrincipalLike, id: string): Promise<void> {
    const { store, journals, keyring, key } = await this.locate(principal, id);
    const records = await store.findConversation(key, { limit: MAX_LEFTOVERS });
    await store.deleteConversation(key);
    for (const record of records) {
      const { workflowRunId, status } = openExchange(keyring, record).view;
      if (workflowRunId && status === 'suspended')
        await journals.update(workflowRunId, giveWayToMessage);
    }
  }

  /**
   * A run's exchange as its journal has it now. Throws `not-found` unless the run is the principal's.
   *
   * @internal
   */
  async exchangeOfRun(principal: PrincipalLike, workflowRunId: string): Promise<Exchange> {
    const owner = toPrincipal(principal);
    const { journals } = await this.runtime.start();
    const { state, record, unreadable } = journals.open(await journals.read(workflowRunId));
    if (!samePrincipal(owner, state.start.principal)) throw new RunStateException('not-found');
    if (unreadable) throw new RunStateException(unreadable);
    return viewFor(toStoredExchange(state, record.createdAt), owner);
  }

  private async locate(principal: PrincipalLike, id: string) {
    const owner = toPrincipal(principal);
    const conversationId = toKey(id ?? '', 'conversationId') ?? '';
    const services = await this.runtime.start();
    const key = conversationKeyOf(services.keyring, owner, conversationId);
    return { ...services, owner, conversationId, key };
  }
}

function badCursor(): InvalidRequestException {
  const message = '`cursor` must be the `nextCursor` of an earlier page.';
  return new InvalidRequestException('page', message);
}

import type { Store } from '../../contracts/store.js';
import { conversationOf, recallExchange, type OpenedExchange } from '../../journal/exchanges.js';
import { giveWayToEdit, giveWayToMessage } from '../../journal/transitions.js';
import { RunStateException } from '../../shared/errors/run-exceptions.js';
import { latestThatFit, type History } from '../../state/transcript.js';
import type { LeasedRun } from '../leased-run.js';
import type { RunnerContext } from '../runner-context.js';

const TITLE_LENGTH = 80;
/** How far back a message can be edited, and history is looked for. */
export const MAX_READ = 1000;

const isSpoken = ({ messages }: OpenedExchange) => messages.length > 0;

/** The last `limit` exchanges before a place in a conversation, or more if some of them failed. */
export async function readExchanges(
  context: Pick<RunnerContext, 'keyring' | 'settings'> & { store: Pick<Store, 'findConversation'> },
  key: string,
  before: number | undefined,
  limit: number,
): Promise<OpenedExchange[]> {
  const records = await context.store.findConversation(key, { before, limit });
  const found = records.map((record) => recallExchange(context.keyring, record));
  // Messages that failed are not sent, so they must not push out those that are.
  const { maxHistoryExchanges } = context.settings.bounds;
  const isShort = found.length === limit && found.filter(isSpoken).length < maxHistoryExchanges;
  return isShort && limit < MAX_READ
    ? readExchanges(context, key, before, Math.min(2 * limit, MAX_READ))
    : found;
}

/** Gives a run its place in its conversation, unless it has one, and reads what came before. */
export async function joinConversation(run: LeasedRun, conversationId: string): Promise<History> {
  const { state, context } = run;
  const { settings } = context;
  const { maxHistoryExchanges } = settings.bounds;
  const key = conversationOf(context.keyring, state.start, conversationId);
  const read = (limit: number) => readExchanges(context, key, state.conversation?.sequence, limit);

  const limit = state.start.replaces && !state.conversation ? MAX_READ : maxHistoryExchanges;
  let earlier = await read(limit);
  if (!state.conversation) {
    if (await closeLeftovers(run, earlier)) earlier = await read(limit);
    earlier = join(run, earlier);
  }

  run.earlier = earlier;
  if (earlier.some(({ sawUntrusted }) => sawUntrusted) && state.untrustedFrom > 0)
    run.journal.append({ type: 'inherited', at: run.journal.now() });

  const spoken = earlier.filter(isSpoken).slice(-maxHistoryExchanges);
  const exchanges = latestThatFit(
    spoken.map(({ messages }) => messages),
    settings.bounds,
  );
  const kept = spoken.slice(spoken.length - exchanges.length);
  return { exchanges, shape: shapeOf(kept, state.conversation?.sequence ?? 0) };
}

/** Ends the earlier runs that a new message makes pointless. Says whether there were any. */
async function closeLeftovers({ context, state }: LeasedRun, earlier: readonly OpenedExchange[]) {
  const replaced = new Set(replacedBy(state.start.replaces, earlier));
  const leftovers = earlier.flatMap((exchange) => {
    const { workflowRunId: id, status, steps } = exchange.view;
    if (!id) return [];
    if (replaced.has(exchange) && (status === 'running' || status === 'ready'))
      return { id, giveWay: giveWayToEdit };
    const asksRequester = steps
      .flatMap(({ calls }) => calls.flatMap(({ approvals }) => approvals))
      .some((each) => each.kind === 'confirmation' && each.status === 'pending');
    return status === 'interrupted' || asksRequester ? { id, giveWay: giveWayToMessage } : [];
  });
  for (const { id, giveWay } of leftovers) {
    await context.journals.update(id, giveWay).catch((error: unknown) => {
      if (!(error instanceof RunStateException)) throw error;
    });
  }
  return leftovers.length > 0;
}

/** The exchange of that message or run, and all that came after it. */
function replacedBy(id: string | undefined, earlier: readonly OpenedExchange[]): OpenedExchange[] {
  const from = earlier.findIndex(
    ({ view }) => id !== undefined && [view.messageId, view.workflowRunId].includes(id),
  );
  return from < 0 ? [] : earlier.slice(from);
}

/** Takes the next place, and gives the exchanges that stay before it. */
function join({ state, journal }: LeasedRun, earlier: OpenedExchange[]): OpenedExchange[] {
  const { replaces, typed, message } = state.start;
  const replaced = replacedBy(replaces, earlier);
  // What has written stays, since the model must not forget it.
  const dropped = replaced.filter(({ writes }) => writes.length === 0);
  const writes = replaced.flatMap((each) => [...each.writes, ...(each.replacedWrites ?? [])]);
  const kept = earlier.filter((exchange) => !dropped.includes(exchange));

  const seen = new Set<string>();
  const opening = kept[0]?.view.text ?? typed ?? message?.text ?? '';
  journal.append({
    type: 'joined',
    // By time, so that a place is not given out again after the conversation has been deleted.
    sequence: Math.max(journal.now(), (earlier.at(-1)?.sequence ?? 0) + 1),
    pastCalls: kept.reduce((sum, { calls }) => sum + calls.length, 0) || undefined,
    title: kept.at(-1)?.title ?? opening.slice(0, TITLE_LENGTH).toWellFormed(),
    dropped: dropped.map(({ sequence }) => sequence),
    replacedWrites: writes.filter(
      (each) => !seen.has(each.idempotencyKey) && seen.add(each.idempotencyKey),
    ),
  });
  return kept;
}

/** Stays the same while a conversation is only added to. See `Transcript`. */
function shapeOf(kept: readonly OpenedExchange[], own: number): string {
  const changes = kept.flatMap(({ sequence, savedAt, view }, position) => {
    const wasRewritten = view.workflowRunId && savedAt > (kept[position + 1]?.sequence ?? own);
    return wasRewritten || view.replaces ? ` ${sequence}:${savedAt}` : [];
  });
  return `@${kept[0]?.sequence ?? own}${changes.join('')}`;
}

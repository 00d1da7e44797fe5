import type { PastCall } from '../../contracts/policy-context.js';
import { conversationKeyOf, type OpenedExchange } from '../../journal/exchanges.js';
import { MAX_READ, readExchanges } from '../../runner/model/join-conversation.js';
import { ToolgateException } from '../../shared/errors/toolgate-exception.js';
import { StoreException } from '../../shared/errors/store-exceptions.js';
import { pastCalls } from '../../state/past-calls.js';
import { RunState } from '../../state/run-state.js';
import type { ReplayContext } from './context.js';

/**
 * The calls of a run's conversation as its rules saw them: when it joined, or at `rereadAt`. Gives
 * nothing if some have since been deleted, replaced or pruned.
 */
export async function historyOf(
  context: ReplayContext,
  { start, conversation }: RunState,
  rereadAt: number | undefined,
): Promise<PastCall[] | undefined> {
  if (!conversation || start.conversationId === undefined) return [];
  // Release 0.1, whose runs have no title, kept no history of calls.
  if (conversation.title === undefined) return undefined;
  const { sequence, pastCalls: seen = 0 } = conversation;
  if (seen === 0 && rereadAt === undefined) return [];

  const key = conversationKeyOf(context.keyring, start.principal, start.conversationId);
  const usual = context.settings.bounds.maxHistoryExchanges;
  const asOf = async (time: number, limit: number) => {
    const calls: PastCall[] = [];
    for (const exchange of await readExchanges(context, key, sequence, limit)) {
      const own = await callsAsOf(context, exchange, time);
      if (!own) return undefined;
      calls.push(...own);
    }
    return calls;
  };
  try {
    // A run's place in its conversation is the time at which it joined.
    const atFirst = await asOf(sequence, start.replaces ? MAX_READ : usual);
    if (atFirst?.length !== seen) return undefined;
    return rereadAt === undefined ? atFirst : await asOf(rereadAt, usual);
  } catch (error) {
    if (error instanceof StoreException || !(error instanceof ToolgateException)) throw error;
    return undefined;
  }
}

/** An exchange is rewritten as its run goes on, so one that was saved later is folded again. */
async function callsAsOf(
  { journals }: ReplayContext,
  { savedAt, calls, view: { workflowRunId } }: OpenedExchange,
  time: number,
): Promise<readonly PastCall[] | undefined> {
  if (savedAt <= time || !workflowRunId) return calls;
  const entries = journals.entriesOf(await journals.read(workflowRunId));
  if (typeof entries === 'string') return undefined;
  const state = new RunState(workflowRunId, entries.start);
  for (const entry of entries.rest) {
    if ('at' in entry && entry.at > time) break;
    state.apply(entry);
  }
  return pastCalls(state);
}

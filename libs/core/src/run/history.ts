import type { Principal } from '../caller/principal.js';
import type { TranscriptMessage } from '../journal/entries.js';
import { exchangePlace } from '../journal/projections.js';
import type { Bounds } from '../setup/options.js';
import type { RunJournal } from '../journal/run-journal.js';
import type { Engine } from './engine.js';

const WITHHELD = 'This result is no longer available to this user.';

/** The earlier exchanges of a conversation, as this caller may have them replayed. */
export interface History {
  readonly messages: readonly TranscriptMessage[];
  /** Changes when anything in them is dropped or withheld, which outdates reasoning bound to them. */
  readonly shape: string;
}

export const NO_HISTORY: History = { messages: [], shape: '' };

/** Reads a run's history. Nobody else can add to it while the run holds the conversation. */
export async function loadHistory(
  { store, keyring, settings }: Engine,
  journal: RunJournal,
  principal: Principal | undefined,
): Promise<History> {
  const stored = await store.findConversation(journal.record.conversationKey!);
  const exchanges = stored.slice(-settings.bounds.maxHistoryExchanges).map((record) => {
    const text = keyring.open(record.sealed, exchangePlace(record), "The conversation's history");
    return JSON.parse(text) as TranscriptMessage[];
  });
  const kept = latestThatFit(exchanges, settings.bounds);

  const sequence = journal.state.conversation?.sequence ?? (stored.at(-1)?.sequence ?? -1) + 1;
  const keepFrom = stored[stored.length - kept.length]?.sequence ?? sequence;
  if (!journal.state.conversation) journal.append({ type: 'joined', sequence, keepFrom });

  const lost = new Set<string>();
  const messages = kept.flat().map((message) => {
    if (message.role !== 'tool') return message;
    const results = message.results.map((result) => {
      const { callId, isError, permission } = result;
      if (!principal || !permission || principal.permissions.includes(permission)) return result;
      lost.add(permission);
      return { callId, isError, content: WITHHELD };
    });
    return { ...message, results };
  });
  return { messages, shape: JSON.stringify([keepFrom, ...lost]) };
}

/** Keeps whole exchanges, and always the last one. */
function latestThatFit(exchanges: TranscriptMessage[][], bounds: Bounds): TranscriptMessage[][] {
  const total = (exchange: TranscriptMessage[], size: (message: TranscriptMessage) => number) =>
    exchange.reduce((sum, message) => sum + size(message), 0);
  let [text, attached] = [0, total(exchanges.at(-1) ?? [], attachedSize)];
  let start = exchanges.length - 1;
  for (; start > 0; start--) {
    text += total(exchanges[start - 1]!, textSize);
    attached += total(exchanges[start - 1]!, attachedSize);
    if (text > bounds.maxHistoryBytes || attached > bounds.maxInputBytes) break;
  }
  return exchanges.slice(start);
}

function textSize(message: TranscriptMessage): number {
  if (message.role === 'tool')
    return message.results.reduce((sum, { content }) => sum + Buffer.byteLength(content), 0);
  const calls = message.role === 'assistant' ? message.calls : [];
  return calls.reduce(
    (sum, call) => sum + Buffer.byteLength(call.arguments),
    Buffer.byteLength(message.text),
  );
}

function attachedSize(message: TranscriptMessage): number {
  const attachments = (message.role === 'user' && message.attachments) || [];
  return attachments.reduce((sum, each) => sum + ('data' in each ? each.data.length : 0), 0);
}

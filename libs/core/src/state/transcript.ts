import type { Principal } from '../contracts/principal.js';
import type { Bounds } from '../contracts/settings.js';
import type { StoredResult, TranscriptMessage } from './entries.js';

const WITHHELD = 'This result is no longer available to this user.';
const MAX_LIGHT_RESULT_LENGTH = 2000;

/** Messages to send. */
export interface Transcript {
  readonly messages: readonly TranscriptMessage[];
  /** Changes when anything in them is dropped or withheld, which outdates reasoning bound to them. */
  readonly shape: string;
}

export const NO_HISTORY: Transcript = { messages: [], shape: '' };

/** The history and a run's own messages, without the results whose permission the caller has lost. */
export function transcriptFor(
  history: Transcript,
  own: readonly TranscriptMessage[],
  principal: Principal | undefined,
): Transcript {
  const lost = new Set<string>();
  const messages = history.messages.concat(own).map((message) =>
    replaceResults(message, ({ permission }) => {
      if (!principal || !permission || principal.permissions.includes(permission)) return undefined;
      lost.add(permission);
      return WITHHELD;
    }),
  );
  return {
    messages,
    shape: lost.size > 0 ? history.shape + JSON.stringify([...lost]) : history.shape,
  };
}

/**
 * A history without attachments and long results, or nothing if it has none. An expired link or an
 * overflowing exchange would otherwise fail every later message of its conversation.
 */
export function lighten(history: Transcript): Transcript | undefined {
  const messages = history.messages.map((message) =>
    message.role === 'user' && message.attachments
      ? { role: message.role, text: `${message.text}\n[The attachments are no longer available.]` }
      : replaceResults(message, ({ content, isError }) =>
          content.length > MAX_LIGHT_RESULT_LENGTH
            ? `The call ${isError ? 'failed' : 'succeeded'}. Its result is too long to repeat.`
            : undefined,
        ),
  );
  const changed = messages.some((message, index) => message !== history.messages[index]);
  return changed ? { messages, shape: `${history.shape} light` } : undefined;
}

/** Gives the same message if nothing is replaced, since providers cache encodings by identity. */
function replaceResults(
  message: TranscriptMessage,
  replacement: (result: StoredResult) => string | undefined,
): TranscriptMessage {
  if (
    message.role !== 'tool' ||
    message.results.every((result) => replacement(result) === undefined)
  )
    return message;
  const results = message.results.map((result) => ({
    ...result,
    content: replacement(result) ?? result.content,
  }));
  return { role: 'tool', results };
}

/** Keeps whole exchanges, and always the last one. */
export function latestThatFit(
  exchanges: TranscriptMessage[][],
  bounds: Bounds,
): TranscriptMessage[][] {
  const total = (exchange: TranscriptMessage[], size: (message: TranscriptMessage) => number) =>
    exchange.reduce((sum, message) => sum + size(message), 0);
  let [text, attached] = [0, total(exchanges.at(-1) ?? [], attachedSize)];
  let start = exchanges.length - 1;
  for (; start > 0; start--) {
    const older = exchanges[start - 1] ?? [];
    text += total(older, textSize);
    attached += total(older, attachedSize);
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

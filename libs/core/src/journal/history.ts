import type { Principal } from '../caller/principal.js';
import type { Bounds } from '../setup/options.js';
import type { TranscriptMessage } from './entries.js';

const WITHHELD = 'This result is no longer available to this user.';

/** Reasoning is bound to everything before it, so any change there makes all of it stale. */
function withChangedPrefix(messages: readonly TranscriptMessage[]): TranscriptMessage[] {
  return messages.map((message) =>
    message.role === 'assistant' && message.origin
      ? { ...message, origin: { ...message.origin, prefix: '' } }
      : message,
  );
}

function sizeOf(message: TranscriptMessage): number {
  const texts =
    message.role === 'tool'
      ? message.results.map((result) => result.content)
      : [
          message.text,
          ...(message.role === 'assistant' ? message.calls.map((call) => call.arguments) : []),
        ];
  return texts.reduce((sum, text) => sum + Buffer.byteLength(text), 0);
}

function attachedSize(message: TranscriptMessage): number {
  const attachments = (message.role === 'user' && message.attachments) || [];
  return attachments.reduce((sum, each) => sum + ('data' in each ? each.data.length : 0), 0);
}

/** Keeps the latest whole exchanges that fit, and always the last one. */
export function trimHistory(
  messages: readonly TranscriptMessage[],
  bounds: Bounds,
): readonly TranscriptMessage[] {
  let start = messages.length;
  let [exchanges, bytes, attached] = [0, 0, 0];
  for (let index = messages.length - 1; index >= 0; index--) {
    const message = messages[index]!;
    if (exchanges > 0) bytes += sizeOf(message);
    attached += attachedSize(message);
    if (message.role !== 'user' || message.repair) continue;
    const fits =
      exchanges < bounds.maxHistoryExchanges &&
      bytes <= bounds.maxHistoryBytes &&
      attached <= bounds.maxInputBytes;
    if (exchanges > 0 && !fits) break;
    exchanges++;
    start = index;
  }
  return start === 0 ? messages : withChangedPrefix(messages.slice(start));
}

/** Withholds the tool results whose permission the caller has lost. */
export function historyFor(
  messages: readonly TranscriptMessage[],
  principal: Principal | undefined,
): readonly TranscriptMessage[] {
  let changed = false;
  const visible = messages.map((message) => {
    if (message.role !== 'tool') return message;
    const results = message.results.map((result) => {
      if (!principal || !result.permission || principal.permissions.includes(result.permission))
        return result;
      changed = true;
      return { callId: result.callId, isError: result.isError, content: WITHHELD };
    });
    return { ...message, results };
  });
  return changed ? withChangedPrefix(visible) : messages;
}

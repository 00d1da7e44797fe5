import type { Principal } from '../contracts/principal.js';
import type { Bounds } from '../contracts/settings.js';
import type { StoredReply, StoredResult, TranscriptMessage } from './entries.js';

const WITHHELD = 'This result is no longer available to this user.';
const LEFT_OUT = 'Its result is left out.';
const MAX_LIGHT_RESULT_LENGTH = 2000;

/** Messages to send. */
export interface Transcript {
  readonly messages: readonly TranscriptMessage[];
  /** Changes when anything in them is dropped or withheld, which outdates reasoning bound to them. */
  readonly shape: string;
}

/** A conversation's earlier exchanges, as far as they are sent. */
export interface History {
  readonly exchanges: readonly (readonly TranscriptMessage[])[];
  /** See `Transcript`. */
  readonly shape: string;
}

export const NO_HISTORY: History = { exchanges: [], shape: '' };

/** The history and a run's own messages, without the results whose permission the caller has lost. */
export function transcriptFor(
  history: History,
  own: readonly TranscriptMessage[],
  principal: Principal | undefined,
): Transcript {
  const lost = new Set<string>();
  const messages = history.exchanges
    .flat()
    .concat(own)
    .map((message) =>
      replaceResults(message, ({ permission }) => {
        if (!principal || !permission || principal.permissions.includes(permission))
          return undefined;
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
 * A history that a service may take after it has refused this one, or nothing if there is none.
 * First what is most likely to blame goes, and then the older half, again and again.
 */
export function shorten(history: History): History | undefined {
  const { exchanges, shape } = history;
  const light = exchanges.map(lighten);
  if (light.some((exchange, index) => exchange !== exchanges[index]))
    return { exchanges: light, shape: `${shape} light` };
  if (exchanges.length === 0) return undefined;
  return { exchanges: exchanges.slice(Math.ceil(exchanges.length / 2)), shape: `${shape} half` };
}

/** Whether its run ended before the model had read the last results, which may be why it did. */
export function isUnfinished(exchange: readonly TranscriptMessage[]): boolean {
  const last = exchange.at(-1);
  const isUnread = (each: StoredResult) =>
    !each.isStandIn && each.content !== summaryOf(each, LEFT_OUT);
  return last?.role === 'tool' && last.results.some(isUnread);
}

const summaryOf = ({ isError }: StoredResult, why: string) =>
  `The call ${isError ? 'failed' : 'succeeded'}. ${why}`;

/** An exchange without attachments, whose links expire, and without long or unread results. */
function lighten(exchange: readonly TranscriptMessage[]): readonly TranscriptMessage[] {
  const unread = isUnfinished(exchange) && exchange.at(-1);
  const messages = exchange.map((message) => {
    if (message.role === 'user' && message.attachments) {
      const text = `${message.text}\n[The attachments are no longer available.]`;
      return { role: message.role, text };
    }
    return replaceResults(message, (result) => {
      if (result.isStandIn) return undefined;
      if (message === unread) return summaryOf(result, LEFT_OUT);
      const isLong = result.content.length > MAX_LIGHT_RESULT_LENGTH;
      return isLong ? summaryOf(result, 'Its result is too long to repeat.') : undefined;
    });
  });
  return messages.some((message, index) => message !== exchange[index]) ? messages : exchange;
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
  exchanges: History['exchanges'],
  bounds: Bounds,
): History['exchanges'] {
  const total = (
    exchange: readonly TranscriptMessage[],
    size: (message: TranscriptMessage) => number,
  ) => exchange.reduce((sum, message) => sum + size(message), 0);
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

const MAX_NAME_LENGTH = 1024;

/** A reply without the arguments that are past the limit. Those calls are refused, so nothing needs them. */
export function withoutOversized(reply: StoredReply, { maxArgumentBytes }: Bounds): StoredReply {
  const isOversized = (call: StoredReply['calls'][number]) =>
    call.name.length > MAX_NAME_LENGTH ||
    (call.arguments.length * 3 > maxArgumentBytes &&
      Buffer.byteLength(call.arguments) > maxArgumentBytes);
  if (!reply.calls.some(isOversized)) return reply;
  const calls = reply.calls.map((call) => {
    if (!isOversized(call)) return call;
    const name = call.name.slice(0, MAX_NAME_LENGTH).toWellFormed();
    return { id: call.id, name, arguments: '{}', oversized: true } as const;
  });
  // `native` holds the arguments too.
  return { role: 'assistant', text: reply.text, calls };
}

import { ProviderException, type Json, type ModelReply } from '#core';
import { safeCode } from './failure.js';

/** What a stop reason means. With `whole`, the presence of calls decides, whatever the label. */
export type Ending = 'whole' | 'calls' | 'paused' | 'truncated' | 'refused' | 'unavailable';

type ReplyParts = Pick<ModelReply, 'text' | 'calls' | 'usage'> & { native?: unknown };

/** Completes a reply. A reason that is not in `endings` is a failure, never an answer. */
export function endReply(
  { text, calls, usage, native }: ReplyParts,
  reason: unknown,
  endings: ReadonlyMap<unknown, Ending>,
): ModelReply {
  const ending = endings.get(reason);
  const code = safeCode(reason);
  if (ending === undefined) throw new ProviderException('invalid-response', { code });
  if (ending === 'unavailable') throw new ProviderException('unavailable', { code });
  if (ending === 'truncated' || ending === 'refused') {
    return { text, calls: [], stop: ending, usage };
  }
  if (ending === 'calls' && calls.length === 0) {
    const hint = 'It announced tool calls and held none.';
    throw new ProviderException('invalid-response', { code, hint, retryable: true });
  }
  const stop = calls.length > 0 ? 'calls' : ending === 'paused' ? 'paused' : 'end';
  return native === undefined
    ? { text, calls, stop, usage }
    : { text, calls, stop, usage, native: native as Json };
}

/** The failure for a successful response that is not this API's reply. */
export function notAReply(cause?: unknown): ProviderException {
  const hint = 'Check that baseURL leads to this API.';
  return new ProviderException('invalid-response', { hint, cause });
}

import { ProviderException, type Json, type ModelReply } from '#core';
import { safeCode } from './failure.js';

/**
 * Stop reasons in lower case, by what they mean. One list serves every API, because gateways pass
 * on the word of the service behind them. With `whole`, the presence of calls decides.
 */
const REASONS = {
  // Snowflake leaves the reason blank on every reply.
  whole: ['', 'stop', 'stop_sequence', 'end_turn', 'eos', 'eos_token', 'complete', 'completed'],
  calls: ['tool_calls', 'tool-calls', 'tool_call', 'tool_use', 'function_call'],
  paused: ['pause_turn'],
  malformed: [
    'schema_enforcement_failed',
    'malformed_function_call',
    'malformed_response',
    'malformed_tool_use',
    'malformed_model_output',
    'unexpected_tool_call',
    'function_call_filter',
    'repetition',
  ],
  truncated: [
    'length',
    'model_length',
    'max_tokens',
    'max_output_tokens',
    'max_messages',
    'model_context_window_exceeded',
    'reasoning_deadline_exceeded',
  ],
  refused: [
    'refusal',
    'content_filter',
    'content-filter',
    'content_filtered',
    'guardrail_intervened',
    'sensitive',
    'safety',
    'image_safety',
    'recitation',
    'blocklist',
    'prohibited_content',
    'spii',
  ],
  unavailable: [
    'error',
    'failed',
    'abort',
    'cancelled',
    'interrupted',
    'network_error',
    'timeout',
    'server_timeout',
    'insufficient_system_resource',
  ],
};

type Ending = keyof typeof REASONS;

const ENDINGS = new Map(
  Object.entries(REASONS).flatMap(([ending, reasons]) =>
    reasons.map((reason) => [reason, ending as Ending]),
  ),
);

/** What a stop reason means. Gemini adds a detail to some, as in `content_filter: SAFETY`. */
export function endingOf(reason: unknown): Ending | undefined {
  if (typeof reason !== 'string') return undefined;
  return ENDINGS.get(reason) ?? ENDINGS.get(reason.toLowerCase().replace(/:.*/s, ''));
}

type ReplyParts = Pick<ModelReply, 'text' | 'calls' | 'usage'> & { native?: unknown };

/** Completes a reply. An unknown reason is a failure, never an answer. */
export function endReply({ text, calls, usage, native }: ReplyParts, reason: unknown): ModelReply {
  let ending = endingOf(reason);
  if (ending === undefined || ending === 'unavailable') {
    throw new ProviderException(ending ?? 'invalid-response', { code: safeCode(reason) });
  }
  // The server saw the model begin a call, and could make nothing of it.
  if (ending === 'calls' && calls.length === 0) ending = 'malformed';
  if (ending === 'malformed' || ending === 'truncated' || ending === 'refused') {
    return { text, calls: [], stop: ending, usage };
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

import type { ModelReply, TokenUsage } from '#core';
import { readCall } from '../calls.js';
import { reportedFailure } from '../failure.js';
import { countOf, fieldsOf, listOf, textOf, type Fields } from '../json.js';
import { endReply, notAReply } from '../reply.js';

function readUsage(usage: Readonly<Fields>): TokenUsage {
  const input = fieldsOf(usage.input_tokens_details);
  return {
    inputTokens: countOf(usage.input_tokens),
    outputTokens: countOf(usage.output_tokens),
    cacheReadTokens: countOf(input.cached_tokens),
    cacheWriteTokens: countOf(input.cache_write_tokens),
    reasoningTokens: countOf(fieldsOf(usage.output_tokens_details).reasoning_tokens),
  };
}

const CALL_FIELDS = new Set(['type', 'id', 'status', 'call_id', 'name', 'arguments']);

/** Whether the reply's text and calls alone say all that this item does. */
function isPlain(item: Fields, index: number): boolean {
  return item.type === 'function_call'
    ? Object.keys(item).every((name) => CALL_FIELDS.has(name))
    : item.type === 'message' && index === 0 && !item.phase;
}

/** The SDK's `parse()` and `stream()` helpers add fields that the API refuses in a request. */
function withoutParsed(item: Fields): Fields {
  if ('parsed_arguments' in item) {
    const { parsed_arguments: _, ...call } = item;
    return call;
  }
  const parts = listOf(item.content);
  if (!parts.some((part) => 'parsed' in part)) return item;
  return { ...item, content: parts.map(({ parsed: _, ...part }) => part) };
}

/** Reads a Responses reply. */
export function parseResponsesReply(body: unknown): ModelReply {
  const response = fieldsOf(body);
  if (response.error) throw reportedFailure({ body: response.error });
  if (!Array.isArray(response.output)) throw notAReply();
  const output = listOf(response.output).map(withoutParsed);
  const callItems = output.filter((item) => item.type === 'function_call');
  const calls = callItems.map((item, i) => readCall(item.call_id, item.name, item.arguments, i));

  const messages = output.filter((item) => item.type === 'message');
  const answers = messages.filter((item) => item.phase === 'final_answer');
  const parts = (answers.length > 0 ? answers : messages).flatMap((item) => listOf(item.content));
  const text = parts.reduce(
    (all, part) => (part.type === 'reasoning_text' ? all : all + textOf(part.text)),
    '',
  );

  // The status is optional, and some compatible servers leave it out.
  let reason = response.status ?? (response.incomplete_details ? 'incomplete' : 'completed');
  if (reason === 'incomplete') reason = fieldsOf(response.incomplete_details).reason ?? reason;
  else if (reason === 'completed') {
    if (parts.some((part) => part.type === 'refusal')) reason = 'content_filter';
    else if (callItems.some((item) => item.status === 'incomplete')) reason = 'max_output_tokens';
  }
  const usage = readUsage(fieldsOf(response.usage));
  const native = output.every(isPlain) ? undefined : output;
  return endReply({ text, calls, usage, native }, reason);
}

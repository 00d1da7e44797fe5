import { NO_USAGE, type ModelReply, type TokenUsage } from '#core';
import { readCall } from '../calls.js';
import { errorFields, reportedFailure } from '../failure.js';
import { countOf, fieldsOf, isFields, listOf, textOf, tryParse, type Fields } from '../json.js';
import { endReply, notAReply, type Ending } from '../reply.js';

const ENDINGS = new Map<unknown, Ending>([
  ['stop', 'whole'],
  ['eos', 'whole'],
  // Snowflake leaves the reason blank on every reply.
  ['', 'whole'],
  ['tool_calls', 'calls'],
  ['function_call', 'calls'],
  ['length', 'truncated'],
  ['model_length', 'truncated'],
  ['content_filter', 'refused'],
  ['error', 'unavailable'],
  ['abort', 'unavailable'],
  ['insufficient_system_resource', 'unavailable'],
]);

/** Fields of a message or a call that its service wants back. */
export const OPAQUE_FIELDS = [
  'reasoning_content',
  'reasoning',
  'reasoning_details',
  'extra_content',
  'thought_signature',
] as const;

function opaqueFields(source: Readonly<Fields>): Fields | undefined {
  let found: Fields | undefined;
  for (const name of OPAQUE_FIELDS) if (source[name] != null) (found ??= {})[name] = source[name];
  return found;
}

/** The visible text of `content`, which Mistral's reasoning models send as a list of parts. */
export function contentText(content: unknown): string {
  if (!Array.isArray(content)) return textOf(content);
  return listOf(content).reduce((text, part) => text + textOf(part.text), '');
}

function readUsage(usage: Readonly<Fields>): TokenUsage {
  const input = fieldsOf(usage.prompt_tokens_details);
  const inputTokens = countOf(usage.prompt_tokens);
  const completion = countOf(usage.completion_tokens);
  // Gemini counts thinking in the total alone.
  const unlisted = countOf(countOf(usage.total_tokens) - inputTokens - completion);
  return {
    inputTokens,
    outputTokens: completion + unlisted,
    cacheReadTokens: countOf(input.cached_tokens ?? usage.cached_tokens ?? usage.num_cached_tokens),
    cacheWriteTokens: countOf(input.cache_write_tokens),
    reasoningTokens:
      countOf(fieldsOf(usage.completion_tokens_details).reasoning_tokens) || unlisted,
  };
}

/** Throws if a completion or chunk reports an error in spite of HTTP 200. */
export function firstChoice(body: unknown): Readonly<Fields> {
  const { error, choices } = fieldsOf(Array.isArray(body) ? body[0] : body);
  const choice = fieldsOf(Array.isArray(choices) ? choices[0] : undefined);
  if (error || choice.error) throw reportedFailure({ body: error || choice.error });
  return choice;
}

/** Reads a Chat Completions reply. */
export function parseChatReply(body: unknown): ModelReply {
  const { message, finish_reason } = firstChoice(body);
  if (!isFields(message)) throw notAReply();
  const toolCalls = listOf(message.tool_calls);
  if (toolCalls.length === 0 && fieldsOf(message.function_call).name) {
    toolCalls.push({ function: message.function_call });
  }
  const calls = toolCalls.map((call, i) => {
    const { name, arguments: args } = fieldsOf(call.function);
    return readCall(call.id, name, args, i);
  });

  let native: Fields | undefined;
  const onMessage = opaqueFields(message);
  if (onMessage) native = { message: onMessage };
  const onCalls = toolCalls.map(opaqueFields);
  if (onCalls.some(Boolean)) native = { ...native, calls: onCalls.map((fields) => fields ?? {}) };

  const usage = readUsage(fieldsOf(fieldsOf(body).usage));
  const reason = message.refusal ? 'content_filter' : finish_reason;
  return endReply({ text: contentText(message.content), calls, usage, native }, reason, ENDINGS);
}

/**
 * Groq answers 400 when a call does not fit its schema. If the error holds the whole call, this is
 * the reply that other services would have given, so that the model hears what was wrong.
 */
export function rejectedCallReply(errorBody: unknown): ModelReply | undefined {
  const error = errorFields(errorBody);
  if (error.code !== 'tool_use_failed') return undefined;
  const call = fieldsOf(tryParse(textOf(error.failed_generation)));
  if (!textOf(call.name) || call.arguments === undefined) return undefined;
  const calls = [readCall('', call.name, call.arguments, 0)];
  return { text: '', calls, stop: 'calls', usage: NO_USAGE };
}

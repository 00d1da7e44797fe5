import type { ModelReply, TokenUsage } from '#core';
import { readCall } from '../calls.js';
import { reportedFailure } from '../failure.js';
import { countOf, fieldsOf, isFields, listOf, textOf, type Fields } from '../json.js';
import { endingOf, endReply, notAReply } from '../reply.js';
import { hasThinkingTag } from '../thinking/tags.js';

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

/** Whether this part of a `content` list is reasoning. */
export const isReasoningPart = (part: Fields) => /think|reason/.test(textOf(part.type));

/** The visible text of `content`, which Mistral's and Databricks' models send as a list of parts. */
export function contentText(content: unknown): string {
  if (!Array.isArray(content)) return textOf(content);
  return listOf(content).reduce(
    (text, part) => (isReasoningPart(part) ? text : text + textOf(part.text)),
    '',
  );
}

/** Mistral wants its thinking parts back, and MiniMax the think block that led to a call. */
function replaysContent(content: unknown, hasCalls: boolean): boolean {
  if (Array.isArray(content)) return listOf(content).some((part) => part.type === 'thinking');
  return hasCalls && hasThinkingTag(textOf(content));
}

/** OpenRouter says `error` or `stop` for a call that the model failed to form, and keeps the reason apart. */
export function finishReason({ finish_reason, native_finish_reason }: Readonly<Fields>): unknown {
  return endingOf(native_finish_reason) === 'malformed' ? native_finish_reason : finish_reason;
}

function readUsage(usage: Readonly<Fields>): TokenUsage {
  const input = fieldsOf(usage.prompt_tokens_details);
  const inputTokens = countOf(usage.prompt_tokens ?? usage.input_tokens);
  const completion = countOf(usage.completion_tokens ?? usage.output_tokens);
  // Gemini counts thinking in the total alone.
  const unlisted = countOf(countOf(usage.total_tokens) - inputTokens - completion);
  return {
    inputTokens,
    outputTokens: completion + unlisted,
    cacheReadTokens: countOf(
      input.cached_tokens ??
        usage.cached_tokens ??
        usage.num_cached_tokens ??
        usage.prompt_cache_hit_tokens ??
        usage.cache_read_input_tokens,
    ),
    cacheWriteTokens: countOf(input.cache_write_tokens ?? usage.cache_creation_input_tokens),
    reasoningTokens:
      countOf(
        fieldsOf(usage.completion_tokens_details).reasoning_tokens ?? usage.reasoning_tokens,
      ) || unlisted,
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
  const choice = firstChoice(body);
  // Gemini and Azure leave the message out when they have withheld it.
  const withheld = /malformed|refused|truncated/.test(endingOf(choice.finish_reason) ?? '');
  if (!isFields(choice.message) && !withheld) throw notAReply();
  const message = fieldsOf(choice.message);
  const toolCalls = listOf(message.tool_calls);
  if (toolCalls.length === 0 && fieldsOf(message.function_call).name) {
    toolCalls.push({ function: message.function_call });
  }
  const calls = toolCalls.map((call, i) => {
    const { name, arguments: args } = fieldsOf(call.function);
    return readCall(call.id, name, args, i);
  });

  let native: Fields | undefined;
  const { content } = message;
  let onMessage = opaqueFields(message);
  if (replaysContent(content, calls.length > 0)) onMessage = { ...onMessage, content };
  if (onMessage) native = { message: onMessage };
  const onCalls = toolCalls.map(opaqueFields);
  if (onCalls.some(Boolean)) native = { ...native, calls: onCalls.map((fields) => fields ?? {}) };

  const usage = readUsage(fieldsOf(fieldsOf(body).usage));
  const refused = message.refusal || listOf(content).some((part) => part.type === 'refusal');
  // Some servers give no reason. A body that parsed was not cut on its way.
  const reason = refused ? 'refusal' : (finishReason(choice) ?? 'stop');
  return endReply({ text: contentText(content), calls, usage, native }, reason);
}

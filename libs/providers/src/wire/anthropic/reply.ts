import type { ModelReply, TokenUsage } from '#core';
import { readCall } from '../calls.js';
import { reportedFailure } from '../failure.js';
import { countOf, fieldsOf, listOf, textOf, type Fields } from '../json.js';
import { endReply, notAReply } from '../reply.js';

function readUsage(usage: Readonly<Fields>): TokenUsage {
  const cacheReadTokens = countOf(usage.cache_read_input_tokens);
  const cacheWriteTokens = countOf(usage.cache_creation_input_tokens);
  return {
    inputTokens: countOf(usage.input_tokens) + cacheReadTokens + cacheWriteTokens,
    outputTokens: countOf(usage.output_tokens),
    cacheReadTokens,
    cacheWriteTokens,
    reasoningTokens: countOf(fieldsOf(usage.output_tokens_details).thinking_tokens),
  };
}

/** Whether the reply's text and calls alone say all that this block does. */
const isPlain = (block: Fields, index: number) =>
  block.type === 'tool_use' || (block.type === 'text' && index === 0);

/** Reads a Messages reply. */
export function parseAnthropicReply(body: unknown): ModelReply {
  const message = fieldsOf(body);
  if (message.error) throw reportedFailure({ body: message.error });
  if (!Array.isArray(message.content)) throw notAReply();
  const blocks = listOf(message.content);
  const text = blocks.reduce((all, b) => (b.type === 'text' ? all + textOf(b.text) : all), '');
  const calls = blocks
    .filter((block) => block.type === 'tool_use')
    .map((block, i) => readCall(block.id, block.name, block.input, i));
  const usage = readUsage(fieldsOf(message.usage));
  // Replay takes each input from the call, so it is not stored twice.
  const native = blocks.every(isPlain)
    ? undefined
    : blocks.map((block) => (block.type === 'tool_use' ? { ...block, input: {} } : block));
  return endReply({ text, calls, usage, native }, message.stop_reason);
}

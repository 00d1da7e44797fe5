import type {
  LanguageModelV4Content,
  LanguageModelV4GenerateResult,
  LanguageModelV4Reasoning,
  LanguageModelV4StreamPart,
} from '@ai-sdk/provider';
import { ProviderException, type ModelReply, type ModelToolCall } from '#core';
import { readCall } from '../wire/calls.js';
import { reportedFailure } from '../wire/failure.js';
import { countOf, type Fields } from '../wire/json.js';
import { endingOf, endReply } from '../wire/reply.js';
import type { ReplyText } from '../wire/thinking/reply-text.js';

type Result = Pick<LanguageModelV4GenerateResult, 'content' | 'finishReason' | 'usage'>;

/** Reads a model's result. Tools that the service ran itself are neither returned nor replayed. */
export function toReply({ content, finishReason, usage }: Result): ModelReply {
  let text = '';
  const calls: ModelToolCall[] = [];
  const parts: Fields[] = [];
  for (const part of content) {
    const replay = part.providerMetadata && { providerOptions: part.providerMetadata };
    if (part.type === 'text') text += part.text;
    if (part.type === 'text' || part.type === 'reasoning') {
      parts.push({ type: part.type, text: part.text, ...replay });
    } else if (part.type === 'custom') parts.push({ type: part.type, kind: part.kind, ...replay });
    else if (part.type === 'tool-call' && !part.providerExecuted) {
      calls.push(readCall(part.toolCallId, part.toolName, part.input, calls.length));
      parts.push({ type: part.type, ...replay });
    }
  }
  const opaque = parts.some((part) => part.providerOptions || part.type === 'reasoning');
  const tokens = {
    inputTokens: countOf(usage.inputTokens.total),
    outputTokens: countOf(usage.outputTokens.total),
    cacheReadTokens: countOf(usage.inputTokens.cacheRead),
    cacheWriteTokens: countOf(usage.inputTokens.cacheWrite),
    reasoningTokens: countOf(usage.outputTokens.reasoning),
  };
  const native = opaque ? parts : undefined;
  // The service's own word can say more, such as that the model only failed to form a call.
  const { unified, raw } = finishReason;
  const vague = unified === 'other' || (unified === 'error' && endingOf(raw) === 'malformed');
  return endReply({ text, calls, usage: tokens, native }, vague ? raw || unified : unified);
}

/** Gathers a model's stream into its result. */
export async function readParts(
  stream: AsyncIterable<LanguageModelV4StreamPart>,
  text: ReplyText,
  onActivity?: () => void,
): Promise<Result> {
  const content: LanguageModelV4Content[] = [];
  const open = new Map<
    string,
    Omit<LanguageModelV4Reasoning, 'type'> & { type: 'text' | 'reasoning' }
  >();
  let result: Result | undefined;
  let reasonsApart = false;
  for await (const part of stream) {
    onActivity?.();
    switch (part.type) {
      case 'text-start':
      case 'text-delta':
      case 'text-end':
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end': {
        const type = part.type.startsWith('text') ? 'text' : 'reasoning';
        let block = open.get(type + part.id);
        if (!block || part.type.endsWith('start')) {
          block = { type, text: '' };
          open.set(type + part.id, block);
          content.push(block);
        }
        if ('delta' in part) block.text += part.delta;
        block.providerMetadata = part.providerMetadata ?? block.providerMetadata;
        reasonsApart ||= type === 'reasoning';
        if (part.type === 'text-delta') text.push(part.delta, reasonsApart);
        break;
      }
      case 'tool-call':
      case 'custom':
        content.push(part);
        break;
      case 'error':
        throw reportedFailure({ body: part.error });
      case 'finish':
        result = { content, finishReason: part.finishReason, usage: part.usage };
    }
  }
  // Provider packages add a finish part of their own when a stream just stops.
  const invented = !result?.finishReason.raw && result?.finishReason.unified === 'other';
  if (!result || invented || result.finishReason.unified === 'interrupted')
    throw new ProviderException('incomplete-stream');
  return result;
}

import type { LanguageModelV4Message, LanguageModelV4Prompt } from '@ai-sdk/provider';
import type { AssistantMessage, ModelMessage, UserMessage } from '#core';
import { CallIds } from '../dialects/call-ids.js';
import type { Dialect } from '../dialects/vendors.js';
import { replayInput, replayName } from '../wire/calls.js';
import { fieldsOf, listOf, textOf, toWireJson, type Fields } from '../wire/json.js';
import { NO_REASONING } from '../wire/transcript.js';

/** Packages pass ids on as they are, to any of the wire APIs. */
const LEGAL_ID = /^[\w-]{1,64}$/;

function userMessage({ text, attachments = [] }: UserMessage): LanguageModelV4Message {
  const files = attachments.map((attachment) => ({
    type: 'file' as const,
    mediaType: attachment.mediaType,
    filename: attachment.filename,
    data:
      'url' in attachment
        ? { type: 'url' as const, url: new URL(attachment.url) }
        : { type: 'data' as const, data: attachment.data },
  }));
  const words =
    text || files.length === 0 ? [{ type: 'text' as const, text: text.toWellFormed() }] : [];
  return { role: 'user', content: [...files, ...words] };
}

/** Anthropic's thinking, directly or on Bedrock, is tied to everything before it. */
function isBoundToPrefix(part: Fields): boolean {
  const owners = Object.keys(fieldsOf(part.providerOptions));
  return part.type === 'reasoning' && owners.some((name) => /anthropic|bedrock/i.test(name));
}

function assistantMessage(
  message: AssistantMessage,
  ids: string[],
  dialect: Dialect,
): LanguageModelV4Message[] {
  const calls = message.calls.map((call, i) => ({
    type: 'tool-call',
    toolCallId: ids[i],
    toolName: replayName(call),
    input: replayInput(call.arguments),
  }));
  let next = 0;
  const parts: Fields[] =
    message.native === undefined
      ? [{ type: 'text', text: message.text }, ...calls]
      : listOf(message.native).map((part) =>
          part.type === 'tool-call' ? { ...part, ...calls[next++] } : part,
        );
  const content = parts.filter(
    (part) =>
      !(part.type === 'text' && !textOf(part.text).trim() && !part.providerOptions) &&
      !(message.prefixChanged && isBoundToPrefix(part)),
  );
  if (content.every((part) => part.type === 'reasoning')) return [];
  if (dialect.demands === 'reasoning' && !content.some((part) => part.type === 'reasoning')) {
    content.unshift({ type: 'reasoning', text: NO_REASONING });
  }
  // The round trip mends lone surrogates at any depth.
  return [{ role: 'assistant', content: JSON.parse(toWireJson(content)) }];
}

/** A transcript as an AI SDK prompt. */
export function toPrompt(
  system: string,
  messages: readonly ModelMessage[],
  dialect: Dialect,
): LanguageModelV4Prompt {
  const prompt: LanguageModelV4Prompt = system
    ? [{ role: 'system', content: system.toWellFormed() }]
    : [];
  const callIds = new CallIds(LEGAL_ID, dialect);
  let ids: string[] = [];
  let names: string[] = [];
  for (const message of messages) {
    if (message.role === 'user') prompt.push(userMessage(message));
    else if (message.role === 'assistant') {
      ids = callIds.assign(message);
      names = message.calls.map(replayName);
      prompt.push(...assistantMessage(message, ids, dialect));
    } else {
      const content = message.results.map(({ callId, content: value, isError }, i) => ({
        type: 'tool-result' as const,
        toolCallId: ids[i] ?? callId,
        toolName: names[i] ?? '',
        output: { type: isError ? ('error-text' as const) : ('text' as const), value },
      }));
      prompt.push({ role: 'tool', content });
    }
  }
  return prompt;
}

import { ProviderException, type ModelReply } from '#core';
import { fieldsOf, isFields, listOf, textOf, type Fields } from '../json.js';
import { endingOf } from '../reply.js';
import type { ReplyAccumulator } from '../wire-api.js';
import { CallFragments } from './call-fragments.js';
import {
  contentText,
  finishReason,
  firstChoice,
  isReasoningPart,
  OPAQUE_FIELDS,
  parseChatReply,
} from './reply.js';

/** Builds a reply from Chat Completions chunks. */
export class ChatAccumulator implements ReplyAccumulator {
  reasonsApart = false;
  private readonly opaque: Fields = {};
  private readonly calls = new CallFragments(addOpaque);
  /** Mistral's thinking parts. */
  private readonly thinking: Fields[] = [];
  private text = '';
  private refusal = '';
  private reason: unknown;
  private usage: unknown;
  private closedByUsage = false;

  push(chunk: unknown): string {
    const choice = firstChoice(chunk);
    const begun = this.text !== '' || this.calls.begun;
    // A server that cannot stream sends its whole message as one chunk.
    const delta = fieldsOf(choice.delta ?? (begun ? undefined : choice.message));
    const text = contentText(delta.content);
    const thoughts = listOf(delta.content).filter(isReasoningPart);
    for (const part of thoughts) if (part.type === 'thinking') addThinking(this.thinking, part);
    this.reasonsApart ||= thoughts.length > 0 || !!(delta.reasoning_content || delta.reasoning);
    this.text += text;
    this.refusal += textOf(delta.refusal);
    addOpaque(this.opaque, delta);
    const fragments = listOf(delta.tool_calls);
    if (fragments.length === 0 && isFields(delta.function_call)) {
      const { name, arguments: args } = delta.function_call;
      if (name || args) fragments.push({ function: delta.function_call });
    }
    for (const fragment of fragments) this.calls.add(fragment);
    // A later "stop" must not hide an earlier "length".
    const reason = finishReason(choice);
    if (reason && (!this.reason || endingOf(reason) !== 'whole')) this.reason = reason;

    const { usage: topLevel, x_groq } = fieldsOf(chunk);
    const usage = topLevel ?? choice.usage ?? fieldsOf(x_groq).usage;
    // Some OpenRouter hosts give no finish reason. The closing usage chunk then marks the end,
    // unless this server reports usage as it goes.
    this.closedByUsage = begun && !!usage && !this.usage && !text && fragments.length === 0;
    this.usage = usage ?? this.usage;
    return text;
  }

  finish(): ModelReply {
    if (!this.reason && !this.closedByUsage) throw new ProviderException('incomplete-stream');
    const { text, thinking, refusal, usage } = this;
    const content =
      thinking.length === 0 ? text : [...thinking, ...(text ? [{ type: 'text', text }] : [])];
    const message = { ...this.opaque, content, refusal, tool_calls: this.calls.finish() };
    return parseChatReply({ choices: [{ message, finish_reason: this.reason }], usage });
  }
}

/** Mistral streams a thinking part in pieces, each with a list of its own. */
function addThinking(parts: Fields[], { thinking, ...fields }: Fields): void {
  let part = parts.at(-1);
  if (!part || part.signature) parts.push((part = { thinking: [] }));
  Object.assign(part, fields);
  const items = part.thinking as Fields[];
  for (const item of listOf(thinking)) {
    const last = items.at(-1);
    if (last?.type === 'text' && item.type === 'text')
      last.text = textOf(last.text) + textOf(item.text);
    else items.push({ ...item });
  }
}

function addOpaque(target: Fields, delta: Readonly<Fields>): void {
  for (const name of OPAQUE_FIELDS) {
    const value = delta[name];
    if (value == null) continue;
    if (name === 'reasoning_details') addDetails((target[name] ??= []) as Fields[], listOf(value));
    else if (name === 'reasoning' || name === 'reasoning_content') {
      target[name] = textOf(target[name]) + textOf(value);
    } else target[name] = value;
  }
}

/** OpenRouter streams a reasoning block in pieces, and its signature covers the whole text. */
function addDetails(details: Fields[], pieces: Fields[]): void {
  for (const piece of pieces) {
    const last = details.at(-1);
    const continues =
      last && last.type === piece.type && last.index === piece.index && !last.signature;
    if (!continues || piece.type === 'reasoning.encrypted') {
      details.push({ ...piece });
      continue;
    }
    for (const [name, value] of Object.entries(piece)) {
      if (name === 'text' || name === 'summary') last[name] = textOf(last[name]) + textOf(value);
      else if (value) last[name] = value;
    }
  }
}

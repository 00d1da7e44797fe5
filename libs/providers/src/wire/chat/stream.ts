import { ProviderException, type ModelReply } from '#core';
import { argumentText } from '../calls.js';
import { fieldsOf, isFields, listOf, textOf, type Fields } from '../json.js';
import type { ReplyAccumulator } from '../wire-api.js';
import { contentText, firstChoice, OPAQUE_FIELDS, parseChatReply } from './reply.js';

type OpenCall = Fields & { id: string; function: { name: string; arguments: string } };

/** Builds a reply from Chat Completions chunks. */
export class ChatAccumulator implements ReplyAccumulator {
  private readonly opaque: Fields = {};
  private readonly calls: OpenCall[] = [];
  private readonly callAtIndex = new Map<unknown, OpenCall>();
  private text = '';
  private refusal = '';
  private reason: unknown;
  private usage: unknown;
  private closedByUsage = false;

  push(chunk: unknown): string {
    const choice = firstChoice(chunk);
    const delta = fieldsOf(choice.delta);
    const text = contentText(delta.content);
    const begun = this.text !== '' || this.calls.length > 0;
    this.text += text;
    this.refusal += textOf(delta.refusal);
    addOpaque(this.opaque, delta);
    const fragments = listOf(delta.tool_calls);
    if (fragments.length === 0 && isFields(delta.function_call)) {
      const { name, arguments: args } = delta.function_call;
      if (name || args) fragments.push({ function: delta.function_call });
    }
    for (const fragment of fragments) this.addFragment(fragment);
    // A later "stop" must not hide an earlier "length".
    if (choice.finish_reason && (!this.reason || choice.finish_reason !== 'stop')) {
      this.reason = choice.finish_reason;
    }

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
    const { text: content, refusal, calls: tool_calls, usage } = this;
    const message = { ...this.opaque, content, refusal, tool_calls };
    return parseChatReply({ choices: [{ message, finish_reason: this.reason ?? 'stop' }], usage });
  }

  private addFragment(fragment: Fields): void {
    const id = textOf(fragment.id);
    const part = fieldsOf(fragment.function);
    const name = textOf(part.name);
    const args = argumentText(part.arguments);
    let call = fragment.index == null ? this.calls.at(-1) : this.callAtIndex.get(fragment.index);
    if (!call || opensAnother(call, id, name, args)) {
      call = { id, function: { name, arguments: '' } };
      this.calls.push(call);
      this.callAtIndex.set(fragment.index, call);
    }
    call.id ||= id;
    call.function.name ||= name;
    call.function.arguments += args;
    addOpaque(call, fragment);
  }
}

/** Gemini and Ollama send parallel calls under one index, and Gemini may give them no ids. */
function opensAnother(open: OpenCall, id: string, name: string, args: string): boolean {
  if (id && open.id) return id !== open.id;
  if (!name || !open.function.name) return false;
  if (name !== open.function.name) return true;
  return args.startsWith('{') && open.function.arguments.trimEnd().endsWith('}');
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

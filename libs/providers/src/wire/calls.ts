import type { ModelToolCall } from '#core';
import { isFields, textOf, tryParse, type Fields } from './json.js';

/** A call from a reply. Gemini sends empty ids, and llama.cpp an object for the arguments. */
export function readCall(id: unknown, name: unknown, args: unknown, index: number): ModelToolCall {
  return { id: textOf(id) || `call_${index}`, name: textOf(name), arguments: argumentText(args) };
}

export function argumentText(args: unknown): string {
  return typeof args === 'string' ? args : args == null ? '' : JSON.stringify(args);
}

/** A model can invent a name that its own service then refuses in the history. */
export function replayName(call: ModelToolCall): string {
  return call.name.replace(/[^\w-]/g, '_').slice(0, 64) || '_';
}

/** The arguments as an object. Broken ones become `{}`: the call's result says what was wrong. */
export function replayInput(args: string): Fields {
  let value = tryParse(args);
  if (typeof value === 'string') value = tryParse(value);
  return isFields(value) && isShallow(value, MAX_REPLAY_DEPTH) ? value : {};
}

/** The argument text, untouched if it is an object. Compatible servers parse it for templates. */
export function replayArguments(call: ModelToolCall): string {
  return isFields(tryParse(call.arguments))
    ? call.arguments
    : JSON.stringify(replayInput(call.arguments));
}

/** JSON.parse takes any depth, but JSON.stringify overflows the stack. */
const MAX_REPLAY_DEPTH = 256;

function isShallow(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return true;
  return levels > 0 && Object.values(value).every((child) => isShallow(child, levels - 1));
}

import { NO_USAGE, type ModelReply } from '#core';
import { readCall } from './calls.js';
import { errorFields } from './failure.js';
import { fieldsOf, textOf, tryParse } from './json.js';

/** Groq's codes. */
const CODES = /^(tool_use_failed|json_validate_failed|output_parse_failed)$/;

/** The words of Ollama, llama.cpp and Bedrock. */
const MESSAGES =
  /error parsing tool call|Failed to parse (input at pos|tool call arguments)|invalid sequence as part of ToolUse/i;

/**
 * Some services answer with an error when the model fails to form a call. This is the reply that
 * others would have given. If the error holds the whole call, so does the reply, and the model
 * then hears what was wrong with it.
 */
export function failedGeneration(errorBody: unknown): ModelReply | undefined {
  const error = errorFields(errorBody);
  if (!CODES.test(textOf(error.code)) && !MESSAGES.test(textOf(error.message))) return undefined;
  const call = fieldsOf(tryParse(textOf(error.failed_generation)));
  if (error.code !== 'tool_use_failed' || !textOf(call.name) || call.arguments === undefined) {
    return { text: '', calls: [], stop: 'malformed', usage: NO_USAGE };
  }
  const calls = [readCall('', call.name, call.arguments, 0)];
  return { text: '', calls, stop: 'calls', usage: NO_USAGE };
}

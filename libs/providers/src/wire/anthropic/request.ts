import type {
  AssistantMessage,
  MessageAttachment,
  ModelRequest,
  ModelTool,
  ModelToolResult,
  ToolChoice,
  UserMessage,
} from '#core';
import { bodyEncoder } from '../body.js';
import { replayInput, replayName } from '../calls.js';
import { listOf, textOf, type Fields } from '../json.js';
import { strictForm, systemAskingFor, toolSchema } from '../schemas.js';
import { isImage, transcriptEncoder } from '../transcript.js';
import type { WireTarget } from '../wire-api.js';
import { strictBudgetProblems } from './strict-budget.js';

/** The API demands a cap. This leaves room for thinking, and needs no streaming. */
const DEFAULT_MAX_TOKENS = 16_384;

/** The `tools` field of a Messages request. */
export function anthropicTools(tools: readonly ModelTool[]) {
  return tools.map((tool) => {
    const { parameters, strict } = toolSchema(tool, 'anthropic');
    const { name, description } = tool;
    // Off is the default, and hosts that lack strict tools refuse the field itself.
    return { name, description, input_schema: parameters, ...(strict && { strict }) };
  });
}

/** The one message that answers a reply's calls. */
export function anthropicResults(results: readonly ModelToolResult[]) {
  const content = results.map(({ callId, content, isError }) => ({
    type: 'tool_result' as const,
    tool_use_id: callId,
    content,
    ...(isError && { is_error: true }),
  }));
  return content.length > 0 ? [{ role: 'user' as const, content }] : [];
}

const isThinking = (block: Fields) =>
  block.type === 'thinking' || block.type === 'redacted_thinking';
const isBlank = (block: Fields) => block.type === 'text' && textOf(block.text).trim() === '';

/** A reply as history. One with nothing that the API takes gives no message. */
export function anthropicAssistant(message: AssistantMessage, ids: readonly string[] = []) {
  const calls = message.calls.map((call, i) => ({
    type: 'tool_use',
    id: ids[i] ?? call.id,
    name: replayName(call),
    input: replayInput(call.arguments),
  }));
  let next = 0;
  const blocks: Fields[] =
    message.native === undefined
      ? [{ type: 'text', text: message.text }, ...calls]
      : listOf(message.native).map((block) =>
          block.type === 'tool_use' ? { ...block, ...calls[next++] } : block,
        );
  const kept = blocks.filter(
    (block) => !isBlank(block) && !(message.prefixChanged && isThinking(block)),
  );
  const content = kept.slice(0, kept.findLastIndex((block) => !isThinking(block)) + 1);
  return content.length > 0 ? [{ role: 'assistant' as const, content }] : [];
}

function attachmentBlock(attachment: MessageAttachment) {
  const source =
    'url' in attachment
      ? { type: 'url', url: attachment.url }
      : { type: 'base64', media_type: attachment.mediaType, data: attachment.data };
  return isImage(attachment)
    ? { type: 'image', source }
    : { type: 'document', source, title: attachment.filename };
}

function user({ text, attachments = [] }: UserMessage) {
  const content: Fields[] = attachments.map(attachmentBlock);
  if (text.trim()) content.push({ type: 'text', text });
  // The API refuses blank text, and leaving the turn out would continue the model's last one.
  if (content.length === 0) content.push({ type: 'text', text: '(empty message)' });
  return [{ role: 'user', content }];
}

function choiceField(choice: ToolChoice) {
  if (typeof choice === 'object') return { type: 'tool', name: choice.tool };
  return { type: choice === 'required' ? 'any' : choice };
}

function nativeFormat({ output, model, tools }: ModelRequest, target: WireTarget) {
  const wanted = target.structuredOutput
    ? target.structuredOutput === 'native'
    : target.firstParty || model.includes('claude');
  if (!output || !wanted || target.without.includes('format')) return undefined;
  const converted = strictForm.anthropic(output.schema);
  return converted.ok && strictBudgetProblems(tools, output.schema).length === 0
    ? { type: 'json_schema', schema: converted.schema }
    : undefined;
}

const encodeTranscript = transcriptEncoder({
  legalId: /^[\w-]{1,64}$/,
  user,
  assistant: anthropicAssistant,
  results: anthropicResults,
});
const encodeBody = bodyEncoder('messages', anthropicTools);

export function encodeAnthropic(request: ModelRequest, target: WireTarget): Buffer[] {
  const options = request.providerOptions;
  const format = nativeFormat(request, target);
  const text = systemAskingFor(request.system, format ? undefined : request.output);
  // The mark on the system text lets runs share it and the tools; the top-level one moves with the
  // transcript without changing it. One value serves both, as longer lifetimes must come first.
  const cache_control =
    options?.cache_control === null || target.without.includes('cache_control')
      ? undefined
      : (options?.cache_control ?? { type: 'ephemeral' });
  const toolChoice = request.toolChoice ?? (options?.tool_choice ? 'auto' : undefined);
  const fields: Fields = {
    model: request.model,
    max_tokens: request.maxTokens ?? DEFAULT_MAX_TOKENS,
    system: text.trim() ? [{ type: 'text', text, cache_control }] : undefined,
    cache_control,
    tool_choice: toolChoice && choiceField(toolChoice),
    output_config: format && { format },
    stream: target.stream || undefined,
  };
  return encodeBody(request, fields, encodeTranscript(request.messages));
}

import type {
  AssistantMessage,
  MessageAttachment,
  ModelRequest,
  ModelToolCall,
  ModelToolResult,
  UserMessage,
} from '#core';
import { fitToolChoice, type FittedTool } from '../../dialects/fit-tools.js';
import type { Dialect } from '../../dialects/vendors.js';
import { bodyEncoder } from '../body.js';
import { replayArguments, replayName } from '../calls.js';
import { listOf, type Fields } from '../json.js';
import { isReasoningModel, planOutput } from '../openai-models.js';
import { attachmentName, attachmentUrl, hasStaleThinking, isImage } from '../transcript.js';
import type { WireTarget } from '../wire-api.js';

/** The `tools` field of a Responses request. `strict` is explicit, since it defaults to on. */
export function responsesTools(tools: readonly FittedTool[]) {
  return tools.map((tool) => ({ type: 'function' as const, ...tool }));
}

/** The input items that answer a reply's calls. */
export function responsesResults(results: readonly ModelToolResult[]) {
  return results.map(({ callId, content }) => ({
    type: 'function_call_output' as const,
    call_id: callId,
    output: content,
  }));
}

const callItem = (call: ModelToolCall, id: string | undefined) => ({
  type: 'function_call',
  call_id: id ?? call.id,
  name: replayName(call),
  arguments: replayArguments(call),
});

const isReasoning = (item: Fields) => item.type === 'reasoning';

/** A reply as input items. */
export function responsesAssistant(
  message: AssistantMessage,
  ids: readonly string[] = [],
  dialect?: Dialect,
): Fields[] {
  const calls = message.calls.map((call, i) => callItem(call, ids[i]));
  if (message.native === undefined || hasStaleThinking(message, dialect)) {
    // llama.cpp refuses an assistant's message that does not name its type.
    const said = { type: 'message', role: 'assistant', content: message.text };
    return message.text ? [said, ...calls] : calls;
  }
  const output = listOf(message.native);
  // Reasoning gives 400 with nothing after it, or when it only points at something unstored.
  const items = output.slice(0, output.findLastIndex((item) => !isReasoning(item)) + 1);
  const kept = items.filter(
    (item) => !isReasoning(item) || item.encrypted_content || listOf(item.content).length > 0,
  );
  let next = 0;
  return kept.map((item) => {
    const replayed = item.type === 'function_call' ? { ...item, ...calls[next++] } : item;
    // An item's id ties it to the reasoning before it.
    return kept.length === items.length || isReasoning(item)
      ? replayed
      : { ...replayed, id: undefined };
  });
}

function attachmentPart(attachment: MessageAttachment) {
  const url = attachmentUrl(attachment);
  if (isImage(attachment)) return { type: 'input_image', image_url: url, detail: 'auto' };
  return 'url' in attachment
    ? { type: 'input_file', file_url: url }
    : { type: 'input_file', filename: attachmentName(attachment), file_data: url };
}

function user({ text, attachments }: UserMessage) {
  const content = attachments?.length
    ? [...attachments.map(attachmentPart), ...(text ? [{ type: 'input_text', text }] : [])]
    : text;
  return [{ role: 'user', content }];
}

const encodeBody = bodyEncoder({
  author: 'openai',
  transcriptField: 'input',
  legalId: /^[\w-]{1,64}$/,
  tools: responsesTools,
  user,
  assistant: responsesAssistant,
  results: responsesResults,
});

export function encodeResponses(request: ModelRequest, target: WireTarget): Buffer[] {
  const { model } = request;
  const toolChoice = fitToolChoice(request, target.dialect, 'openai');
  const { system, format } = planOutput(request, target);
  const fields: Fields = {
    model,
    instructions: system || undefined,
    store: false,
    tool_choice:
      typeof toolChoice === 'object' ? { type: 'function', name: toolChoice.tool } : toolChoice,
    text: format && { format: { type: 'json_schema', ...format } },
    max_output_tokens: request.maxTokens,
    stream: target.stream || undefined,
  };
  // OpenAI returns it unasked; other hosts of its models may not.
  if (isReasoningModel(model, target) && !target.without.includes('include')) {
    fields.include = ['reasoning.encrypted_content'];
  }
  return encodeBody(request, target.dialect, fields);
}

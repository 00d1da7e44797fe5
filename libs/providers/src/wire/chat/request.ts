import type {
  AssistantMessage,
  MessageAttachment,
  ModelRequest,
  ModelToolResult,
  UserMessage,
} from '#core';
import { fitToolChoice, type FittedTool } from '../../dialects/fit-tools.js';
import { withoutUnreadableLinks } from '../../dialects/linked-files.js';
import type { Dialect } from '../../dialects/vendors.js';
import { bodyEncoder } from '../body.js';
import { replayArguments, replayName } from '../calls.js';
import { byText, fieldsOf, listOf, toWireJson, type Fields } from '../json.js';
import { isReasoningModel, planOutput } from '../openai-models.js';
import {
  attachmentName,
  attachmentUrl,
  hasStaleThinking,
  isImage,
  NO_REASONING,
} from '../transcript.js';
import type { WireTarget } from '../wire-api.js';

/** The `tools` field of a Chat Completions request. */
export function chatTools(tools: readonly FittedTool[]) {
  return tools.map((tool) => ({ type: 'function' as const, function: { ...tool } }));
}

/** The messages that answer a reply's calls. */
export function chatResults(results: readonly ModelToolResult[]) {
  return results.map(({ callId, content }) => ({
    role: 'tool' as const,
    tool_call_id: callId,
    content,
  }));
}

/** Google documents this value for calls that Gemini did not make. */
const NO_SIGNATURE = {
  extra_content: { google: { thought_signature: 'skip_thought_signature_validator' } },
};

/** A reply as history. An empty one gives no message, since several servers refuse those. */
export function chatAssistant(
  message: AssistantMessage,
  ids: readonly string[] = [],
  dialect?: Dialect,
) {
  const { text, calls } = message;
  const native = fieldsOf(hasStaleThinking(message, dialect) ? undefined : message.native);
  const own = fieldsOf(native.message);
  const hasReasoning = own.reasoning_content || own.reasoning || listOf(own.reasoning_details)[0];
  const lacks = hasReasoning ? undefined : dialect?.demands;
  const rest = lacks === 'reasoning' ? { ...own, reasoning_content: NO_REASONING } : own;
  const role = 'assistant' as const;
  if (calls.length === 0) return text ? [{ role, content: text, ...rest }] : [];
  const callFields = listOf(native.calls ?? (lacks === 'thought-signature' && [NO_SIGNATURE]));
  const tool_calls = calls.map((call, i) => ({
    id: ids[i] ?? call.id,
    type: 'function' as const,
    function: { name: replayName(call), arguments: replayArguments(call) },
    ...callFields[i],
  }));
  return [{ role, content: text || null, tool_calls, ...rest }];
}

function attachmentPart(attachment: MessageAttachment) {
  const url = attachmentUrl(attachment);
  return isImage(attachment)
    ? { type: 'image_url', image_url: { url } }
    : { type: 'file', file: { filename: attachmentName(attachment), file_data: url } };
}

function user({ text, attachments }: UserMessage) {
  const content = attachments?.length
    ? [...attachments.map(attachmentPart), ...(text ? [{ type: 'text', text }] : [])]
    : text;
  return [{ role: 'user', content }];
}

const encodeBody = bodyEncoder({
  author: 'openai',
  transcriptField: 'messages',
  legalId: /^[!-~]{1,128}$/,
  tools: chatTools,
  user,
  assistant: chatAssistant,
  results: chatResults,
});

const systemMessage = byText((content) => Buffer.from(toWireJson({ role: 'system', content })));

const PDF_HINT =
  'Chat Completions takes a PDF only as data. Pass its bytes, or use the Responses API.';

export function encodeChat(request: ModelRequest, target: WireTarget): Buffer[] {
  const { model } = request;
  const toolChoice = fitToolChoice(request, target.dialect, 'openai');
  if (target.firstParty) {
    request = { ...request, messages: withoutUnreadableLinks(request.messages, isImage, PDF_HINT) };
  }
  const { system, format } = planOutput(request, target);
  // Compatible servers may ignore the newer name, and reasoning models refuse the older.
  const cap =
    target.firstParty || isReasoningModel(model, target) ? 'max_completion_tokens' : 'max_tokens';
  const fields: Fields = {
    model,
    tool_choice:
      typeof toolChoice === 'object'
        ? { type: 'function', function: { name: toolChoice.tool } }
        : toolChoice,
    response_format: format && { type: 'json_schema', json_schema: format },
  };
  fields[cap] = request.maxTokens;
  if (target.firstParty || !target.without.includes('store')) fields.store = false;
  if (target.stream) {
    fields.stream = true;
    if (!target.without.includes('stream_options')) fields.stream_options = { include_usage: true };
  }
  return encodeBody(request, target.dialect, fields, system ? systemMessage(system) : undefined);
}

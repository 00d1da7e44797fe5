import {
  ProviderException,
  type ModelMessage,
  type AssistantMessage,
  type MessageAttachment,
  type ModelRequest,
  type ModelTool,
  type ModelToolResult,
  type UserMessage,
} from '#core';
import { bodyEncoder } from '../body.js';
import { replayArguments, replayName } from '../calls.js';
import { fieldsOf, listOf, type Fields } from '../json.js';
import { isOpenAiModel, isReasoningModel, planOutput } from '../openai-models.js';
import { toolSchema } from '../schemas.js';
import { attachmentName, attachmentUrl, isImage, transcriptEncoder } from '../transcript.js';
import type { WireTarget } from '../wire-api.js';

/** The `tools` field of a Chat Completions request. */
export function chatTools(tools: readonly ModelTool[]) {
  return tools.map((tool) => ({
    type: 'function' as const,
    function: { name: tool.name, description: tool.description, ...toolSchema(tool, 'openai') },
  }));
}

/** The messages that answer a reply's calls. */
export function chatResults(results: readonly ModelToolResult[]) {
  return results.map(({ callId, content }) => ({
    role: 'tool' as const,
    tool_call_id: callId,
    content,
  }));
}

/** What a service demands on a tool turn that another model made. */
interface StandIns {
  readonly message?: Fields;
  readonly firstCall?: Fields;
}

/** A reply as history. An empty one gives no message, since several servers refuse those. */
export function chatAssistant(
  message: AssistantMessage,
  ids: readonly string[] = message.calls.map((call) => call.id),
  standIns: StandIns = {},
) {
  const { text, calls } = message;
  const native = fieldsOf(message.native);
  const role = 'assistant' as const;
  if (calls.length === 0) return text ? [{ role, content: text, ...fieldsOf(native.message) }] : [];
  const callFields = native.calls ? listOf(native.calls) : [standIns.firstCall];
  const tool_calls = calls.map((call, i) => ({
    id: ids[i] ?? call.id,
    type: 'function' as const,
    function: { name: replayName(call), arguments: replayArguments(call) },
    ...callFields[i],
  }));
  return [
    { role, content: text || null, tool_calls, ...standIns.message, ...fieldsOf(native.message) },
  ];
}

function attachmentPart(attachment: MessageAttachment) {
  const url = attachmentUrl(attachment);
  return isImage(attachment)
    ? { type: 'image_url', image_url: { url } }
    : { type: 'file', file: { filename: attachmentName(attachment), file_data: url } };
}

function linksPdf(message: ModelMessage): boolean {
  return (
    message.role === 'user' &&
    (message.attachments?.some((each) => 'url' in each && !isImage(each)) ?? false)
  );
}

function user({ text, attachments }: UserMessage) {
  const content = attachments?.length
    ? [...attachments.map(attachmentPart), ...(text ? [{ type: 'text', text }] : [])]
    : text;
  return [{ role: 'user', content }];
}

// Other services issue ids longer than OpenAI takes, and their reasoning may refer to them.
const transcriptWith = (standIns: StandIns, legalId = /^[!-~]{1,128}$/) =>
  transcriptEncoder({
    legalId,
    user,
    assistant: (message, ids) => chatAssistant(message, ids, standIns),
    results: chatResults,
  });

const openAiTranscript = transcriptWith({}, /^[!-~]{1,40}$/);
const plainTranscript = transcriptWith({});
const deepSeekTranscript = transcriptWith({ message: { reasoning_content: '' } });
const geminiTranscript = transcriptWith({
  firstCall: {
    extra_content: { google: { thought_signature: 'skip_thought_signature_validator' } },
  },
});

function transcriptFor(model: string, target: WireTarget) {
  if (target.firstParty || isOpenAiModel(model)) return openAiTranscript;
  if (model.startsWith('deepseek-v') || /^deepseek-(chat|reasoner)$/.test(model)) {
    return deepSeekTranscript;
  }
  return /^(models\/)?gemini-/.test(model) ? geminiTranscript : plainTranscript;
}

const encodeBody = bodyEncoder('messages', chatTools);

export function encodeChat(request: ModelRequest, target: WireTarget): Buffer[] {
  const { model, toolChoice } = request;
  if (target.firstParty && request.messages.some(linksPdf)) {
    const hint =
      'Chat Completions takes a PDF only as data. Pass its bytes, or use the Responses API.';
    throw new ProviderException('bad-request', { hint });
  }
  const { system, format } = planOutput(request, target);
  // Compatible servers may ignore the newer name, and reasoning models refuse the older.
  const cap = target.firstParty || isReasoningModel(model) ? 'max_completion_tokens' : 'max_tokens';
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
  const first = system ? { role: 'system', content: system } : undefined;
  return encodeBody(request, fields, transcriptFor(model, target)(request.messages, first));
}

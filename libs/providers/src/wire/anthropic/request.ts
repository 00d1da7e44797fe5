import type {
  AssistantMessage,
  MessageAttachment,
  ModelRequest,
  ModelToolResult,
  ToolChoice,
  UserMessage,
} from '#core';
import { fitOutput, fitToolChoice, type FittedTool } from '../../dialects/fit-tools.js';
import { strictBudgetProblems } from '../../dialects/strict-budget.js';
import type { Dialect } from '../../dialects/vendors.js';
import { bodyEncoder } from '../body.js';
import { replayInput, replayName } from '../calls.js';
import { listOf, textOf, type Fields } from '../json.js';
import { systemAskingFor } from '../schemas.js';
import { isImage, NO_REASONING } from '../transcript.js';
import type { WireTarget } from '../wire-api.js';

/** The API demands a cap. This leaves room for thinking, and needs no streaming. */
const DEFAULT_MAX_TOKENS = 16_384;

/** The `tools` field of a Messages request. */
export function anthropicTools(tools: readonly FittedTool[]) {
  return tools.map(({ name, description, parameters, strict }) => {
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

const NO_THINKING = { type: 'thinking', thinking: NO_REASONING, signature: '' };

/** A reply as history. One with nothing that the API takes gives no message. */
export function anthropicAssistant(
  message: AssistantMessage,
  ids: readonly string[] = [],
  dialect?: Dialect,
) {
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
  // Any model may be Claude under an alias, unless it is known to want its thinking back.
  const wantsThinking = dialect?.demands === 'reasoning';
  const isStale = message.prefixChanged && !wantsThinking;
  const kept = blocks.filter((block) => !isBlank(block) && !(isStale && isThinking(block)));
  if (wantsThinking && !kept.some(isThinking)) kept.unshift(NO_THINKING);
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

function nativeFormat({ output, tools }: ModelRequest, target: WireTarget) {
  const wanted = target.structuredOutput
    ? target.structuredOutput === 'native'
    : target.dialect.author === 'anthropic';
  if (!output || !wanted || target.without.includes('format')) return undefined;
  const schema = fitOutput(output, target.dialect, 'anthropic');
  return schema && strictBudgetProblems(tools, output.schema).length === 0
    ? { type: 'json_schema', schema }
    : undefined;
}

const encodeBody = bodyEncoder({
  author: 'anthropic',
  transcriptField: 'messages',
  legalId: /^[\w-]{1,64}$/,
  tools: anthropicTools,
  user,
  assistant: anthropicAssistant,
  results: anthropicResults,
});

export function encodeAnthropic(request: ModelRequest, target: WireTarget): Buffer[] {
  const options = request.providerOptions;
  const format = nativeFormat(request, target);
  const text = systemAskingFor(request.system, format ? undefined : request.output);
  // The mark on the system text lets runs share it and the tools; the top-level one moves with the
  // transcript without changing it. One value serves both, as longer lifetimes must come first.
  const cache_control =
    options?.cache_control === null || target.without.includes('cache marks')
      ? undefined
      : (options?.cache_control ?? { type: 'ephemeral' });
  const toolChoice =
    fitToolChoice(request, target.dialect, 'anthropic') ??
    (options?.tool_choice ? 'auto' : undefined);
  const fields: Fields = {
    model: request.model,
    max_tokens: request.maxTokens ?? DEFAULT_MAX_TOKENS,
    system: text.trim() ? [{ type: 'text', text, cache_control }] : undefined,
    cache_control,
    tool_choice: toolChoice && choiceField(toolChoice),
    output_config: format && { format },
    stream: target.stream || undefined,
  };
  if (target.without.includes('cache_control')) {
    request = { ...request, providerOptions: { ...options, cache_control: null } };
  }
  return encodeBody(request, target.dialect, fields);
}

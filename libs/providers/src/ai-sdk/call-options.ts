import type {
  LanguageModelV4,
  LanguageModelV4CallOptions,
  SharedV4ProviderOptions,
} from '@ai-sdk/provider';
import type { ModelRequest } from '#core';
import { fitHistory } from '../dialects/fit-history.js';
import { fitOutput, fitToolChoice, fitTools, type FittedTool } from '../dialects/fit-tools.js';
import { withoutUnreadableLinks, type LinkedFile } from '../dialects/linked-files.js';
import { dialectOf, vendorOfAiSdk } from '../dialects/vendors.js';
import { byIdentity } from '../wire/json.js';
import { systemAskingFor } from '../wire/schemas.js';
import { toPrompt } from './prompt.js';

const functionTools = byIdentity((tools: readonly FittedTool[]) =>
  tools.map(({ name, description, parameters, strict }) => ({
    type: 'function' as const,
    name,
    description: description.toWellFormed(),
    inputSchema: parameters,
    strict,
  })),
);

const LINK_HINT = "This model cannot fetch the attachment's URL. Pass its bytes as data.";

/** Follows the rules that `LanguageModelV4.supportedUrls` documents. */
function isSupported(supported: Record<string, RegExp[]>, { mediaType, url }: LinkedFile): boolean {
  const type = mediaType.toLowerCase();
  const covering = ['*', '*/*', type.replace(/\/.*/, '/*'), type];
  return Object.entries(supported).some(
    ([key, patterns]) =>
      covering.includes(key.toLowerCase()) &&
      patterns.some((pattern) => url.toLowerCase().search(pattern) >= 0),
  );
}

async function readableMessages(model: LanguageModelV4, { messages }: ModelRequest) {
  if (!messages.some((message) => message.role === 'user' && message.attachments)) return messages;
  const supported = await model.supportedUrls;
  return withoutUnreadableLinks(messages, (file) => isSupported(supported, file), LINK_HINT);
}

/** A request in the terms of an AI SDK model, and the tools as they were fitted to its vendor. */
export async function toCallOptions(
  model: LanguageModelV4,
  request: ModelRequest,
  structuredOutput: 'native' | 'prompt' | undefined,
) {
  const { output, tools } = request;
  const dialect = dialectOf(vendorOfAiSdk(model.provider), model.modelId);
  // Packages pass `strict` and the schema on as they are, and most of them to an API like OpenAI's.
  const mode = dialect.author ?? 'openai';
  const fitted = fitTools(tools, dialect, mode);
  const native = structuredOutput ? structuredOutput === 'native' : tools.length === 0;
  const schema = output && native ? fitOutput(output, dialect, mode) : undefined;
  const options: LanguageModelV4CallOptions = {
    prompt: toPrompt(
      systemAskingFor(request.system, schema ? undefined : output),
      fitHistory(await readableMessages(model, request), dialect, fitted),
      dialect,
    ),
    maxOutputTokens: request.maxTokens,
    providerOptions: request.providerOptions as SharedV4ProviderOptions | undefined,
    abortSignal: request.signal,
  };
  if (schema) options.responseFormat = { type: 'json', name: output?.name, schema };
  if (tools.length > 0) {
    const toolChoice = fitToolChoice(request, dialect, mode);
    options.tools = functionTools(fitted.tools);
    options.toolChoice =
      typeof toolChoice === 'object'
        ? { type: 'tool', toolName: toolChoice.tool }
        : toolChoice && { type: toolChoice };
  }
  return { options, fitted };
}

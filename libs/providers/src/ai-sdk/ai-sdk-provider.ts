import type {
  LanguageModelV4,
  LanguageModelV4CallOptions,
  SharedV4ProviderOptions,
} from '@ai-sdk/provider';
import {
  ProviderException,
  type ModelProvider,
  type ModelReply,
  type ModelRequest,
  type ModelTool,
  type ProviderResidency,
} from '#core';
import { connectionFailure, reportedFailure } from '../wire/failure.js';
import { byIdentity, fieldsOf, textOf, tryParse } from '../wire/json.js';
import { notAReply } from '../wire/reply.js';
import { systemAskingFor } from '../wire/schemas.js';
import { toPrompt } from './prompt.js';
import { readParts, toReply } from './reply.js';

/** Options of {@link AiSdkProvider}. */
export interface AiSdkProviderOptions {
  /**
   * Whether to send an answer's schema as the model's response format, or in the prompt. By default
   * it is native in a request without tools, since many models cannot combine the two.
   */
  readonly structuredOutput?: 'native' | 'prompt';
  /** Where this provider processes data. */
  readonly residency?: ProviderResidency;
}

const functionTools = byIdentity((tools: readonly ModelTool[]) =>
  tools.map(({ name, description, parameters, strict }) => ({
    type: 'function' as const,
    name,
    description: description.toWellFormed(),
    inputSchema: parameters,
    strict,
  })),
);

/** Any AI SDK language model, under Toolgate's loop. */
export class AiSdkProvider implements ModelProvider {
  readonly residency?: ProviderResidency;
  readonly #source: LanguageModelV4 | ((modelId: string) => LanguageModelV4);
  readonly #structuredOutput: AiSdkProviderOptions['structuredOutput'];

  /** @param source An AI SDK provider such as `google`, or one model such as `google(id)`. */
  constructor(
    source: LanguageModelV4 | ((modelId: string) => LanguageModelV4),
    options: AiSdkProviderOptions = {},
  ) {
    this.#source = source;
    this.#structuredOutput = options.structuredOutput;
    this.residency = options.residency;
  }

  async generate(request: ModelRequest): Promise<ModelReply> {
    let streaming = false;
    try {
      const model = this.#model(request.model);
      const options = this.#callOptions(request);
      if (!request.onText) return toReply(await model.doGenerate(options));
      const { stream } = await model.doStream(options);
      streaming = true;
      return toReply(await readParts(stream, request.onText));
    } catch (error) {
      request.signal.throwIfAborted();
      throw error instanceof ProviderException ? error : toFailure(error, streaming);
    }
  }

  #model(id: string): LanguageModelV4 {
    const source = this.#source;
    const model = typeof source === 'function' ? source(id) : source;
    if (model.specificationVersion !== 'v4') {
      const hint = 'AiSdkProvider needs a provider package that is built on @ai-sdk/provider 4.';
      throw new ProviderException('bad-request', { hint });
    }
    // Policy has judged the id in the request, so no other model may answer it.
    if (model === source && model.modelId !== id) {
      const hint = `This provider has only the model "${model.modelId}", not "${id}".`;
      throw new ProviderException('bad-request', { hint });
    }
    return model;
  }

  #callOptions(request: ModelRequest): LanguageModelV4CallOptions {
    const { output, tools, toolChoice } = request;
    const native = this.#structuredOutput
      ? this.#structuredOutput === 'native'
      : tools.length === 0;
    const options: LanguageModelV4CallOptions = {
      prompt: toPrompt(
        systemAskingFor(request.system, native ? undefined : output),
        request.messages,
      ),
      maxOutputTokens: request.maxTokens,
      providerOptions: request.providerOptions as SharedV4ProviderOptions | undefined,
      abortSignal: request.signal,
    };
    if (output && native) options.responseFormat = { type: 'json', ...output };
    if (tools.length === 0) return options;
    options.tools = functionTools(tools);
    options.toolChoice =
      typeof toolChoice === 'object'
        ? { type: 'tool', toolName: toolChoice.tool }
        : toolChoice && { type: toolChoice };
    return options;
  }
}

/** Goes by the errors' names and fields, so that no AI SDK package is loaded here. */
function toFailure(cause: unknown, streaming: boolean): ProviderException {
  const { name, statusCode: status, responseBody, responseHeaders } = fieldsOf(cause);
  if (typeof status === 'number' && status >= 300) {
    const header = (key: string) => textOf(fieldsOf(responseHeaders)[key]);
    const body = tryParse(textOf(responseBody)) ?? responseBody;
    return reportedFailure({ status, body, header, cause });
  }
  if (name === 'AI_LoadAPIKeyError') {
    return new ProviderException('authentication', { hint: 'There is no API key.', cause });
  }
  if (/^AI_(Unsupported|Invalid(Argument|Prompt)|NoSuch|LoadSetting)/.test(textOf(name))) {
    return new ProviderException('bad-request', { code: textOf(name), cause });
  }
  if (status && !streaming && responseBody !== undefined) return notAReply(cause);
  return connectionFailure(cause, streaming);
}

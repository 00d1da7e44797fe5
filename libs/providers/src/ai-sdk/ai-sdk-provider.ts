import type { LanguageModelV4 } from '@ai-sdk/provider';
import {
  ProviderException,
  type ModelProvider,
  type ModelReply,
  type ModelRequest,
  type ProviderResidency,
} from '#core';
import { withOwnNames, type FittedTools } from '../dialects/fit-tools.js';
import { vendorOfAiSdk } from '../dialects/vendors.js';
import { failedGeneration } from '../wire/failed-generation.js';
import { connectionFailure, reportedFailure } from '../wire/failure.js';
import { fieldsOf, textOf, tryParse } from '../wire/json.js';
import { notAReply } from '../wire/reply.js';
import { ThinkingHabits } from '../wire/thinking/habits.js';
import { toCallOptions } from './call-options.js';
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

type Source = LanguageModelV4 | ((modelId: string) => LanguageModelV4);

/** The `provider` of a source's models. A function of the application's may mix vendors. */
function providerOf(source: Source): string {
  if (typeof source !== 'function') return source.provider;
  try {
    // Only a model has the name, and making one sends nothing.
    return 'languageModel' in source ? source('any').provider : '';
  } catch {
    return '';
  }
}

/** Any AI SDK language model, under Toolgate's loop. */
export class AiSdkProvider implements ModelProvider {
  readonly residency?: ProviderResidency;
  readonly telemetryName?: string;
  readonly #source: Source;
  readonly #structuredOutput: AiSdkProviderOptions['structuredOutput'];
  readonly #habits = new ThinkingHabits();

  /** @param source An AI SDK provider such as `google`, or one model such as `google(id)`. */
  constructor(
    source: LanguageModelV4 | ((modelId: string) => LanguageModelV4),
    options: AiSdkProviderOptions = {},
  ) {
    this.#source = source;
    this.#structuredOutput = options.structuredOutput;
    this.residency = options.residency;
    this.telemetryName = vendorOfAiSdk(providerOf(source))?.telemetryName;
  }

  async generate(request: ModelRequest): Promise<ModelReply> {
    let streaming = false;
    let sent: FittedTools | undefined;
    try {
      const model = this.#model(request.model);
      const { options, fitted } = await toCallOptions(model, request, this.#structuredOutput);
      sent = fitted;
      const text = this.#habits.textOf(request);
      const finish = (reply: ModelReply) => withOwnNames(text.finish(reply), fitted);
      if (!request.onText) return finish(toReply(await model.doGenerate(options)));
      // Raw chunks are signs of life, such as pings, that give no other part.
      const { stream } = await model.doStream({ ...options, includeRawChunks: true });
      streaming = true;
      return finish(toReply(await readParts(stream, text, request.onActivity)));
    } catch (error) {
      request.signal.throwIfAborted();
      const { responseBody, cause } = fieldsOf(error);
      const failed = failedGeneration(tryParse(textOf(responseBody)) ?? cause);
      if (failed && sent) return withOwnNames(failed, sent);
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

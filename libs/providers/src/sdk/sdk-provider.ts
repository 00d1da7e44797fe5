import {
  ConfigurationException,
  ProviderException,
  type ModelProvider,
  type ModelReply,
  type ModelRequest,
  type ModelTool,
  type ProviderResidency,
} from '#core';
import { fitTools, withOwnNames } from '../dialects/fit-tools.js';
import { dialectOf, type Dialect, type Vendor } from '../dialects/vendors.js';
import { STREAMED } from '../http/body-reader.js';
import type { ServiceError } from '../http/service-error.js';
import { failedGeneration } from '../wire/failed-generation.js';
import { connectionFailure, errorText, reportedFailure } from '../wire/failure.js';
import { fieldsOf, textOf } from '../wire/json.js';
import { ThinkingHabits } from '../wire/thinking/habits.js';
import type { ReplyAccumulator, WireApi, WireTarget } from '../wire/wire-api.js';
import type { Connection } from './connection.js';
import { joinBody, releaseBody } from './growing-body.js';
import type { SdkProviderOptions } from './options.js';
import { blamedFields, RefusedFields } from './refused-fields.js';

/** What tells one SDK-backed provider from another. */
export interface SdkBinding {
  readonly api: WireApi;
  readonly connection: Connection;
  /** Whose service it is, if that is known. */
  readonly vendor: Vendor | undefined;
  /** Whether this request has to stream even if nobody is listening. */
  readonly mustStream?: (request: ModelRequest) => boolean;
}

/** Runs a wire API over an SDK client. */
export abstract class SdkProvider implements ModelProvider {
  readonly residency?: ProviderResidency;
  readonly telemetryName?: string;
  readonly #binding: SdkBinding;
  readonly #structuredOutput: SdkProviderOptions<unknown>['structuredOutput'];
  readonly #refused = new RefusedFields();
  readonly #habits = new ThinkingHabits();

  protected constructor(options: SdkProviderOptions<unknown>, binding: SdkBinding) {
    this.residency = options.residency;
    this.#structuredOutput = options.structuredOutput;
    this.#binding = binding;
    this.telemetryName = binding.vendor?.telemetryName;
  }

  generate(request: ModelRequest): Promise<ModelReply> {
    const { api, vendor } = this.#binding;
    const dialect = dialectOf(vendor, request.model);
    const fitted = fitTools(request.tools, dialect, api.author);
    const reply = this.#send(request, dialect, this.#refused.of(request));
    return fitted.fromWire.size > 0 ? reply.then((sent) => withOwnNames(sent, fitted)) : reply;
  }

  check(): void {
    this.#binding.connection.check?.();
  }

  checkTools(tools: readonly ModelTool[]): string[] {
    return this.#binding.api.checkTools(tools);
  }

  async close(): Promise<void> {
    await this.#binding.connection.close?.();
  }

  async #send(
    request: ModelRequest,
    dialect: Dialect,
    without: readonly string[],
  ): Promise<ModelReply> {
    const { api, connection, vendor, mustStream } = this.#binding;
    const firstParty = vendor?.dialect.author === api.author;
    const stream = request.onText !== undefined || (mustStream?.(request) ?? false);
    const target = {
      stream,
      firstParty,
      dialect,
      structuredOutput: this.#structuredOutput,
      without,
    };
    const { signal, onActivity } = request;
    const text = this.#habits.textOf(request);
    let accumulator: ReplyAccumulator | undefined;
    const onChunk = (chunk: unknown) => {
      signal.throwIfAborted();
      accumulator ??= api.accumulate();
      text.push(accumulator.push(chunk), accumulator.reasonsApart);
    };
    const body = joinBody(api.encode(request, target), request.caller);
    try {
      const received = await connection.send(
        body.bytes,
        { stream, signal, onActivity, onChunk },
        request.caller,
      );
      const reply =
        received === STREAMED ? (accumulator ?? api.accumulate()).finish() : api.parse(received);
      // Only a model's reply shows that the body was read. An error can come early, even with 200.
      releaseBody(body, request.caller);
      return text.finish(reply);
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof ConfigurationException) throw error;
      return this.#recover(toFailure(error, accumulator !== undefined), request, target);
    }
  }

  /** Gets a reply out of a failure where that is possible, and otherwise throws it. */
  async #recover(failure: ProviderException, request: ModelRequest, target: WireTarget) {
    const said = fieldsOf(failure.cause).error ?? failure.cause;
    const failed = failedGeneration(said);
    if (failed) return failed;
    if (failure.failure !== 'bad-request' || ![400, 422].includes(failure.status ?? 0)) {
      throw failure;
    }

    // A request that is refused for a field never reached a model, so it is no attempt. Fields go
    // one at a time, so that no more is given up than the server demands.
    const { api } = this.#binding;
    const { without } = target;
    const encode = (fields: readonly string[]) =>
      Buffer.concat(api.encode(request, { ...target, without: fields }));
    const field = blamedFields(api, errorText(said)).find(
      (name) => !encode([...without, name]).equals(encode(without)),
    );
    if (!field) throw failure;
    const reply = await this.#send(request, target.dialect, [...without, field]);
    this.#refused.add(request, field);
    return reply;
  }
}

/** How the SDKs say that a ready client got no key or token from the function that it was given. */
const NO_CREDENTIALS = /(apiKey|azureADTokenProvider)['`] function|resolve authentication method/;

/** Goes by fields and names, since a ready client may come from another copy of its SDK. */
function toFailure(cause: unknown, streaming: boolean): ProviderException {
  if (cause instanceof ProviderException) return cause;
  const { status, error, headers, message } = fieldsOf(cause) as Partial<ServiceError>;
  if (status !== undefined || error !== undefined) {
    const header = (name: string) => headers?.get(name);
    return reportedFailure({ status, body: error ?? message, header, cause });
  }
  const kind = fieldsOf(cause).constructor.name;
  if (kind === 'APIConnectionTimeoutError') return new ProviderException('timeout', { cause });
  if (kind === 'CredentialsError' || NO_CREDENTIALS.test(textOf(message))) {
    const hint = 'The client could not get its key or token.';
    return new ProviderException('authentication', { hint, cause });
  }
  return connectionFailure(cause, streaming);
}

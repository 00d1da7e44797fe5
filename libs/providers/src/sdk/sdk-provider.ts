import {
  ProviderException,
  type ModelProvider,
  type ModelReply,
  type ModelRequest,
  type ModelTool,
  type ProviderResidency,
} from '#core';
import { fitTools, withOwnFieldNames } from '../dialects/fit-tools.js';
import { dialectOf, type Dialect, type Vendor } from '../dialects/vendors.js';
import { rejectedCallReply } from '../wire/chat/reply.js';
import { connectionFailure, errorText, reportedFailure } from '../wire/failure.js';
import { fieldsOf, tryParse } from '../wire/json.js';
import type { WireApi, WireTarget } from '../wire/wire-api.js';
import { BodyPool } from './body-pool.js';
import type { Connection } from './connection.js';
import type { SdkProviderOptions } from './options.js';

/** What tells one SDK-backed provider from another. */
export interface SdkBinding {
  readonly api: WireApi;
  readonly connection: Connection;
  /** Whose service it is, if that is known. */
  readonly vendor: Vendor | undefined;
  /** Whether this request has to stream even if nobody is listening. */
  readonly mustStream?: (request: ModelRequest) => boolean;
}

/** The fields of both SDKs' `APIError`. A ready client may come from another copy of its SDK. */
interface SdkError extends Error {
  readonly status?: number;
  readonly error?: unknown;
  readonly headers?: Headers;
}

/** A request that has failed. `streaming` says whether its stream had begun. */
interface Sent {
  readonly target: WireTarget;
  readonly body: Buffer;
  readonly streaming: boolean;
}

const UNKNOWN_FIELD =
  /unknown|unrecogni[sz]ed|unsupported|unavailable|not (be )?support|not permitted|not allowed|must be|extra_forbidden/i;

const NONE: readonly string[] = [];

/** Runs a wire API over an SDK client. */
export abstract class SdkProvider implements ModelProvider {
  readonly residency?: ProviderResidency;
  readonly telemetryName?: string;
  readonly #binding: SdkBinding;
  readonly #structuredOutput: SdkProviderOptions<unknown>['structuredOutput'];
  readonly #bodies = new BodyPool();
  /** The optional fields that the server has refused, by model. */
  readonly #refused = new Map<string, readonly string[]>();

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
    const reply = this.#send(request, dialect, this.#refused.get(request.model) ?? NONE);
    return fitted.fromWire.size > 0 ? reply.then((sent) => withOwnFieldNames(sent, fitted)) : reply;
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
    const body = this.#bodies.join(api.encode(request, target));
    let streaming = false;
    try {
      const received = await connection.send(body, stream, request.signal);
      streaming = Symbol.asyncIterator in Object(received);
      const reply = streaming
        ? await readStream(api, received as AsyncIterable<unknown>, request)
        : announce(
            api.parse(typeof received === 'string' ? tryParse(received) : received),
            request,
          );
      this.#bodies.recycle(body);
      return reply;
    } catch (error) {
      return this.#recover(error, request, { target, body, streaming });
    }
  }

  /** Gets a reply out of a failure where that is possible, and otherwise throws its exception. */
  async #recover(error: unknown, request: ModelRequest, sent: Sent): Promise<ModelReply> {
    const { api } = this.#binding;
    const { target, body, streaming } = sent;
    const { without } = target;
    request.signal.throwIfAborted();
    if (error instanceof ProviderException) throw error;
    const { status, error: reported, message } = fieldsOf(error) as Partial<SdkError>;
    const rejectedCall = rejectedCallReply(reported);
    if (rejectedCall) return rejectedCall;

    // A request that is refused for a field's name never reached a model, so it is no attempt.
    const refused = status === 400 || status === 422 ? unknownFields(api, reported ?? message) : [];
    const fewer = [...new Set([...without, ...refused])];
    if (
      fewer.length === without.length ||
      Buffer.concat(api.encode(request, { ...target, without: fewer })).equals(body)
    ) {
      throw toFailure(error, streaming);
    }
    const reply = await this.#send(request, target.dialect, fewer);
    this.#refused.set(request.model, [
      ...new Set([...fewer, ...(this.#refused.get(request.model) ?? NONE)]),
    ]);
    return reply;
  }
}

async function readStream(api: WireApi, chunks: AsyncIterable<unknown>, request: ModelRequest) {
  const accumulator = api.accumulate();
  let announced = false;
  for await (const chunk of chunks) {
    request.signal.throwIfAborted();
    const text = accumulator.push(chunk);
    if (!text) continue;
    announced = true;
    request.onText?.(text);
  }
  const reply = accumulator.finish();
  return announced ? reply : announce(reply, request);
}

/** Passes on text that arrived in one piece. */
function announce(reply: ModelReply, request: ModelRequest): ModelReply {
  if (reply.text && reply.stop !== 'refused') request.onText?.(reply.text);
  return reply;
}

function unknownFields(api: WireApi, errorBody: unknown): string[] {
  const text = errorText(errorBody);
  if (!UNKNOWN_FIELD.test(text)) return [];
  return Object.entries(api.optionalFields).flatMap(([name, named]) =>
    named.test(text) ? name : [],
  );
}

function toFailure(cause: unknown, streaming: boolean): ProviderException {
  const { status, error, headers, message } = fieldsOf(cause) as Partial<SdkError>;
  if (status !== undefined || error !== undefined) {
    const header = (name: string) => headers?.get(name);
    return reportedFailure({ status, body: error ?? message, header, cause });
  }
  if (fieldsOf(cause).constructor.name === 'APIConnectionTimeoutError') {
    return new ProviderException('timeout', { cause });
  }
  return connectionFailure(cause, streaming);
}

import type { ModelReply, ModelRequest, ModelTool } from '#core';
import type { StrictMode } from '../dialects/strict-modes.js';
import type { Dialect } from '../dialects/vendors.js';

/** Builds one reply from the chunk objects that an SDK's stream yields. */
export interface ReplyAccumulator {
  /** Takes the next chunk, and returns the text that it adds. */
  push(chunk: unknown): string;
  /** Whether reasoning has come in a field or block of its own. */
  readonly reasonsApart: boolean;
  /** Throws a `ProviderException` unless the stream reached its terminal event. */
  finish(): ModelReply;
}

/** What the adapter knows about the server that a request is for. */
export interface WireTarget {
  readonly stream: boolean;
  /** The vendor's own service, as opposed to a compatible server. */
  readonly firstParty: boolean;
  readonly dialect: Dialect;
  /** Overrides the choice between native structured output and asking in the prompt. */
  readonly structuredOutput?: 'native' | 'prompt';
  /** Those of the API's `optionalFields` that this server refuses. */
  readonly without: readonly string[];
}

/** One wire API, as pure functions. */
export interface WireApi {
  /** The vendor who defined it, and so what `strict` means in it. */
  readonly author: StrictMode;
  /** Fields that some servers refuse and a request can do without, by how errors name them. */
  readonly optionalFields: Readonly<Record<string, RegExp>>;
  /** The request body as UTF-8 JSON, in pieces. */
  encode(request: ModelRequest, target: WireTarget): Buffer[];
  parse(body: unknown): ModelReply;
  accumulate(): ReplyAccumulator;
  checkTools(tools: readonly ModelTool[]): string[];
}

import { UsageException, type AssistantMessage, type ModelToolResult } from '#core';
import * as wire from '#wire';
import type { BridgeApi, BridgeApis } from './wire-types.js';

/** One wire API's payloads, with the types that users see. */
export interface Codec<Api extends BridgeApi> {
  readonly api: wire.WireApi;
  /** Refuses a reply or a chunk that the user's own request made unreadable. */
  check?(replyOrChunk: unknown): void;
  tools(tools: readonly wire.FittedTool[]): BridgeApis[Api]['tool'][];
  turn(message: AssistantMessage): BridgeApis[Api]['turn'][];
  results(results: readonly ModelToolResult[]): BridgeApis[Api]['result'][];
}

/** Read as one reply, alternatives would have the same write made once for each. */
function refuseAlternatives(replyOrChunk: unknown): void {
  const choices = (replyOrChunk as { choices?: unknown } | null)?.choices;
  if (Array.isArray(choices) && (choices.length > 1 || choices[0]?.index > 0)) {
    throw new UsageException('The reply has several choices. Leave `n` out of the request.');
  }
}

export const CODECS: { readonly [Api in BridgeApi]: Codec<Api> } = {
  chat: {
    api: wire.chatApi,
    check: refuseAlternatives,
    tools: wire.chatTools,
    turn: wire.chatAssistant,
    results: wire.chatResults,
  },
  responses: {
    api: wire.responsesApi,
    tools: wire.responsesTools,
    turn: wire.responsesAssistant as Codec<'responses'>['turn'],
    results: wire.responsesResults,
  },
  anthropic: {
    api: wire.anthropicApi,
    tools: wire.anthropicTools,
    turn: wire.anthropicAssistant as Codec<'anthropic'>['turn'],
    results: wire.anthropicResults,
  },
};

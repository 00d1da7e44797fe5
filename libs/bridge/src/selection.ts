import { randomUUID } from 'node:crypto';
import { ConfigurationException, type ExposedTools } from '#core';
import { fitTools, type Dialect, type FittedTool } from '#wire';
import { bridgeReply, type BridgeReply } from './bridge-reply.js';
import type { BridgeCall } from './calls.js';
import { CODECS } from './codecs.js';
import { readReply } from './read-reply.js';
import type { BridgeApi, BridgeApis } from './wire-types.js';

/** The options of `parse`. */
export interface ParseOptions {
  /** Gets each piece of a stream's visible text as it arrives, or a whole reply's text at once. */
  onText?(this: void, text: string): void;
  /**
   * Names this reply across processes and retries: the same principal and key rejoin the same run.
   * By default each reply object has a key of its own.
   */
  readonly idempotencyKey?: string;
}

/** A selection in the terms of one wire API. */
export interface ApiSelection<Api extends BridgeApi = BridgeApi, Call = BridgeCall> {
  /** The request's `tools`. It is `undefined` when nothing is exposed: APIs refuse an empty list. */
  readonly tools: BridgeApis[Api]['tool'][] | undefined;
  /** Reads a reply or a stream. A truncated, refused or cut one throws a `ProviderException`. */
  parse(reply: BridgeApis[Api]['reply'], options?: ParseOptions): Promise<BridgeReply<Api, Call>>;
}

/** The functions that one caller may see. It stays that caller's, so do not share it. */
export interface FunctionSelection<Call = BridgeCall> {
  /** The functions that passed the exposure gate. */
  readonly names: readonly string[];
  /** For OpenAI Chat Completions, and the servers that copy it. */
  readonly chat: ApiSelection<'chat', Call>;
  /** For OpenAI Responses. */
  readonly responses: ApiSelection<'responses', Call>;
  /** For Anthropic Messages. */
  readonly anthropic: ApiSelection<'anthropic', Call>;
}

// Servers reuse the ids of replies and of calls, so only the object itself identifies a reply.
const keys = new WeakMap<object, string>();

function keyOf(reply: object): string {
  if (!keys.has(reply)) keys.set(reply, randomUUID());
  return keys.get(reply)!;
}

function payloadOf<Api extends BridgeApi>(
  api: Api,
  { modelTools }: ExposedTools,
  fitted: readonly FittedTool[],
) {
  if (modelTools.length === 0) return undefined;
  const problems = CODECS[api].api.checkTools(modelTools).map((problem) => ({
    where: `select().${api}`,
    problem,
    remedy: 'Change the tool, or leave it out of the selection.',
  }));
  if (problems.length > 0) throw new ConfigurationException(problems);
  return CODECS[api].tools(fitted);
}

function apiSelection<Api extends BridgeApi, Call>(
  api: Api,
  exposed: ExposedTools,
  dialect: Dialect,
): ApiSelection<Api, Call> {
  let tools: ApiSelection<Api>['tools'];
  const fit = () => fitTools(exposed.modelTools, dialect, CODECS[api].api.author);
  return {
    // On first use, since what one API refuses is no concern for a user of another.
    get tools() {
      return (tools ??= payloadOf(api, exposed, fit().tools));
    },
    async parse(source, { onText, idempotencyKey } = {}) {
      const reply = await readReply(CODECS[api], source, onText);
      return bridgeReply(CODECS[api], exposed, reply, fit(), idempotencyKey ?? keyOf(source));
    },
  };
}

export function selectionOf<Call>(
  exposed: ExposedTools,
  dialect: Dialect,
): FunctionSelection<Call> {
  return {
    names: exposed.tools.map((tool) => tool.name),
    chat: apiSelection('chat', exposed, dialect),
    responses: apiSelection('responses', exposed, dialect),
    anthropic: apiSelection('anthropic', exposed, dialect),
  };
}

import type { ExposedTools, MaybePromise, ModelReply, ModelToolResult, TokenUsage } from '#core';
import { withOwnNames, type FittedTools } from '#wire';
import type { BridgeCall, InvalidCall } from './calls.js';
import type { Codec } from './codecs.js';
import type { BridgeApi, BridgeApis } from './wire-types.js';

/** A whole reply from a model, with its calls checked. Nothing has run yet. */
export interface BridgeReply<Api extends BridgeApi = BridgeApi, Call = BridgeCall> {
  readonly text: string;
  readonly usage: TokenUsage;
  /** The valid calls, in the model's order. */
  readonly calls: readonly Call[];
  readonly invalidCalls: readonly InvalidCall[];
  /** The model has answered. It is false after any call, and after Anthropic's `pause_turn`. */
  readonly done: boolean;
  /** The model's turn, to append to the history ahead of the results. */
  readonly messages: BridgeApis[Api]['turn'][];
  /**
   * Takes the calls through the gates, as the caller who made the selection, and gives messages
   * that hold one result per call. Calling it again rejoins the same run, so nothing runs twice.
   */
  execute(options?: { signal?: AbortSignal }): Promise<BridgeApis[Api]['result'][]>;
  /**
   * Gives the same messages from your own handler, which gets each valid call in turn. No gate,
   * approval or evidence applies. Text is sent as it is, and anything else as JSON.
   */
  answer(handler: (call: Call) => MaybePromise<unknown>): Promise<BridgeApis[Api]['result'][]>;
}

const isInvalid = (call: BridgeCall | InvalidCall) => 'problem' in call;

function contentOf(value: unknown): string {
  if (typeof value === 'string' && value.trim()) return value.toWellFormed();
  return JSON.stringify(value) ?? 'The call succeeded and returned nothing.';
}

export async function bridgeReply<Api extends BridgeApi, Call>(
  codec: Codec<Api>,
  exposed: ExposedTools,
  reply: ModelReply,
  fitted: FittedTools,
  idempotencyKey: string,
): Promise<BridgeReply<Api, Call>> {
  const { text, usage, native } = reply;
  const { calls } = withOwnNames(reply, fitted);
  const checked = await Promise.all(
    calls.map(async (call): Promise<BridgeCall | InvalidCall> => {
      const parsed = await exposed.propose(call);
      return parsed.ok ? parsed.value : { id: call.id, name: call.name, problem: parsed.problem };
    }),
  );
  return {
    text,
    usage,
    calls: checked.filter((call) => !isInvalid(call)) as Call[],
    invalidCalls: checked.filter(isInvalid),
    done: reply.stop === 'end',
    // The history keeps the field names that the model was shown.
    messages: codec.turn({ role: 'assistant', text, calls: reply.calls, native }),

    async execute({ signal } = {}) {
      if (calls.length === 0) return [];
      return codec.results((await exposed.execute(calls, { idempotencyKey, signal })).results);
    },

    async answer(handler) {
      const results: ModelToolResult[] = [];
      for (const call of checked) {
        const isError = isInvalid(call);
        const content = contentOf(isError ? call.problem : await handler(call as Call));
        results.push({ callId: call.id, content, isError });
      }
      return codec.results(results);
    },
  };
}

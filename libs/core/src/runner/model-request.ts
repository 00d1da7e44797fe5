import { ProviderException } from '../shared/errors/provider-exception.js';
import type { StoredReply, TranscriptMessage } from '../state/entries.js';
import type {
  AssistantMessage,
  ModelMessage,
  ModelReply,
  ModelRequest,
  ToolChoice,
} from '../contracts/model-provider.js';
import type { Route } from '../contracts/routes.js';
import { toolsetOf, type Toolset } from '../declare/toolset.js';
import { observe } from './telemetry/spans.js';
import type { ActiveRun } from './active-run.js';
import { Halted } from './halt.js';
import { transcriptFor } from './history.js';

// Providers cache encodings by identity, so each message has one object per way of replaying it.
const foreign = new WeakMap<StoredReply, AssistantMessage>();
const outdated = new WeakMap<StoredReply, AssistantMessage>();

function replayed(message: TranscriptMessage, route: Route, prefix: string): ModelMessage {
  if (message.role !== 'assistant' || message.native === undefined) return message;
  const { origin } = message;
  const isOwn = origin?.providerName === route.providerName && origin.model === route.model;
  if (isOwn && origin.prefix === prefix) return message;
  const variants = isOwn ? outdated : foreign;
  if (!variants.has(message))
    variants.set(
      message,
      isOwn ? { ...message, prefixChanged: true } : { ...message, native: undefined },
    );
  return variants.get(message)!;
}

/** What one step sends. `prefix` identifies all that a reply's reasoning is bound to. */
export interface Prompt {
  readonly toolset: Toolset;
  readonly messages: readonly TranscriptMessage[];
  readonly prefix: string;
}

export function promptOf({ operation, state, history, principal }: ActiveRun): Prompt {
  const toolset = toolsetOf(operation, state.exposed!);
  const { messages, shape } = transcriptFor(history, state.messages, principal);
  return { toolset, messages, prefix: toolset.prefix + shape };
}

function toolChoiceOf({ operation, state }: ActiveRun, toolset: Toolset): ToolChoice | undefined {
  const choice = operation.options.toolChoice;
  if (toolset.modelTools.length === 0 || choice === undefined) return undefined;
  if (choice === 'none' || choice === 'auto') return choice;
  if (state.steps > 0) return undefined;
  if (choice === 'required') return choice;
  return state.exposed!.includes(choice.tool)
    ? { tool: operation.tools.get(choice.tool)!.wireName }
    : undefined;
}

/** Makes one request. It ends at its timeout or when the run halts, whatever the provider does. */
export function requestReply(
  run: ActiveRun,
  route: Route,
  { toolset, messages, prefix }: Prompt,
  onText: ModelRequest['onText'],
): Promise<ModelReply> {
  const { operation, state, halt } = run;
  const controller = new AbortController();
  const own = operation.options.providerOptions?.[route.providerName];
  const request: ModelRequest = {
    model: route.model,
    system: operation.system,
    messages: messages.map((message) => replayed(message, route, prefix)),
    tools: toolset.modelTools,
    toolChoice: toolChoiceOf(run, toolset),
    output: operation.answer?.output,
    maxTokens: operation.options.maxTokens ?? route.maxTokens,
    providerOptions:
      own && route.providerOptions
        ? { ...route.providerOptions, ...own }
        : (own ?? route.providerOptions),
    signal: controller.signal,
    onText: onText && ((text) => (controller.signal.aborted ? undefined : onText(text))),
  };

  // Not an async function, whose frame would be held for as long as the model thinks.
  const send = () =>
    new Promise<ModelReply>((resolve, reject) => {
      halt.check();
      const cleanUp = () => (clearTimeout(timer), forgetHalt());
      const fail = (cause: unknown) => (cleanUp(), reject(asFailure(cause)));
      const stop = (error: Error) => (fail(error), controller.abort(error));
      const timer = setTimeout(
        () => stop(new ProviderException('timeout')),
        run.engine.settings.bounds.modelTimeoutMs,
      );
      const forgetHalt = halt.onHalt((reason) => stop(new Halted(reason)));
      try {
        route.provider.generate(request).then((reply) => (cleanUp(), resolve(reply)), fail);
      } catch (cause) {
        fail(cause);
      }
    });
  return observe(
    {
      kind: 'chat',
      subject: route.model,
      providerName: route.providerName,
      runId: state.id,
      describe,
    },
    send,
  );
}

function asFailure(cause: unknown): Error {
  if (cause instanceof ProviderException || cause instanceof Halted) return cause;
  return new ProviderException('invalid-response', {
    cause,
    hint: 'The provider threw; see the cause.',
  });
}

function describe({ stop, usage }: ModelReply) {
  return { outcome: stop, usage, failed: stop === 'truncated' || stop === 'refused' };
}

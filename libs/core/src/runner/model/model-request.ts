import { ProviderException } from '../../shared/errors/provider-exception.js';
import type { StoredReply, TranscriptMessage } from '../../state/entries.js';
import type {
  AssistantMessage,
  ModelMessage,
  ModelReply,
  ModelRequest,
  UserMessage,
  ToolChoice,
} from '../../contracts/model-provider.js';
import type { Route } from '../../contracts/routes.js';
import { isExposed, toolsetOf, type Toolset } from '../../declare/toolset.js';
import type { CallerMessage } from '../../declare/user-message.js';
import { fingerprint } from '../../shared/values/canonical.js';
import { observe } from '../telemetry/spans.js';
import type { LeasedRun } from '../leased-run.js';
import { Stopped } from '../stop-signal.js';
import { transcriptFor, type History } from '../../state/transcript.js';

// Providers cache encodings by identity, so each message has one object per way of replaying it.
const foreign = new WeakMap<StoredReply, AssistantMessage>();
const outdated = new WeakMap<StoredReply, AssistantMessage>();
const unmarked = new WeakMap<CallerMessage, UserMessage>();

/** A caller's message without what tracing keeps beside it. */
function asSent(message: CallerMessage): UserMessage {
  const { json, trusted, ...plain } = message;
  if (!json && trusted === undefined) return message;
  if (!unmarked.has(message)) unmarked.set(message, plain);
  return unmarked.get(message) ?? plain;
}

function replayed(message: TranscriptMessage, route: Route, prefix: string): ModelMessage {
  if (message.role === 'user') return asSent(message);
  if (message.role !== 'assistant' || message.native === undefined) return message;
  const { origin } = message;
  const isOwn = origin?.providerName === route.providerName && origin.model === route.model;
  if (isOwn && origin.prefix === prefix) return message;
  const variants = isOwn ? outdated : foreign;
  const variant =
    variants.get(message) ??
    (isOwn ? { ...message, prefixChanged: true } : { ...message, native: undefined });
  variants.set(message, variant);
  return variant;
}

/** What one step sends. `prefix` identifies all that a reply's reasoning is bound to. */
export interface Prompt {
  readonly system: string;
  readonly toolset: Toolset;
  readonly messages: readonly TranscriptMessage[];
  readonly prefix: string;
}

export function promptOf(run: LeasedRun, history: History): Prompt {
  const { operation, state, principal } = run;
  const toolset = (run.toolset ??= toolsetOf(operation, state.exposed ?? []));
  const { messages, shape } = transcriptFor(history, state.messages, principal);
  const { system: extra } = state.start;
  const system = extra ? `${operation.system}\n\n${extra}`.trimStart() : operation.system;
  const prefix = toolset.prefix + (extra ? fingerprint(extra) : '') + shape;
  return { system, toolset, messages, prefix };
}

function toolChoiceOf({ operation, state }: LeasedRun, toolset: Toolset): ToolChoice | undefined {
  const choice = operation.options.toolChoice;
  if (toolset.modelTools.length === 0 || choice === undefined) return undefined;
  if (choice === 'none' || choice === 'auto') return choice;
  if (state.steps > 0) return undefined;
  if (choice === 'required') return choice;
  const tool = operation.tools.get(choice.tool);
  return isExposed(tool, state.exposed) ? { tool: tool.wireName } : undefined;
}

/** Makes one request. It ends after too long a silence or when the run stops, whatever the provider does. */
export function requestReply(
  run: LeasedRun,
  route: Route,
  { system, toolset, messages, prefix }: Prompt,
  onText: ModelRequest['onText'],
): Promise<ModelReply> {
  const { operation, state } = run;
  const controller = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const onActivity = () => void timer?.refresh();
  const own = operation.options.providerOptions?.[route.providerName];
  const request: ModelRequest = {
    model: route.model,
    system,
    caller: (run.caller ??= { principal: run.principal, attributes: state.start.attributes }),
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
    logger: run.context.logger,
    onActivity,
    onText:
      onText &&
      ((text) => {
        onActivity();
        if (!controller.signal.aborted) onText(text);
      }),
  };

  // Not an async function, whose frame would be held for as long as the model thinks.
  const send = () =>
    new Promise<ModelReply>((resolve, reject) => {
      run.stop.throwIfStopped();
      const cleanUp = () => (clearTimeout(timer), (timer = undefined), forgetStop());
      const fail = (cause: unknown) => (cleanUp(), reject(asFailure(cause)));
      const stop = (error: Error) => (fail(error), controller.abort(error));
      timer = setTimeout(
        () => stop(new ProviderException('timeout')),
        run.context.settings.bounds.modelTimeoutMs,
      );
      const forgetStop = run.stop.onStop((reason) => stop(new Stopped(reason)));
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
      providerName: route.provider.telemetryName ?? route.providerName,
      run: state,
      describe,
    },
    send,
  );
}

function asFailure(cause: unknown): Error {
  if (cause instanceof ProviderException || cause instanceof Stopped) return cause;
  return new ProviderException('invalid-response', {
    cause,
    hint: 'The provider threw; see the cause.',
  });
}

function describe({ stop, usage }: ModelReply) {
  return { outcome: stop, usage, failed: stop !== 'end' && stop !== 'calls' && stop !== 'paused' };
}

/** Some servers report no usage, and the token budget must still hold. A token is about four characters. */
export function estimateTokens(
  { system, toolset, messages }: Prompt,
  { text, calls }: ModelReply,
): number {
  // An image costs far less than its bytes.
  const withoutBytes = (key: string, value: unknown) => (key === 'attachments' ? undefined : value);
  const exchanged = [system, toolset.modelTools, messages, text, calls];
  return Math.ceil(JSON.stringify(exchanged, withoutBytes).length / 4);
}

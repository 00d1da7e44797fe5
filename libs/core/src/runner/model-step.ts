import { ProviderException } from '../shared/errors/provider-exception.js';
import type { StoredReply } from '../state/entries.js';
import type { ModelReply } from '../contracts/model-provider.js';
import { costOf, type Route } from '../contracts/routes.js';
import type { Ruling } from '../policy/policy-guard.js';
import { backoff } from '../shared/time.js';
import { violation, type ActiveRun } from './active-run.js';
import { lighten } from './history.js';
import { promptOf, requestReply, type Prompt } from './model-request.js';

const POINT = 'BEFORE_PROVIDER_INVOCATION';

/** A whole reply, not yet in the transcript. */
export interface Step {
  readonly message: StoredReply;
  readonly paused: boolean;
}

export async function ruleOnRoute(
  run: ActiveRun,
  { providerName, model: modelName }: Route,
): Promise<Ruling> {
  const ruling = await run.ask(POINT, undefined, { providerName, modelName });
  run.record(POINT, ruling, { providerName, modelName });
  return ruling;
}

/** Gets the next reply. This is the only layer that retries, and then falls back to other models. */
export async function nextReply(run: ActiveRun, onText?: (text: string) => void): Promise<Step> {
  const { operation } = run;
  const { retry } = run.engine.settings;
  const prompt = promptOf(run);
  const { routes } = operation;
  let failure: ProviderException | undefined;
  let textLeft = false;
  const forward = onText && ((text: string) => ((textLeft = true), onText(text)));

  // The model that answered last goes first, and each of the others gets one turn after it.
  for (let offset = 0; offset < routes.length; offset++) {
    const index = (run.routeIndex + offset) % routes.length;
    const route = routes[index]!;
    const ruling = await ruleOnRoute(run, route);
    if (ruling.type === 'DENY') {
      if (failure) continue;
      throw violation(POINT, ruling);
    }
    await run.commit();

    for (let attempt = 1; ; attempt++) {
      const startedAt = Date.now();
      let reply: ModelReply;
      try {
        reply = await requestReply(run, route, prompt, forward);
      } catch (error) {
        if (!(error instanceof ProviderException)) throw error;
        failure = attribute(error, route);
        // Another try would send the caller the same text twice.
        if (textLeft) throw failure;
        const delay =
          error.retryAfterMs ?? backoff(attempt, retry.initialDelayMs, retry.maxDelayMs);
        if (!error.retryable || attempt >= retry.maxAttempts || delay > retry.maxDelayMs) break;
        await run.halt.sleep(delay);
        continue;
      }
      run.routeIndex = index;
      return accept(run, route, prompt, reply, startedAt);
    }
  }

  const mayBeHistory = failure!.failure === 'bad-request' || failure!.failure === 'context-length';
  const lighter = mayBeHistory && lighten(run.history);
  if (!lighter) throw failure;
  run.history = lighter;
  return nextReply(run, onText);
}

export function attribute(
  error: ProviderException,
  { providerName, model }: Pick<Route, 'providerName' | 'model'>,
) {
  return Object.assign(error, { provider: providerName, model });
}

function accept(
  run: ActiveRun,
  route: Route,
  prompt: Prompt,
  reply: ModelReply,
  startedAt: number,
): Step {
  const { providerName, model, prices } = route;
  const { text, calls, usage, native, stop } = reply;
  const at = Date.now();
  const isReported = usage.inputTokens + usage.outputTokens > 0;
  const cost = prices && isReported ? costOf(usage, prices) : undefined;
  const estimatedTokens = isReported ? undefined : estimateTokens(run, prompt, reply);
  run.journal.append({
    type: 'spent',
    at,
    durationMs: at - startedAt,
    providerName,
    model,
    usage,
    cost,
    estimatedTokens,
  });
  if (stop === 'truncated' || stop === 'refused')
    throw attribute(new ProviderException(stop), route);
  const origin = native === undefined ? undefined : { providerName, model, prefix: prompt.prefix };
  return {
    message: { role: 'assistant', text, calls, native, origin },
    paused: stop === 'paused' && calls.length === 0,
  };
}

/** Some servers report no usage, and the token budget must still hold. A token is about four characters. */
function estimateTokens(
  { operation }: ActiveRun,
  { toolset, messages }: Prompt,
  { text, calls }: ModelReply,
): number {
  const exchanged = [operation.system, toolset.modelTools, messages, text, calls];
  // An image costs far less than its bytes.
  return Math.ceil(
    JSON.stringify(exchanged, (key, value: unknown) => (key === 'attachments' ? undefined : value))
      .length / 4,
  );
}

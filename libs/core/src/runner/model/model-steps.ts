import type { ModelReply } from '../../contracts/model-provider.js';
import { costOf, type Route } from '../../contracts/routes.js';
import type { ProposedCalls } from '../../declare/operation-options.js';
import { exchangePlace } from '../../journal/projections.js';
import { refuseCall } from '../../journal/transitions.js';
import type { GateDecision } from '../../policy/policy-guard.js';
import { ProviderException } from '../../shared/errors/provider-exception.js';
import { LimitExceededException } from '../../shared/errors/run-exceptions.js';
import { backoff } from '../../shared/time.js';
import type { StoredReply, TranscriptMessage } from '../../state/entries.js';
import { latestThatFit, lighten, NO_HISTORY } from '../../state/transcript.js';
import { offeredTool, refuseUnoffered } from '../calls/review-call.js';
import { violation, type LeasedRun } from '../leased-run.js';
import { parseAnswer, proposeCall, type Completion } from '../results.js';
import { CacheSlot } from './answer-cache.js';
import { estimateTokens, promptOf, requestReply, type Prompt } from './model-request.js';

const INVOCATION = 'BEFORE_PROVIDER_INVOCATION';
const RETURN = 'BEFORE_RESPONSE_RETURN';

/** A whole reply, not yet in the transcript. */
interface Reply {
  readonly message: StoredReply;
  readonly stop: ModelReply['stop'];
}

/** The steps that involve the model: asking it, and completing the run with what it says. */
export class ModelSteps {
  private history = NO_HISTORY;

  constructor(private readonly run: LeasedRun) {}

  /** Reads a conversation's earlier exchanges. Nobody can add to them while the run holds it. */
  async loadHistory(key: string): Promise<void> {
    const { journal, state } = this.run;
    const { store, keyring, settings } = this.run.context;
    const stored = await store.findConversation(key);
    const exchanges = stored.slice(-settings.bounds.maxHistoryExchanges).map((record) => {
      const text = keyring.open(record.sealed, exchangePlace(record), "The conversation's history");
      return JSON.parse(text) as TranscriptMessage[];
    });
    const kept = latestThatFit(exchanges, settings.bounds);

    const sequence = state.conversation?.sequence ?? (stored.at(-1)?.sequence ?? -1) + 1;
    const keepFrom = stored[stored.length - kept.length]?.sequence ?? sequence;
    if (!state.conversation) journal.append({ type: 'joined', sequence, keepFrom });
    this.history = { messages: kept.flat(), shape: `@${keepFrom}` };
  }

  /** Asks the model once, and completes the run if that gives a valid answer. */
  async ask(): Promise<Completion> {
    const { run } = this;
    const { state, operation, context, journal } = run;
    const { bounds } = context.settings;
    const cache = CacheSlot.of(context, operation, journal);
    const cached = cache && state.steps === 0 && (await this.answerFromCache(cache));
    if (cached) return cached;
    run.stop.throwIfStopped();
    this.checkBounds(state.steps);

    const events = this.textEvents;
    const isLive = events !== undefined && !context.guard.readsAnswers;
    if (isLive) await run.passGate(RETURN, undefined, { event: 'stream' });
    const { message, stop } = await this.nextReply(
      isLive ? (text) => events.text(text) : undefined,
    );
    const text = state.pausedText + message.text;

    if (message.calls.length > 0) {
      if (message.calls.length > bounds.maxCallsPerStep)
        throw new LimitExceededException('maxCallsPerStep', bounds.maxCallsPerStep);
      // Calls whose results no model could read must not run.
      if (operation.kind === 'loop') this.checkBounds(state.steps + 1);
      const showsText = events !== undefined && !isLive && text !== '';
      if (showsText) await this.release(text, text, true);
      journal.append({ type: 'replied', message });
      if (showsText) await run.commit();
      return undefined;
    }
    if (stop === 'paused') return void journal.append({ type: 'replied', message, paused: true });

    const parsed = await parseAnswer(context, operation, text);
    if (!parsed.ok) {
      if (state.repairs >= bounds.maxRepairs)
        throw attribute(new ProviderException('invalid-answer'), run.model);
      const correction = `${parsed.problem}\nAnswer again, with only the corrected JSON.`;
      journal.append({ type: 'replied', message });
      journal.append({ type: 'said', text: correction.toWellFormed() });
      return undefined;
    }
    const completion = await this.complete(text, parsed.value, !isLive, message);
    await cache?.write({ text, routeIndex: run.routeIndex });
    return completion;
  }

  /** Completes a pass-through run with its calls or, if any is bad, has the model make them again. */
  async returnCalls(): Promise<Completion> {
    const { run } = this;
    const { batch, messages } = run.state;
    const proposals = await Promise.all(
      batch.map(async (call) => {
        const proposal = offeredTool(run, call)
          ? await proposeCall(run.context, run.operation, call)
          : ({ ok: false, problem: refuseUnoffered(run, call) } as const);
        return { call, proposal };
      }),
    );
    const calls = proposals.flatMap(({ proposal }) => (proposal.ok ? proposal.value : []));
    if (calls.length === batch.length) {
      const { text } = messages.at(-1) as StoredReply;
      return this.complete(text, { text, calls } satisfies ProposedCalls, false);
    }
    const sibling = 'Another call in this batch was not valid. Make this call again along with it.';
    for (const { call, proposal } of proposals)
      refuseCall(run.journal, call, proposal.ok ? sibling : proposal.problem);
    return undefined;
  }

  /** Pieces of JSON that may yet be repaired are of no use to a reader, so a typed answer has no text. */
  private get textEvents() {
    return this.run.operation.answer ? undefined : this.run.events;
  }

  private checkBounds(steps: number): void {
    const { maxSteps, tokenBudget } = this.run.operation;
    if (steps >= maxSteps) throw new LimitExceededException('maxSteps', maxSteps);
    if (this.run.state.tokensUsed >= tokenBudget)
      throw new LimitExceededException('tokenBudget', tokenBudget);
  }

  /** Passes the last gate. Text that was held back leaves once that decision is stored. */
  private async release(text: string, result: unknown, emitsText: boolean): Promise<void> {
    const { journal } = this.run;
    await this.run.passGate(RETURN, { result }, { resultDigest: journal.digest(text) });
    const events = this.textEvents;
    if (events && emitsText && text) journal.afterCommit(() => events.text(text));
  }

  /** An answer joins the transcript only if it is allowed, so a conversation never replays a denied one. */
  private async complete(text: string, result: unknown, emitsText: boolean, message?: StoredReply) {
    const { journal } = this.run;
    await this.release(text, result, emitsText);
    if (message) journal.append({ type: 'replied', message });
    journal.moveTo({ status: 'completed', answer: text });
    return { result };
  }

  private async answerFromCache(cache: CacheSlot): Promise<Completion> {
    const { run } = this;
    const cached = await cache.read();
    const route = cached && run.operation.routes[cached.routeIndex];
    const parsed = cached && (await parseAnswer(run.context, run.operation, cached.text));
    if (!cached || !route || !parsed?.ok) return undefined;
    const decision = await this.decideRoute(route);
    if (decision.type === 'DENY') {
      if (cached.routeIndex > 0) return undefined;
      throw violation(INVOCATION, decision);
    }
    run.routeIndex = cached.routeIndex;
    run.journal.note({ family: 'run', event: 'cache-hit' });
    return this.complete(cached.text, parsed.value, true);
  }

  private async decideRoute({ providerName, model: modelName }: Route): Promise<GateDecision> {
    const decision = await this.run.askPolicy(INVOCATION, undefined, { providerName, modelName });
    this.run.noteDecision(INVOCATION, decision, { providerName, modelName });
    return decision;
  }

  /** Gets the next reply. This is the only layer that retries, and then falls back to other models. */
  private async nextReply(onText?: (text: string) => void): Promise<Reply> {
    const { run } = this;
    const { routes } = run.operation;
    const { retry } = run.context.settings;
    const prompt = promptOf(run, this.history);
    let failure: ProviderException | undefined;
    let textLeft = false;
    const forward = onText && ((text: string) => ((textLeft = true), onText(text)));

    // The model that answered last goes first, and each of the others gets one turn after it.
    for (const route of [...routes.slice(run.routeIndex), ...routes.slice(0, run.routeIndex)]) {
      const decision = await this.decideRoute(route);
      if (decision.type === 'DENY') {
        if (failure) continue;
        throw violation(INVOCATION, decision);
      }
      await run.commit();

      for (let attempt = 1; ; attempt++) {
        const startedAt = performance.now();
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
          await run.stop.sleep(delay);
          continue;
        }
        run.routeIndex = routes.indexOf(route);
        return this.accept(route, prompt, reply, Math.round(performance.now() - startedAt));
      }
    }

    const mayBeHistory =
      failure?.failure === 'bad-request' || failure?.failure === 'context-length';
    const lighter = mayBeHistory && lighten(this.history);
    if (!lighter) throw failure;
    this.history = lighter;
    return this.nextReply(onText);
  }

  /** Records what a reply cost, and throws if it cannot be used. */
  private accept(route: Route, prompt: Prompt, reply: ModelReply, durationMs: number): Reply {
    const { journal, operation } = this.run;
    const { providerName, model, prices } = route;
    const { text, calls, usage, native, stop } = reply;
    const isReported = usage.inputTokens + usage.outputTokens > 0;
    journal.append({
      type: 'spent',
      at: journal.now(),
      durationMs,
      providerName,
      model,
      usage,
      cost: prices && isReported ? costOf(usage, prices) : undefined,
      estimatedTokens: isReported ? undefined : estimateTokens(operation.system, prompt, reply),
    });
    if (stop === 'truncated' || stop === 'refused')
      throw attribute(new ProviderException(stop), route);
    const origin =
      native === undefined ? undefined : { providerName, model, prefix: prompt.prefix };
    return { message: { role: 'assistant', text, calls, native, origin }, stop };
  }
}

function attribute(error: ProviderException, route: LeasedRun['model']): ProviderException {
  return Object.assign(error, { provider: route?.providerName, model: route?.model });
}

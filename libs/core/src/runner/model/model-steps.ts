import type { ModelReply } from '../../contracts/model-provider.js';
import { costOf, type Route } from '../../contracts/routes.js';
import type { ProposedCalls } from '../../declare/operation-options.js';
import { refuseCall } from '../../journal/transitions.js';
import type { GateDecision } from '../../policy/policy-guard.js';
import { ProviderException } from '../../shared/errors/provider-exception.js';
import {
  LimitExceededException,
  RunInterruptedException,
} from '../../shared/errors/run-exceptions.js';
import { loggable } from '../../shared/logger.js';
import { backoff } from '../../shared/time.js';
import type { StoredReply } from '../../state/entries.js';
import { isUnfinished, NO_HISTORY, shorten, withoutOversized } from '../../state/transcript.js';
import { offeredTool, refuseUnoffered } from '../calls/review-call.js';
import { violation, type LeasedRun } from '../leased-run.js';
import { parseAnswer, proposeCall, type Completion } from '../results.js';
import { CacheSlot } from './answer-cache.js';
import { joinConversation } from './join-conversation.js';
import { estimateTokens, promptOf, requestReply, type Prompt } from './model-request.js';
import { isBlank, isWrittenCall, TextFilter } from './written-call.js';

const INVOCATION = 'BEFORE_PROVIDER_INVOCATION';
const RETURN = 'BEFORE_RESPONSE_RETURN';

const EMPTY = 'Your reply was empty. Please answer now.';
const MALFORMED = 'Your reply could not be read, and nothing was run. Please try again.';
const WRITTEN_CALL =
  'You wrote a tool call as text, so it was not run. Make it as a real tool call, or answer in words.';

/** A whole reply, not yet in the transcript. */
interface Reply {
  readonly message: StoredReply;
  readonly stop: ModelReply['stop'];
  readonly prompt: Prompt;
  /** Holds what has not yet been streamed of its text. */
  readonly filter: TextFilter | undefined;
}

/** The steps that involve the model: asking it, and completing the run with what it says. */
export class ModelSteps {
  private history = NO_HISTORY;

  constructor(private readonly run: LeasedRun) {}

  async loadHistory(conversationId: string): Promise<void> {
    this.history = await joinConversation(this.run, conversationId);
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
    if (run.beforeModel?.() === false) throw new RunInterruptedException('recovery-busy');
    const step = state.requests.length + 1;
    // The commit before the request also lets out the events of the step before.
    if (run.events && step > 1 && !state.pausedText)
      journal.afterCommit(() => run.events?.step(step));
    const { message, stop, prompt, filter } = await this.nextReply(
      isLive ? (text) => events.text(text) : undefined,
    );
    const text = state.pausedText + message.text;

    if (stop === 'malformed') return this.askAgain(MALFORMED);
    if (message.calls.length > 0 || stop === 'paused') filter?.flush();
    if (message.calls.length > 0) {
      if (message.calls.length > bounds.maxCallsPerStep)
        throw new LimitExceededException('maxCallsPerStep', bounds.maxCallsPerStep);
      // Calls whose results no model could read must not run.
      if (operation.kind === 'loop') this.checkBounds(state.steps + 1);
      const showsText = events !== undefined && !isLive && text !== '';
      if (showsText) await this.release(text, text, true);
      journal.append({ type: 'replied', message: showsText ? message : this.unjudged(message) });
      if (showsText) await run.commit();
      return undefined;
    }
    if (stop === 'paused') {
      journal.append({ type: 'replied', message: this.unjudged(message), paused: true });
      return undefined;
    }

    const parsed = await parseAnswer(context, operation, text);
    // A typed answer that is valid is an answer, whatever else it looks like.
    if (!parsed.ok || !operation.answer) {
      if (isBlank(text)) return this.askAgain(EMPTY);
      if (isWrittenCall(text, prompt.toolset.modelTools)) return this.askAgain(WRITTEN_CALL);
    }
    if (!parsed.ok)
      return this.askAgain(
        `${parsed.problem}\nAnswer again, with only the corrected JSON.`,
        message,
      );
    filter?.flush();
    const completion = await this.complete(text, parsed.value, !isLive, message);
    await cache?.write(run.routeIndex);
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

  /** Tells the model what was wrong with its reply, which stays in the transcript only if given. */
  private askAgain(correction: string, message?: StoredReply): undefined {
    const { state, context, journal, model } = this.run;
    if (state.repairs >= context.settings.bounds.maxRepairs)
      throw attribute(new ProviderException('invalid-answer'), model);
    if (message) journal.append({ type: 'replied', message: { ...message, withheld: true } });
    journal.append({ type: 'said', text: correction.toWellFormed() });
  }

  /** Text that the response gate has not seen is shown to nobody, if policy might object to it. */
  private unjudged(message: StoredReply): StoredReply {
    const { context, operation } = this.run;
    const isHidden = context.guard.readsAnswers || operation.answer;
    return message.text && isHidden ? { ...message, withheld: true } : message;
  }

  private checkBounds(steps: number): void {
    const { maxSteps, tokenBudget } = this.run.operation;
    if (steps >= maxSteps) throw new LimitExceededException('maxSteps', maxSteps);
    if (this.run.state.tokensUsed >= tokenBudget || (this.run.parent?.tokensLeft() ?? 1) <= 0)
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

  /** Gets the next reply. If the history may be why that fails, it tries again with less of it. */
  private async nextReply(onText?: (text: string) => void): Promise<Reply> {
    for (let blamed: ProviderException | undefined; ;) {
      const reply = await this.tryRoutes(promptOf(this.run, this.history), onText);
      if (!(reply instanceof ProviderException)) {
        const warning = `Run ${this.run.state.id} was sent less of its conversation after`;
        if (blamed) this.run.context.logger.warn(`${warning} ${loggable(blamed)}`);
        return reply;
      }
      const shorter = this.mayBeHistory(reply) && shorten(this.history);
      if (!shorter) throw reply;
      [this.history, blamed] = [shorter, reply];
    }
  }

  private mayBeHistory({ failure, status }: ProviderException): boolean {
    // A filter answers with an HTTP error. A model that refuses is asked again only if it never
    // accepted part of the history, since anything more would be a way round its refusal.
    if (failure === 'refused')
      return status !== undefined || this.history.exchanges.some(isUnfinished);
    return failure === 'bad-request' || failure === 'context-length';
  }

  /**
   * This is the only layer that retries, and then falls back to other models. It gives the last
   * failure if none replies, and throws one after which nothing more may be tried.
   */
  private async tryRoutes(prompt: Prompt, onText?: (text: string) => void) {
    const { run } = this;
    const { routes } = run.operation;
    const { retry } = run.context.settings;
    const failures: ProviderException[] = [];

    // The model that answered last goes first, and each of the others gets one turn after it.
    for (const route of [...routes.slice(run.routeIndex), ...routes.slice(0, run.routeIndex)]) {
      const decision = await this.decideRoute(route);
      if (decision.type === 'DENY') {
        if (failures.length > 0) continue;
        throw violation(INVOCATION, decision);
      }
      if (run.mustCommitBeforeRequest) await run.commit();

      for (let attempt = 1; ; attempt++) {
        if (failures.length > 0 && attempt === 1) run.events?.retrying();
        const startedAt = performance.now();
        const filter = onText && new TextFilter(prompt.toolset.modelTools, onText);
        // Only a stream shows that a model which takes long is still at work.
        const wasSilent = failures.some(({ failure }) => failure === 'timeout');
        try {
          const listener = filter?.write ?? (wasSilent ? () => {} : undefined);
          const reply = await requestReply(run, route, prompt, listener);
          run.routeIndex = routes.indexOf(route);
          const durationMs = Math.round(performance.now() - startedAt);
          await run.context.pacer.afterReply(run.state.steps + 1, durationMs);
          return { prompt, filter, ...this.accept(route, prompt, reply, durationMs) };
        } catch (error) {
          if (!(error instanceof ProviderException)) throw error;
          failures.push(attribute(error, route));
          // Another try would send the caller the same text twice, or be cut off again.
          if (filter?.isOpen || error.failure === 'truncated') throw error;
          // A fallback must not be a way round a content filter.
          if (error.failure === 'refused') return error;
          const delay =
            error.retryAfterMs ?? backoff(attempt, retry.initialDelayMs, retry.maxDelayMs);
          if (!error.retryable || attempt >= retry.maxAttempts || delay > retry.maxDelayMs) break;
          run.events?.retrying();
          await run.stop.sleep(delay);
        }
      }
    }
    // A fallback that is down must not hide that the first model would take a shorter history.
    const curable = failures.find((failure) => this.mayBeHistory(failure));
    const canShorten = this.history.exchanges.length > 0;
    return (canShorten && curable) || (failures.at(-1) ?? new ProviderException('unavailable'));
  }

  /** Records what a reply cost, and throws if it cannot be used. */
  private accept(route: Route, prompt: Prompt, reply: ModelReply, durationMs: number) {
    const { journal, state, parent } = this.run;
    const usedBefore = parent && state.tokensUsed;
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
      estimatedTokens: isReported ? undefined : estimateTokens(prompt, reply),
    });
    parent?.onProgress(state.tokensUsed - (usedBefore ?? 0), state.sawUntrustedBefore());
    if (stop === 'truncated' || stop === 'refused')
      throw attribute(new ProviderException(stop), route);
    const origin =
      native === undefined ? undefined : { providerName, model, prefix: prompt.prefix };
    const message: StoredReply = { role: 'assistant', text, calls, native, origin };
    return { message: withoutOversized(message, this.run.context.settings.bounds), stop };
  }
}

function attribute(error: ProviderException, route: LeasedRun['model']): ProviderException {
  return Object.assign(error, { provider: route?.providerName, model: route?.model });
}

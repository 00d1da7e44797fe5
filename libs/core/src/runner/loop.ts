import { runBatch } from './calls/batch.js';
import { refuseUnoffered } from './calls/judge.js';
import { offeredTool } from './calls/prepare.js';
import { ProviderException } from '../shared/errors/provider-exception.js';
import { LimitExceededException } from '../shared/errors/run-exceptions.js';
import type { StoredReply } from '../state/entries.js';
import { refuseCall } from '../journal/transitions.js';
import type { ProposedCalls } from '../declare/operation-options.js';
import type { ActiveRun } from './active-run.js';
import { violation } from './active-run.js';
import { CacheSlot } from './answer-cache.js';
import { expose } from './exposure.js';
import { loadHistory } from './history.js';
import { attribute, nextReply, ruleOnRoute } from './model-step.js';
import { parseAnswer, proposeCall, resultOf } from './results.js';

/** Holds the result once there is one, since a result may itself be undefined. */
export type Completion = { readonly result: unknown } | undefined;

/** Takes a run from wherever it stands until it completes or suspends. The caller commits that. */
export async function advance(run: ActiveRun): Promise<Completion> {
  const { state, operation } = run;
  if (run.journal.record.conversationKey) run.history = await loadHistory(run.engine, run.journal);
  if (!state.exposed) await expose(run);
  const cache = CacheSlot.of(run);
  let completion = cache && state.steps === 0 ? await answerFromCache(run, cache) : undefined;

  while (state.status === 'running') {
    if (state.batch.length > 0) {
      if (operation.options.toolExecution === 'pass-through') completion = await proposeBatch(run);
      else await runBatch(run);
    } else if (state.start.direct) {
      completion = { result: await resultOf(run.engine, operation, state) };
      run.journal.moveTo({ status: 'completed' });
    } else {
      completion = await step(run, cache);
    }
  }
  return completion;
}

function checkBounds({ state, operation }: ActiveRun, steps: number): void {
  if (steps >= operation.maxSteps) throw new LimitExceededException('maxSteps', operation.maxSteps);
  if (state.tokensUsed >= operation.tokenBudget)
    throw new LimitExceededException('tokenBudget', operation.tokenBudget);
}

/** Asks the model once, and completes the run if that gives a valid answer. */
async function step(run: ActiveRun, cache: CacheSlot | undefined): Promise<Completion> {
  const { state, operation, engine, journal, emit } = run;
  const { bounds } = engine.settings;
  run.halt.check();
  checkBounds(run, state.steps);

  // Fragments of JSON that may yet be repaired are of no use to a reader, so a typed answer has no text.
  const showsText = emit !== undefined && !operation.answer;
  const live = showsText && !engine.guard.readsAnswers;
  if (live) await run.pass('BEFORE_RESPONSE_RETURN', undefined, { event: 'stream' });
  const { message, paused } = await nextReply(
    run,
    live ? (text) => emit({ type: 'text', data: { text } }) : undefined,
  );
  const text = state.pausedText + message.text;
  const buffered = showsText && !live;

  if (paused) {
    journal.append({ type: 'replied', message, paused });
    return undefined;
  }
  if (message.calls.length > 0) {
    if (message.calls.length > bounds.maxCallsPerStep) {
      throw new LimitExceededException('maxCallsPerStep', bounds.maxCallsPerStep);
    }
    // Calls whose results no model could read must not run.
    if (operation.options.toolExecution !== 'pass-through') checkBounds(run, state.steps + 1);
    if (buffered && text) await release(run, text, text, true);
    journal.append({ type: 'replied', message });
    if (buffered && text) await run.commit();
    return undefined;
  }

  const parsed = await parseAnswer(engine, operation, text);
  if (!parsed.ok) {
    if (state.repairs >= bounds.maxRepairs)
      throw attribute(new ProviderException('invalid-answer'), run.model!);
    journal.append({ type: 'replied', message });
    journal.append({
      type: 'said',
      text: `${parsed.problem}\nAnswer again, with only the corrected JSON.`.toWellFormed(),
    });
    return undefined;
  }
  const completion = await complete(run, text, parsed.value, buffered, message);
  await cache?.write({ text, routeIndex: run.routeIndex });
  return completion;
}

/** Passes the last gate. Buffered text leaves once that decision is stored. */
async function release(
  run: ActiveRun,
  text: string,
  result: unknown,
  emitsText: boolean,
): Promise<void> {
  await run.pass('BEFORE_RESPONSE_RETURN', { result }, { resultDigest: run.digest(text) });
  if (emitsText && text) run.journal.afterCommit(() => run.emit!({ type: 'text', data: { text } }));
}

/** An answer joins the transcript only if it is allowed, so a conversation never replays a denied one. */
async function complete(
  run: ActiveRun,
  text: string,
  result: unknown,
  emitsText: boolean,
  message?: StoredReply,
): Promise<Completion> {
  await release(run, text, result, emitsText);
  if (message) run.journal.append({ type: 'replied', message });
  run.journal.moveTo({ status: 'completed', answer: text });
  return { result };
}

async function answerFromCache(run: ActiveRun, cache: CacheSlot): Promise<Completion> {
  const cached = await cache.read();
  const parsed = cached && (await parseAnswer(run.engine, run.operation, cached.text));
  if (!cached || !parsed?.ok) return undefined;
  const ruling = await ruleOnRoute(run, run.operation.routes[cached.routeIndex]!);
  if (ruling.type === 'DENY') {
    if (cached.routeIndex > 0) return undefined;
    throw violation('BEFORE_PROVIDER_INVOCATION', ruling);
  }
  run.routeIndex = cached.routeIndex;
  run.journal.note({ family: 'run', event: 'cache-hit' });
  return complete(run, cached.text, parsed.value, run.emit !== undefined && !run.operation.answer);
}

/** Completes a pass-through run with its calls or, if any is bad, has the model make them again. */
async function proposeBatch(run: ActiveRun): Promise<Completion> {
  const { state, journal } = run;
  const { batch } = state;
  const proposals = await Promise.all(
    batch.map(async (call) =>
      offeredTool(run, call)
        ? proposeCall(run.engine, run.operation, call)
        : { ok: false as const, problem: refuseUnoffered(run, call).message },
    ),
  );
  const calls = proposals.flatMap((proposal) => (proposal.ok ? proposal.value : []));
  if (calls.length === batch.length) {
    const { text } = state.messages.at(-1) as StoredReply;
    return complete(run, text, { text, calls } satisfies ProposedCalls, false);
  }
  proposals.forEach((proposal, index) => {
    const sibling = 'Another call in this batch was not valid. Make this call again along with it.';
    refuseCall(journal, batch[index]!, proposal.ok ? sibling : proposal.problem);
  });
  return undefined;
}

import { isPolicyOutage } from '../../contracts/reason-codes.js';
import { factsOf, type Tool } from '../../declare/tool.js';
import { effectPlace } from '../../journal/projections.js';
import type { Proposal } from '../../journal/run-journal.js';
import { refuseCall } from '../../journal/transitions.js';
import { recordSettlement, recordUnknown } from '../../journal/write-outcomes.js';
import { EFFECT_CONFLICT } from '../../policy/decide-call.js';
import type { EffectKey } from '../../policy/limits.js';
import { samePinnedCall } from '../../policy/pinned-call.js';
import { REPEAT_NOTICE, type Place } from '../../policy/repeats.js';
import { backoff, TIMED_OUT, within } from '../../shared/time.js';
import { sameJson } from '../../shared/values/canonical.js';
import { NOT_PERMITTED } from '../../state/approval-outcome.js';
import { reviewersNote } from '../../state/approval-state.js';
import { isIn, settlesAt, writeOf, type Call, type StateOf } from '../../state/call-state.js';
import { aboutCall } from '../../state/describe.js';
import type { Outcome } from '../../state/entries.js';
import { lacksOtherHalf, type SettlingStep, type UnknownCall } from '../../state/next-step.js';
import type { GateFacts } from '../ask-guard.js';
import { violation, type LeasedRun } from '../leased-run.js';
import { attemptTransaction } from '../transactions/transaction-steps.js';
import { attemptRead, attemptWrite, contextFor, emitStarted } from './attempts.js';
import { successOutcome } from './classify.js';
import { findPaused, meetPause, toolsBeforeAsking, waitForPause } from './paused-calls.js';
import { resultFactsOf } from './result-facts.js';
import { requestApproval } from './request-approval.js';
import { prepareCall } from './prepare-call.js';
import { BatchTally } from './gather-facts.js';
import { EXECUTION, reviewCall } from './review-call.js';
import type { AskedCall, ClearedCall, ReviewedCall } from './review-call.js';
import { tracerOf } from './tracer.js';
import { asTool, ToolContext } from './tool-context.js';

const REINJECTION = 'BEFORE_TOOL_RESULT_REINJECTION';

function confirmsRepeat(reviewed: ReviewedCall): boolean {
  if (reviewed.type !== 'ask') return false;
  return reviewed.request.kind === 'confirmation' && reviewed.request.repeats !== undefined;
}

/** The steps that take a call from proposed to answered. `nextStep` says which one is next. */
export class CallSteps {
  /** The ways of settling the unknown write that have been tried in vain. */
  readonly tried = new Set<SettlingStep>();
  /** The live inputs of cleared calls, by position. A later lease makes them again. */
  private readonly cleared = new Map<number, ClearedCall>();
  private readonly tookShares = new WeakSet<ClearedCall>();

  constructor(private readonly run: LeasedRun) {}

  /** A run that was loaded again under its lease has cleared calls, but not their live inputs. */
  hasLostInputs(): boolean {
    const { batch } = this.run.state;
    return batch.some((call) => isIn(call, 'cleared') && !this.cleared.has(call.index));
  }

  /** Reviews calls, and then acts on all the decisions, so that one denial stops the whole batch. */
  async decide(calls: readonly Call[], fullLimits?: readonly string[]): Promise<void> {
    const { run } = this;
    let reviewed = await this.review(calls, fullLimits);
    // A twin of this run may have taken its places while the batch was half reviewed.
    const isNew = (each: ReviewedCall) => 'place' in each && each.place && !confirmsRepeat(each);
    if (reviewed.some(confirmsRepeat) && reviewed.some(isNew))
      reviewed = await this.review(calls, fullLimits);

    const continues = run.operation.options.onDenied === 'continue';
    for (const each of reviewed) {
      if (each.type !== 'deny') continue;
      // An outage must not use up an approval, so it stops even a run that continues past denials.
      const keepsApproval =
        each.call.approvals.length > 0 && isPolicyOutage(each.denial.reasonCode);
      if (!continues || keepsApproval) throw violation(EXECUTION, each.denial, each.tool.name);
    }
    run.stop.throwIfStopped();

    for (const each of reviewed) {
      const { call } = each;
      if (each.type === 'run') this.cleared.set(call.index, each);
      else if (each.type === 'repeat')
        run.journal.append({ type: 'repeats', call: call.index, of: each.of });
      else if (each.type === 'refuse') refuseCall(run.journal, call, each.message, each);
      else if (each.type === 'deny')
        refuseCall(run.journal, call, NOT_PERMITTED + each.denial.reason);
    }
    const asked: AskedCall[] = [];
    for (const each of reviewed) {
      if (each.type !== 'ask') continue;
      // Nobody is asked about a write that would be skipped anyway.
      if (each.tool.writes && lacksOtherHalf(run.state, each.call, run)) this.skip(each.call);
      else asked.push(each);
    }
    if (asked.length > 0) await this.ask(asked);
  }

  /** Runs reads side by side, once each has its shares of its limits. */
  async read(calls: readonly Call[]): Promise<void> {
    const { run } = this;
    const reads = calls.map((call) => this.clearedCall(call));
    for (const read of reads) {
      const { call, shares } = read;
      if (shares.length === 0 || this.tookShares.has(read)) continue;
      const refusal = await run.commit({
        entries: [{ type: 'took-shares', call: call.index }],
        takeShares: { holder: run.state.idempotencyKey(call), shares },
      });
      if (refusal?.reason === 'limit-exceeded') return this.decide([call], refusal.keys);
      this.tookShares.add(read);
    }

    run.stop.throwIfStopped();
    for (const read of reads) emitStarted(run, read);
    // Every read has to end before the run goes on, even if one of them is stopped.
    const ends = await Promise.allSettled(reads.map((read) => attemptRead(run, read)));
    for (const end of ends) if (end.status === 'rejected') throw end.reason;
    await run.context.pacer.afterTool();
  }

  /** Makes a write. If the store refuses its intent, the call is decided again. */
  async write(call: Call): Promise<void> {
    const cleared = this.clearedCall(call);
    this.tried.clear();
    const attempt = cleared.tool.options.transactional ? attemptTransaction : attemptWrite;
    const refusal = await attempt(this.run, cleared, 1, this.takePlaces([]));
    if (!refusal) return;
    if (refusal.reason === 'paused') return this.meetPause(refusal.tools);
    if (refusal.reason === 'write-taken') return this.decideWritesAgain();
    const { effect } = cleared;
    if (refusal.reason === 'effect-taken' && effect && (await this.shareEffect(cleared, effect)))
      return emitStarted(this.run, cleared);
    return this.decide([call], refusal.reason === 'limit-exceeded' ? refusal.keys : undefined);
  }

  skip(call: Call): void {
    const { journal } = this.run;
    const tool = this.run.toolOf(call);
    const about = tool && aboutCall(factsOf(tool), call.index);
    journal.note({ family: 'tool.execution', event: 'skipped', ...about });
    const why = 'another write in this batch was rejected, failed or was a repeat';
    const advice = 'Make it again only if it is right without that write being made now.';
    refuseCall(journal, call, `Skipped: ${why}, so this call did not run. ${advice}`);
  }

  /** Answers a call with what the model was told of the identical call before it. */
  repeat(call: Call<StateOf<'repeat'>>): void {
    const { journal, state } = this.run;
    const first = state.call(call.state.of);
    const tool = this.run.toolOf(call);
    if (!tool || first.state.is !== 'answered' || !first.state.outcome?.ok) return this.skip(call);
    const { content, isError, permission } = first.state.answer;
    const told = REPEAT_NOTICE + (isError ? 'The call succeeded.' : content);
    journal.append({
      type: 'answered',
      call: call.index,
      isError: false,
      content: told,
      permission,
    });
    const about = {
      ...aboutCall(factsOf(tool), call.index),
      repeatOf: state.idempotencyKey(first),
    };
    journal.note({ family: 'tool.execution', event: 'repeated', ...about });
  }

  /** Lets the run wait for a pending write's result, unless its time is up. */
  awaitResult({ index, state }: Call<StateOf<'pending'>>): void {
    const { journal } = this.run;
    const wakeAt = state.write.intent.deadline;
    if (journal.now() < wakeAt) journal.moveTo({ status: 'pending', wakeAt });
    else recordUnknown(journal, index);
  }

  /** Runs an idempotent write again. It passes the gates again, and must be the very same call. */
  async retry(call: UnknownCall): Promise<void> {
    const { run } = this;
    const { initialDelayMs, maxDelayMs } = run.context.settings.retry;
    const { attempt, pinned } = call.state.write.intent;
    await run.stop.sleep(backoff(attempt, initialDelayMs, maxDelayMs));
    const reviewed = await reviewCall(run, call, new BatchTally());
    if (reviewed.type === 'run' && samePinnedCall(reviewed.pinned, pinned)) {
      const refusal = await attemptWrite(run, reviewed, attempt + 1);
      if (refusal?.reason !== 'paused') return;
      waitForPause(run, call, refusal.tools);
    }
    this.tried.add('retry');
  }

  /** Asks the tool's `reconcile` what became of a write. */
  async reconcile(call: UnknownCall): Promise<void> {
    const { run } = this;
    const { journal, context } = run;
    const { attempt, pinned } = call.state.write.intent;
    const tool = run.toolOf(call);
    this.tried.add('reconcile');
    run.stop.throwIfStopped();
    const prepared = tool && (await prepareCall(run, call, tool, { guards: false }));
    if (!tool || prepared?.type !== 'prepared') return;

    // "It did not happen" is only as good as the moment and the input that it was asked about.
    const isSame = sameJson(prepared.pinned.input, pinned.input);
    const input = isSame ? prepared.input : structuredClone(pinned.input);
    const mayDeny = isSame && journal.now() >= settlesAt(call, context.settings.settleGraceMs);
    const toolContext = contextFor(run, tool, call, attempt);
    const asking = asTool(run.principal, tool, () =>
      tool.options.reconcile?.call(prepared.binding.instance, input, toolContext),
    );
    const settlement = await Promise.resolve(within(tool.timeoutMs, asking)).catch(
      (error: unknown) => run.reportError(tool, error),
    );
    for (const fact of ToolContext.takeFacts(toolContext)) journal.note(fact);

    if (settlement === TIMED_OUT) return ToolContext.abort(toolContext, 'TimeoutError');
    if (settlement?.happened === true) {
      const outcome = successOutcome(settlement.result, context.settings.bounds, true);
      recordSettlement(journal, call, outcome);
    } else if (settlement?.happened === false && mayDeny) {
      recordSettlement(journal, call, undefined);
    }
    await run.commit();
  }

  /** Asks policy about a call's outcome, and answers the call with as much of it as may be told. */
  async answer(call: Call<StateOf<'done' | 'failed'>>): Promise<void> {
    const { run } = this;
    const { journal, context, operation } = run;
    const { outcome } = call.state;
    // Recovery may settle an abandoned run's write, but takes the run no further.
    if (run.state.abandoned) run.stop.trigger('aborted');
    const answer = (own?: string, shownOf?: Tool) => {
      const isError = !outcome.ok;
      const note = reviewersNote(call.approvals, call.edit?.changed);
      const content = note ? note + (own ?? outcome.content) : own;
      const permission = shownOf?.security?.permission;
      const result = isError ? undefined : (own ?? outcome.content);
      const trusted = shownOf && tracerOf(run).trustOf(run.state.call(call.index), shownOf, result);
      const trust = trusted && note ? { ...trusted, offset: note.length } : trusted;
      journal.append({ type: 'answered', call: call.index, isError, content, permission, trust });
      this.cleared.delete(call.index);
    };
    // The model must still learn that a write happened, or it would ask for it again.
    const withheld = `The call ${outcome.ok ? 'succeeded' : 'failed'}, but its result is withheld.`;
    const tool = run.toolOf(call);
    if (!tool) return answer(withheld);

    const facts = context.guard.readsResults ? await this.resultFacts(call, tool) : undefined;
    const decision = await run.askPolicy(REINJECTION, tool, facts, call);
    const digests = () => ({ resultDigest: journal.digest(outcome.content) });
    run.noteDecision(REINJECTION, decision, aboutCall(factsOf(tool), call.index, digests));
    if (decision.type === 'DENY' && operation.options.onDenied !== 'continue')
      throw violation(REINJECTION, decision, tool.name);

    if (decision.type === 'ALLOW') answer(undefined, tool);
    else if (decision.type !== 'REDACT') answer(withheld);
    else {
      const redacted = successOutcome(decision.result, context.settings.bounds, outcome.ok);
      answer(redacted.content, tool);
    }
  }

  private meetPause(tools: readonly string[]): void {
    meetPause(this.run, tools, (call) => this.skip(call));
  }

  private clearedCall({ index }: Call): ClearedCall {
    const cleared = this.cleared.get(index);
    if (!cleared) throw new Error(`Call ${index} was not cleared under this lease.`);
    return cleared;
  }

  private async review(calls: readonly Call[], fullLimits?: readonly string[]) {
    const tally = new BatchTally(fullLimits);
    const reviewed: ReviewedCall[] = [];
    for (const { index } of calls)
      reviewed.push(await reviewCall(this.run, this.run.state.call(index), tally));
    return reviewed;
  }

  /** Puts calls to people. Approvers are not asked while the requester may still say no. */
  private async ask(asked: readonly AskedCall[]): Promise<void> {
    // A repeat that nobody has confirmed takes no place, so that it cannot hold up the first run.
    const places = asked.some(confirmsRepeat) ? {} : this.takePlaces(asked);
    // Nobody is asked about a new call that could not run.
    const unlessPaused = toolsBeforeAsking(this.run);
    if (places.addWrites) {
      const refusal = await this.run.commit({ unlessPaused, ...places });
      if (refusal?.reason === 'paused') return this.meetPause(refusal.tools);
      if (refusal) return this.decideWritesAgain();
    } else if (unlessPaused) {
      const paused = await findPaused(this.run, unlessPaused);
      if (paused.length > 0) return this.meetPause(paused);
    }
    const confirmations = asked.filter(({ request }) => request.kind === 'confirmation');
    for (const each of confirmations.length > 0 ? confirmations : asked)
      requestApproval(this.run, each);
  }

  /**
   * The places that the batch has yet to take. They are taken in one commit, so of two identical
   * runs one gets them all, and neither is left with half.
   */
  private takePlaces(asked: readonly AskedCall[]): Pick<Proposal, 'entries' | 'addWrites'> {
    const { state } = this.run;
    const cleared = state.batch.flatMap((call) =>
      isIn(call, 'cleared') ? this.clearedCall(call) : [],
    );
    const places = new Map<string, Place & { call: number }>();
    for (const { call, place } of [...cleared.filter(({ tool }) => tool.writes), ...asked]) {
      // Calls that share an effect key are identical, and the first takes the place for all.
      const isTaken = state.batch.some((other) => other.place && other.place.key === place?.key);
      if (place && !isTaken && !places.has(place.key))
        places.set(place.key, { ...place, call: call.index });
    }
    if (places.size === 0) return {};
    return {
      entries: [...places.values()].map((place) => ({ type: 'counted', ...place })),
      addWrites: [...places.values()].map(({ key, position, call: index }) => {
        return { key, position, holder: state.idempotencyKey({ index }) };
      }),
    };
  }

  /** Another run took one of the batch's places first, so its calls may now be repeats. */
  private decideWritesAgain(): Promise<void> {
    const isOpen = (call: Call) =>
      isIn(call, 'proposed') || (isIn(call, 'cleared') && this.clearedCall(call).tool.writes);
    return this.decide(this.run.state.batch.filter(isOpen));
  }

  /**
   * Gives a call whose effect key is taken the first call's outcome, waiting for it if it is under
   * way. Returns false if that call turned out not to happen, which frees the key.
   */
  private async shareEffect({ call, tool }: ClearedCall, effect: EffectKey): Promise<boolean> {
    const { journal, context, stop } = this.run;
    const giveUpAt = performance.now() + tool.timeoutMs;
    const end = (event: string, outcome: Outcome) => {
      journal.append({ type: 'outcome', call: call.index, outcome });
      journal.note({ family: 'tool.execution', event, ...aboutCall(factsOf(tool), call.index) });
      return true;
    };

    for (let poll = 1; ; poll++) {
      const first = await context.store.findEffect(effect.key);
      if (!first) return false;
      if (first.fingerprint !== effect.fingerprint)
        return end('effect-conflict', { ok: false, content: EFFECT_CONFLICT });
      if (first.done) {
        const subject = `A stored result of ${tool.name}`;
        const outcome: Outcome = first.sealed
          ? JSON.parse(context.keyring.open(first.sealed, effectPlace(first), subject))
          : { ok: true, content: 'This was already done earlier. Its result is no longer kept.' };
        return end('repeated', { ...outcome, repeated: true });
      }
      if (performance.now() >= giveUpAt) {
        const content =
          'The same effect was already requested and its outcome is not known yet, so this call did not run.';
        return end('effect-pending', { ok: false, content });
      }
      await stop.sleep(backoff(poll, 10, 500));
    }
  }

  private async resultFacts(
    call: Call<StateOf<'done' | 'failed'>>,
    tool: Tool,
  ): Promise<GateFacts> {
    const source =
      this.cleared.get(call.index) ?? (await prepareCall(this.run, call, tool, { guards: false }));
    return resultFactsOf(
      call,
      'input' in source ? source.input : writeOf(call)?.intent.pinned.input,
    );
  }
}

import type { EnforcementPoint } from '../../contracts/policy-context.js';
import type { RunRecord } from '../../contracts/store-records.js';
import type { Tool } from '../../declare/tool.js';
import { toolCalled } from '../../declare/toolset.js';
import { decideCall } from '../../policy/decide-call.js';
import type { PinnedCall } from '../../policy/pinned-call.js';
import { resultFactsOf } from '../../runner/calls/result-facts.js';
import { BatchTally } from '../../runner/calls/gather-facts.js';
import { EXECUTION, offeredTool } from '../../runner/calls/review-call.js';
import { snapshot } from '../../shared/values/snapshot.js';
import { givenFor } from '../../state/approval-state.js';
import { isIn, writeOf, type Call } from '../../state/call-state.js';
import { isoTime } from '../../state/describe.js';
import type { Entry } from '../../state/entries.js';
import { factsOfDecision } from '../../state/past-calls.js';
import type { ReplayContext } from './context.js';
import { judgeCall, useOf, type Judgement, type Use } from './judge-call.js';
import type { Release } from './ledger.js';
import { useBlindly } from './limit-use.js';
import type { Moment, Question } from './moments.js';
import type { UndecidableReason } from './report.js';
import type { RewoundRun } from './rewound-run.js';
import { rebuildInput } from './stored-input.js';
import {
  ALLOWED,
  denied,
  hidden,
  isBeyondPolicy,
  isRefusal,
  isSame,
  notReached,
  recordedVerdict,
  verdictOf,
  type Verdict,
} from './verdict.js';

const REINJECTION = 'BEFORE_TOOL_RESULT_REINJECTION';

type At<Kind extends Moment['is']> = Moment & { readonly is: Kind };

/** What happened, or what would. */
type Side = 'before' | 'after';

/** What a replay knows of one call so far. */
interface Outcome {
  readonly index: number;
  readonly step: number;
  readonly toolName: string;
  readonly writes: boolean;
  before: Verdict;
  after: Verdict;
  /** It has been counted as changed or as undecidable, so its later decisions are not looked at. */
  isReported?: true;
  /** Whether it runs under the candidate, if that is not just when and whether it really did. */
  runs?: boolean;
  judgement?: Judgement;
}

/** The calls of one run: how the candidate decides each, and what follows for the others and for limits. */
export class CallOutcomes {
  /** The reason code of the denial at which the candidate stops the run. */
  stoppedBy?: string;
  /** One of the run's own gates could not be decided, so nor can any call after it. */
  missesHistory = false;
  /** The tools that the candidate shows, unless they were chosen before the replay's start. */
  exposed?: readonly string[];
  readonly hiddenBy = new Map<string, string>();
  private readonly outcomes = new Map<number, Outcome>();
  private readonly releases = new Map<number, Release>();

  constructor(
    private readonly context: ReplayContext,
    private readonly record: Pick<RunRecord, 'id' | 'tenantId'>,
  ) {}

  stop(enforcementPoint: EnforcementPoint, reasonCode = '', toolName?: string): void {
    this.stoppedBy = reasonCode;
    const { id: workflowRunId } = this.record;
    this.context.findings.addRun('stopped', {
      enforcementPoint,
      reasonCode,
      toolName,
      workflowRunId,
    });
  }

  has(call: number | undefined): boolean {
    return call !== undefined && this.outcomes.has(call);
  }

  /** Decides a round's calls, and only then acts, as a live run does: one denial stops them all. */
  async decide(run: RewoundRun, { questions, at }: At<'round'>): Promise<void> {
    const tally = new BatchTally();
    const round: Outcome[] = [];
    for (const question of questions) {
      run.advanceTo(question.position);
      const outcome = await this.ask(run, question, at, tally);
      if (outcome) round.push(outcome);
    }

    const throws = run.operation.options.onDenied !== 'continue';
    const stopperOn = (side: Side) => (throws ? round.find((each) => each[side].stops) : undefined);
    const stoppers = { before: stopperOn('before'), after: stopperOn('after') };
    if (stoppers.after && !stoppers.before)
      this.stop(EXECUTION, stoppers.after.after.reasonCode, stoppers.after.toolName);

    for (const outcome of round) {
      for (const side of ['before', 'after'] as const) {
        const blocker = stoppers[side]?.[side] ?? this.refusalBefore(outcome, side);
        if (blocker && !isRefusal(outcome[side])) outcome[side] = notReached(blocker.reasonCode);
      }
      const { before, after } = outcome;
      // People are taken to decide as they did, and to say yes where they were never asked.
      const isFreed =
        isRefusal(before) || (after.decision === 'ALLOW' && before.decision !== 'ALLOW');
      if (isRefusal(after)) {
        if (!isRefusal(before)) this.leaveOut(run, outcome, at);
      } else if (isFreed || this.makesEffect(outcome, at)) this.runNow(run, outcome, at);
      if (!isSame(before, after) && !outcome.isReported) await this.change(outcome, EXECUTION, at);
    }
  }

  /** The call really started here. */
  async use(run: RewoundRun, { call: index, pinned: given, at }: At<'use'>): Promise<void> {
    const { context } = this;
    const call = run.state.call(index);
    const tool = toolCalled(run.operation, call.name);
    const outcome = this.outcomes.get(index);
    if (!tool || outcome?.runs !== undefined || this.stoppedBy !== undefined) return;
    if (context.limitsOf(tool).length === 0) return;
    const use =
      outcome?.judgement ?? (await this.measure(run, call, tool, given ?? pinnedOf(call), at));
    if (use?.effect && context.ledger.effects.get(use.effect.key, at) === false)
      context.ledger.effects.set(use.effect.key, true, at);
    const release = use
      ? context.ledger.take(use.shares, at)
      : useBlindly(context, tool, run.principal, at);
    this.releases.set(index, release);
  }

  /** The call turned out to have done nothing. */
  release(index: number): void {
    this.releases.get(index)?.();
    this.releases.delete(index);
  }

  /** Asks the candidate about a call's result. */
  async reinject(run: RewoundRun, { call: index, isAsItCame, at }: At<'result'>): Promise<void> {
    const { guard, settings } = this.context;
    const call = run.state.call(index);
    const tool = toolCalled(run.operation, call.name);
    const outcome = this.outcomes.get(index);
    if (!tool || !outcome || outcome.runs === false || !isIn(call, 'done', 'failed')) return;
    const record = isAsItCame
      ? undefined
      : run.records.findLast(
          (each) => each.call === index && each.enforcementPoint === REINJECTION,
        );
    // A run that ends answers its open calls without asking anyone.
    if (!isAsItCame && !record) return;
    const before = record ? recordedVerdict(record) : ALLOWED;
    // Without code of the application's, this gate says what the call's own has just said.
    if (!guard.readsResults && before.decision === 'ALLOW') return;

    const input = await rebuildInput(
      { settings, principal: run.principal },
      call,
      tool,
      pinnedOf(call),
    );
    if (typeof input !== 'object') return this.giveUp(outcome, 'facts-not-stored');
    const decision = await run.ask(REINJECTION, tool, resultFactsOf(call, input.value), call);
    if (!decision) return this.giveUp(outcome, 'history-gone');
    if (input.isDoubtful) return this.giveUp(outcome, 'input-not-rebuilt');
    const after =
      decision.type === 'DENY' ? denied(decision.reasonCode) : { decision: decision.type };
    if (isRefusal(after) && !isRefusal(before) && run.operation.options.onDenied !== 'continue')
      this.stop(REINJECTION, after.reasonCode, tool.name);
    if (!isSame(before, after) && !outcome.isReported)
      await this.change(outcome, REINJECTION, at, { before, after });
  }

  /** Puts one question to the candidate. Gives nothing if that leaves nothing to act on. */
  private async ask(run: RewoundRun, question: Question, at: number, tally: BatchTally) {
    const call = run.state.call(question.call);
    const declared = toolCalled(run.operation, call.name);
    const real = realDecision(run, question, call);
    // A name that no tool has is the model's own text.
    const toolName = declared?.name ?? real.stored?.tool.name;
    if (toolName === undefined) return undefined;
    const outcome = this.outcomeOf(call, toolName, declared?.writes ?? true);
    if (outcome.isReported || outcome.runs !== undefined) {
      // It still stands in the way of the calls beside it, unless its shares are taken already.
      const { judgement } = outcome;
      if (judgement && outcome.runs === undefined && !isRefusal(outcome.after))
        tally.add(judgement.shares, judgement.effect);
      return undefined;
    }

    const tool = offeredTool(run, call, this.exposed);
    let after: Verdict;
    if (this.stoppedBy !== undefined) after = notReached(this.stoppedBy);
    else if (!tool) after = hidden(this.hiddenBy.get(toolName));
    else if (this.isBeyondPolicy(question)) after = real.verdict;
    else {
      const judgement = this.missesHistory
        ? 'history-gone'
        : await judgeCall(this.context, run, { call, tool, at, ...real }, tally);
      if (typeof judgement === 'string') {
        Object.assign(outcome, { before: real.final, after: real.final, judgement: undefined });
        this.giveUp(outcome, judgement);
        return outcome;
      }
      outcome.judgement = judgement;
      after = judgement.verdict;
    }

    // A call that is about to be decided again has changed only if this decision is the last word.
    const isOpen =
      after.decision === 'ALLOW' || isSame(real.verdict, after) || isSame(real.final, after);
    if (real.isProvisional && isOpen) return undefined;
    return Object.assign(outcome, { before: real.final, after });
  }

  /** A call that repeats one of its own run is decided only if the first would not be made. */
  private isBeyondPolicy(question: Question): boolean {
    if ('decided' in question) return false;
    const { repeats, recorded } = question;
    return repeats === undefined
      ? isBeyondPolicy(recorded)
      : this.outcomes.get(repeats)?.runs !== false;
  }

  private outcomeOf({ index, step }: Call, toolName: string, writes: boolean): Outcome {
    let outcome = this.outcomes.get(index);
    if (!outcome) {
      outcome = { index, step, toolName, writes, before: ALLOWED, after: ALLOWED };
      this.outcomes.set(index, outcome);
      this.context.findings.addCall(toolName);
    }
    return outcome;
  }

  /** A write is skipped if one before it in its batch is refused. */
  private refusalBefore({ index, step, writes }: Outcome, side: Side) {
    for (let other; writes && (other = this.outcomes.get(--index)) && other.step === step;)
      if (other.writes && isRefusal(other[side])) return other[side];
    return undefined;
  }

  /** It only got the result of a call that would not be made, so it has to make the effect itself. */
  private makesEffect({ judgement, before }: Outcome, at: number): boolean {
    const key = judgement?.effect?.key;
    return (
      key !== undefined &&
      before.decision === 'ALLOW' &&
      this.context.ledger.effects.get(key, at) === false
    );
  }

  private runNow(run: RewoundRun, outcome: Outcome, at: number): void {
    const { ledger } = this.context;
    const { shares = [], effect, repeatKey } = outcome.judgement ?? {};
    outcome.runs = true;
    this.releases.set(outcome.index, ledger.take(shares, at));
    const own = run.calls.of(outcome.index);
    if (own.some((entry) => entry.type === 'outcome' && !entry.outcome.ok)) return;
    if (effect) ledger.effects.set(effect.key, true, at);
    if (repeatKey) ledger.extra.set(repeatKey, run.state.idempotencyKey(outcome), at);
  }

  private leaveOut(run: RewoundRun, outcome: Outcome, at: number): void {
    const { ledger } = this.context;
    outcome.runs = false;
    if (!outcome.writes) return;
    ledger.unmade.set(run.state.idempotencyKey(outcome), true, at);
    const intent = run.calls.of(outcome.index).find((entry) => entry.type === 'intent');
    const key = intent?.effect?.key;
    if (key !== undefined && !ledger.effects.get(key, at)) ledger.effects.set(key, false, at);
  }

  /** What a call takes that the candidate has not decided. Nothing if that cannot be told. */
  private async measure(
    run: RewoundRun,
    call: Call,
    tool: Tool,
    given: PinnedCall | undefined,
    at: number,
  ): Promise<Use | undefined> {
    const { settings } = this.context;
    const input = await rebuildInput({ settings, principal: run.principal }, call, tool, given);
    if (typeof input !== 'object') return undefined;
    const pinned = given ?? { definition: '', input: snapshot(input.value) ?? null };
    try {
      const use = useOf(this.context, run, { tool, pinned, at }, input.value);
      return input.isDoubtful ? undefined : use;
    } catch {
      return undefined;
    }
  }

  private giveUp(outcome: Outcome, reason: UndecidableReason): void {
    if (!outcome.isReported) this.context.findings.addUndecidable(outcome.toolName, reason);
    outcome.isReported = true;
  }

  private change(
    outcome: Outcome,
    enforcementPoint: EnforcementPoint,
    at: number,
    {
      before: { stops: _was, ...before },
      after: { stops: _is, ...after },
    }: Pick<Outcome, 'before' | 'after'> = outcome,
  ): Promise<void> {
    outcome.isReported = true;
    const { id: workflowRunId, tenantId } = this.record;
    const { index: call, toolName } = outcome;
    const where = { workflowRunId, tenantId: tenantId ?? undefined, call, toolName };
    return this.context.findings.addChange({
      ...where,
      time: isoTime(at),
      enforcementPoint,
      before,
      after,
    });
  }
}

function pinnedOf(call: Call): PinnedCall | undefined {
  return (
    writeOf(call)?.intent.pinned ?? (call.decided && factsOfDecision(call.decided, call).pinned)
  );
}

/** What really came of a question, from its stored facts if it has any. */
function realDecision(run: RewoundRun, question: Question, call: Call) {
  if ('decided' in question) {
    const again = (entry: Entry<'decided'>) =>
      verdictOf(decideCall(factsOfDecision(entry, call), givenFor(call.approvals)));
    const stored = factsOfDecision(question.decided, call);
    const isProvisional = question.final !== question.decided;
    const verdict = again(question.decided);
    const final = isProvisional ? again(question.final) : verdict;
    return { verdict, final, isProvisional, stored, pinned: stored.pinned, isOld: false };
  }
  const { recorded: verdict, repeats } = question;
  const first = repeats === undefined ? undefined : run.state.call(repeats);
  const stored = first?.decided && factsOfDecision(first.decided, first);
  const isOld = !stored && verdict.decision !== 'HIDDEN';
  return {
    verdict,
    final: verdict,
    isProvisional: false,
    stored,
    pinned: question.pinned ?? stored?.pinned,
    isOld,
  };
}

import { randomUUID } from 'node:crypto';
import type { EvidenceFact } from '../../contracts/evidence-record.js';
import type { CommitRefusal } from '../../contracts/store.js';
import { factsOf, type Tool } from '../../declare/tool.js';
import type { Proposal, RunJournal } from '../../journal/run-journal.js';
import {
  recordAttempt,
  recordNotStarted,
  type AttemptReport,
} from '../../journal/write-outcomes.js';
import { shownInput } from '../../policy/pinned-call.js';
import { StoreException } from '../../shared/errors/store-exceptions.js';
import { backoff } from '../../shared/time.js';
import { outcomeOf, type Call } from '../../state/call-state.js';
import { aboutCall } from '../../state/describe.js';
import type { Entry, ReceiptKeys } from '../../state/entries.js';
import type { LeasedRun } from '../leased-run.js';
import { parentCall } from '../nested-runs.js';
import { Stopped } from '../stop-signal.js';
import { observe } from '../telemetry/spans.js';
import {
  doubtIn,
  failureOutcome,
  isExplained,
  successOutcome,
  writeOutcome,
  type Ending,
} from './classify.js';
import { invokeTool } from './invoke-tool.js';
import { toolsAtStake } from './paused-calls.js';
import { aboutPinned, type ClearedCall } from './review-call.js';
import { StartGate, type Obstacle } from './start-gate.js';
import { asTool, ToolContext } from './tool-context.js';

/** One try at a call. */
interface Attempt {
  readonly ending: Ending;
  readonly durationMs: number;
  readonly facts: readonly EvidenceFact[];
  /** The tool is still running. This is how it really ends. */
  readonly late?: Promise<Ending>;
}

interface CommittedIntent {
  readonly intent: Entry<'intent'>;
  /** The tool must be called through it. */
  readonly gate: StartGate;
  /** The milliseconds that the tool has. */
  readonly timeLeft: number;
}

const MAX_EXTENSIONS = 2;
/** A tool that throws this soon after its timeout has only obeyed its signal, which is no news. */
const PROMPT_ABORT_MS = 200;

/** Runs a read, with retries if its tool is idempotent. The next commit records it. */
export async function attemptRead(run: LeasedRun, cleared: ClearedCall): Promise<void> {
  const { call, tool } = cleared;
  const { journal, stop } = run;
  const { retry, bounds } = run.context.settings;

  for (let number = 1; ; number++) {
    const { ending, durationMs, facts, late } = await attempt(run, cleared, number, tool.timeoutMs);
    const outcome =
      ending.kind === 'success'
        ? successOutcome(ending.value, bounds, false)
        : failureOutcome(
            ending.kind === 'pending' ? 'Only a write can be pending.' : ending.message,
          );
    for (const fact of facts) journal.note(fact);
    journal.note({
      family: 'tool.execution',
      event: outcome.ok ? 'succeeded' : 'failed',
      ...aboutCall(factsOf(tool), call.index),
      attempt: number,
      durationMs,
    });
    // A read that was cut short has no outcome, so a resume runs it again.
    if (late) stop.throwIfStopped();
    if (ending.kind !== 'transient' || !tool.options.idempotent || number >= retry.maxAttempts) {
      const counts = !outcome.ok && (ending.kind !== 'refused' || number > 1);
      const last = counts ? { ...outcome, counts } : outcome;
      return journal.append({ type: 'outcome', call: call.index, outcome: last });
    }
    await stop.sleep(backoff(number, retry.initialDelayMs, retry.maxDelayMs));
  }
}

/**
 * Makes one attempt at a write: its intent is on disk before it starts, and what became of it is
 * on disk before anyone is told. If the store refuses the intent or its places, nothing runs.
 */
export async function attemptWrite(
  run: LeasedRun,
  cleared: ClearedCall,
  number: number,
  places: Pick<Proposal, 'entries' | 'addWrites'> = {},
): Promise<CommitRefusal | undefined> {
  const { call, tool } = cleared;
  const { journal, state } = run;
  const { lateChanges, settings } = run.context;
  const which = { call: call.index, attempt: number };

  run.stop.throwIfStopped();
  const committed = await commitIntent(run, cleared, number, places);
  if ('reason' in committed) return committed;
  const { intent, gate, timeLeft } = committed;

  if (number === 1) emitStarted(run, cleared);
  const startedAt = journal.now();
  const { ending, late, ...timing } = await attempt(run, cleared, number, timeLeft, (context) =>
    invokeTool(run, cleared, context, gate),
  );
  // An interceptor may have held the call up until a pause had landed.
  const obstacle = gate.obstacle();
  if (obstacle) return withdrawIntent(run, intent, obstacle);
  const findings = (end: Ending, hasEnded: boolean) => ({
    doubt: doubtIn(end, hasEnded ? journal.now() : undefined),
    outcome: writeOutcome(end, settings.bounds),
    pendingUntil: end.kind === 'pending' ? journal.now() + end.timeoutMs : undefined,
  });
  const recordLater = (report: AttemptReport) =>
    lateChanges.record(state.id, `The outcome of ${tool.name}`, (latest) =>
      recordAttempt(latest, report),
    );

  const report = { ...which, ...findings(ending, !late), ...timing };
  if (!report.outcome && 'message' in ending)
    run.unknownCause = ending.cause ?? new Error(ending.message);
  if (late) {
    const lateReport = late.then((end) => {
      const found = findings(end, true);
      const durationMs = journal.now() - startedAt;
      if (found.doubt && durationMs < timeLeft + PROMPT_ABORT_MS) return undefined;
      return recordLater({ ...report, ...found, durationMs, late: true, facts: [] });
    });
    void lateChanges.tasks.track(lateReport);
  }

  return commitReport(run, cleared, (latest) => recordAttempt(latest, report));
}

/** Stores what became of an attempt, now or with the next commit, even if the lease is lost. */
export async function commitReport(
  run: LeasedRun,
  { call, tool }: ClearedCall,
  record: (journal: RunJournal) => void,
): Promise<undefined> {
  const { journal, state, context } = run;
  run.recordOutcomeLater = () =>
    context.lateChanges.record(state.id, `The outcome of ${tool.name}`, record);
  record(journal);
  await context.pacer.afterTool();
  // After a batch's last call a commit comes at once, unless the application's code comes first.
  const isLast = call.index === state.calls.length - 1 && outcomeOf(state.call(call.index));
  if (!isLast || run.events || context.guard.hasCodeAfterCall) await run.commit();
}

/** Commits the intent of an attempt, unless its tool is paused. */
export async function commitIntent(
  run: LeasedRun,
  cleared: ClearedCall,
  number: number,
  places: Pick<Proposal, 'entries' | 'addWrites'>,
  receipt?: ReceiptKeys,
): Promise<CommitRefusal | CommittedIntent> {
  const { call, tool, pinned, effect, shares } = cleared;
  const { journal, state, context } = run;
  const which = { call: call.index, attempt: number };
  const intent = {
    type: 'intent',
    ...which,
    deadline: journal.now() + tool.timeoutMs,
    tool: factsOf(tool),
    pinned,
    effect,
    shares,
    nonce: randomUUID().slice(-12),
    receipt,
  } as const;
  const isFirst = number === 1;
  const holder = state.idempotencyKey(call);

  const gate = new StartGate(context.permits, journal.record.tenantId, toolsAtStake(run, tool));
  let obstacle: Obstacle | undefined;

  run.sentIntent = true;
  try {
    const refusal = await run.commit({
      entries: [...(places.entries ?? []), intent],
      fact: { family: 'tool.execution', event: 'intent', ...aboutPinned(run, cleared), ...which },
      addWrites: places.addWrites,
      unlessPaused: gate.tools,
      ...(isFirst && effect && { reserveEffect: { ...effect, owner: journal.record.owner } }),
      ...(isFirst && shares.length > 0 && { takeShares: { holder, shares } }),
    });
    if (refusal) return refusal;
    // After a slow commit, the pauses are looked at before the tool's own time starts.
    if (!gate.isOpen) await gate.pass(() => undefined);
    obstacle = gate.obstacle();
    if (!obstacle) return { intent, gate, timeLeft: await keepWholeTimeout(run, intent, tool) };
  } catch (error) {
    obstacle = { error };
  }
  return withdrawIntent(run, intent, obstacle);
}

/** Takes back an intent whose tool was not called. A pause then counts as if it had come first. */
export async function withdrawIntent(
  run: LeasedRun,
  intent: Entry<'intent'>,
  obstacle: Obstacle,
): Promise<CommitRefusal> {
  try {
    if ('error' in obstacle) throw obstacle.error;
    recordNotStarted(run.journal, intent);
    await run.commit();
    return { reason: 'paused', tools: obstacle.paused };
  } catch (error) {
    // The intent may be stored, and only this process knows that the tool was never called.
    const subject = `The intent of ${intent.tool.name}`;
    const recorded = run.context.lateChanges.record(run.state.id, subject, (latest) =>
      recordNotStarted(latest, intent),
    );
    if (error instanceof Stopped) await recorded;
    throw error;
  }
}

/**
 * A tool must end by its stored deadline, after which someone may say that it did not happen. If a
 * slow commit or a pause has eaten into its time, the deadline is moved first.
 */
async function keepWholeTimeout(run: LeasedRun, intent: Entry<'intent'>, { timeoutMs }: Tool) {
  const { journal, context } = run;
  const tolerance = Math.max(timeoutMs / 20, Math.min(timeoutMs / 2, 100));
  for (let [{ deadline }, allowance, extensions] = [intent, 0, 0]; ; extensions++) {
    const timeLeft = Math.min(timeoutMs, deadline - journal.now());
    if (timeoutMs - timeLeft <= tolerance) return timeLeft;
    if (extensions === MAX_EXTENSIONS)
      throw new StoreException('The store is too slow to start a write in time.');
    allowance = Math.min(
      2 * (allowance + timeoutMs - timeLeft) + 100,
      2 * context.settings.leaseMs,
    );
    deadline = journal.now() + allowance + timeoutMs;
    await run.commit({ entries: [{ type: 'extended', call: intent.call, deadline }] });
  }
}

export function emitStarted({ events }: LeasedRun, { call, tool, pinned }: ClearedCall): void {
  events?.toolStarted(call, tool.name, shownInput(pinned));
}

/** The `ToolExecutionContext` of one attempt. */
export function contextFor(run: LeasedRun, tool: Tool, call: Call, attemptNumber: number) {
  const { state, journal } = run;
  const fields = {
    workflowRunId: state.id,
    operationName: run.operation.name,
    modelName: run.model?.model,
    attemptNumber,
    conversationId: state.start.conversationId,
    idempotencyKey: state.idempotencyKey(call),
    timeout: tool.timeoutMs,
    attributes: state.start.attributes,
    principal: run.principal,
  };
  return new ToolContext(fields, tool, {
    aboutHost: (host) =>
      aboutCall(factsOf(tool), call.index, () => ({ hostDigest: journal.digest(host) })),
    noteLate: (fact) =>
      void run.context.lateChanges.record(state.id, 'A refused request', (latest) =>
        latest.note(fact),
      ),
  });
}

/** Runs a tool until it ends or its time is up. A read also stops when the run does. */
export function attempt(
  run: LeasedRun,
  cleared: ClearedCall,
  number: number,
  timeoutMs: number,
  invoke?: (context: ToolContext) => Promise<Ending>,
): Promise<Attempt> {
  const { tool, call } = cleared;
  const context = contextFor(run, tool, call, number);
  const startedAt = performance.now();

  const work = () =>
    new Promise<Attempt>((resolve) => {
      let ended = false;
      let forgetStop: (() => void) | undefined;
      const end = (ending: Ending, late?: Promise<Ending>) => {
        if (ended) return;
        ended = true;
        clearTimeout(timer);
        forgetStop?.();
        const durationMs = Math.round(performance.now() - startedAt);
        resolve({ ending, late, durationMs, facts: ToolContext.takeFacts(context) });
      };
      const giveUp = (name: 'TimeoutError' | 'AbortError', message: string) => {
        end({ kind: 'transient', message, cause: new DOMException(message, name) }, running);
        ToolContext.abort(context, name);
      };

      const timedOut = `The tool did not answer within ${tool.timeoutMs} ms.`;
      const timer = setTimeout(giveUp, timeoutMs, 'TimeoutError', timedOut);
      const invoking = asTool(
        run.principal,
        tool,
        () => invoke?.(context) ?? invokeTool(run, cleared, context),
        () => parentCall(run, tool, call, () => context.signal),
      );
      const running = invoking.then((ending) => {
        if (ending.cause !== undefined) run.reportError(tool, ending.cause, isExplained(ending));
        end(ending);
        return ending;
      });
      if (!tool.writes) {
        forgetStop = run.stop.onStop(
          (reason) => reason !== 'shutdown' && giveUp('AbortError', 'The run was stopped.'),
        );
      }
    });

  return observe({ kind: 'execute_tool', subject: tool.name, run: run.state, describe }, work);
}

function describe({ ending, late }: Attempt) {
  return { outcome: late ? 'timeout' : ending.kind, failed: 'message' in ending };
}

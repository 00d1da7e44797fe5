import type { Approval } from '../contracts/approval.js';
import { reviveFailure, summarizeFailure, type FailureSummary } from '../contracts/failure.js';
import type { Effect } from '../shared/errors/toolgate-exception.js';
import type { EvidenceRecord } from '../contracts/evidence-record.js';
import type { RunJournal } from '../journal/run-journal.js';
import { shownInput } from '../policy/pinned-call.js';
import { settlesAt, type UnsettledCall } from '../state/call-state.js';
import { describeApproval, fromRun, isoTime } from '../state/describe.js';
import type { Entry } from '../state/entries.js';
import type { RunState } from '../state/run-state.js';
import type { TokenUsage } from '../contracts/model-provider.js';
import type { RunUsage } from '../contracts/usage.js';
import type { RunnerContext } from '../runner/runner-context.js';
import type { Runner } from '../runner/runner.js';
import { whatIsMissing, type HeldUp } from '../state/held-up.js';
import { isOver } from '../state/run-state.js';
import { resultOf } from '../runner/results.js';
import type { RunRecord, RunStatus } from '../contracts/store-records.js';
import { approvePermissionOf } from '../declare/tool.js';
import type { ErrorSummary } from '../shared/errors/describe-error.js';
import type { Json } from '../shared/types.js';

type Services = RunnerContext & { readonly runner: Runner };

/** Which run it is, and where it stands. Times are ISO strings. */
export interface RunHeader {
  readonly workflowRunId: string;
  readonly operationName: string;
  readonly status: RunStatus;
  readonly principalId?: string;
  readonly tenantId?: string;
  readonly createdAt: string;
  readonly updatedAt: string;
}

/** A write whose outcome has to be settled. */
export interface UnknownOutcome {
  readonly toolName: string;
  readonly toolCallId: string;
  readonly idempotencyKey: string;
  /** What the tool got. */
  readonly input: Json;
  readonly attempts: number;
  /** When its first attempt was let through. Absent if release 0.1 started it. */
  readonly startedAt?: string;
  /**
   * What the tool last threw, or its timeout; absent after a crash. It can hold anything, so show it
   * only to those who may settle the write.
   */
  readonly error?: ErrorSummary;
  /** What an operator needs in order to settle it. */
  readonly permission: string;
  /** When "it did not happen" starts to count. */
  readonly settlesAt: string;
}

/** Something that a person did to a run, other than deciding a call. */
export interface RunAction extends Omit<Entry<'acted'>, 'type' | 'at'> {
  readonly time: string;
}

/** Where a run stands, and what it has done. */
export interface Run extends RunHeader {
  /** Only the header, the effects and the evidence are left. */
  readonly pruned: boolean;
  /** Once completed: typed if this process has the operation, and the answer's text if not. */
  readonly result?: unknown;
  readonly failure?: FailureSummary;
  readonly steps: number;
  readonly usage: RunUsage;
  readonly effects: readonly Effect[];
  /** Every approval that it has asked for, in order. */
  readonly approvals: readonly Approval[];
  readonly unknownOutcome?: UnknownOutcome;
  /** Why this process could not continue the run. It waits for one that can. */
  readonly heldUp?: HeldUp;
  /** Who has cancelled, continued, settled or acknowledged it, and why. */
  readonly actions: readonly RunAction[];
}

/** One reply from a model, without its content. */
export interface ModelTurn {
  /** When the reply arrived. */
  readonly time: string;
  readonly durationMs: number;
  readonly providerName: string;
  readonly modelName: string;
  readonly usage: TokenUsage;
  readonly cost?: number;
}

/** A run with its model turns and its evidence. */
export interface RunTimeline extends Run {
  readonly turns: readonly ModelTurn[];
  readonly evidence: readonly EvidenceRecord[];
}

export function headerOf(record: Omit<RunRecord, 'mac'>): RunHeader {
  return {
    workflowRunId: record.id,
    operationName: record.operation,
    status: record.status,
    principalId: record.principalId ?? undefined,
    tenantId: record.tenantId ?? undefined,
    createdAt: isoTime(record.createdAt),
    updatedAt: isoTime(record.updatedAt),
  };
}

export async function describeRun(services: Services, journal: RunJournal): Promise<Run> {
  const { state, record, unreadable } = journal;
  const stored = state.phase.failure;
  const failure = stored && summarizeFailure(fromRun(reviveFailure(stored), state));
  const unsettled = state.awaitingOperator;
  const hasResult = state.status === 'completed' && !unreadable;
  return {
    ...headerOf(record),
    pruned: unreadable === 'pruned',
    result: hasResult
      ? await resultOf(services, services.runner.operationOf(journal), state).catch(
          () => state.phase.answer,
        )
      : undefined,
    failure,
    steps: state.steps,
    usage: state.usage,
    effects: state.effects,
    approvals: state.approvals.map((each) => describeApproval(each, state, record.operation)),
    heldUp: heldUpBy(services, journal),
    actions: (state.actions ?? []).map(({ type: _, at, ...action }) => ({
      ...action,
      time: isoTime(at),
    })),
    unknownOutcome: unsettled && describeUnknown(state, unsettled, services.settings.settleGraceMs),
  };
}

export function heldUpBy({ runner }: Services, journal: RunJournal): HeldUp | undefined {
  const { state, unreadable } = journal;
  if (unreadable === 'newer-format') return { reason: unreadable };
  if (unreadable || isOver(state.status)) return undefined;
  return whatIsMissing(state, runner.operationOf(journal));
}

export function describeUnknown(
  run: RunState,
  call: UnsettledCall,
  graceMs: number,
): UnknownOutcome {
  const { tool, pinned, attempt } = call.state.write.intent;
  return {
    toolName: tool.name,
    toolCallId: call.id,
    idempotencyKey: run.idempotencyKey(call),
    input: shownInput(pinned),
    attempts: attempt,
    startedAt: call.decided && isoTime(call.decided.at),
    error: call.state.write.doubts?.findLast(({ error }) => error)?.error,
    permission: approvePermissionOf(tool),
    settlesAt: isoTime(settlesAt(call, graceMs)),
  };
}

export function turnsOf({ state }: RunJournal): ModelTurn[] {
  return state.requests.map(({ at, durationMs, providerName, model, usage, cost }) => ({
    time: isoTime(at),
    durationMs,
    providerName,
    modelName: model,
    usage,
    cost,
  }));
}

import type { ChatObserver } from '../contracts/conversation.js';
import type { CompiledOperation } from '../declare/operation.js';
import type { OperationEvent } from '../declare/stream.js';
import type { RunJournal } from '../journal/run-journal.js';
import type { Json } from '../shared/types.js';
import { isUnsettled, outcomeOf, writeOf, type Call } from '../state/call-state.js';
import { describeCall, describeExchange } from '../state/exchange.js';
import { isOver, type RunState } from '../state/run-state.js';

/** A call that the client has heard of, and that no `tool-finished` has settled yet. */
interface Announced {
  readonly toolName: string;
  readonly started: boolean;
}

/** Tells a caller who streams what their run is doing. */
export class StreamEvents {
  /** By the call's position in the run. */
  private readonly open = new Map<number, Announced>();
  private readonly settled = new Set<number>();
  /** The operation has `streamToolData`. */
  private showsData = false;

  constructor(
    private readonly emit: (event: OperationEvent<unknown>) => void,
    private readonly observer?: ChatObserver,
  ) {}

  joined(runId: string): void {
    this.observer?.joined(runId);
  }

  committed(run: RunState): void {
    this.observer?.committed(describeExchange(run));
  }

  retrying(): void {
    this.observer?.retrying();
  }

  text(text: string): void {
    this.emit({ type: 'text', data: { text } });
  }

  step(step: number): void {
    this.emit({ type: 'step', data: { step } });
  }

  toolStarted(call: Call, toolName: string, input: Json): void {
    const { id: toolCallId, index } = call;
    this.open.set(index, { toolName, started: true });
    const shown = this.showsData && { input: structuredClone(input) };
    this.emit({ type: 'tool-started', data: { toolName, toolCallId, ...shown } });
    this.observer?.started({ ...describeCall(call), toolName, state: 'running', ...shown });
  }

  /** Joins a run, and takes over the calls that an earlier stream announced as waiting or pending. */
  follow({ calls }: RunState, operation: CompiledOperation | undefined): void {
    this.showsData = operation?.options.streamToolData ?? false;
    const announced = calls.flatMap((call) => {
      const decided = call.approvals.find(({ status }) => status !== 'pending');
      const tool = (call.wasPending ? writeOf(call)?.intent : decided?.request)?.tool;
      return tool ? { ...call, toolName: tool.name } : [];
    });
    for (const { index, step, toolName } of announced) {
      if (step === announced.at(-1)?.step && !this.open.has(index) && !this.settled.has(index))
        this.open.set(index, { toolName, started: false });
    }
  }

  /** Settles the calls that have been answered since. */
  settleAnswered(journal: RunJournal): void {
    for (const [index, announced] of this.open) {
      const call = journal.state.call(index);
      if (call.state.is !== 'answered') continue;
      const event = this.settle(call, announced, this.showsData);
      // A result leaves only once the decision that let it go is stored.
      if (this.showsData) journal.afterCommit(() => this.emitOnce(index, event));
      else this.emitOnce(index, event);
    }
  }

  /** Before the last event: settles every call but those that may still run. */
  settleRest(run: RunState, isStored: boolean): void {
    for (const [index, announced] of this.open) {
      const call = run.calls[index];
      if (call?.state.is === 'pending') continue;
      const hasRun = call && (announced.started || writeOf(call) !== undefined);
      if (call && (hasRun || call.state.is === 'answered' || isOver(run.status)))
        this.emitOnce(index, this.settle(call, announced, this.showsData && isStored));
    }
  }

  private emitOnce(index: number, event: OperationEvent<unknown>): void {
    if (!this.open.delete(index)) return;
    this.settled.add(index);
    this.emit(event);
  }

  private settle(call: Call, { toolName }: Announced, showsResult: boolean) {
    const outcome = outcomeOf(call);
    const answer = call.state.is === 'answered' ? call.state.answer : undefined;
    const data = {
      toolName,
      toolCallId: call.id,
      isError: answer?.isError ?? !outcome?.ok,
      ...(!outcome && ({ outcome: isUnsettled(call) ? 'unknown' : 'not-run' } as const)),
      ...(showsResult && answer && { result: answer.content }),
    };
    return { type: 'tool-finished', data } as const;
  }
}

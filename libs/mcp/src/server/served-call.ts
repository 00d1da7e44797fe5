import { randomUUID } from 'node:crypto';
import {
  canonical,
  loggable,
  Runs,
  RunStateException,
  ToolgateException,
  type ExposedTools,
  type ModelToolCall,
  type Principal,
  type Runtime,
} from '#core';
import { failureAnswer, resultAnswer, type Answer } from './answers.js';
import { CallSeries } from './call-series.js';

/** One `tools/call` request, for a tool that its caller may see. */
export interface CallRequest {
  readonly principal: Principal;
  /** Holds that tool alone. */
  readonly exposed: ExposedTools;
  readonly input: unknown;
  /** Aborts when the client goes away. */
  readonly signal: AbortSignal;
  /** Aborts when the client may have stopped listening. That is too unsure to stop anything. */
  readonly cancelled: AbortSignal;
}

/** Takes one request to its answer: by starting a run, or by rejoining the one that it repeats. */
export class ServedCall {
  private readonly call: ModelToolCall;
  private readonly writes: boolean;
  private readonly runs: Runs;

  constructor(
    private readonly runtime: Runtime,
    private readonly request: CallRequest,
    private readonly repeatWindowMs: number,
  ) {
    const { name, writes } = request.exposed.tools[0]!;
    this.call = { id: randomUUID(), name, arguments: canonical(request.input ?? {}) };
    this.writes = writes;
    this.runs = new Runs(runtime);
  }

  /** The client has named the call, and so says itself what is a repeat. */
  async withKey(key: string | undefined): Promise<Answer> {
    const { result, status } = await this.execute(key && `client ${key}`);
    return resultAnswer(result, status);
  }

  async withoutKey(): Promise<Answer> {
    const series = new CallSeries(await this.runtime.start(), this.request.principal, this.call);
    for (await series.join(); ; series.skip()) {
      try {
        return await this.takeTurn(series);
      } catch (error) {
        if (error instanceof RunStateException && error.reason === 'pruned') continue;
        if (!(error instanceof ToolgateException) || !error.workflowRunId) throw error;
        return failureAnswer(error, await this.afterFailure(series, error.workflowRunId));
      }
    }
  }

  private async takeTurn(series: CallSeries): Promise<Answer> {
    const { result, status } = await this.execute(series.idempotencyKey);
    const { workflowRunId, repeated } = status;
    // A read that needed nobody's approval is not worth a result that may be old.
    const readsAgain =
      repeated && !this.writes && (await this.runs.get(workflowRunId)).approvals.length === 0;
    const newCallFrom = await this.handOver(series, workflowRunId, repeated && !readsAgain);
    return readsAgain ? this.withKey(undefined) : resultAnswer(result, { ...status, newCallFrom });
  }

  private async execute(idempotencyKey: string | undefined) {
    // A write goes on without its client, whose retry then finds the result.
    const signal = this.writes ? undefined : this.request.signal;
    const { workflowRunId, results } = await this.request.exposed.execute([this.call], {
      idempotencyKey,
      signal,
    });
    const result = results[0]!;
    return { result, status: { workflowRunId, repeated: result.callId !== this.call.id } };
  }

  /** Ends the turn if its run is over, or has stopped with nothing worth keeping. */
  private async afterFailure(series: CallSeries, runId: string): Promise<string | undefined> {
    try {
      const { status, approvals, effects } = await this.runs.get(runId);
      const matters = approvals.length > 0 || effects.length > 0;
      if (status === 'interrupted' && !matters) await this.runs.cancel(runId);
      else if (status !== 'failed' && status !== 'cancelled') return undefined;
      return await this.handOver(series, runId, matters);
    } catch (error) {
      return this.leaveOpen(runId, error);
    }
  }

  /** With `lingers`, the client has been repeating the call and may not have stopped yet. */
  private async handOver(series: CallSeries, runId: string, lingers: boolean) {
    const { signal, cancelled } = this.request;
    if ((signal.aborted || cancelled.aborted) && (this.writes || lingers)) return undefined;
    try {
      const until = await series.handOver(runId, lingers ? this.repeatWindowMs : 0);
      return lingers ? new Date(Math.max(until, Date.now())).toISOString() : undefined;
    } catch (error) {
      return this.leaveOpen(runId, error);
    }
  }

  private leaveOpen(runId: string, error: unknown): undefined {
    this.runtime.logger.warn(`An identical MCP call will rejoin run ${runId}: ${loggable(error)}`);
    return undefined;
  }
}

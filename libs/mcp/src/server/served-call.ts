import { randomUUID } from 'node:crypto';
import {
  canonical,
  loggable,
  PolledCalls,
  ToolgateException,
  type ExposedTools,
  type Runtime,
  type Tool,
} from '#core';
import { failureAnswer, resultAnswer, type Answer } from './answers.js';

/** One `tools/call` request, for a tool that its caller may see. */
export interface CallRequest {
  readonly tool: Tool;
  readonly exposed: ExposedTools;
  readonly input: unknown;
  /** The client's own name for the call. */
  readonly key: string | undefined;
  /** Aborts when the client goes away. */
  readonly signal: AbortSignal;
}

/**
 * Takes one request to its answer. MCP gives a call no identity that outlives its request, so a
 * client that retries or polls just repeats it, and gets the outcome of the first.
 */
export async function serveCall(runtime: Runtime, request: CallRequest): Promise<Answer> {
  const { tool, exposed, key } = request;
  const call = { id: randomUUID(), name: tool.name, arguments: canonical(request.input ?? {}) };
  // A write goes on without its client, whose retry then finds the result.
  const signal = tool.writes ? undefined : request.signal;
  const polled = new PolledCalls(runtime);
  const collect = async (runId: string) => {
    if (request.signal.aborted) return undefined;
    const until = await polled.collect(runId).catch((error: unknown) => {
      runtime.logger.warn(`An identical MCP call will rejoin run ${runId}: ${loggable(error)}`);
    });
    return until ? new Date(until).toISOString() : undefined;
  };

  try {
    const own = await exposed.execute([call], { idempotencyKey: key && `client ${key}`, signal });
    const [result] = own.results;
    if (!result) throw new Error('The run has no result for its call.');
    const { repeatOf } = result;
    if (!repeatOf) {
      const repeated = result.callId !== call.id;
      if (repeated) await collect(own.workflowRunId);
      return resultAnswer(result, { workflowRunId: own.workflowRunId, repeated });
    }
    const { workflowRunId, idempotencyKey } = repeatOf;
    const first = await polled.rejoin(idempotencyKey, signal);
    const newCallFrom = first && (await collect(workflowRunId));
    return resultAnswer(first ?? result, { workflowRunId, repeated: true, newCallFrom });
  } catch (error) {
    if (!(error instanceof ToolgateException) || !error.workflowRunId) throw error;
    return failureAnswer(error, await collect(error.workflowRunId));
  }
}

import { summarizeFailure } from '../contracts/failure.js';
import type { CallerScope } from '../contracts/scope.js';
import { Backlog } from '../declare/backlog.js';
import {
  ApprovalSuspendedException,
  RunPausedException,
  RunPendingException,
} from '../shared/errors/run-exceptions.js';
import { ToolgateException } from '../shared/errors/toolgate-exception.js';
import { UsageException } from '../shared/errors/usage-exception.js';
import { OperationStream, type OperationEvent, type RunSummary } from '../declare/stream.js';
import { chatOf } from './caller.js';
import type { Completed } from '../runner/runner.js';
import { StreamEvents } from '../runner/stream-events.js';
import { loggable, type ToolgateLogger } from '../shared/logger.js';

/** Well under the 30 to 60 seconds after which proxies close a quiet connection. */
const HEARTBEAT_MS = 15_000;
/** How soon a client that had stopped reading is looked at again. */
const CATCH_UP_MS = 100;

export function summaryOf({ state }: Completed): RunSummary {
  return { workflowRunId: state.id, steps: state.steps, usage: state.usage };
}

/** Streams a run. However it ends is an event, so that nothing unmasked reaches an SSE client. */
export function streamRun<T>(
  logger: ToolgateLogger,
  scope: CallerScope,
  run: (events: StreamEvents, unsubscribed: AbortSignal) => Promise<Completed>,
): OperationStream<T> {
  let started = false;
  return new OperationStream<T>((subscriber) => {
    if (started) {
      throw new UsageException(
        'A stream can be subscribed to only once. Use share() for more listeners.',
      );
    }
    started = true;
    const controller = new AbortController();
    const heartbeat = setTimeout(() => emit({ type: 'heartbeat', data: {} }), HEARTBEAT_MS).unref();
    const backlog = new Backlog<OperationEvent<unknown>>();
    let catchUp: NodeJS.Timeout | undefined;
    let ended = false;
    const flush = () => {
      if (!ended && scope.isBackedUp?.())
        catchUp = catchUp?.refresh() ?? setTimeout(flush, CATCH_UP_MS).unref();
      else for (const event of backlog.take()) subscriber.next(event as OperationEvent<T>);
    };
    const emit = (event: OperationEvent<unknown>) => {
      if (subscriber.closed) return;
      heartbeat.refresh();
      backlog.add(event);
      flush();
    };
    const end = (event: OperationEvent<unknown>) => {
      ended = true;
      emit(event);
      subscriber.complete();
    };
    run(new StreamEvents(emit, chatOf(scope)?.observer), controller.signal).then(
      (completed) =>
        end({ type: 'result', data: { ...summaryOf(completed), result: completed.result } }),
      (error: unknown) => {
        const event = lastEventFor(error);
        // No exception reaches the application, so nothing else would log it.
        if (event.type === 'failed' && !subscriber.closed)
          logger.warn(`A stream failed with ${loggable(error)}`);
        end(event);
      },
    );
    return () => {
      clearTimeout(heartbeat);
      clearTimeout(catchUp);
      if (!ended) controller.abort();
    };
  });
}

function lastEventFor(error: unknown): OperationEvent<unknown> {
  if (error instanceof ApprovalSuspendedException) {
    const { workflowRunId, challenge, approvals } = error;
    return { type: 'approval-required', data: { workflowRunId, challenge, approvals } };
  }
  if (error instanceof RunPendingException || error instanceof RunPausedException) {
    const type = error instanceof RunPausedException ? 'paused' : 'pending';
    const { workflowRunId, challenge, toolName, toolCallId } = error;
    return { type, data: { workflowRunId, challenge, toolName, toolCallId } };
  }
  const challenge = error instanceof ToolgateException && error.challenge;
  const data = { ...summarizeFailure(error), ...(challenge && { challenge }) };
  const event = { type: 'failed' as const, data, error };
  return Object.defineProperty(event, 'error', { enumerable: false });
}

import { Observable } from 'rxjs';
import type { FailureSummary } from '../contracts/failure.js';
import type { PendingApproval } from '../shared/errors/run-exceptions.js';
import type { RunUsage } from '../contracts/usage.js';
import type { Json } from '../shared/types.js';
import { Backlog } from './backlog.js';

/** A `for await` that is further behind than this many events gets longer pieces of text. */
const EXACT_BACKLOG = 1000;

/** What `onFinish` is told. */
export interface RunSummary {
  readonly workflowRunId: string;
  /** The number of model replies. */
  readonly steps: number;
  readonly usage: RunUsage;
}

interface ToolEventData {
  readonly toolName: string;
  readonly toolCallId: string;
}

/**
 * What a stream emits. It ends with exactly one `result`, `approval-required`, `pending`, `paused`
 * or `failed`.
 */
export type OperationEvent<T = string> =
  | { type: 'text'; data: { readonly text: string } }
  /** The model is asked again, so the text that follows is a new reply. The first is step 1. */
  | { type: 'step'; data: { readonly step: number } }
  /** Nothing has happened for 15 seconds. It keeps proxies from closing the connection. */
  | { type: 'heartbeat'; data: Record<string, never> }
  | {
      type: 'tool-started';
      data: ToolEventData & { /** With `streamToolData`. */ readonly input?: Json };
    }
  | {
      type: 'tool-finished';
      data: ToolEventData & {
        readonly isError: boolean;
        /** Present if the call has no result: it did not run to its end, or nobody knows. */
        readonly outcome?: 'not-run' | 'unknown';
        /** With `streamToolData`: what the model is told. */
        readonly result?: string;
      };
    }
  | {
      type: 'approval-required';
      data: {
        readonly workflowRunId: string;
        readonly challenge: string;
        readonly approvals: readonly PendingApproval[];
      };
    }
  /** A write has started, and its result comes later. */
  | {
      type: 'pending';
      data: ToolEventData & { readonly workflowRunId: string; readonly challenge: string };
    }
  /** The next write is paused. The run goes on by itself when that is lifted. */
  | {
      type: 'paused';
      data: ToolEventData & { readonly workflowRunId: string; readonly challenge: string };
    }
  | { type: 'result'; data: RunSummary & { readonly result: T } }
  | {
      type: 'failed';
      /** `challenge` is there if the run goes on, and lets its bearer fetch the result. */
      data: FailureSummary & { readonly challenge?: string };
      /** The exception. Not enumerable, so it is never serialised to a client. */
      readonly error: unknown;
    };

/**
 * The events of one run, which starts at the first subscription. Unsubscribing aborts it.
 * A second subscription is an error, since it would be a second run.
 */
export class OperationStream<T = string>
  extends Observable<OperationEvent<T>>
  implements AsyncIterable<OperationEvent<T>>
{
  async *[Symbol.asyncIterator](): AsyncIterator<OperationEvent<T>> {
    const backlog = new Backlog<OperationEvent<T>>(EXACT_BACKLOG);
    let end: { error?: unknown } | undefined;
    let wake: (() => void) | undefined;
    const subscription = this.subscribe({
      next: (event) => (backlog.add(event), wake?.()),
      error: (error: unknown) => ((end = { error }), wake?.()),
      complete: () => ((end = {}), wake?.()),
    });
    try {
      while (!backlog.isEmpty || !end) {
        if (backlog.isEmpty) await new Promise<void>((resolve) => (wake = resolve));
        for (const event of backlog.take()) yield event;
      }
      if ('error' in end) throw end.error;
    } finally {
      subscription.unsubscribe();
    }
  }
}

import type { Approval } from './approval.js';
import type { FailureSummary } from './failure.js';
import type { Effect } from '../shared/errors/toolgate-exception.js';
import type { RunUsage } from './usage.js';

/** What each kind of event adds. */
export type LifecycleDetail =
  | { readonly type: 'approval.requested'; readonly approval: Approval }
  /** It has waited for one of its tool's `remindAfterMs`. */
  | { readonly type: 'approval.reminded'; readonly approval: Approval }
  /** More people may now decide it. */
  | { readonly type: 'approval.escalated'; readonly approval: Approval }
  /** It is no longer pending. */
  | { readonly type: 'approval.decided'; readonly approval: Approval }
  | {
      readonly type: 'run.completed';
      readonly usage: RunUsage;
      readonly effects: readonly Effect[];
    }
  /** The run ended, or will go on only if it is resumed. */
  | {
      readonly type: 'run.failed';
      readonly status: 'failed' | 'cancelled' | 'interrupted';
      readonly failure: FailureSummary;
      readonly effects: readonly Effect[];
    }
  | { readonly type: 'outcome.unknown'; readonly effect: Effect }
  /** A write that was still open when its run was cancelled has its outcome. */
  | {
      readonly type: 'outcome.known';
      readonly toolName: string;
      readonly idempotencyKey: string;
      readonly happened: boolean;
    }
  /** A result came late, and contradicts how the write had been settled. */
  | {
      readonly type: 'outcome.conflict';
      readonly idempotencyKey: string;
      readonly happened: boolean;
    }
  /** The real error of a tool, a guard, a pipe or a hook, which the model never sees. */
  | { readonly type: 'tool.error'; readonly toolName: string; readonly error: unknown };

/** The kinds of event. */
export type LifecycleEventType = LifecycleDetail['type'];

const TYPES: Record<LifecycleEventType, true> = {
  'approval.requested': true,
  'approval.reminded': true,
  'approval.escalated': true,
  'approval.decided': true,
  'run.completed': true,
  'run.failed': true,
  'outcome.unknown': true,
  'outcome.known': true,
  'outcome.conflict': true,
  'tool.error': true,
};
export const LIFECYCLE_EVENT_TYPES = Object.keys(TYPES) as readonly LifecycleEventType[];

/** Something that an application may want to tell people about, of the given types. */
export type LifecycleEvent<Type extends LifecycleEventType = LifecycleEventType> = Extract<
  LifecycleDetail,
  { readonly type: Type }
> & {
  /** The same each time that the event is delivered, and for each listener. */
  readonly eventId: string;
  /** An ISO time. */
  readonly occurredAt: string;
  readonly workflowRunId: string;
  readonly operationName: string;
  readonly principalId: string | undefined;
  readonly tenantId: string | undefined;
};

/** An event that has not reached one of its listeners. It holds none of the event's content. */
export interface Delivery {
  readonly deliveryId: string;
  readonly eventId: string;
  readonly type: LifecycleEventType;
  /** The listener's name. */
  readonly listener: string;
  readonly workflowRunId: string;
  readonly tenantId?: string;
  /** `failed`: its attempts are used up. `unheard`: no process has had its listener for ten minutes. */
  readonly status: 'failed' | 'unheard';
  readonly attempts: number;
  /** How the last attempt failed: an error's name, `timeout`, or `lost` if its process died. */
  readonly error?: string;
  /** An ISO time. */
  readonly occurredAt: string;
}

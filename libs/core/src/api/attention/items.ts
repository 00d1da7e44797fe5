import type { FailureSummary } from '../../contracts/failure.js';
import type { Effect } from '../../shared/errors/toolgate-exception.js';
import type { HeldUp } from '../../state/held-up.js';
import type { Delivery } from '../../contracts/lifecycle-event.js';
import type { RunHeader, UnknownOutcome } from '../run-views.js';

/** The kinds of what needs a person, in the order listed: where money may be wrong comes first. */
export const ATTENTION_KINDS = [
  'conflict',
  'unknown-outcome',
  'stopped',
  'held-up',
  'undelivered',
] as const;

export type AttentionKind = (typeof ATTENTION_KINDS)[number];

/** A write whose tool reported the opposite of what had been settled. */
export interface Conflict {
  /** Absent if the run's evidence does not name it. */
  readonly toolName?: string;
  readonly idempotencyKey: string;
  /** What the late report said. */
  readonly happened: boolean;
  /** The operator who had said otherwise. Absent if `reconcile` or another report had. */
  readonly settledBy?: string;
  /** An ISO time. */
  readonly reportedAt: string;
}

/** What each kind of item adds. */
export type AttentionDetail =
  | { readonly kind: 'conflict'; readonly conflicts: readonly Conflict[] }
  | { readonly kind: 'unknown-outcome'; readonly outcome: UnknownOutcome }
  /** The run has written, or owes an approved call, and will not reach its answer by itself. */
  | {
      readonly kind: 'stopped';
      readonly effects: readonly Effect[];
      readonly failure?: FailureSummary;
      /** The failure in plain words. */
      readonly failureMessage?: string;
      /** It is `interrupted`, and its transcript is still there. */
      readonly canContinue: boolean;
      /** The tool of an approved call that is still to be made, if the run is continued. */
      readonly owedTool?: string;
    }
  /** The run has been due for longer than a lease, and no process has taken it. */
  | {
      readonly kind: 'held-up';
      /** What this process lacks. `not-taken`: nothing. `unreadable`: the run does not open. */
      readonly reason: HeldUp['reason'] | 'not-taken' | 'unreadable';
      readonly toolName?: string;
    }
  /** An event has not reached a listener. `deliveries` retries or discards it. */
  | { readonly kind: 'undelivered'; readonly delivery: Delivery };

/** One thing that waits for an operator. */
export type AttentionItem = AttentionDetail & {
  /** Unique in the list. As a `cursor`, it gives the items that come after this one. */
  readonly id: string;
  /** An ISO time. */
  readonly since: string;
  readonly run: RunHeader;
};

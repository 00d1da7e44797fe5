import type { EvidenceFact } from '../../contracts/evidence-record.js';
import type { EnforcementPoint } from '../../contracts/policy-context.js';

/** What became of a call, or would. */
export interface ReplayedDecision {
  /**
   * `HIDDEN`: the model is not shown the tool. `NOT_REACHED`: something else is denied, which stops
   * the run or skips this write.
   */
  readonly decision: NonNullable<EvidenceFact['decision']> | 'HIDDEN' | 'NOT_REACHED';
  readonly reasonCode?: string;
  /** For `REQUIRE_APPROVAL`. */
  readonly requirement?: EvidenceFact['requirement'];
}

/** A call that the candidate decides otherwise. It holds none of the call's content. */
export interface ReplayChange {
  readonly workflowRunId: string;
  readonly tenantId?: string;
  /** The call's position in its run, from 0. */
  readonly call: number;
  readonly toolName: string;
  /** An ISO time. */
  readonly time: string;
  /** The call's own gate, or that of its result. */
  readonly enforcementPoint: EnforcementPoint;
  readonly before: ReplayedDecision;
  readonly after: ReplayedDecision;
}

/** Why a replay cannot say what the candidate makes of a call. */
export type UndecidableReason =
  | 'content-gone'
  | 'newer-format'
  | 'unknown-operation'
  | 'facts-not-stored'
  | 'input-not-rebuilt'
  | 'history-gone'
  | 'limit-use-unknown';

/** How far a replay has got. */
export interface ReplayProgress {
  readonly runs: number;
  readonly calls: number;
  readonly changedCalls: number;
  readonly undecidable: number;
  /** From 0 to 1, by the time of the runs. */
  readonly fraction: number;
}

/** A replay's counts for one tool. */
export interface ReplayedTool {
  readonly toolName: string;
  readonly calls: number;
  readonly changed: number;
  readonly undecidable: number;
  /** Runs that were shown the tool, and would not be. */
  readonly hiddenInRuns: number;
  /** Runs that were not shown the tool, and would be. */
  readonly shownInRuns: number;
}

/** Runs that one kind of denial stops. */
export interface StoppedRuns {
  readonly enforcementPoint: EnforcementPoint;
  readonly reasonCode: string;
  readonly toolName?: string;
  readonly runs: number;
  /** The first of them. */
  readonly workflowRunId: string;
}

/** What `toolgate.replay` found. */
export interface ReplayReport extends Omit<ReplayProgress, 'fraction'> {
  /** No call, tool or run would fare otherwise, as far as that can be decided. */
  readonly unchanged: boolean;
  /** The first `maxListed` of the `changedCalls`, oldest first. */
  readonly changed: readonly ReplayChange[];
  readonly undecidableBy: Readonly<Partial<Record<UndecidableReason, number>>>;
  /** By name. */
  readonly tools: readonly ReplayedTool[];
  /** Runs that went on, and that the candidate would stop. */
  readonly stopped: readonly StoppedRuns[];
  /** Runs that were stopped at a resume, a model request or their answer, and would not be. */
  readonly freed: readonly StoppedRuns[];
  /** Runs that failed their integrity check. They are logged, and their calls are not counted. */
  readonly damagedRuns: number;
}

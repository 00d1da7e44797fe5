import { ToolgateException, type EarlierWrite } from './toolgate-exception.js';

/** Who decides: someone other than the requester approves, and only the requester confirms. */
export type ApprovalKind = 'approval' | 'confirmation';

/** A call that waits for a person. */
export interface PendingApproval {
  readonly approvalId: string;
  readonly kind: ApprovalKind;
  readonly toolName: string;
  readonly toolCallId: string;
  /** Present if the call repeats an earlier write. */
  readonly repeatOf?: EarlierWrite;
  /** An ISO time. Absent if the approval waits until it is decided. */
  readonly expiresAt?: string;
}

/** The run is stored, and waits for an approval or a confirmation. Nothing in the waiting batch has run since. */
export class ApprovalSuspendedException extends ToolgateException {
  static override readonly kind = 'ApprovalSuspendedException';

  declare workflowRunId: string;
  /** The first of `approvals`. */
  readonly approvalId: string;
  readonly toolName: string;
  readonly toolCallId: string;
  declare readonly challenge: string;

  constructor(
    /** Every call of the batch that is still undecided. */
    readonly approvals: readonly PendingApproval[],
    /** Grows by one each time the run suspends. */
    readonly continuationVersion: number,
    challenge: string,
  ) {
    const waits = approvals.map(({ kind, toolName }) => `${kind} of ${toolName}`);
    super(`The run waits for ${waits.join(', ')}.`);
    ({
      approvalId: this.approvalId,
      toolName: this.toolName,
      toolCallId: this.toolCallId,
    } = approvals[0]!);
    Object.defineProperty(this, 'challenge', { value: challenge });
  }
}

/** A write may or may not have happened. The run waits until that is settled. */
export class ToolOutcomeUnknownException extends ToolgateException {
  static override readonly kind = 'ToolOutcomeUnknownException';

  declare workflowRunId: string;

  constructor(
    readonly toolName: string,
    readonly toolCallId: string,
    /** Names the write to `runs.settle`, and to the downstream system. */
    readonly idempotencyKey: string,
    options?: ErrorOptions,
  ) {
    super(
      `It is not known whether ${toolName} took effect, so it will not be repeated. ` +
        "Settle it with runs.settle() or the tool's reconcile().",
      options,
    );
  }
}

/** A write has started, and its result comes later. The run goes on by itself once it has. */
export class RunPendingException extends ToolgateException {
  static override readonly kind = 'RunPendingException';

  declare workflowRunId: string;
  declare readonly challenge: string;

  constructor(
    readonly toolName: string,
    readonly toolCallId: string,
    /** An ISO time, after which the write's outcome is unknown. */
    readonly expiresAt: string,
  ) {
    super(`The run waits for the result of ${toolName}.`);
  }
}

/** The run's next write is paused. The run is stored, and goes on by itself when that is lifted. */
export class RunPausedException extends ToolgateException {
  static override readonly kind = 'RunPausedException';

  declare workflowRunId: string;
  declare readonly challenge: string;

  constructor(
    readonly toolName: string,
    readonly toolCallId: string,
  ) {
    super(`The run waits until ${toolName} is no longer paused.`);
  }
}

/** The bounds that end a run when they are hit. */
export type RunBound = 'maxSteps' | 'maxCallsPerStep' | 'tokenBudget' | 'maxInputBytes';

/** A run hit one of its bounds. */
export class LimitExceededException extends ToolgateException {
  static override readonly kind = 'LimitExceededException';

  constructor(
    readonly limit: RunBound,
    readonly value: number,
  ) {
    super(`The run went past ${limit} (${value}).`);
  }
}

export const INTERRUPTIONS = {
  aborted: 'The caller abandoned the run.',
  shutdown: 'The run was stopped because the application is shutting down.',
  timeout: "The run took longer than the operation's timeoutMs.",
  orphaned: 'Its process stopped before it had written, so it goes on only if it is resumed.',
  'recovery-busy': 'Too many recovered runs are waiting for a model, so this one is put off.',
  'recovery-exhausted': 'Recovery has given up on the run. It can still be resumed.',
  database: "The application's database did not let a transactional tool through; see the cause.",
  error: 'The run was stopped by an unexpected error; see its cause.',
} as const;

/** Why a run was stopped from outside. */
export type Interruption = keyof typeof INTERRUPTIONS;

/** The run was stopped between steps. It loses nothing, and can be resumed. */
export class RunInterruptedException extends ToolgateException {
  static override readonly kind = 'RunInterruptedException';

  constructor(
    readonly reason: Interruption,
    options?: ErrorOptions,
    /** A sentence about the cause that is safe to log. */
    detail?: string,
  ) {
    super(detail ? `${INTERRUPTIONS[reason]} ${detail}` : INTERRUPTIONS[reason], options);
  }
}

export const RUN_REFUSALS = {
  'not-found': 'There is no such run.',
  cancelled: 'The run was cancelled.',
  pruned: "The run's transcript has been pruned or erased.",
  'newer-format':
    'A later release of Toolgate has written to the run, so this one leaves it alone.',
  'not-parked': 'The run is over, so it cannot be cancelled.',
  'not-stopped':
    'Only a run that is interrupted, ready or of unknown outcome can be continued. This one is running, waits for something else, or is over.',
  'not-flagged': 'The run has nothing of that kind to acknowledge.',
  'unknown-operation': 'This process does not have the operation or the tools that the run uses.',
  'idempotency-conflict': 'This idempotency key was already used for another request.',
  'conversation-busy': "The conversation's last message is still being answered.",
  'no-such-write': 'No write that can be completed has that idempotency key.',
  'no-such-delivery': 'There is no such delivery. It may have arrived, or been discarded.',
  'not-in-doubt': 'The run has no unsettled write with that idempotency key.',
  'own-request': 'A requester cannot settle their own write.',
  'missing-permission': "Settling a write takes the tool's approve permission.",
  'may-not-disclose': "Disclosing a call's input takes the permission toolgate.evidence.disclose.",
  'not-disclosable':
    "The run has no such call whose input can be proved. That takes audit: 'FULL', and a call that release 0.2 or later recorded.",
  'other-input': "That is not an input that the call's records stand for.",
  'too-early':
    'The write may still be on its way, so it is too early to say that it did not happen.',
} as const;

/** Why something cannot be done with a run. */
export type RunRefusal = keyof typeof RUN_REFUSALS;

/** What was asked of a run is not possible in its state, or for this person. */
export class RunStateException extends ToolgateException {
  static override readonly kind = 'RunStateException';

  constructor(
    readonly reason: RunRefusal,
    workflowRunId?: string,
  ) {
    super(RUN_REFUSALS[reason]);
    this.workflowRunId = workflowRunId;
  }
}

const APPROVAL_REFUSALS = {
  'not-found': 'There is no such approval.',
  'own-request': 'A requester cannot decide their own request.',
  'missing-permission': 'The approver lacks a permission that this approval needs.',
  'needs-approval': 'The call waits for an approval, which its requester cannot give.',
  'not-requester': 'Only the requester can confirm or withdraw a call.',
  'already-decided': 'The approval is no longer pending; the first decision stands.',
  expired: 'The approval has expired.',
} as const;

/** Why a decision was not taken. An approval of another tenant is `not-found`. */
export type ApprovalRefusal = keyof typeof APPROVAL_REFUSALS;

/** An approval, a rejection, a confirmation or a withdrawal was not accepted. */
export class ApprovalException extends ToolgateException {
  static override readonly kind = 'ApprovalException';

  constructor(readonly reason: ApprovalRefusal) {
    super(APPROVAL_REFUSALS[reason]);
  }
}

const PAUSE_REFUSALS = {
  'other-tenant': "A tenant's operator can pause and unpause only that tenant's writes.",
  'set-from-outside':
    'An operator from outside the tenant set this pause, so only one can lift it.',
  'wider-pause': 'A wider pause covers these writes. Lift that one.',
  'unknown-tool': 'No tool that writes has that name, or has ever had it.',
} as const;

/** Why nothing was paused or unpaused. */
export type PauseRefusal = keyof typeof PAUSE_REFUSALS;

/** A pause was not set, or not lifted. */
export class PauseException extends ToolgateException {
  static override readonly kind = 'PauseException';

  constructor(readonly reason: PauseRefusal) {
    super(PAUSE_REFUSALS[reason]);
  }
}

/** A server that supplies tools could not be used. */
export class ToolSourceException extends ToolgateException {
  static override readonly kind = 'ToolSourceException';

  constructor(
    /** The server's name in the options. */
    readonly server: string,
    problem: string,
    options?: ErrorOptions,
  ) {
    super(`MCP server "${server}" ${problem}`, options);
  }
}

import {
  ApprovalException,
  ApprovalSuspendedException,
  InvalidRequestException,
  LimitExceededException,
  PauseException,
  PolicyViolationException,
  ProviderException,
  RunInterruptedException,
  RunPausedException,
  RunPendingException,
  RunStateException,
  StoreException,
  ToolOutcomeUnknownException,
  ToolSourceException,
  type ApprovalRefusal,
  type Interruption,
  type PauseRefusal,
  type RunRefusal,
  type ToolgateException,
} from '#core';

const INTERRUPTIONS: Record<Interruption, number> = {
  // The usual code for a request that its client closed. It keeps these out of 5xx alerts.
  aborted: 499,
  shutdown: 503,
  timeout: 504,
  'recovery-exhausted': 503,
  orphaned: 503,
  'recovery-busy': 503,
  database: 503,
  error: 500,
};

/** Any other refusal is a conflict with the state of the run or the approval. */
const REFUSALS: Partial<Record<RunRefusal | ApprovalRefusal | PauseRefusal, number>> = {
  'not-found': 404,
  'no-such-write': 404,
  'no-such-delivery': 404,
  'own-request': 403,
  'missing-permission': 403,
  'not-requester': 403,
  'may-not-disclose': 403,
  'needs-approval': 403,
  'other-tenant': 403,
  'set-from-outside': 403,
  'unknown-tool': 404,
  cancelled: 410,
  pruned: 410,
  expired: 410,
  'unknown-operation': 503,
  'newer-format': 503,
};

/** The HTTP status that answers an exception. */
export function httpStatusOf(error: ToolgateException): number {
  if (
    error instanceof ApprovalSuspendedException ||
    error instanceof RunPendingException ||
    error instanceof RunPausedException
  )
    return 202;
  if (error instanceof RunStateException && error.reason === 'pruned') return 410;
  // Clients and proxies send a request again after a 5xx, while its run has written or still may.
  if (error.effects.length > 0 || error.challenge || error instanceof ToolOutcomeUnknownException)
    return 409;
  if (error instanceof InvalidRequestException) return 400;
  if (error instanceof PolicyViolationException) return 403;
  if (error instanceof ProviderException) return error.failure === 'timeout' ? 504 : 502;
  if (error instanceof ToolSourceException) return 502;
  if (error instanceof LimitExceededException) return error.limit === 'maxInputBytes' ? 413 : 422;
  if (error instanceof RunInterruptedException) return INTERRUPTIONS[error.reason];
  if (
    error instanceof RunStateException ||
    error instanceof ApprovalException ||
    error instanceof PauseException
  ) {
    return REFUSALS[error.reason] ?? 409;
  }
  return error instanceof StoreException ? 503 : 500;
}

import type { FailureSummary } from '../contracts/failure.js';
import { explainReasonCode } from '../contracts/reason-codes.js';
import { PROVIDER_FAILURES } from '../shared/errors/provider-exception.js';
import { INTERRUPTIONS, RUN_REFUSALS, type RunBound } from '../shared/errors/run-exceptions.js';

const BOUNDS: Record<RunBound, string> = {
  maxSteps: 'The model took more steps than the operation allows (maxSteps).',
  maxCallsPerStep: 'The model asked for more calls at once than are allowed (maxCallsPerStep).',
  tokenBudget: 'The run used up its tokens (tokenBudget).',
  maxInputBytes: 'The request was larger than is allowed (maxInputBytes).',
};

const among = (sentences: Readonly<Record<string, string>>, reason: string) =>
  Object.hasOwn(sentences, reason) ? sentences[reason] : undefined;

const BY_ERROR: Partial<Record<string, (reason: string) => string | undefined>> = {
  PolicyViolationException: (reason) =>
    `Policy denied a step of the run (${reason}). ${explainReasonCode(reason) ?? ''}`.trim(),
  ProviderException: (reason) =>
    `${among(PROVIDER_FAILURES, reason) ?? 'The model gave no usable reply'}.`,
  LimitExceededException: (reason) => among(BOUNDS, reason),
  RunInterruptedException: (reason) => among(INTERRUPTIONS, reason),
  RunStateException: (reason) => among(RUN_REFUSALS, reason),
  ToolSourceException: () => 'An MCP server that supplies tools could not be used.',
  StoreException: () => 'The database could not be read or written.',
  IntegrityException: () => 'Stored data failed its check, and may have been edited.',
};

const UNEXPECTED = 'An unexpected error stopped the run. The log has its cause.';

/** Why a run stopped, in words for an operator. */
export function describeFailure({
  error,
  reason = '',
}: Pick<FailureSummary, 'error' | 'reason'>): string {
  return BY_ERROR[error]?.(reason) ?? UNEXPECTED;
}

/** The same from evidence, which has only the reason or, if there is none, the exception's name. */
export function describeStop(code: string): string {
  if (code === 'timeout') return 'The model or the run took too long.';
  if (among(PROVIDER_FAILURES, code))
    return describeFailure({ error: 'ProviderException', reason: code });
  const known = among({ ...BOUNDS, ...INTERRUPTIONS, ...RUN_REFUSALS }, code);
  return known ?? explainReasonCode(code) ?? describeFailure({ error: code });
}

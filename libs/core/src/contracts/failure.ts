import type { Json } from '../shared/types.js';
import { PolicyViolationException } from './policy-exceptions.js';
import { ProviderException } from '../shared/errors/provider-exception.js';
import {
  LimitExceededException,
  RunInterruptedException,
  RunStateException,
  ToolSourceException,
} from '../shared/errors/run-exceptions.js';
import { IntegrityException, StoreException } from '../shared/errors/store-exceptions.js';
import { ToolgateException, type Outlook } from '../shared/errors/toolgate-exception.js';

/** An exception as a journal keeps it, so that every caller of a run sees the same one. */
export interface StoredFailure {
  readonly name: string;
  readonly message: string;
  readonly fields: Record<string, Json>;
}

const REVIVABLE = [
  PolicyViolationException,
  ProviderException,
  LimitExceededException,
  RunInterruptedException,
  RunStateException,
  ToolSourceException,
  StoreException,
  IntegrityException,
];

export function storeFailure(error: ToolgateException): StoredFailure {
  const { name, message, effects, workflowRunId, outlook, ...fields } = error;
  const decision = error instanceof PolicyViolationException ? error.decision : undefined;
  return { name, message, fields: JSON.parse(JSON.stringify({ ...fields, decision })) };
}

export function reviveFailure({ name, message, fields }: StoredFailure): ToolgateException {
  const type = REVIVABLE.find((each) => each.kind === name) ?? ToolgateException;
  const { decision, ...visible } = fields;
  const error = Object.assign(Reflect.construct(ToolgateException, [message], type), visible);
  return decision ? Object.defineProperty(error, 'decision', { value: decision }) : error;
}

/** A failure, reduced to what is safe to show to a client. */
export interface FailureSummary {
  /** The exception's name. */
  readonly error: string;
  /** A stable code for the cause, where the exception has one. */
  readonly reason?: string;
  readonly workflowRunId?: string;
  /** False only if the run has made no write, and never will by itself. */
  readonly effectsMade: boolean;
  readonly outlook?: Outlook;
}

/** Reduces any error to a `FailureSummary`. */
export function summarizeFailure(error: unknown): FailureSummary {
  if (!(error instanceof ToolgateException)) return { error: 'Error', effectsMade: false };
  const codes = error as Partial<Record<'reasonCode' | 'reason' | 'failure' | 'limit', string>>;
  return {
    error: error.name,
    reason: codes.reasonCode ?? codes.reason ?? codes.failure ?? codes.limit,
    workflowRunId: error.workflowRunId,
    effectsMade: error.effects.length > 0 || error.outlook !== undefined,
    ...(error.outlook && { outlook: error.outlook }),
  };
}

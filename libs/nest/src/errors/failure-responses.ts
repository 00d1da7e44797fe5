import { Inject, Injectable, Optional, type ArgumentsHost } from '@nestjs/common';
import { STATUS_CODES } from 'node:http';
import {
  ApprovalException,
  ApprovalSuspendedException,
  ProviderException,
  RunStateException,
  summarizeFailure,
  type FailureSummary,
  type PendingApproval,
  type ToolgateException,
} from '#core';
import { RESULT_LOCATOR, type ResultLocator } from '../module/tokens.js';
import { httpStatusOf } from './status.js';

/** What a client is told of an exception. */
export interface FailureBody extends FailureSummary {
  readonly statusCode: number;
  readonly message: string;
  /** For a suspension: the calls that wait. */
  readonly approvals?: readonly PendingApproval[];
  /** For a suspension: lets its bearer fetch or resume the run. */
  readonly challenge?: string;
  /** For a suspension, if the console is installed: where the result can be fetched. */
  readonly resultUrl?: string;
}

/** The answer to an exception. */
export interface FailureResponse {
  readonly status: number;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: FailureBody;
}

/** Gives Toolgate's default answer to an exception. Inject it into a filter of your own. */
@Injectable()
export class FailureResponses {
  /** @internal */
  constructor(@Optional() @Inject(RESULT_LOCATOR) private readonly locate?: ResultLocator) {}

  of(error: ToolgateException, host: ArgumentsHost): FailureResponse {
    const status = httpStatusOf(error);
    const body = {
      statusCode: status,
      message: messageOf(error, status),
      ...summarizeFailure(error),
    };
    if (error instanceof ApprovalSuspendedException) {
      const { workflowRunId, approvals, challenge } = error;
      const resultUrl = this.locate?.(workflowRunId, host);
      return {
        status,
        headers: resultUrl ? { Location: resultUrl } : {},
        body: { ...body, approvals, challenge, resultUrl },
      };
    }
    const waitMs = error instanceof ProviderException && status !== 409 && error.retryAfterMs;
    return {
      status,
      headers: waitMs ? { 'Retry-After': `${Math.ceil(waitMs / 1000)}` } : {},
      body,
    };
  }
}

/** Other exceptions' messages are for the application's developers, and describe its set-up. */
function messageOf(error: ToolgateException, status: number): string {
  if (status === 202) return 'The request waits for approval.';
  if (error.effects.length > 0) {
    return 'The request failed after it made, or may have made, changes. Do not send it again.';
  }
  if (error instanceof RunStateException || error instanceof ApprovalException)
    return error.message;
  return STATUS_CODES[status] ?? 'The request was abandoned.';
}

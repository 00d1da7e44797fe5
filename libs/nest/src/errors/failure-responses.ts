import { Inject, Injectable, Optional, type ArgumentsHost } from '@nestjs/common';
import {
  ApprovalSuspendedException,
  ProviderException,
  summarizeFailure,
  type FailureSummary,
  type PendingApproval,
  type ToolgateException,
} from '#core';
import { RESULT_LOCATOR, type ResultLocator } from '../module/tokens.js';
import { messageOf } from './message.js';
import { httpStatusOf } from './status.js';

/** What a client is told of an exception. */
export interface FailureBody extends FailureSummary {
  readonly statusCode: number;
  readonly message: string;
  /** For a suspension: the calls that wait. */
  readonly approvals?: readonly PendingApproval[];
  /** For a run that waits, goes on or may have: lets its bearer fetch or resume it. */
  readonly challenge?: string;
  /** With a challenge, if the console is installed: where the result can be fetched. */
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
    const { workflowRunId, challenge } = error;
    if (workflowRunId && challenge) {
      const resultUrl = this.locate?.(workflowRunId, host);
      const waits = error instanceof ApprovalSuspendedException && { approvals: error.approvals };
      return {
        status,
        headers: resultUrl ? { Location: resultUrl } : {},
        body: { ...body, ...waits, challenge, resultUrl },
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

import {
  Catch,
  HttpException,
  Inject,
  type ArgumentsHost,
  type ExceptionFilter,
} from '@nestjs/common';
import { BaseExceptionFilter, HttpAdapterHost } from '@nestjs/core';
import { throwError } from 'rxjs';
import { loggable, Runtime, ToolgateException } from '#core';
import { rawResponseOf } from '../request/transport.js';
import { FailureResponses, type FailureResponse } from './failure-responses.js';

/**
 * Answers Toolgate's exceptions, and logs them without their `cause`. The module applies it
 * globally, behind the application's own filters.
 */
@Catch(ToolgateException)
export class ToolgateExceptionFilter implements ExceptionFilter<ToolgateException> {
  /** @internal */
  constructor(
    @Inject(FailureResponses) private readonly responses: FailureResponses,
    @Inject(Runtime) private readonly runtime: Runtime,
    @Inject(HttpAdapterHost) private readonly adapterHost: HttpAdapterHost,
  ) {}

  catch(error: ToolgateException, host: ArgumentsHost): unknown {
    const type = host.getType<string>();
    if (type === 'toolgate') throw error;
    const response = this.responses.of(error, host);
    const { status, body } = response;
    if (status >= 500 || (status === 409 && body.effectsMade)) {
      const run = error.workflowRunId ? `Run ${error.workflowRunId}: ` : '';
      this.runtime.logger.error(run + loggable(error));
    }

    switch (type) {
      case 'http':
        return this.reply(response, host);
      case 'graphql':
        // GraphQL sends an error's message and its `extensions`.
        throw Object.assign(new Error(body.message), { extensions: { code: body.error, ...body } });
      case 'ws':
        return void host
          .switchToWs()
          .getClient()
          .emit('exception', { status: 'error', ...body });
      default:
        return throwError(() => ({ status: 'error', ...body }));
    }
  }

  private reply({ status, headers, body }: FailureResponse, host: ArgumentsHost): void {
    const raw = rawResponseOf(host);
    if (raw && !raw.headersSent) {
      for (const [name, value] of Object.entries(headers)) raw.setHeader(name, value);
    }
    new BaseExceptionFilter(this.adapterHost.httpAdapter).catch(
      new HttpException(body, status),
      host,
    );
  }
}

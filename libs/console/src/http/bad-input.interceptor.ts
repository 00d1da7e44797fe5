import { BadRequestException, type CallHandler, type NestInterceptor } from '@nestjs/common';
import { catchError, type Observable } from 'rxjs';
import { UsageException } from '#core';

/** Elsewhere a `UsageException` is the application's mistake. Here its input came from the client. */
export class BadInputInterceptor implements NestInterceptor {
  intercept(_: unknown, next: CallHandler): Observable<unknown> {
    return next.handle().pipe(
      catchError((error: unknown) => {
        throw error instanceof UsageException ? new BadRequestException(error.message) : error;
      }),
    );
  }
}

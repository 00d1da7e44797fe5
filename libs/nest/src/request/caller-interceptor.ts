import {
  Inject,
  Injectable,
  type CallHandler,
  type ExecutionContext,
  type NestInterceptor,
} from '@nestjs/common';
import { SSE_METADATA } from '@nestjs/common/constants.js';
import type { IncomingMessage } from 'node:http';
import { catchError, type Observable } from 'rxjs';
import { currentScope, inScope, ToolgateException, type CallerScope } from '#core';
import { FailureResponses } from '../errors/failure-responses.js';
import { HttpFailure } from '../errors/http-failure.js';
import { Callers } from './callers.js';
import { OpenResponses } from './open-responses.js';
import { disconnectSignal, rawResponseOf } from './transport.js';

/**
 * Lets the operations that a handler calls know who is asking, and whether they are still there.
 * The module applies it globally. Use it by hand only where Nest applies no global interceptors.
 */
@Injectable()
export class CallerInterceptor implements NestInterceptor {
  /** @internal */
  constructor(
    @Inject(Callers) private readonly callers: Callers,
    @Inject(FailureResponses) private readonly responses: FailureResponses,
    @Inject(OpenResponses) private readonly open: OpenResponses,
  ) {}

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    // On a controller that also has tools, a tool call already knows its caller.
    if (context.getType<string>() === 'toolgate') return next.handle();
    const outer = currentScope();
    // An @Sse() route may send `toolgate.events`, which starts no run.
    if (Reflect.getMetadata(SSE_METADATA, context.getHandler()))
      this.open.add(rawResponseOf(context));
    let signal: AbortSignal | undefined;
    const scope: CallerScope = {
      ...outer,
      principal: this.callers.configured ? () => this.callers.identify(context) : outer?.principal,
      signal: () => {
        this.open.add(rawResponseOf(context));
        return (signal ??= disconnectSignal(context));
      },
      isBackedUp: () => rawResponseOf(context)?.writableNeedDrain ?? false,
      isReconnect: () =>
        context.getType() === 'http' &&
        'last-event-id' in context.switchToHttp().getRequest<IncomingMessage>().headers,
    };
    // Nest runs the rest of the chain in the async context in which `handle` is called.
    const handled = inScope(scope, () => next.handle());
    if (context.getType() !== 'http') return handled;
    return handled.pipe(
      catchError((error: unknown) => {
        if (!(error instanceof ToolgateException)) throw error;
        throw new HttpFailure(error, this.responses.of(error, context));
      }),
    );
  }
}

import type {
  ArgumentMetadata,
  CanActivate,
  ExceptionFilter,
  ExecutionContext,
  NestInterceptor,
  PipeTransform,
} from '@nestjs/common';
import { FILTER_CATCH_EXCEPTIONS } from '@nestjs/common/constants.js';
import { AsyncResource } from 'node:async_hooks';
import { defer, from, isObservable, lastValueFrom, mergeAll, type Observable } from 'rxjs';
import type { Class } from '#core';

/** An enhancer may return a value, a promise or an Observable. */
async function lastValueOf(result: unknown): Promise<unknown> {
  const value = await result;
  return isObservable(value) ? lastValueFrom(value, { defaultValue: undefined }) : value;
}

export async function runGuards(guards: CanActivate[], context: ExecutionContext) {
  for (const guard of guards) if (!(await lastValueOf(guard.canActivate(context)))) return false;
  return true;
}

export async function runPipes(pipes: PipeTransform[], value: unknown, metadata: ArgumentMetadata) {
  for (const pipe of pipes) value = await pipe.transform(value, metadata);
  return value;
}

/** Starts at once, not at subscription. */
export function runInterceptors(
  [interceptor, ...inner]: NestInterceptor[],
  context: ExecutionContext,
  next: () => Promise<unknown>,
): Observable<unknown> {
  if (!interceptor) return from(next());
  // As in Nest, what follows runs in the async context in which `handle` was called.
  const handle = () => defer(AsyncResource.bind(() => runInterceptors(inner, context, next)));
  const intercept = async () => interceptor.intercept(context, { handle });
  return from(intercept()).pipe(mergeAll());
}

/** Gives what the nearest matching filter returns. The error stands if that is nothing. */
export async function runFilters(
  filters: ExceptionFilter[],
  error: unknown,
  context: ExecutionContext,
): Promise<unknown> {
  const filter = filters.findLast(({ constructor }) => {
    const caught: Class[] = Reflect.getMetadata(FILTER_CATCH_EXCEPTIONS, constructor) ?? [];
    return caught.length === 0 || caught.some((type) => error instanceof type);
  });
  const result = await lastValueOf(filter?.catch(error, context));
  if (result === undefined) throw error;
  return result;
}

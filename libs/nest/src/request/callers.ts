import type { ExecutionContext } from '@nestjs/common';
import { toCaller, UsageException, type Principal } from '#core';
import type { ToolgateModuleOptions } from '../module/options.js';
import { httpOf } from './transport.js';

/** Tells who is behind a request, by the application's `principal` option. */
export class Callers {
  /** The application has a `principal` option. */
  readonly configured: boolean;

  constructor(private readonly options: Pick<ToolgateModuleOptions, 'principal' | 'policy'>) {
    this.configured = options.principal !== undefined;
  }

  /** Nothing if the caller is anonymous, or the option is not set. Ask after the guards have run. */
  async principalOf(context: ExecutionContext): Promise<Principal | undefined> {
    return toCaller(await this.identify(context));
  }

  /** What the option gives, unchecked. */
  identify(context: ExecutionContext) {
    return this.options.principal?.(context.getType() === 'http' ? context : withSafeHttp(context));
  }
}

/**
 * Outside HTTP, Nest's `switchToHttp().getRequest()` is the handler's first argument. For a message
 * that is the payload, whose sender could then name any `user` they liked.
 */
function withSafeHttp(context: ExecutionContext): ExecutionContext {
  const switchToHttp = () => {
    const http = httpOf(context);
    if (!http) {
      throw new UsageException(
        `The principal option called switchToHttp() in a "${context.getType()}" context, which ` +
          'has no HTTP request. Check context.getType(), and read the caller from that transport.',
      );
    }
    return { getRequest: () => http.request, getResponse: () => http.response, getNext() {} };
  };
  return Object.create(context, { switchToHttp: { value: switchToHttp } });
}

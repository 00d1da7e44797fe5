import { HttpException } from '@nestjs/common';
import type { ToolgateException } from '#core';
import type { FailureResponse } from './failure-responses.js';

/**
 * A Toolgate exception that is also an `HttpException`. An application's catch-all filter would
 * otherwise answer 500 to a suspension, or to a failure after a write. It has every property of the
 * original, its brand included, so `instanceof` and `@Catch` still take it for that.
 */
export class HttpFailure extends HttpException {
  readonly #status: number;

  constructor(error: ToolgateException, { body, status }: FailureResponse) {
    super(body, status);
    this.#status = status;
    // A filter that logs this must not log the challenge with it.
    Object.defineProperty(this, 'response', { enumerable: false });
    for (const key of Reflect.ownKeys(error)) {
      const { enumerable } = Object.getOwnPropertyDescriptor(error, key)!;
      const value: unknown = Reflect.get(error, key);
      if (value !== undefined)
        Object.defineProperty(this, key, { value, enumerable, writable: true });
    }
  }

  /** `status` itself is taken on a `ProviderException`, where it is the provider's. */
  override getStatus(): number {
    return this.#status;
  }
}

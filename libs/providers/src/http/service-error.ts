import { errorFields } from '../wire/failure.js';
import { textOf } from '../wire/json.js';

/** Looks up a response's headers by their lower-case names. */
export interface ResponseHeaders {
  get(name: string): string | null | undefined;
}

/** What a service said about a failure, in the fields that both SDKs' `APIError` has for it. */
export class ServiceError extends Error {
  override readonly name = 'ServiceError';

  /** @param status Absent for an error inside a stream. */
  constructor(
    readonly error: unknown,
    readonly status?: number,
    readonly headers?: ResponseHeaders,
  ) {
    super(textOf(errorFields(error).message));
  }
}

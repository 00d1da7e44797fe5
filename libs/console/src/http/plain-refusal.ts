import { RunStateException } from '#core';

/** The run's effects are not those of this request, and not for someone who was refused to know. */
export function asPlainRefusal(error: unknown): never {
  throw error instanceof RunStateException ? new RunStateException(error.reason) : error;
}

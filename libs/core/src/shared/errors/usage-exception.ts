import { ToolgateException } from './toolgate-exception.js';

/** Application code called Toolgate in a way that cannot work. The message says what to change. */
export class UsageException extends ToolgateException {
  static override readonly kind: string = 'UsageException';
}

/** The part of a request that cannot be used. */
export type RequestPart =
  | 'message'
  | 'attachment'
  | 'conversationId'
  | 'idempotencyKey'
  | 'page'
  | 'filter'
  | 'comment'
  | 'changes';

/** A value that usually comes straight from a client is missing or malformed. */
export class InvalidRequestException extends UsageException {
  static override readonly kind = 'InvalidRequestException';

  constructor(
    readonly reason: RequestPart,
    message: string,
  ) {
    super(message);
  }
}

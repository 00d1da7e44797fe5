import { ToolgateException } from './toolgate-exception.js';

/** Application code called Toolgate in a way that cannot work. The message says what to change. */
export class UsageException extends ToolgateException {
  static override readonly kind = 'UsageException';
}

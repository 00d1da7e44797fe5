import { nameOf } from './errors/describe-error.js';
import { ToolgateException } from './errors/toolgate-exception.js';

/** Where Toolgate logs. Nest's `Logger` and `console` both fit. */
export interface ToolgateLogger {
  warn(message: string): void;
  error(message: string): void;
}

/** Names an error for a log. Only Toolgate's own messages are known to hold no secrets. */
export function loggable(error: unknown): string {
  if (error instanceof ToolgateException) return `${error.name}: ${error.message}`;
  const name = typeof (error as Error | undefined)?.name === 'string' ? nameOf(error) : '';
  return /^\w{1,64}$/.test(name) ? name : 'an error';
}

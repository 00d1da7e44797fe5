import { ToolgateException } from './toolgate-exception.js';

/** The store could not be read or written. A commit that fails this way may still have landed. */
export class StoreException extends ToolgateException {
  static override readonly kind = 'StoreException';
}

/** Stored data was edited, copied from elsewhere, or sealed with a secret that is not configured. */
export class IntegrityException extends ToolgateException {
  static override readonly kind = 'IntegrityException';
}

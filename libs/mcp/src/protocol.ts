/** How Toolgate introduces itself to the other side. */
export const IMPLEMENTATION = { name: 'toolgate', version: '1' };

/** The field of a call's `_meta` that names the call, so that sending it again repeats nothing. */
export const IDEMPOTENCY_KEY = 'toolgate/idempotencyKey';

import { UsageException } from '../shared/errors/usage-exception.js';
import type { Json } from '../shared/types.js';
import { sendable } from '../shared/values/sendable.js';

/** A part of a message that the caller did not write. Only `ask` can read it. */
export interface Untrusted {
  readonly [Symbol.toStringTag]: 'Untrusted';
}

// Both builds can be loaded at once, so they share this.
const READER = Symbol.for('toolgate.untrustedReader');
const shared = globalThis as { [READER]?: (data: Json) => Json };

function misuse(): never {
  throw new UsageException(
    'An untrusted() value was turned into text, which would lose its mark. Pass it to ask() as the ' +
      'message, or as a field of it: ask({ task, email: untrusted(email) }).',
  );
}

/** `toJSON` is how it is found at any depth of a message, whatever classes hold it. */
class UntrustedValue implements Untrusted {
  readonly #data: Json;

  constructor(data: Json) {
    this.#data = data;
  }

  get [Symbol.toStringTag]() {
    return 'Untrusted' as const;
  }

  toJSON(): Json {
    return (shared[READER] ?? misuse)(this.#data);
  }

  [Symbol.toPrimitive](): never {
    return misuse();
  }
}

/**
 * Marks a message, or a field of one, as text from someone other than the caller. The model reads it
 * as usual, but nothing in it can choose the target of a write.
 *
 * @example
 * return ask({ task: 'Answer this email', email: untrusted(email) });
 */
export function untrusted(value: unknown): Untrusted {
  return new UntrustedValue(readMessage(value).whole ?? null);
}

/** Does `work` with each untrusted value serialised as `read` gives it. */
export function showingUntrusted<T>(work: () => T, read = (data: Json) => data): T {
  const outer = shared[READER];
  shared[READER] = read;
  try {
    return work();
  } finally {
    shared[READER] = outer;
  }
}

/** A message as JSON data and, if any of it is untrusted, the same without those parts. */
export function readMessage(message: unknown): { whole: Json | undefined; trusted?: Json } {
  let isMarked = false;
  const copy = () => sendable(message);
  const whole = showingUntrusted(copy, (data) => ((isMarked = true), data));
  return isMarked ? { whole, trusted: showingUntrusted(copy, () => null) ?? null } : { whole };
}

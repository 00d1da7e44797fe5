import type { ConnectionOptions } from 'bullmq';
import { ConfigurationException, MAX_TIMER_MS, optionCheck } from '#core';

/** The options of `bullmqRecovery`. */
export interface BullmqRecoveryOptions {
  /**
   * A `redis://` or `rediss://` URL, BullMQ's connection options, or a client. A client is left
   * open at shutdown, and one from ioredis needs `maxRetriesPerRequest: null`.
   */
  readonly connection: string | ConnectionOptions;
  /** Starts every Redis key: `toolgate`. Applications with different stores need different ones. */
  readonly prefix?: string;
  /** Runs of one operation that this process continues at once: 16. */
  readonly concurrency?: number;
  /** How often the store is asked for due runs that Redis may not know of: 1,000. */
  readonly sweepIntervalMs?: number;
}

export type QueueSettings = ReturnType<typeof resolveOptions>;

const unknownIn = optionCheck<BullmqRecoveryOptions>({
  connection: true,
  prefix: true,
  concurrency: true,
  sweepIntervalMs: true,
});

export function resolveOptions(options: BullmqRecoveryOptions) {
  const [unknown] = unknownIn(options);
  if (unknown) throw misconfigured(unknown.problem, unknown.remedy);
  const {
    connection,
    prefix = 'toolgate',
    concurrency = 16,
    sweepIntervalMs = 1000,
  } = options ?? {};
  const isUrl = typeof connection === 'string';
  if (isUrl ? !/^rediss?:\/\//.test(connection) || !URL.canParse(connection) : !connection) {
    throw misconfigured(
      '`connection` is missing, or is not a Redis URL.',
      'Pass a redis:// URL with its password percent-encoded, { host, port } or a client.',
    );
  }
  if (typeof prefix !== 'string' || prefix === '') {
    throw misconfigured('`prefix` is empty or is not text.', 'Pass a name, or leave it out.');
  }
  for (const [name, value] of Object.entries({ concurrency, sweepIntervalMs })) {
    if (!Number.isInteger(value) || value < 1 || value > MAX_TIMER_MS) {
      throw misconfigured(
        `\`${name}\` is out of range.`,
        'Pass a whole number from 1 to 2^31 - 1.',
      );
    }
  }
  return {
    connection: isUrl ? { url: connection } : connection,
    prefix,
    concurrency,
    sweepIntervalMs,
  };
}

export function misconfigured(problem: string, remedy: string, cause?: unknown) {
  const problems = [{ where: 'bullmqRecovery', problem, remedy }];
  return new ConfigurationException(problems, cause ? { cause } : undefined);
}

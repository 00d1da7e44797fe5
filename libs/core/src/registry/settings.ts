import { signingKeyProblem } from '../audit/keys.js';
import type { Diagnostics } from './diagnostics.js';
import type { Bounds, DeliveryOptions, RetryOptions, Settings } from '../contracts/settings.js';
import type { SharedOptions } from './options.js';

const KIB = 1024;
const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const MIN_SECRET_LENGTH = 32;

/** Far enough to mean "for ever", near enough to stay a valid date. */
export const CENTURY_MS = 100 * 365 * 24 * HOUR;

const BOUNDS: Bounds = {
  maxSteps: 32,
  maxCallsPerStep: 64,
  tokenBudget: 2_000_000,
  maxArgumentBytes: 256 * KIB,
  maxArgumentDepth: 32,
  maxResultBytes: 256 * KIB,
  maxInputBytes: 32 * KIB * KIB,
  maxRepairs: 2,
  toolTimeoutMs: 30_000,
  modelTimeoutMs: 5 * MINUTE,
  operationTimeoutMs: 15 * MINUTE,
  maxHistoryExchanges: 50,
  maxHistoryBytes: 400 * KIB,
};
const RETRY: RetryOptions = { maxAttempts: 3, initialDelayMs: 500, maxDelayMs: MINUTE };
const DELIVERY: DeliveryOptions = {
  maxAttempts: 20,
  initialDelayMs: 1000,
  maxDelayMs: 15 * MINUTE,
  timeoutMs: 30_000,
  intervalMs: 1000,
};
const RECOVERY = { intervalMs: 1000, maxAttempts: 5 };
const EVIDENCE = { checkpointIntervalMs: MINUTE };
export const TIMES = {
  policyTimeoutMs: 5000,
  leaseMs: 30_000,
  approvalTimeoutMs: 24 * HOUR,
  settleGraceMs: 30_000,
  repeatWindowMs: 10 * MINUTE,
  shutdownGraceMs: 5000,
  retentionMs: 30 * 24 * HOUR,
  cacheTtlMs: HOUR,
};

const MAY_BE_ZERO = new Set([
  'maxRepairs',
  'initialDelayMs',
  'settleGraceMs',
  'retentionMs',
  'repeatWindowMs',
  'shutdownGraceMs',
]);
const NOT_TIMERS = new Set([
  'approvalTimeoutMs',
  'repeatWindowMs',
  'retentionMs',
  'cacheTtlMs',
  'tokenBudget',
]);

export function resolveSettings(options: SharedOptions, diagnostics: Diagnostics): Settings {
  function numbers<T extends object>(
    prefix: string,
    defaults: T,
    given: Partial<T> | undefined,
  ): T {
    const resolved = Object.entries(defaults).map(([name, fallback]) => {
      const value: unknown = given?.[name as keyof T];
      diagnostics.count('options', prefix + name, value, {
        min: MAY_BE_ZERO.has(name) ? 0 : 1,
        max: NOT_TIMERS.has(name) ? CENTURY_MS : undefined,
      });
      return [name, value ?? fallback];
    });
    return Object.fromEntries(resolved) as T;
  }

  if (options.secret !== undefined) {
    const secrets = [options.secret].flat();
    const isStrong = (secret: unknown) =>
      typeof secret === 'string' && secret.length >= MIN_SECRET_LENGTH;
    if (secrets.length === 0 || !secrets.every(isStrong)) {
      diagnostics.problem(
        'secret',
        `Each secret must be text of at least ${MIN_SECRET_LENGTH} characters.`,
        'Make one with: openssl rand -base64 32',
      );
    }
  }
  const badSigningKey = signingKeyProblem(options.evidence?.signingKey);
  if (badSigningKey) diagnostics.problems.push(badSigningKey);
  diagnostics.oneOf('options', 'profile', options.profile, ['sovereign']);

  return {
    ...numbers('', TIMES, options),
    ...numbers('evidence.', EVIDENCE, options.evidence),
    bounds: numbers('bounds.', BOUNDS, options.bounds),
    retry: numbers('retry.', RETRY, options.retry),
    delivery: numbers('delivery.', DELIVERY, options.delivery),
    recovery: numbers('recovery.', RECOVERY, options.recovery || undefined),
  };
}

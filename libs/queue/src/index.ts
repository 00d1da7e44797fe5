import type { RecoveryDriver } from '#core';
import { BullmqDriver } from './driver.js';
import { resolveOptions, type BullmqRecoveryOptions } from './options.js';

export type { BullmqRecoveryOptions } from './options.js';

/**
 * Continues decided, expired and orphaned runs on BullMQ workers: `recovery: { driver }`. The
 * store stays the only truth, so losing Redis delays work and loses none.
 */
export function bullmqRecovery(options: BullmqRecoveryOptions): RecoveryDriver {
  return new BullmqDriver(resolveOptions(options));
}

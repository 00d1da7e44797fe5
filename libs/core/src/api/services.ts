import type { Signer } from '../audit/checkpoints.js';
import type { Registry } from '../registry/registry.js';
import type { Renames } from '../registry/renames/renames.js';
import type { RunnerContext } from '../runner/runner-context.js';
import type { Runner } from '../runner/runner.js';
import type { UsageBackfill } from './usage-backfill.js';
import type { EarlierFlags } from './attention/earlier-flags.js';

/** The parts of an application that has started. */
export interface Services extends RunnerContext {
  readonly registry: Registry;
  readonly renames: Renames;
  readonly runner: Runner;
  readonly signer: Signer;
  readonly usageBackfill: UsageBackfill;
  readonly earlierFlags: EarlierFlags;
}

/** Drops what is past its retention, and gives the number of runs pruned. */
export async function prune(services: Services): Promise<number> {
  const { store, settings, receipts, usageBackfill } = services;
  await usageBackfill.countAll();
  // A shutdown cuts the counting short.
  if (!usageBackfill.keepGoing()) return 0;
  const now = store.now();
  const pruned = await store.prune(now - settings.retentionMs, now);
  await receipts?.prune(store, now - settings.retentionMs);
  return pruned;
}

import type { Store } from '../contracts/store.js';
import { TIMES } from '../registry/settings.js';

/*
 * The command settles writes without the application's options, and must not rule one out sooner
 * than the application would. So a grace that is longer than the default is noted in the store.
 */

const PREFIX = 'settle-grace.';

export async function noteGrace(store: Store, graceMs: number): Promise<void> {
  if (graceMs > TIMES.settleGraceMs && graceMs > (await longestGrace(store)))
    await store.addSetting(`${PREFIX}${graceMs}`, String(graceMs));
}

/** The longest `settleGraceMs` that this store has been used with, and at least the default. */
export async function longestGrace(store: Store): Promise<number> {
  const noted = [...(await store.readSettings())].filter(([name]) => name.startsWith(PREFIX));
  return Math.max(TIMES.settleGraceMs, ...noted.map(([, value]) => Number(value)));
}

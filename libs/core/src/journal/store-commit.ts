import { setTimeout as sleep } from 'node:timers/promises';
import type { Commit, CommitRefusal, Store } from '../contracts/store.js';
import { StoreException } from '../shared/errors/store-exceptions.js';
import { backoff } from '../shared/time.js';

const MAX_RESENDS = 3;
/** A store that fails slowly is down, and is not asked again after this long. */
const PATIENCE_MS = 2000;

/**
 * Stores a commit. One that fails may have landed all the same, with its reply lost, so it is sent
 * again until the store says which. Only if it never does is a `StoreException` thrown.
 */
export function storeCommit(store: Store, commit: Commit): Promise<CommitRefusal | undefined> {
  return store.commit(commit).catch((error: unknown) => resend(store, commit, error));
}

async function resend(
  store: Store,
  commit: Commit,
  firstError: unknown,
): Promise<CommitRefusal | undefined> {
  if (!(firstError instanceof StoreException)) throw firstError;
  const giveUpAt = performance.now() + PATIENCE_MS;
  for (let resends = 0; resends < MAX_RESENDS && performance.now() < giveUpAt; resends++) {
    if (resends > 0) await sleep(backoff(resends, 50, 500));
    try {
      const refusal = await store.commit(commit);
      return refusal?.reason === 'stale' && (await hasLanded(store, commit)) ? undefined : refusal;
    } catch (error) {
      if (!(error instanceof StoreException)) throw error;
    }
  }
  throw firstError;
}

/** Sealing uses a fresh nonce, so no other commit has these bytes. */
async function hasLanded(store: Store, { run, sealed }: Commit): Promise<boolean> {
  const stored = (await store.loadRun(run.id))?.journal[run.version - 1]?.sealed;
  return stored != null && Buffer.compare(stored, sealed) === 0;
}

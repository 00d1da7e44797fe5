import { toolsCalledIn } from '../journal/called-tools.js';
import { every } from './periodic.js';
import type { Services } from './services.js';

const INTERVAL_MS = 10_000;

/** Has the store list what release 0.1 stored, in the background. Returns the job's `stop`. */
export function listEarlierRuns({ store, logger }: Services): () => Promise<void> {
  let goesOn = true;
  const stop = every(INTERVAL_MS, {
    name: 'Indexing the runs of an earlier release',
    logger,
    async run() {
      if (goesOn && !(await store.listEarlierRuns(toolsCalledIn, () => goesOn))) goesOn = false;
    },
  });
  return () => {
    goesOn = false;
    return stop();
  };
}

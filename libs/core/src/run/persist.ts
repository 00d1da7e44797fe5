import { setTimeout as sleep } from 'node:timers/promises';
import { StoreException } from '../errors/store-exceptions.js';
import type { RunJournal } from '../journal/run-journal.js';
import { loggable } from '../support/logger.js';
import { backoff } from '../support/time.js';
import type { Engine } from './engine.js';

const PATIENCE_MS = 10 * 60_000;

/**
 * Records something that is already true, such as the result of a write, and waits out an outage
 * of the store to do so. It never rejects, and keeps no process alive.
 */
export function persist(
  engine: Engine,
  runId: string,
  subject: string,
  change: (journal: RunJournal) => void,
): Promise<void> {
  const keepTrying = async () => {
    const giveUpAt = Date.now() + PATIENCE_MS;
    for (let attempt = 1; ; attempt++) {
      try {
        return await engine.journals.update(runId, change);
      } catch (error) {
        const isOutage = error instanceof StoreException && !engine.stragglers.abandoned;
        if (!isOutage || Date.now() > giveUpAt) {
          return engine.logger.error(
            `${subject} of run ${runId} could not be recorded: ${loggable(error)}`,
          );
        }
        await sleep(backoff(attempt, 50, 2000), undefined, { ref: false });
      }
    }
  };
  return engine.stragglers.track(keepTrying());
}

import { setTimeout as sleep } from 'node:timers/promises';
import { RunStateException } from '../shared/errors/run-exceptions.js';
import { StoreException } from '../shared/errors/store-exceptions.js';
import type { RunJournal } from '../journal/run-journal.js';
import { loggable } from '../shared/logger.js';
import { backoff } from '../shared/time.js';
import type { Engine } from './engine.js';

const PATIENCE_MS = 10 * 60_000;

/**
 * Records something that is already true, such as the result of a write, and waits out an outage
 * of the store to do so. A run's changes land in order. It never rejects, and keeps no process alive.
 */
export function persist(
  engine: Engine,
  runId: string,
  subject: string,
  change: (journal: RunJournal) => void,
): Promise<void> {
  const { unrecorded, stragglers } = engine;
  const giveUpAt = Date.now() + PATIENCE_MS;

  const keepTrying = async () => {
    for (let attempt = 1; ; attempt++) {
      try {
        return await engine.journals.update(runId, change);
      } catch (error) {
        // The run's first commit never landed, so there is nothing to correct.
        if (error instanceof RunStateException) return;
        if (!(error instanceof StoreException) || stragglers.abandoned || Date.now() > giveUpAt) {
          return engine.logger.error(
            `${subject} of run ${runId} could not be recorded: ${loggable(error)}`,
          );
        }
        await sleep(backoff(attempt, 50, 2000), undefined, { ref: false });
      }
    }
  };
  const task: Promise<void> = (unrecorded.get(runId)?.then(keepTrying) ?? keepTrying()).then(() => {
    if (unrecorded.get(runId) === task) unrecorded.delete(runId);
  });
  unrecorded.set(runId, task);
  return stragglers.track(task);
}

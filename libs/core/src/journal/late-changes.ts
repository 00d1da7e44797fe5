import { setTimeout as sleep } from 'node:timers/promises';
import { RunStateException } from '../shared/errors/run-exceptions.js';
import { StoreException } from '../shared/errors/store-exceptions.js';
import { loggable, type ToolgateLogger } from '../shared/logger.js';
import { TaskSet } from '../shared/task-set.js';
import { backoff } from '../shared/time.js';
import type { Journals } from './journals.js';
import type { RunJournal } from './run-journal.js';

const PATIENCE_MS = 10 * 60_000;

/**
 * Records what is already true, such as the result of a write, after the lease or the store was
 * lost. It waits out an outage to do so, and keeps no process alive.
 */
export class LateChanges {
  /** These changes, and the writes past their deadline that will lead to more. */
  readonly tasks = new TaskSet();
  private readonly latestByRun = new Map<string, Promise<void>>();

  constructor(
    private readonly journals: Journals,
    private readonly logger: ToolgateLogger,
  ) {}

  /** The number of runs about which this process knows more than the store does. */
  get size(): number {
    return this.latestByRun.size;
  }

  has(runId: string): boolean {
    return this.latestByRun.has(runId);
  }

  /**
   * A run's changes land in order. `subject` names this one in the log, and `unstored` is stored
   * if the run is not. It never rejects.
   */
  record(
    runId: string,
    subject: string,
    change: (journal: RunJournal) => void,
    unstored?: RunJournal,
  ): Promise<void> {
    const { latestByRun } = this;
    const giveUpAt = performance.now() + PATIENCE_MS;
    const apply = () => this.keepTrying(runId, subject, change, giveUpAt, unstored);
    const task: Promise<void> = (latestByRun.get(runId)?.then(apply) ?? apply()).then(() => {
      if (latestByRun.get(runId) === task) latestByRun.delete(runId);
    });
    latestByRun.set(runId, task);
    return this.tasks.track(task);
  }

  private async keepTrying(
    runId: string,
    subject: string,
    change: (journal: RunJournal) => void,
    giveUpAt: number,
    unstored: RunJournal | undefined,
  ): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      try {
        await unstored?.commit();
        unstored = undefined;
        return await this.journals.update(runId, change);
      } catch (error) {
        // The run's first commit never landed, so there is nothing to correct.
        if (error instanceof RunStateException && error.reason === 'not-found') return;
        const mayPass = error instanceof StoreException && performance.now() < giveUpAt;
        if (!mayPass || this.tasks.abandoned) {
          const why = loggable(error);
          return this.logger.error(`${subject} of run ${runId} could not be recorded: ${why}`);
        }
        await sleep(backoff(attempt, 50, 2000), undefined, { ref: false });
      }
    }
  }
}

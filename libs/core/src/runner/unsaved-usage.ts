import { setTimeout as sleep } from 'node:timers/promises';
import type { RunJournal } from '../journal/run-journal.js';
import { backoff } from '../shared/time.js';
import type { Entry } from '../state/entries.js';
import type { RunnerContext } from './runner-context.js';

const identify = ({ at, durationMs, model, usage }: Entry<'spent'>) =>
  JSON.stringify([at, durationMs, model, usage.inputTokens, usage.outputTokens]);

/**
 * A process that loses a run drops its uncommitted work, but the replies in it were paid for. This
 * adds them to the run once nobody is working on it, so that no holder of its lease is disturbed.
 */
export function keepUnsavedUsage({ store, lateChanges }: RunnerContext, journal: RunJournal): void {
  const paid = journal.unsaved.filter((entry) => entry.type === 'spent');
  // A run that is not stored yet takes its replies with it, if it ever is.
  if (paid.length === 0 || journal.record.version === 0) return;
  const record = async () => {
    for (let poll = 1; !lateChanges.tasks.abandoned; poll++) {
      const run = await store.findRun(journal.id).catch(() => undefined);
      if (run?.status !== 'running' || (run.wakeAt ?? 0) <= store.now()) break;
      await sleep(backoff(poll, 4, 1000), undefined, { ref: false });
    }
    await lateChanges.record(journal.id, 'The usage', (latest) => {
      // A commit whose answer was lost may have landed.
      const saved = new Set(latest.state.requests.map(identify));
      for (const entry of paid) if (!saved.has(identify(entry))) latest.append(entry);
    });
  };
  void lateChanges.tasks.track(record());
}

import type { RunJournal } from '../journal/run-journal.js';
import { pausedAmong } from '../policy/pauses.js';
import type { RunnerContext } from './runner-context.js';

/** Lifting a pause wakes its runs. They also look by themselves, in case that process dies first. */
const MAX_RECHECK_MS = 5 * 60_000;

/** Whether a run waits for a pause that is still in force. */
export async function isStillPaused(
  { store }: Pick<RunnerContext, 'store'>,
  { state: { pausedTools: tools }, record: { tenantId } }: RunJournal,
): Promise<boolean> {
  if (!tools) return false;
  return pausedAmong(await store.listPauses(tenantId), { tenantId, tools }).length > 0;
}

/** Lets a run that is still paused sleep on, without a commit. False if it is free to go on. */
export async function putOffIfPaused(
  context: RunnerContext,
  journal: RunJournal,
): Promise<boolean> {
  if (!(await isStillPaused(context, journal))) return false;
  const { store, settings } = context;
  const waitedMs = store.now() - journal.state.phase.at;
  const sleepMs = Math.max(settings.recovery.intervalMs, Math.min(waitedMs, MAX_RECHECK_MS));
  await store.setWakeAt(journal.record, store.now() + sleepMs);
  // A wake-up that came just before that has been overwritten.
  return isStillPaused(context, journal);
}

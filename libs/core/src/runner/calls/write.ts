import type { Outcome } from '../../state/entries.js';
import { factsOf } from '../../journal/transitions.js';
import { recordAttempt, type AttemptReport } from '../../journal/write-outcomes.js';
import type { ActiveRun } from '../active-run.js';
import { Halted } from '../halt.js';
import { persist } from '../persist.js';
import type { CommitRefusal } from '../../contracts/store.js';
import { attempt, type Attempt } from './attempt.js';
import { failureOutcome, successOutcome, type Ending } from './classify.js';
import { aboutPinned } from './pinning.js';
import { emitStarted } from './tool-events.js';
import type { ClearedCall } from './verdict.js';

const NOT_STARTED: Attempt = {
  ending: { kind: 'refused', message: 'The call was not started in time, and had no effect.' },
  durationMs: 0,
  facts: [],
};

/**
 * Makes one attempt at a write: its intent is on disk before it starts, and what became of it is
 * on disk before this returns. If the store refuses the intent, nothing runs.
 */
export async function write(
  run: ActiveRun,
  cleared: ClearedCall,
): Promise<CommitRefusal | undefined> {
  const { call, tool, pinned, effect, shares } = cleared;
  const { engine, journal, state } = run;
  const number = (call.intent?.attempt ?? 0) + 1;
  const deadline = Date.now() + tool.timeoutMs;

  run.halt.check();
  const refusal = await run.commit({
    entry: {
      type: 'intent',
      call: call.index,
      attempt: number,
      deadline,
      tool: factsOf(tool),
      pinned,
      effect,
      shares,
    },
    fact: {
      family: 'tool.execution',
      event: 'intent',
      ...aboutPinned(run, cleared),
      attempt: number,
    },
    ...(number === 1 && effect && { reserveEffect: { ...effect, owner: journal.record.owner } }),
    ...(number === 1 &&
      shares.length > 0 && { takeShares: { holder: state.idempotencyKey(call), shares } }),
  });
  if (refusal) return refusal;

  if (number === 1) emitStarted(run, cleared);
  // A process that was paused past the deadline may since have been told "it did not happen".
  const startedAt = Date.now();
  const { ending, late, ...timing } =
    startedAt < deadline ? await attempt(run, cleared, number, deadline) : NOT_STARTED;
  const outcomeOf = (end: Ending): Outcome | undefined =>
    end.kind === 'success'
      ? successOutcome(end.value, engine.settings.bounds, true)
      : end.kind === 'refused'
        ? failureOutcome(end.message)
        : undefined;
  const recordAnyway = (report: AttemptReport) =>
    persist(engine, state.id, `The outcome of ${tool.name}`, (latest) =>
      recordAttempt(latest, engine.keyring, report),
    );

  const report = { call: call.index, attempt: number, outcome: outcomeOf(ending), ...timing };
  if (!report.outcome)
    run.doubtCause = ending.cause ?? new Error((ending as { message: string }).message);
  if (late) {
    const lateReport = late.then((end) => {
      const outcome = outcomeOf(end);
      const durationMs = Date.now() - startedAt;
      return outcome && recordAnyway({ ...report, outcome, durationMs, late: true, facts: [] });
    });
    void engine.stragglers.track(lateReport);
  }

  try {
    recordAttempt(journal, engine.keyring, report);
    return await run.commit();
  } catch (error) {
    // Losing the lease or the store must not lose the result.
    const recorded = recordAnyway(report);
    if (error instanceof Halted) await recorded;
    throw error;
  }
}

import { aboutCall, factsOf } from '../../journal/transitions.js';
import type { ActiveRun } from '../active-run.js';
import { backoff } from '../../shared/time.js';
import { attempt } from './attempt.js';
import { failureOutcome, successOutcome } from './classify.js';
import type { ClearedCall } from './verdict.js';

/** Runs a read-only call, with retries if its tool is idempotent. The next commit records it. */
export async function read(run: ActiveRun, cleared: ClearedCall): Promise<void> {
  const { call, tool } = cleared;
  const { journal, halt } = run;
  const { retry, bounds } = run.engine.settings;

  for (let number = 1; ; number++) {
    const { ending, durationMs, facts, late } = await attempt(
      run,
      cleared,
      number,
      Date.now() + tool.timeoutMs,
    );
    const outcome =
      ending.kind === 'success'
        ? successOutcome(ending.value, bounds, false)
        : failureOutcome(ending.message);
    for (const fact of facts) journal.note(fact);
    journal.note({
      family: 'tool.execution',
      event: outcome.ok ? 'succeeded' : 'failed',
      ...aboutCall(factsOf(tool), call.index),
      attempt: number,
      durationMs,
    });
    // A read that was cut short has no outcome, so a resume runs it again.
    if (late) halt.check();
    if (ending.kind !== 'transient' || !tool.options.idempotent || number >= retry.maxAttempts) {
      const counts = !outcome.ok && (ending.kind !== 'refused' || number > 1);
      return journal.append({
        type: 'outcome',
        call: call.index,
        outcome: counts ? { ...outcome, counts } : outcome,
      });
    }
    await halt.sleep(backoff(number, retry.initialDelayMs, retry.maxDelayMs));
  }
}

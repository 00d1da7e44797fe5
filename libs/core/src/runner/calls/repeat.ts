import type { Outcome } from '../../state/entries.js';
import { aboutCall, factsOf } from '../../journal/transitions.js';
import type { ActiveRun } from '../active-run.js';
import { backoff } from '../../shared/time.js';
import type { ClearedCall } from './verdict.js';

export const EFFECT_CONFLICT =
  'Conflict: this effect was already requested by someone else or with other arguments, so this call did not run.';

/**
 * Answers a call whose effect key is taken, waiting for the first call if it is under way. Returns
 * false if that call turned out not to happen, which frees the key.
 */
export async function answerRepeat(
  run: ActiveRun,
  { call, tool, effect }: ClearedCall,
): Promise<boolean> {
  const { store, keyring } = run.engine;
  const giveUpAt = Date.now() + tool.timeoutMs;
  const answer = (event: string, outcome: Outcome) => {
    run.journal.append({ type: 'outcome', call: call.index, outcome });
    run.journal.note({ family: 'tool.execution', event, ...aboutCall(factsOf(tool), call.index) });
    return true;
  };

  for (let poll = 1; ; poll++) {
    const first = await store.findEffect(effect!.key);
    if (!first) return false;
    if (first.fingerprint !== effect!.fingerprint)
      return answer('effect-conflict', { ok: false, content: EFFECT_CONFLICT });
    if (first.done) {
      const outcome: Outcome = first.sealed
        ? JSON.parse(
            keyring.open(
              first.sealed,
              `effect ${first.fingerprint}`,
              `A stored result of ${tool.name}`,
            ),
          )
        : { ok: true, content: 'This was already done earlier. Its result is no longer kept.' };
      return answer('repeated', { ...outcome, repeated: true });
    }
    if (Date.now() >= giveUpAt) {
      const content =
        'The same effect was already requested and its outcome is not known yet, so this call did not run.';
      return answer('effect-pending', { ok: false, content });
    }
    await run.halt.sleep(backoff(poll, 10, 500));
  }
}

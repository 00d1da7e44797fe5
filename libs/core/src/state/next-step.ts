import type { RunKind } from '../declare/operation.js';
import { isDeclined } from './approval-state.js';
import { isIn, mayHappen, type Call, type StateOf } from './call-state.js';
import type { RunState } from './run-state.js';

/** What the next step depends on, besides the journal. */
export interface Situation {
  readonly kind: RunKind;
  /** How many attempts an idempotent write gets. */
  readonly maxAttempts: number;
  /** Nothing if the operation has no such tool. */
  toolOf(call: Call): { writes: boolean; idempotent: boolean; reconciles: boolean } | undefined;
  /** The ways of settling the unknown write that this lease has tried in vain. */
  readonly tried: ReadonlySet<SettlingStep>;
}

export type SettlingStep = 'retry' | 'reconcile';
export type UnknownCall = Call<StateOf<'started' | 'unknown'>>;

/** One thing for the runner to do. */
export type Step =
  /** Decide which tools the model sees. */
  | { readonly do: 'expose-tools' }
  | { readonly do: 'ask-model' }
  /** Complete a direct run with its calls' answers. */
  | { readonly do: 'return-results' }
  /** Complete a pass-through run with the model's calls. */
  | { readonly do: 'return-calls' }
  | { readonly do: 'decide'; readonly calls: readonly Call[] }
  /** Stop until people have decided. */
  | { readonly do: 'suspend' }
  /** Stop until a pause is lifted. */
  | { readonly do: 'await-unpause' }
  /** Run these side by side. */
  | { readonly do: 'read'; readonly calls: readonly Call[] }
  | { readonly do: 'write'; readonly call: Call }
  /** Give a call the outcome of the identical call before it. */
  | { readonly do: 'repeat'; readonly call: Call<StateOf<'repeat'>> }
  /** Tell the model that this write did not run, since another of its batch is not made. */
  | { readonly do: 'skip'; readonly call: Call }
  /** Run an idempotent write again, or ask the tool's `reconcile` what became of it. */
  | { readonly do: SettlingStep; readonly call: UnknownCall }
  /** Look for a transactional write's receipt, and run it again if there is none. */
  | { readonly do: 'consult-receipt'; readonly call: UnknownCall }
  /** Stop until this write's result comes, or its time is up. */
  | { readonly do: 'await-result'; readonly call: Call<StateOf<'pending'>> }
  /** Stop until someone says what became of this write. */
  | { readonly do: 'await-settlement'; readonly call: UnknownCall }
  /** Ask policy about the outcome, and give the model as much of it as may be told. */
  | { readonly do: 'answer'; readonly call: Call<StateOf<'done' | 'failed'>> };

/** What a running run does next. This is the whole order of a run, and it is pure. */
export function nextStep(run: RunState, situation: Situation): Step {
  if (!run.exposed) return { do: 'expose-tools' };

  const { batch } = run;
  if (batch.length === 0)
    return { do: situation.kind === 'direct' ? 'return-results' : 'ask-model' };
  if (situation.kind === 'pass-through') return { do: 'return-calls' };

  // Whatever has run is taken to its answer before anything else starts.
  for (const call of batch) {
    if (isIn(call, 'done', 'failed')) return { do: 'answer', call };
    if (isIn(call, 'pending')) return { do: 'await-result', call };
    if (!isIn(call, 'started', 'unknown')) continue;
    if (call.state.write.intent.receipt)
      return run.pausedTools ? { do: 'await-unpause' } : { do: 'consult-receipt', call };
    return { do: wayToSettle(call, situation) ?? 'await-settlement', call };
  }

  // A batch is decided as a whole, and one call that waits holds up all of it.
  if (batch.some((call) => isIn(call, 'waiting')))
    return { do: run.pausedTools ? 'await-unpause' : 'suspend' };
  const cleared = batch.filter((call) => isIn(call, 'cleared', 'repeat'));
  const undecided = batch.filter((call) => isIn(call, 'proposed'));
  const [first] = cleared;
  if (undecided.length > 0 || !first) return { do: 'decide', calls: undecided };

  // Calls run in the model's order: neighbouring reads together, and each write alone.
  const writes = (call: Call) => situation.toolOf(call)?.writes === true;
  const firstWrite = cleared.findIndex(writes);
  if (firstWrite !== 0)
    return { do: 'read', calls: firstWrite < 0 ? cleared : cleared.slice(0, firstWrite) };

  if (isIn(first, 'repeat')) return { do: 'repeat', call: first };
  if (lacksOtherHalf(run, first, situation)) return { do: 'skip', call: first };
  const isStale = first.state.is === 'cleared' && first.state.stale;
  return isStale ? { do: 'decide', calls: [first] } : { do: 'write', call: first };
}

interface Tools {
  toolOf(call: Call): { writes: boolean } | undefined;
}

/** One half of a transfer must not be made without the other. */
export function lacksOtherHalf(run: RunState, write: Call, tools: Tools): boolean {
  return (
    followsUnmadeWrite(run, write, tools) ||
    leadsToRepeat(run, write) ||
    leadsToDeclinedWrite(run, write, tools)
  );
}

/** People said no to part of the batch, and nobody has said yes to this write. */
function leadsToDeclinedWrite({ batch }: RunState, write: Call, tools: Tools): boolean {
  return (
    write.approvals.length === 0 &&
    batch.some((call) => isDeclined(call.approvals.at(-1)) && tools.toolOf(call)?.writes)
  );
}

/** A debit before a repeated credit, when each credit of the run already has its debit. */
function leadsToRepeat({ batch, calls }: RunState, write: Call): boolean {
  const count = (name: string, among: readonly Call[]) =>
    among.filter((call) => call.name === name && call.repeats === undefined && mayHappen(call))
      .length;
  return batch.some(
    ({ repeats, name }) =>
      repeats !== undefined &&
      name !== write.name &&
      count(write.name, calls.slice(0, write.index)) >= count(name, calls),
  );
}

/** This holds whoever has approved the write. */
function followsUnmadeWrite({ batch }: RunState, { index }: Call, tools: Tools): boolean {
  return batch.some((call) => {
    // A repeat makes no write either: two credits must not share one debit.
    const isUnmade =
      call.repeats !== undefined || (isIn(call, 'answered') && call.state.answer.isError);
    // A call to a tool that does not exist may have been meant as a write.
    return call.index < index && isUnmade && tools.toolOf(call)?.writes !== false;
  });
}

/** How a write's outcome could still be learnt without a person, if at all. */
export function wayToSettle(call: UnknownCall, situation: Situation): SettlingStep | undefined {
  const { tried, maxAttempts } = situation;
  const tool = situation.toolOf(call);
  const { intent, openAttempts } = call.state.write;
  // An attempt that failed for certain would only fail again.
  const isWorthRetrying = intent.attempt < maxAttempts && openAttempts.includes(intent.attempt);
  if (tool?.idempotent && isWorthRetrying && !tried.has('retry')) return 'retry';
  return tool?.reconciles && !tried.has('reconcile') ? 'reconcile' : undefined;
}

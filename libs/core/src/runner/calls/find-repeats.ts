import type { WriteRecord } from '../../contracts/store-records.js';
import { hasHadName } from '../../declare/lineage.js';
import type { Tool } from '../../declare/tool.js';
import type { Place } from '../../policy/repeats.js';
import { RunStateException } from '../../shared/errors/run-exceptions.js';
import { IntegrityException } from '../../shared/errors/store-exceptions.js';
import type { EarlierWrite } from '../../shared/errors/toolgate-exception.js';
import { mayHappen, type Call } from '../../state/call-state.js';
import { isoTime } from '../../state/describe.js';
import { statusOfWrite } from '../../state/earlier-write.js';
import { parseIdempotencyKey } from '../../state/run-state.js';
import type { LeasedRun } from '../leased-run.js';

/** The writes of other runs that a call would repeat. */
export interface Repeats {
  /** The idempotency keys of all of them. */
  readonly holders: readonly string[];
  /** The one that people are shown. */
  readonly first?: EarlierWrite;
  /** The place that the call has to take before it waits or starts, unless it has one. */
  readonly place?: Place;
}

export const NO_REPEATS: Repeats = { holders: [] };

/** Whether identical calls are looked for. A caller who polls repeats any call that had to wait. */
export function countsRepeats({ state }: LeasedRun, tool: Tool): boolean {
  return (tool.writes && tool.options.repeats !== 'allow') || state.start.direct?.polled === true;
}

/** An earlier call of this run with the same key that happened, or still may. */
export function repeatInRun({ state }: LeasedRun, call: Call, key: string): Call | undefined {
  return state.calls.find(
    (other) =>
      other.index < call.index &&
      [other, ...(other.beforeEdits ?? [])].some(({ repeatKey }) => repeatKey === key) &&
      mayHappen(other),
  );
}

/** The requester has already said no to this very call, so asking again would only wear them down. */
export function wasWithdrawn({ state }: LeasedRun, key: string): boolean {
  return state.calls.some(
    ({ repeatKey, approvals }) => repeatKey === key && approvals.at(-1)?.status === 'withdrawn',
  );
}

/** Looks in the store. It is a forecast: only the commit that takes `place` rules out a race. */
export async function repeatsElsewhere(
  run: LeasedRun,
  call: Call,
  tool: Tool,
  key: string,
): Promise<Repeats> {
  const { store } = run.context;
  const { counting, nextPosition } = await store.findWrites(key, run.journal.now());
  const own = call.place?.key === key ? call.place : undefined;
  const allowsRepeats = tool.options.repeats === 'allow' || undefined;
  const place = own ? undefined : { key, position: nextPosition, allowsRepeats };
  // A client that names its calls says itself what is a repeat, and a caller who polls has one call.
  const isPolled = run.state.start.direct?.polled;
  if (isPolled && (run.journal.record.requestKey || own || call.edit))
    return { holders: [], place };

  const earlier = counting.filter(
    ({ holder, position }) =>
      position < (own?.position ?? Infinity) && parseIdempotencyKey(holder).runId !== run.state.id,
  );
  for (const row of earlier) {
    const first = await describe(run, row);
    if (first) return { holders: earlier.map(({ holder }) => holder), first, place };
  }
  return { holders: [], place };
}

/** Nothing if the write no longer counts after all. */
async function describe(
  { context, journal: own }: LeasedRun,
  { holder }: WriteRecord,
): Promise<EarlierWrite | undefined> {
  const { runId } = parseIdempotencyKey(holder);
  const earlier = { workflowRunId: runId, idempotencyKey: holder };
  try {
    const { state, record, unreadable } = context.journals.open(await context.journals.read(runId));
    const requestedAt = isoTime(record.createdAt);
    // An erased run makes no more writes, and nobody can come back for its outcome.
    const isPast = own.now() >= record.updatedAt + context.settings.repeatWindowMs;
    const effect = state.effects.find(({ idempotencyKey }) => idempotencyKey === holder);
    if (unreadable === 'pruned' && (isPast || !effect)) return undefined;

    // The calls of a run that a later release wrote cannot be read, and may still be made.
    const isHidden = unreadable === 'newer-format' && !effect;
    const status = isHidden ? 'waiting' : statusOfWrite(state, holder);
    if (status !== 'not-made') return { ...earlier, requestedAt, status };
    // A call that will never run still has its place, until its run goes on or its poller hears.
    return own.state.start.direct?.polled
      ? { ...earlier, requestedAt, status: 'waiting' }
      : undefined;
  } catch (error) {
    if (!(error instanceof IntegrityException || error instanceof RunStateException)) throw error;
    // A damaged run may still have paid.
    return { ...earlier, requestedAt: isoTime(own.now()), status: 'unknown' };
  }
}

/** Editing or regenerating a message must not make its write again, whatever the input or the time. */
export function withReplacedWrites({ state }: LeasedRun, tool: Tool, found: Repeats): Repeats {
  const replaced = state.conversation?.replacedWrites?.filter((each) =>
    hasHadName(tool, each.toolName),
  );
  if (!tool.writes || !replaced?.[0]) return found;
  const { toolName: _, ...first } = replaced[0];
  const holders = [...found.holders, ...replaced.map(({ idempotencyKey }) => idempotencyKey)];
  return { ...found, holders, first: found.first ?? { ...first, replaced: true } };
}

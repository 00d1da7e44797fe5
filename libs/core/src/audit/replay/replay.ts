import { setImmediate } from 'node:timers/promises';
import type { StoredRun } from '../../contracts/store-records.js';
import { IntegrityException } from '../../shared/errors/store-exceptions.js';
import { loggable } from '../../shared/logger.js';
import type { Candidate, ReplayContext, ReplaySource, Timeline } from './context.js';
import type { Findings } from './findings.js';
import { Ledger } from './ledger.js';
import type { ReplayProgress } from './report.js';
import { rewind } from './rewound-run.js';
import { RunTimeline } from './run-timeline.js';
import { unreadableTimeline } from './unreadable-timeline.js';

/** With more runs than this under way at one time, the others are read again when their turn comes. */
const MAX_LOADED = 200;
/** How long a replay may hold the event loop, and so how often it tells of its progress. */
const SLICE_MS = 20;

/** Which runs to replay, and who hears of it. Times are epoch milliseconds. */
interface ReplayRequest {
  readonly tenantId?: string | null;
  readonly from?: number;
  readonly to?: number;
  readonly findings: Findings;
  readonly signal?: AbortSignal;
  readonly onProgress?: (progress: ReplayProgress) => void;
}

/**
 * Puts stored calls to a candidate in the order of their times. Runs come by creation, and none has
 * a moment before that, so all that is earlier than the next run can be dealt with and let go.
 */
export async function replayRuns(
  source: ReplaySource,
  candidate: Candidate,
  {
    tenantId,
    from = -Infinity,
    to = source.store.now() + 1,
    findings,
    signal,
    onProgress,
  }: ReplayRequest,
): Promise<void> {
  const { registry, settings, limitsOf, logger } = candidate;
  const windows = [...registry.tools.values()].flatMap(limitsOf).map(({ windowMs }) => windowMs);
  const longestWindowMs = Math.max(0, ...windows);
  const ledger = new Ledger(longestWindowMs, settings.repeatWindowMs);
  const reported = new Set<string>();
  const reportError = (reasonCode: string, cause: unknown) => {
    if (reported.has(reasonCode)) return;
    reported.add(reasonCode);
    logger.warn(
      `The candidate threw in a replay, which counts as the denial ${reasonCode}: ${loggable(cause)}`,
    );
  };
  const { store, keyring, journals } = source;
  const context = { ...candidate, store, keyring, journals, from, ledger, findings, reportError };

  const waiting = new Turns();
  let firstAt: number | undefined;
  let sliceEnd = performance.now() + SLICE_MS;
  const breathe = async (at: number) => {
    signal?.throwIfAborted();
    if (performance.now() < sliceEnd) return;
    const span = Math.min(to, store.now()) - (firstAt ?? at);
    const fraction = Math.min(1, Math.max(0, (at - (firstAt ?? at)) / span || 0));
    onProgress?.({ ...findings.totals, fraction });
    await setImmediate();
    sliceEnd = performance.now() + SLICE_MS;
  };
  const playUntil = async (end: number) => {
    for (let timeline; (timeline = waiting.takeBefore(end));) {
      await breathe(timeline.next?.at ?? end);
      await unlessDamaged(context, async () => {
        await timeline.step();
        if (!timeline.next || timeline.next.at >= to) return;
        if (timeline.next.at >= end && waiting.size >= MAX_LOADED) timeline.park?.();
        waiting.add(timeline);
      });
    }
  };

  signal?.throwIfAborted();
  const since = Number.isFinite(from) ? from - longestWindowMs : undefined;
  for await (const { run } of store.readEvidence({ tenantId, from: since, to })) {
    await unlessDamaged(context, async () => {
      const timeline = timelineOf(context, await journals.read(run.id));
      // Only now is the row known to be authentic, and its time fit to go by.
      firstAt ??= run.createdAt;
      await playUntil(run.createdAt);
      if (timeline.next && timeline.next.at < to) waiting.add(timeline);
    });
    await breathe(run.createdAt);
  }
  await playUntil(to);
  onProgress?.({ ...findings.totals, fraction: 1 });
}

function timelineOf(context: ReplayContext, stored: StoredRun): Timeline {
  const { journals } = context;
  const { run: record } = stored;
  const run = rewind(context, stored);
  if (typeof run === 'string')
    return unreadableTimeline(context, record, journals.recordsOf(stored), run);
  return new RunTimeline(context, record, run);
}

/** One damaged run must not hide what the others show. */
async function unlessDamaged({ findings, logger }: ReplayContext, work: () => Promise<void>) {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof IntegrityException)) throw error;
    findings.damagedRuns++;
    logger.error(`A replay leaves out a run: ${loggable(error)}`);
  }
}

/** The runs that have a moment to come, sorted so that the earliest is last. */
class Turns {
  private readonly timelines: Timeline[] = [];

  get size(): number {
    return this.timelines.length;
  }

  add(timeline: Timeline): void {
    let [low, high] = [0, this.timelines.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (isEarlier(timeline, this.timelines[middle] ?? timeline)) low = middle + 1;
      else high = middle;
    }
    this.timelines.splice(low, 0, timeline);
  }

  takeBefore(time: number): Timeline | undefined {
    return (this.timelines.at(-1)?.next?.at ?? time) < time ? this.timelines.pop() : undefined;
  }
}

function isEarlier(a: Timeline, b: Timeline): boolean {
  const order =
    (a.next?.at ?? 0) - (b.next?.at ?? 0) ||
    Number(a.next?.goesLast ?? 0) - Number(b.next?.goesLast ?? 0);
  return order === 0 ? a.id < b.id : order < 0;
}

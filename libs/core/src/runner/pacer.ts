import { clearTimeout, setTimeout } from 'node:timers';

/** A reply waits for others no longer than this part of the time that its model took. */
const WAIT_SHARE = 0.05;
/** Nor longer than this over its step's number, so that a long run's waits add up to little. */
const WAIT_BUDGET_MS = 24;

interface Beat {
  readonly reached: Promise<void>;
  readonly reach: () => void;
  at: number;
  timer?: NodeJS.Timeout;
}

/**
 * Keeps the runs of a busy process in step. Replies that arrive within a few milliseconds go on
 * together, so their commits share one transaction, and their code finds the CPU's caches warm.
 */
export class Pacer {
  /** How many runs this process is working on. */
  runs = 0;
  private beat?: Beat;

  /** What to wait for after a reply. Nothing, unless another reply is likely to come meanwhile. */
  afterReply(step: number, tookMs: number): Promise<void> | undefined {
    const waitMs = Math.floor(Math.min(tookMs * WAIT_SHARE, WAIT_BUDGET_MS / step));
    if (waitMs === 0 || (this.runs - 1) * waitMs < tookMs) return undefined;
    const beat = (this.beat ??= this.newBeat());
    const at = performance.now() + waitMs;
    if (at < beat.at) {
      clearTimeout(beat.timer);
      beat.at = at;
      beat.timer = setTimeout(beat.reach, waitMs);
    }
    return beat.reached;
  }

  /** What to wait for after a tool. A run that its tool has put out of step joins the next beat. */
  afterTool(): Promise<void> | undefined {
    return this.beat?.reached;
  }

  private newBeat(): Beat {
    let resolve = () => {};
    const reached = new Promise<void>((done) => (resolve = done));
    return { reached, at: Infinity, reach: () => ((this.beat = undefined), resolve()) };
  }
}

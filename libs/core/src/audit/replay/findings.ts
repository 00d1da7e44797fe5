import type { MaybePromise } from '../../shared/types.js';
import type {
  ReplayChange,
  ReplayedTool,
  ReplayReport,
  StoppedRuns,
  UndecidableReason,
} from './report.js';

type Counting<T> = { -readonly [Name in keyof T]: T[Name] };

/** Adds up what a replay finds. It grows with the tools and the reasons, not with the calls. */
export class Findings {
  readonly totals = { runs: 0, calls: 0, changedCalls: 0, undecidable: 0 };
  damagedRuns = 0;
  private readonly changed: ReplayChange[] = [];
  private readonly undecidableBy: Partial<Record<UndecidableReason, number>> = {};
  private readonly tools = new Map<string, Counting<ReplayedTool>>();
  private readonly runs = {
    stopped: new Map<string, Counting<StoppedRuns>>(),
    freed: new Map<string, Counting<StoppedRuns>>(),
  };

  constructor(
    private readonly maxListed: number,
    private readonly onChange?: (change: ReplayChange) => MaybePromise<unknown>,
  ) {}

  addCall(toolName: string): void {
    this.totals.calls++;
    this.tool(toolName).calls++;
  }

  async addChange(change: ReplayChange): Promise<void> {
    if (++this.totals.changedCalls <= this.maxListed) this.changed.push(change);
    this.tool(change.toolName).changed++;
    await this.onChange?.(change);
  }

  addUndecidable(toolName: string, reason: UndecidableReason): void {
    this.totals.undecidable++;
    this.tool(toolName).undecidable++;
    this.undecidableBy[reason] = (this.undecidableBy[reason] ?? 0) + 1;
  }

  addExposure(toolName: string, isShown: boolean): void {
    this.tool(toolName)[isShown ? 'shownInRuns' : 'hiddenInRuns']++;
  }

  addRun(wouldBe: 'stopped' | 'freed', stop: Omit<StoppedRuns, 'runs'>): void {
    const key = JSON.stringify([stop.enforcementPoint, stop.reasonCode, stop.toolName]);
    const found = this.runs[wouldBe].get(key) ?? { ...stop, runs: 0 };
    found.runs++;
    this.runs[wouldBe].set(key, found);
  }

  report(): ReplayReport {
    const { totals, changed, undecidableBy, damagedRuns } = this;
    const tools = [...this.tools.values()].sort((a, b) => (a.toolName < b.toolName ? -1 : 1));
    const mostFirst = (found: Map<string, StoppedRuns>) =>
      [...found.values()].sort((a, b) => b.runs - a.runs);
    const [stopped, freed] = [mostFirst(this.runs.stopped), mostFirst(this.runs.freed)];
    const unchanged =
      stopped.length + freed.length === 0 &&
      tools.every((tool) => tool.changed + tool.hiddenInRuns + tool.shownInRuns === 0);
    return { unchanged, ...totals, undecidableBy, damagedRuns, tools, stopped, freed, changed };
  }

  private tool(toolName: string): Counting<ReplayedTool> {
    let tool = this.tools.get(toolName);
    if (!tool) {
      tool = { toolName, calls: 0, changed: 0, undecidable: 0, hiddenInRuns: 0, shownInRuns: 0 };
      this.tools.set(toolName, tool);
    }
    return tool;
  }
}

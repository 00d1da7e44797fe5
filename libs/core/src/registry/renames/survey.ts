import type { EvidenceRecord } from '../../contracts/evidence-record.js';
import type { RunEvidence, Store } from '../../contracts/store.js';
import { DIRECT_OPERATIONS } from '../../declare/operation.js';
import { parseEvidence } from '../../journal/evidence-chain.js';
import { isOver } from '../../state/run-state.js';
import { ANY_PERMISSION, type Kind } from './name-book.js';

const DAY_MS = 86_400_000;
/** Start-up waits for this, so it must not grow with the store. */
const MAX_RUNS_PER_PERIOD = 5000;
/** Runs come oldest first, so a large store is sampled in ever more recent periods. */
const PERIODS_MS = [undefined, 30 * DAY_MS, DAY_MS];

/** What stored runs show of one name. */
export interface Use {
  /** Empty for a tool that has made no write, and for an operation that had no tools. */
  readonly traits: Set<string>;
  /** When it last left something that a guard reads: a tool's call, or an operation's idempotency key. */
  lastGuardedAt?: number;
  isInOpenRun?: boolean;
}

/** The names in a store's runs. Keys are digests, so only evidence can tell whose they are. */
export interface Survey extends Record<Kind, Map<string, Use>> {
  /** It has read every run. */
  isWhole: boolean;
}

export async function surveyRuns(store: Store): Promise<Survey> {
  const survey: Survey = { tool: new Map(), operation: new Map(), isWhole: true };
  for (const periodMs of PERIODS_MS) {
    let read = 0;
    for await (const run of store.readEvidence({ from: periodMs && store.now() - periodMs })) {
      if (++read > MAX_RUNS_PER_PERIOD) break;
      noteRun(survey, run);
    }
    if (read <= MAX_RUNS_PER_PERIOD) break;
    survey.isWhole = false;
  }
  return survey;
}

function noteRun(survey: Survey, { run, evidence }: RunEvidence): void {
  const useOf = (kind: Kind, name: string): Use => {
    const use = survey[kind].get(name) ?? { traits: new Set() };
    survey[kind].set(name, use);
    return use;
  };
  const note = (use: Use, isGuarded: boolean) => {
    if (isGuarded) use.lastGuardedAt = Math.max(use.lastGuardedAt ?? 0, run.updatedAt);
    use.isInOpenRun ||= !isOver(run.status);
  };
  const isDirect = DIRECT_OPERATIONS.some((name) => name === run.operation);
  const operation = isDirect ? undefined : useOf('operation', run.operation);
  if (operation) note(operation, run.requestKey !== null);

  for (const { family, event, toolName, permission, exposed = [], hidden = [] } of readable(
    run,
    evidence,
  )) {
    for (const name of [...exposed, ...hidden.map((each) => each.toolName)]) {
      useOf('tool', name);
      operation?.traits.add(name);
    }
    if (!toolName || (family !== 'tool.execution' && family !== 'approval')) continue;
    const tool = useOf('tool', toolName);
    note(tool, true);
    if (event === 'intent' || event === 'requested') tool.traits.add(permission ?? ANY_PERMISSION);
  }
}

/** One damaged run must not stop start-up. */
function readable(run: RunEvidence['run'], evidence: string): EvidenceRecord[] {
  try {
    return parseEvidence(run, evidence);
  } catch {
    return [];
  }
}

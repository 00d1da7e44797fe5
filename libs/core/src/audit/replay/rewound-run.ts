import type { EvidenceRecord } from '../../contracts/evidence-record.js';
import type { EnforcementPoint, PastCall } from '../../contracts/policy-context.js';
import { revivePrincipal, storedForm, type Principal } from '../../contracts/principal.js';
import type { StoredRun } from '../../contracts/store-records.js';
import type { CompiledOperation } from '../../declare/operation.js';
import type { Tool } from '../../declare/tool.js';
import type { GateDecision } from '../../policy/policy-guard.js';
import { askGuard, type GatedRun, type GateFacts } from '../../runner/ask-guard.js';
import type { Call } from '../../state/call-state.js';
import type { Entry, Started } from '../../state/entries.js';
import { RunState } from '../../state/run-state.js';
import type { ReplayContext } from './context.js';
import { historyOf } from './history.js';
import { CallIndex, momentsOf, type Moment } from './moments.js';

/** Opens a stored run at its start, or says why its calls cannot be decided. */
export function rewind(context: ReplayContext, stored: StoredRun) {
  const entries = context.journals.entriesOf(stored);
  if (typeof entries === 'string') return entries === 'pruned' ? 'content-gone' : entries;
  const operation = context.registry.operationOfRun(stored.run.operation, entries.start);
  return operation ? new RewoundRun(context, operation, stored, entries) : 'unknown-operation';
}

/** A stored run, folded as far as a replay has got, so that policy sees it as it was then. */
export class RewoundRun implements GatedRun {
  readonly state: RunState;
  readonly calls: CallIndex;
  readonly moments: readonly Moment[];
  principal: Principal | undefined;

  private position = 0;
  private evidence?: readonly EvidenceRecord[];
  private history?: { rereadAt: number | undefined; calls: readonly PastCall[] | undefined };
  private missedHistory = false;

  constructor(
    private readonly context: ReplayContext,
    readonly operation: CompiledOperation,
    private readonly stored: StoredRun,
    private readonly entries: { start: Started; rest: readonly Entry[] },
  ) {
    this.state = new RunState(stored.run.id, entries.start);
    this.calls = new CallIndex(entries.rest);
    this.moments = momentsOf(stored.run.createdAt, entries.rest, this.calls, () => this.records);
  }

  get records(): readonly EvidenceRecord[] {
    return (this.evidence ??= this.context.journals.recordsOf(this.stored));
  }

  /** Read only when a rule reads `history`. */
  get earlier(): GatedRun['earlier'] {
    const calls = this.history?.calls;
    if (!calls) this.missedHistory = true;
    return [{ calls: calls ?? [] }];
  }

  advanceTo(position: number): void {
    const { state, entries } = this;
    for (
      let entry;
      this.position < position && (entry = entries.rest[this.position]);
      this.position++
    )
      state.apply(entry);
    if (state.principal !== (this.principal && storedForm(this.principal)))
      this.principal = state.principal && revivePrincipal(state.principal);
  }

  async loadHistory({ rereadAt }: Moment): Promise<void> {
    if (this.history && this.history.rereadAt === rereadAt) return;
    this.history = { rereadAt, calls: await historyOf(this.context, this.state, rereadAt) };
  }

  /** Asks the candidate. Gives nothing if it wanted a history that has gone. */
  async ask(
    point: EnforcementPoint,
    tool?: Tool,
    facts?: GateFacts,
    call?: Call,
  ): Promise<GateDecision | undefined> {
    this.missedHistory = false;
    const decision = await askGuard(this.context.guard, this, point, tool, facts, call);
    if (this.missedHistory) return undefined;
    if ('cause' in decision) this.context.reportError(decision.reasonCode, decision.cause);
    return decision;
  }
}

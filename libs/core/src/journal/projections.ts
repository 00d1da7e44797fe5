import { describeApproval } from '../contracts/approval.js';
import { reviveFailure, summarizeFailure } from '../contracts/failure.js';
import { RunStateException } from '../shared/errors/run-exceptions.js';
import type {
  ConversationRecord,
  EffectRecord,
  InboxRecord,
  RunRecord,
} from '../contracts/store-records.js';
import type { CommitChanges } from '../contracts/store.js';
import type { Entry, Outcome, StatusChange } from '../state/entries.js';
import type { JournalContext } from './journal-context.js';
import type { LifecycleDetail } from '../contracts/lifecycle-event.js';
import { expiryOf, inDoubt, isOver, type CallState, type RunState } from '../state/run-state.js';

/** What entries mean outside the journal, gathered until the next commit. */
export class Projections {
  readonly changes: {
    openApprovals?: InboxRecord[];
    closeApprovals?: string[];
    completeEffects?: Omit<EffectRecord, 'done'>[];
    releaseEffects?: string[];
    releaseShares?: string[];
    takeShares?: CommitChanges['takeShares'];
    saveConversation?: CommitChanges['saveConversation'];
  } = {};
  readonly events: LifecycleDetail[] = [];
  /** Something here must survive a power cut. */
  durable = false;

  constructor(private readonly context: JournalContext) {}

  /** `state` already includes `entry`. */
  add(entry: Entry, state: RunState, run: Omit<RunRecord, 'mac'>): void {
    const { changes, events } = this;
    switch (entry.type) {
      case 'requested':
        this.durable = true;
        (changes.openApprovals ??= []).push({
          id: entry.id,
          runId: run.id,
          tenantId: run.tenantId,
          requesterId: run.principalId,
          permission: entry.permissions[0]!,
          expiresAt: expiryOf(entry) ?? null,
        });
        events.push({
          type: 'approval.requested',
          approval: describeApproval(state.approvals.get(entry.id)!, state, run.operation),
        });
        break;
      case 'voted':
      case 'lapsed': {
        this.durable = true;
        const approval = state.approvals.get(entry.id)!;
        if (approval.status === 'pending') break;
        (changes.closeApprovals ??= []).push(entry.id);
        events.push({
          type: 'approval.decided',
          approval: describeApproval(approval, state, run.operation),
        });
        break;
      }
      case 'cleared':
      case 'doubted':
        this.durable = true;
        break;
      case 'outcome':
        this.addOutcome(state.calls[entry.call]!, entry.outcome, state, run.owner);
        break;
      case 'answered': {
        const call = state.calls[entry.call]!;
        if (call.holdsShares && !call.outcome && !inDoubt(call)) this.releaseShares(call, state);
        break;
      }
      case 'status':
        this.addStatus(entry, state, run);
        break;
    }
  }

  private releaseShares(call: CallState, state: RunState): void {
    (this.changes.releaseShares ??= []).push(state.idempotencyKey(call));
  }

  private addOutcome(call: CallState, outcome: Outcome, state: RunState, owner: string): void {
    if (!outcome.ok && !outcome.counts && call.holdsShares) this.releaseShares(call, state);
    if (!call.intent) return;
    this.durable = true;
    const { effect } = call.intent;
    if (!effect) return;
    if (!outcome.ok) (this.changes.releaseEffects ??= []).push(effect.key);
    else {
      const sealed = this.context.keyring.seal(
        JSON.stringify(outcome),
        `effect ${effect.fingerprint}`,
      );
      (this.changes.completeEffects ??= []).push({ ...effect, owner, sealed });
    }
  }

  private addStatus(
    { status, failure }: StatusChange,
    state: RunState,
    run: Omit<RunRecord, 'mac'>,
  ): void {
    if (status === 'running') return;
    const { effects } = state;
    // Recovery would take up a run whose end was lost. Only a read-only success may risk that.
    if (status !== 'completed' || effects.length > 0 || state.approvals.size > 0)
      this.durable = true;

    // Selecting tools for the bridge or for MCP is a run too, but no news to anyone.
    const isSelection = state.start.direct !== undefined && state.calls.length === 0;
    if (status === 'completed' && !isSelection)
      this.events.push({ type: 'run.completed', usage: state.usage, effects });
    if (status === 'failed' || status === 'cancelled' || status === 'interrupted') {
      const error = failure ? reviveFailure(failure) : new RunStateException('cancelled');
      const summary = summarizeFailure(Object.assign(error, { workflowRunId: run.id, effects }));
      this.events.push({ type: 'run.failed', status, failure: summary, effects });
    }

    // The model has to remember its writes even when the run failed, or it would make them again.
    const remembered = status === 'completed' || (isOver(status) && effects.length > 0);
    if (remembered && run.conversationKey && state.conversation) {
      const { sequence, keepFrom } = state.conversation;
      const key = run.conversationKey;
      const sealed = this.context.keyring.seal(
        JSON.stringify(state.messages),
        exchangePlace({ key, sequence }),
      );
      this.changes.saveConversation = { key, sequence, keepFrom, owner: run.owner, sealed };
    }
  }
}

/** What an exchange is sealed for. */
export function exchangePlace({
  key,
  sequence,
}: Pick<ConversationRecord, 'key' | 'sequence'>): string {
  return `conversation ${key} ${sequence}`;
}

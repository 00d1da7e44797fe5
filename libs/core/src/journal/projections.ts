import { reviveFailure, summarizeFailure } from '../contracts/failure.js';
import type { ConversationRecord } from '../contracts/store-records.js';
import type { Keyring } from '../shared/crypto/keyring.js';
import { RunStateException } from '../shared/errors/run-exceptions.js';
import { expiryOf } from '../state/approval-state.js';
import { outcomeOf, writeOf } from '../state/call-state.js';
import { describeApproval, fromRun } from '../state/describe.js';
import type { Entry, EntryKind } from '../state/entries.js';
import { isOver, type RunState } from '../state/run-state.js';
import type { PendingCommit } from './pending-commit.js';
import type { UnsignedRecord } from './run-record.js';

/** The run that an entry was appended to. Its `state` already includes the entry. */
interface Target {
  readonly state: RunState;
  readonly record: UnsignedRecord;
  readonly keyring: Keyring;
  readonly pending: PendingCommit;
}

/** Adds what an entry means outside the journal to the commit that will store it. */
export function project<Kind extends EntryKind>(entry: Entry<Kind>, target: Target): void {
  PROJECTIONS[entry.type]?.(entry, target);
}

/** The rows and events that follow from each kind of entry; null for none. */
const PROJECTIONS: {
  readonly [Kind in EntryKind]: ((entry: Entry<Kind>, target: Target) => void) | null;
} = {
  joined: null,
  reloaded: null,
  exposed: null,
  said: null,
  spent: null,
  replied: null,
  decided: null,
  'turned-away': null,
  // These two are proposals, which bring their own conditions.
  'took-shares': null,
  intent: null,

  requested(entry, target) {
    const { record, pending } = target;
    pending.add('openApprovals', {
      id: entry.id,
      runId: record.id,
      tenantId: record.tenantId,
      requesterId: record.principalId,
      permission: entry.permissions[0] ?? '',
      expiresAt: expiryOf(entry) ?? null,
    });
    announceApproval('approval.requested', entry.id, target);
  },
  voted: closeApproval,
  lapsed: closeApproval,
  'no-effect': (_, { pending }) => (pending.durable = true),
  unknown: (_, { pending }) => (pending.durable = true),

  outcome({ call: index, outcome }, { state, record, keyring, pending }) {
    const call = state.call(index);
    if (!outcome.ok && !outcome.counts && call.holdsShares)
      pending.add('releaseShares', state.idempotencyKey(call));
    const write = writeOf(call);
    if (!write) return;
    pending.durable = true;
    const { effect } = write.intent;
    if (effect && !outcome.ok) pending.add('releaseEffects', effect.key);
    else if (effect) {
      const sealed = keyring.seal(JSON.stringify(outcome), effectPlace(effect));
      pending.add('completeEffects', { ...effect, owner: record.owner, sealed });
    }
  },

  answered({ call: index }, { state, pending }) {
    const call = state.call(index);
    const neverRan = !outcomeOf(call) && !writeOf(call);
    if (neverRan && call.holdsShares) pending.add('releaseShares', state.idempotencyKey(call));
  },

  status({ status, failure }, target) {
    if (status === 'running') return;
    const { state, pending } = target;
    const { effects } = state;
    // Recovery would take up a run whose end was lost. Only a read-only success may risk that.
    const involvedPeople = state.calls.some(({ approvals }) => approvals.length > 0);
    if (status !== 'completed' || effects.length > 0 || involvedPeople) pending.durable = true;

    // Selecting tools for the bridge or for MCP is a run too, but no news to anyone.
    const isSelection = state.start.direct !== undefined && state.calls.length === 0;
    if (status === 'completed' && !isSelection)
      pending.events.push({ type: 'run.completed', usage: state.usage, effects });
    if (status === 'failed' || status === 'cancelled' || status === 'interrupted') {
      const error = failure ? reviveFailure(failure) : new RunStateException('cancelled');
      const summary = summarizeFailure(fromRun(error, state));
      pending.events.push({ type: 'run.failed', status, failure: summary, effects });
    }
    // The model has to remember its writes even when the run failed, or it would make them again.
    if (status === 'completed' || (isOver(status) && effects.length > 0)) saveExchange(target);
  },
};

function closeApproval({ id }: Entry<'voted' | 'lapsed'>, target: Target): void {
  const { state, pending } = target;
  pending.durable = true;
  if (state.approval(id)?.status === 'pending') return;
  pending.add('closeApprovals', id);
  announceApproval('approval.decided', id, target);
}

function announceApproval(
  type: 'approval.requested' | 'approval.decided',
  id: string,
  { state, record, pending }: Target,
): void {
  const approval = state.approval(id);
  pending.durable = true;
  if (approval)
    pending.events.push({ type, approval: describeApproval(approval, state, record.operation) });
}

function saveExchange({ state, record, keyring, pending }: Target): void {
  const key = record.conversationKey;
  if (!key || !state.conversation) return;
  const { sequence, keepFrom } = state.conversation;
  const sealed = keyring.seal(JSON.stringify(state.messages), exchangePlace({ key, sequence }));
  pending.changes.saveConversation = { key, sequence, keepFrom, owner: record.owner, sealed };
}

/** What an exchange is sealed for. */
export function exchangePlace({
  key,
  sequence,
}: Pick<ConversationRecord, 'key' | 'sequence'>): string {
  return `conversation ${key} ${sequence}`;
}

/** What the result under an effect key is sealed for. */
export function effectPlace({ fingerprint }: { fingerprint: string }): string {
  return `effect ${fingerprint}`;
}

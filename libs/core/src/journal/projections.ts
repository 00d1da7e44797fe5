import { reviveFailure, summarizeFailure } from '../contracts/failure.js';
import { RunStateException } from '../shared/errors/run-exceptions.js';
import { confirmationsOf, escalatedRowOf, expiryOf } from '../state/approval-state.js';
import { outcomeOf, writeOf, type Call } from '../state/call-state.js';
import { fromRun } from '../state/describe.js';
import type { Entry, EntryKind } from '../state/entries.js';
import type { RunState } from '../state/run-state.js';
import { UsageRecords } from '../state/usage-records.js';
import type { ApprovalEventType } from './events.js';
import { updateFlags } from './flags.js';
import type { JournalContext } from './journal-context.js';
import type { PendingCommit } from './pending-commit.js';
import type { UnsignedRecord } from './run-record.js';

/** The run that an entry was appended to. Its `state` already includes the entry. */
interface Target {
  readonly state: RunState;
  readonly record: UnsignedRecord;
  readonly context: JournalContext;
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
  joined: (_, { pending }) => (pending.exchange = 'first'),
  released: (_, { pending }) => (pending.exchange ??= 'changed'),
  reloaded: null,
  exposed: null,
  said: null,
  spent(entry, target) {
    if (target.state.status !== 'running') addUsage(entry, target);
  },
  denied: null,
  replied: null,
  decided: null,
  'turned-away': null,
  repeats: null,
  edited: null,
  nested: null,
  inherited: null,
  pending: (_, { pending }) => (pending.durable = true),
  paused: (_, { pending }) => (pending.durable = true),
  acted({ action, about, deliveryId }, { pending }) {
    pending.durable = true;
    if (about) pending.add('setFlags', { flag: about, raised: false });
    if (deliveryId)
      pending.add(
        action === 'delivery-retried' ? 'retryDeliveries' : 'discardDeliveries',
        deliveryId,
      );
  },
  // These are proposals, which bring their own conditions.
  counted: null,
  extended: null,
  'took-shares': null,
  intent: null,

  requested(entry, target) {
    const { record, pending } = target;
    pending.add('openApprovals', {
      id: entry.id,
      runId: record.id,
      tenantId: record.tenantId,
      // An inbox leaves out its viewer's own requests, unless they are for the viewer to confirm.
      requesterId: entry.kind === 'approval' ? record.principalId : null,
      permission: entry.permissions[0] ?? confirmationsOf(record.principalId),
      expiresAt: expiryOf(entry) ?? null,
    });
    announceApproval('approval.requested', entry.id, target);
  },
  'change-refused': (_, { pending }) => (pending.durable = true),
  viewed: (_, { pending }) => (pending.durable = true),
  disclosed: (_, { pending }) => (pending.durable = true),
  reminded: ({ id }, target) => announceApproval('approval.reminded', id, target),
  escalated({ id }, target) {
    const { state, record, pending } = target;
    const request = state.approval(id)?.request;
    const permission = request?.escalation?.permissions[0];
    if (!request || permission === undefined) return;
    pending.add('openApprovals', {
      id: escalatedRowOf(id),
      runId: record.id,
      tenantId: record.tenantId,
      requesterId: record.principalId,
      permission,
      expiresAt: expiryOf(request) ?? null,
    });
    announceApproval('approval.escalated', id, target);
  },
  voted(entry, target) {
    closeApproval(entry, target);
    addUsage(entry, target);
  },
  lapsed: closeApproval,
  'no-effect': (_, { pending }) => (pending.durable = true),
  unknown: (_, { pending }) => (pending.durable = true),

  uncounted({ call: index, key, position }, { state, pending }) {
    const holder = state.idempotencyKey({ index });
    pending.add('endWrites', { key, position, holder, countsUntil: 0 });
  },
  collected({ call }, target) {
    countFor(target.context.settings.repeatWindowMs, target.state.call(call), target);
  },
  'not-started'({ call: index, effect, holdsShares }, { state, pending }) {
    pending.durable = true;
    if (effect) pending.add('releaseEffects', effect.key);
    if (holdsShares) pending.add('releaseShares', state.idempotencyKey({ index }));
  },

  outcome({ call: index, outcome }, target) {
    const { state, record, context, pending } = target;
    const call = state.call(index);
    endPlace(call, target);
    if (!outcome.ok && !outcome.counts && call.holdsShares)
      pending.add('releaseShares', state.idempotencyKey(call));
    const write = writeOf(call);
    if (!write) return;
    // If the store loses a transactional write's outcome, its receipt still has it.
    if (!write.intent.receipt) pending.durable = true;
    updateFlags(state, pending);
    // Any other run still has its end to come, whose event lists its effects.
    if (state.status === 'cancelled') {
      const [toolName, idempotencyKey] = [write.intent.tool.name, state.idempotencyKey(call)];
      pending.events.push({
        type: 'outcome.known',
        toolName,
        idempotencyKey,
        happened: outcome.ok,
      });
    }
    // The next message may already be under way, or start at any moment.
    if (!state.holdsConversation) pending.exchange ??= 'changed';
    const { effect } = write.intent;
    if (effect && !outcome.ok) pending.add('releaseEffects', effect.key);
    else if (effect) {
      const shared = call.nestedUntrusted ? { ...outcome, untrusted: true } : outcome;
      const sealed = context.keyring.seal(JSON.stringify(shared), effectPlace(effect));
      pending.add('completeEffects', { ...effect, owner: record.owner, sealed });
    }
  },

  answered({ call: index }, target) {
    const { state, pending } = target;
    const call = state.call(index);
    if (outcomeOf(call) || writeOf(call)) return;
    if (call.holdsShares) pending.add('releaseShares', state.idempotencyKey(call));
    endPlace(call, target);
  },

  status(entry, target) {
    const { status, failure } = entry;
    const { state, pending } = target;
    pending.exchange ??= 'changed';
    updateFlags(state, pending);
    if (status === 'running') return;
    addUsage(entry, target);
    const { effects } = state;
    // Recovery would take up a run whose end was lost. Only a read-only success may risk that.
    const involvedPeople = state.calls.some(({ approvals }) => approvals.length > 0);
    if (status !== 'completed' || effects.length > 0 || involvedPeople) pending.durable = true;

    // Selecting tools for the bridge or for MCP, or recording an action, is no news to anyone.
    const isNews = state.start.message !== undefined || state.calls.length > 0;
    if (status === 'completed' && isNews)
      pending.events.push({ type: 'run.completed', usage: state.usage, effects });
    if (status === 'failed' || status === 'cancelled' || status === 'interrupted') {
      const error = failure ? reviveFailure(failure) : new RunStateException('cancelled');
      const summary = summarizeFailure(fromRun(error, state));
      pending.events.push({ type: 'run.failed', status, failure: summary, effects });
    }
  },
};

function addUsage(entry: Entry, { state, record, pending }: Target): void {
  for (const usage of new UsageRecords(record).add(entry, state).all)
    pending.add('addUsage', usage);
}

/** A call that has ended stays the first of its kind for a while, but only if it made a write. */
function endPlace(call: Call, target: Target): void {
  const { repeatWindowMs, retentionMs } = target.context.settings;
  const counts = writeOf(call) && outcomeOf(call)?.ok && !call.place?.allowsRepeats;
  if (awaitsCollection(target.state, call))
    countFor(Math.max(retentionMs, repeatWindowMs), call, target);
  else countFor(counts ? repeatWindowMs : undefined, call, target);
}

function countFor(ms: number | undefined, call: Call, { state, context, pending }: Target): void {
  const countsUntil = ms === undefined ? 0 : context.store.now() + ms;
  const holder = state.idempotencyKey(call);
  for (const { place } of [call, ...(call.beforeEdits ?? [])]) {
    if (place)
      pending.add('endWrites', { key: place.key, position: place.position, holder, countsUntil });
  }
}

/** A caller who polls was told to come back for this call's outcome, and has not yet had it. */
export function awaitsCollection(run: RunState, call: Call): boolean {
  const isPolled = run.start.direct?.polled === true;
  return isPolled && run.hasWaited && !call.collected;
}

function closeApproval({ id }: Entry<'voted' | 'lapsed'>, target: Target): void {
  const { state, pending } = target;
  pending.durable = true;
  pending.exchange ??= 'changed';
  const approval = state.approval(id);
  if (approval?.status === 'pending') return;
  pending.add('closeApprovals', id);
  if (approval?.escalatedAt !== undefined) pending.add('closeApprovals', escalatedRowOf(id));
  announceApproval('approval.decided', id, target);
}

function announceApproval(type: ApprovalEventType, id: string, { state, pending }: Target): void {
  const approval = state.approval(id);
  pending.durable = true;
  if (approval) pending.events.push({ type, approval });
}

/** What the result under an effect key is sealed for. */
export function effectPlace({ fingerprint }: { fingerprint: string }): string {
  return `effect ${fingerprint}`;
}

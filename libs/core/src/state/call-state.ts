import type { ModelToolCall } from '../contracts/model-provider.js';
import type { Place } from '../policy/repeats.js';
import { IntegrityException } from '../shared/errors/store-exceptions.js';
import type { EarlierWrite } from '../shared/errors/toolgate-exception.js';
import { nextApprovalState, type ApprovalEntry, type ApprovalState } from './approval-state.js';
import type { Entry, Outcome, StoredResult } from './entries.js';

/** The attempts at one write. */
export interface Write {
  /** That of the latest attempt. */
  readonly intent: Entry<'intent'>;
  /** Attempts that were started and are not known to have changed nothing. */
  readonly openAttempts: readonly number[];
  /** The attempt that reported the outcome. Absent if it was settled. */
  readonly reportedBy?: number;
  /** What was seen of the attempts that left it in doubt, the latest last. */
  readonly doubts?: readonly Entry<'unknown'>[];
}

/**
 * Where a call stands.
 *
 * ```text
 * proposed ⇄ waiting
 *    ↓ ↑
 * cleared → started → (pending) → unknown      (a read goes straight to done or failed)
 *              ↓         ↓
 *             done or failed → answered      (a repeat or a refused call is answered at once)
 * ```
 */
export type CallState =
  /** It has to be decided, for the first time or again. */
  | { readonly is: 'proposed' }
  /** People have been asked and have not decided, or a pause covers it. */
  | { readonly is: 'waiting'; readonly for?: 'pause' }
  /** It may run. `stale` means that another call has run since that was decided. */
  | { readonly is: 'cleared'; readonly stale: boolean }
  /** It is identical to call `of`, and gets that one's outcome without running. */
  | { readonly is: 'repeat'; readonly of: number }
  /** A write's intent is stored, so the write may be happening. */
  | { readonly is: 'started'; readonly write: Write }
  /** The tool has started the write, whose result is expected by the intent's deadline. */
  | { readonly is: 'pending'; readonly write: Write }
  /** Its attempts have ended, and nobody knows whether it happened. */
  | { readonly is: 'unknown'; readonly write: Write }
  /** It has an outcome, which policy has not yet seen. */
  | { readonly is: 'done' | 'failed'; readonly outcome: Outcome; readonly write?: Write }
  /** The model has its answer. A cancelled run answers even a write that has no outcome. */
  | {
      readonly is: 'answered';
      readonly answer: StoredResult;
      /** It was refused as a repeat of this write of another run. */
      readonly repeatOf?: EarlierWrite;
      readonly outcome?: Outcome;
      readonly write?: Write;
    };

export type StateOf<Name extends CallState['is']> = CallState & { readonly is: Name };

/** One call that a model made, or that a direct run was given. */
export interface Call<State extends CallState = CallState> extends ModelToolCall {
  /** Its position in the run, from 0. */
  readonly index: number;
  /** The reply that made it, counting from 1. */
  readonly step: number;
  /** Every request to people about it, the latest last. */
  readonly approvals: readonly ApprovalState[];
  readonly holdsShares: boolean;
  /** Its arguments were past the limit, and were not kept. */
  readonly oversized?: true;
  /** What it has in common with identical calls, once it has been decided. */
  readonly repeatKey?: string;
  /** The earlier call of this run that it is identical to. */
  readonly repeats?: number;
  readonly place?: Place;
  /** The latest decision on it. Only a valid call has one. */
  readonly decided?: Entry<'decided'>;
  /** An operation inside it has read untrusted content. */
  readonly nestedUntrusted?: boolean;
  /** All that approvers have changed in its arguments, and the last of them. */
  readonly edit?: Pick<Entry<'edited'>, 'changed' | 'approverId'>;
  /** The keys and places that it had before. A retry of the first request is still a repeat of it. */
  readonly beforeEdits?: readonly Pick<Call, 'repeatKey' | 'place'>[];
  readonly collected?: true;
  readonly wasPending?: true;
  readonly state: State;
}

export type CallEntry = Extract<Entry, { call: number }> | ApprovalEntry;

export const PROPOSED: CallState = { is: 'proposed' };
const CLEARED: CallState = { is: 'cleared', stale: false };

export function isIn<Name extends CallState['is']>(
  call: Call,
  ...names: Name[]
): call is Call<StateOf<Name>> {
  return (names as string[]).includes(call.state.is);
}

export function writeOf({ state }: Call): Write | undefined {
  return 'write' in state ? state.write : undefined;
}

export function outcomeOf({ state }: Call): Outcome | undefined {
  return 'outcome' in state ? state.outcome : undefined;
}

/** The call has succeeded, or still may. */
export function mayHappen(call: Call): boolean {
  return outcomeOf(call)?.ok ?? call.state.is !== 'answered';
}

/** A write that was started, and has no outcome. */
export type UnsettledCall = Call<CallState & { readonly write: Write }>;

export function isUnsettled(call: Call): call is UnsettledCall {
  return writeOf(call) !== undefined && outcomeOf(call) === undefined;
}

/** The time from which "it did not happen" counts. Until then the write may be on its way. */
export function settlesAt({ state }: UnsettledCall, settleGraceMs: number): number {
  const { intent, openAttempts, doubts = [] } = state.write;
  const endOf = (open: number) =>
    doubts.findLast(({ attempt }) => attempt === open)?.endedAt ?? intent.deadline;
  return Math.max(0, ...openAttempts.map(endOf)) + settleGraceMs;
}

/** The call after one more entry about it. */
export function nextCall(call: Call, entry: CallEntry): Call {
  switch (entry.type) {
    case 'requested': {
      const { id: toolCallId } = call;
      const asked = { request: entry, toolCallId, status: 'pending', votes: [], turnedAway: [] };
      const approvals = [...call.approvals, asked as ApprovalState];
      return { ...call, approvals, state: { is: 'waiting' } };
    }
    case 'voted':
    case 'turned-away':
    case 'reminded':
    case 'escalated':
    case 'lapsed': {
      const approvals = call.approvals.map((approval) =>
        approval.request.id === entry.id ? nextApprovalState(approval, entry) : approval,
      );
      const isAsked = call.state.is === 'waiting' && !call.state.for;
      const isDecided = isAsked && approvals.at(-1)?.status !== 'pending';
      return { ...call, approvals, state: isDecided ? PROPOSED : call.state };
    }
    case 'decided': {
      // A retry is decided too, but until its next intent it stays as unknown as it was.
      if (!isIn(call, 'proposed', 'cleared')) return call;
      const runs = entry.decision === 'run' || entry.decision === 'run-approved';
      const state = runs ? CLEARED : PROPOSED;
      return { ...call, repeatKey: entry.facts.repeatKey, decided: entry, state };
    }
    case 'edited': {
      const { repeatKey, place, beforeEdits = [] } = call;
      const edit = {
        changed: { ...call.edit?.changed, ...entry.changed },
        approverId: entry.approverId,
      };
      const fresh = {
        arguments: entry.arguments,
        repeatKey: undefined,
        place: undefined,
        decided: undefined,
      };
      return { ...call, ...fresh, edit, beforeEdits: [...beforeEdits, { repeatKey, place }] };
    }
    case 'paused':
      // A write that waits for its retry stays as unknown as it was.
      return writeOf(call) ? call : { ...call, state: { is: 'waiting', for: 'pause' } };
    case 'repeats':
      return { ...call, repeats: entry.of, state: { is: 'repeat', of: entry.of } };
    case 'counted': {
      const { key, position, allowsRepeats } = entry;
      return { ...call, place: { key, position, allowsRepeats } };
    }
    case 'uncounted':
      return { ...call, place: undefined };
    case 'collected':
      return { ...call, collected: true };
    case 'not-started':
      return { ...call, holdsShares: false, state: PROPOSED };
    case 'pending':
      return { ...call, wasPending: true, state: nextState(call, entry) };
    case 'nested':
      return { ...call, nestedUntrusted: call.nestedUntrusted || entry.untrusted };
    case 'took-shares':
      return { ...call, holdsShares: true };
    case 'intent': {
      const openAttempts = [...(writeOf(call)?.openAttempts ?? []), entry.attempt];
      const doubts = writeOf(call)?.doubts;
      const state = { is: 'started', write: { intent: entry, openAttempts, doubts } } as const;
      return { ...call, holdsShares: entry.shares.length > 0, state };
    }
    default:
      return { ...call, state: nextState(call, entry) };
  }
}

function nextState(
  call: Call,
  entry: Entry<'pending' | 'extended' | 'no-effect' | 'unknown' | 'outcome' | 'answered'>,
): CallState {
  const { state } = call;
  const write = writeOf(call);
  switch (entry.type) {
    case 'extended': {
      if (state.is !== 'started') throw impossible(call, entry);
      const intent = { ...state.write.intent, deadline: entry.deadline };
      return { ...state, write: { ...state.write, intent } };
    }
    case 'unknown': {
      if (!write || !('write' in state)) return state;
      const next = { ...write, doubts: [...(write.doubts ?? []), entry] };
      const isUnderWay = state.is === 'started' || state.is === 'pending';
      const hasEnded = isUnderWay && entry.attempt === write.intent.attempt;
      return hasEnded ? { is: 'unknown', write: next } : { ...state, write: next };
    }
    case 'pending': {
      if (state.is !== 'started' && state.is !== 'unknown') throw impossible(call, entry);
      const intent = { ...state.write.intent, deadline: entry.until };
      return { is: 'pending', write: { ...state.write, intent } };
    }
    case 'no-effect': {
      if (!write || !('write' in state)) throw impossible(call, entry);
      const openAttempts = write.openAttempts.filter((attempt) => attempt !== entry.attempt);
      const next = { ...write, openAttempts };
      const hasEnded = state.is === 'started' && entry.attempt === write.intent.attempt;
      return hasEnded ? { is: 'unknown', write: next } : { ...state, write: next };
    }
    case 'outcome': {
      const { outcome, attempt } = entry;
      const ended = { outcome, write: write && { ...write, reportedBy: attempt } };
      // A late result or a settlement can come after the model was answered.
      if (state.is === 'answered') return { ...state, ...ended };
      return { is: outcome.ok ? 'done' : 'failed', ...ended };
    }
    case 'answered': {
      const outcome = outcomeOf(call);
      const { isError, permission, repeatOf, trust, content = outcome?.content } = entry;
      if (content === undefined) throw impossible(call, entry);
      const answer = { callId: call.id, content, isError, permission, trust };
      return { is: 'answered', answer, outcome, write, repeatOf };
    }
  }
}

function impossible({ index, state }: Call, { type }: Entry): IntegrityException {
  return new IntegrityException(`Call ${index} is ${state.is}, so "${type}" cannot follow.`);
}

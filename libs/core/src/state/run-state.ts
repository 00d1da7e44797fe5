import type { Principal } from '../contracts/principal.js';
import type { RunStatus } from '../contracts/store-records.js';
import { NO_USAGE, type RunUsage } from '../contracts/usage.js';
import { IntegrityException } from '../shared/errors/store-exceptions.js';
import type { Effect } from '../shared/errors/toolgate-exception.js';
import type { ApprovalEntry, ApprovalState } from './approval-state.js';
import {
  isUnsettled,
  nextCall,
  outcomeOf,
  PROPOSED,
  writeOf,
  type Call,
  type CallEntry,
  type UnsettledCall,
} from './call-state.js';
import type { Entry, EntryKind, Started, TranscriptMessage } from './entries.js';

export function isOver(status: RunStatus): boolean {
  return status === 'completed' || status === 'failed' || status === 'cancelled';
}

/** Retention counts from here. An interrupted run can still be resumed until it is pruned. */
export function hasEnded({ status, unsettled }: RunState): boolean {
  return (isOver(status) || status === 'interrupted') && !unsettled;
}

/** The run and the call that an idempotency key names. */
export function parseIdempotencyKey(key: string): { runId: string; index: number } {
  const dash = key.lastIndexOf('-');
  return { runId: key.slice(0, dash), index: Number(key.slice(dash + 1)) };
}

const AT_START = { runs: 0, requests: 0, calls: 0, denials: 0 };

/** A run, as the fold of its journal. `apply` is the only thing that changes it. */
export class RunState {
  /** The latest change of status. */
  phase: Entry<'status'> = { type: 'status', status: 'running', at: 0 };
  /** The requester in stored form, as they were last loaded. */
  principal: Principal | undefined;
  /** This run's own exchange, without the conversation before it. */
  readonly messages: TranscriptMessage[] = [];
  conversation?: Entry<'joined'>;
  /** No other message of its conversation can start. */
  holdsConversation = true;
  exposed?: readonly string[];
  readonly calls: Call[] = [];
  /** The position of the first call whose batch is not fully answered. */
  batchStart = 0;
  /** One for each reply that a model was paid for. */
  readonly requests: Entry<'spent'>[] = [];
  nestedTokens = 0;
  /** The step whose results first held untrusted content: 0 if it came with the request. */
  untrustedFrom = Infinity;
  steps = 0;
  repairs = 0;
  suspensions = 0;
  /** Text of paused replies, which the next reply continues. */
  pausedText = '';
  /** Times that recovery has taken the run since it last got anywhere. */
  recoveries = 0;
  /** Times that it was stopped through no fault of its own since then. */
  setbacks = 0;
  /** Its caller went away before it had written. */
  abandoned = false;
  /** It has waited for a person or on an unknown outcome, so its result is expected later. */
  hasWaited = false;
  /** The position of the write whose unknown outcome was last announced. */
  announcedUnknown?: number;
  denials = 0;
  /** How far it had got when it last stopped, and the time before. Usage is the difference. */
  atStop = AT_START;
  atStopBefore = AT_START;
  /** It waits until none of these tools is paused. */
  pausedTools?: readonly string[];
  /** It has been in a state for which the store flags a run. */
  mayBeFlagged = false;
  /** A person has seen that it stopped, and it has done nothing since. */
  isStopAcknowledged = false;
  /** What people have done to it, besides deciding its calls. */
  actions?: readonly Entry<'acted'>[];

  constructor(
    readonly id: string,
    readonly start: Started,
    /** For a run whose entries cannot be read: its effects, from its evidence. */
    private readonly recorded?: Effect[],
  ) {
    this.principal = start.principal;
    const { message, direct } = start;
    if (message) this.messages.push(message);
    // What led to a call from the bridge or MCP cannot be seen, so it may have been anything.
    const isUnseen = direct !== undefined && direct.trust !== 'trusted';
    if (isUnseen || message?.attachments || message?.trusted !== undefined) this.untrustedFrom = 0;
  }

  apply<Kind extends EntryKind>(entry: Entry<Kind>): void {
    FOLDS[entry.type](this, entry);
  }

  get status(): RunStatus {
    return this.phase.status;
  }

  /** Whether the model had read untrusted content when it made its reply number `step`. */
  sawUntrustedBefore(step = Infinity): boolean {
    return this.untrustedFrom < step;
  }

  call(index: number): Call {
    const call = this.calls[index];
    if (!call) throw new IntegrityException(`Run ${this.id} has no call ${index}.`);
    return call;
  }

  /** The calls of the latest reply, until each has its answer. */
  get batch(): Call[] {
    return this.calls.slice(this.batchStart);
  }

  /** Every request to people, in the order made. */
  get approvals(): ApprovalState[] {
    return this.calls
      .flatMap(({ approvals }) => approvals)
      .sort((a, b) => a.request.id.localeCompare(b.request.id, 'en', { numeric: true }));
  }

  approval(id: string): ApprovalState | undefined {
    return this.calls.flatMap(({ approvals }) => approvals).find((each) => each.request.id === id);
  }

  get pendingApprovals(): ApprovalState[] {
    return this.batch.flatMap(({ approvals }) =>
      approvals.filter(({ status }) => status === 'pending'),
    );
  }

  /** Writes run one at a time, and none starts while one is unsettled, so there is at most one. */
  get unsettled(): UnsettledCall | undefined {
    return this.calls.find(isUnsettled);
  }

  /**
   * The unsettled write, if an operator may settle it. One of a running run may be under way, and a
   * transactional one is left to its receipt unless the run has been cancelled.
   */
  get awaitingOperator(): UnsettledCall | undefined {
    const { status, unsettled } = this;
    if (status === 'running' || status === 'ready' || status === 'pending') return undefined;
    return unsettled?.state.write.intent.receipt && status !== 'cancelled' ? undefined : unsettled;
  }

  /** The writes that happened, or may have. */
  get effects(): Effect[] {
    if (this.recorded) return this.recorded;
    return this.calls.flatMap((call): Effect | [] => {
      const [write, outcome] = [writeOf(call), outcomeOf(call)];
      if (!write || outcome?.ok === false) return [];
      return {
        toolName: write.intent.tool.name,
        toolCallId: call.id,
        idempotencyKey: this.idempotencyKey(call),
        status: outcome ? 'done' : call.state.is === 'pending' ? 'pending' : 'unknown',
      };
    });
  }

  get usage(): RunUsage {
    const total: Record<keyof typeof NO_USAGE, number> = { ...NO_USAGE };
    let cost: number | undefined = this.requests.length > 0 ? 0 : undefined;
    for (const request of this.requests) {
      for (const key of Object.keys(total) as (keyof typeof total)[])
        total[key] += request.usage[key];
      cost = cost === undefined || request.cost === undefined ? undefined : cost + request.cost;
    }
    return cost === undefined ? total : { ...total, cost };
  }

  get tokensUsed(): number {
    return this.requests.reduce(
      (sum, { usage, estimatedTokens }) =>
        sum + (estimatedTokens ?? usage.inputTokens + usage.outputTokens),
      this.nestedTokens,
    );
  }

  idempotencyKey({ index }: Pick<Call, 'index'>): string {
    return `${this.id}-${index}`;
  }
}

/** What each kind of entry does to a run. The compiler asks for a row when a kind is added. */
const FOLDS: { readonly [Kind in EntryKind]: (run: RunState, entry: Entry<Kind>) => void } = {
  joined: (run, entry) => (run.conversation = entry),
  released: (run) => (run.holdsConversation = false),
  reloaded: (run, { principal }) => (run.principal = principal),
  exposed: (run, { tools }) => (run.exposed = tools),
  spent(run, entry) {
    run.requests.push(entry);
    // A reply can come after its run was cancelled, or taken over.
    if (run.status !== 'running') markStop(run);
  },
  denied: (run) => run.denials++,
  said(run, { text }) {
    run.repairs++;
    run.messages.push({ role: 'user', text });
  },
  replied(run, { message, paused }) {
    const step = ++run.steps;
    madeProgress(run);
    run.pausedText = paused ? run.pausedText + message.text : '';
    run.messages.push(message);
    for (const { id, name, arguments: text, oversized } of message.calls) {
      const index = run.calls.length;
      run.calls.push({
        id,
        name,
        arguments: text,
        index,
        step,
        oversized,
        approvals: [],
        holdsShares: false,
        state: PROPOSED,
        // Every call gets these, and V8 copies an object faster if that adds no field.
        repeatKey: undefined,
        decided: undefined,
      });
    }
  },
  decided: foldCall,
  repeats: foldCall,
  counted: foldCall,
  uncounted: foldCall,
  collected: foldCall,
  edited: foldCall,
  pending: foldCall,
  paused(run, entry) {
    foldCall(run, entry);
    run.pausedTools = entry.tools;
    run.mayBeFlagged = true;
    // However often a pause stops the run, that is no reason for recovery to give up.
    madeProgress(run);
  },
  acted(run, entry) {
    run.actions = [...(run.actions ?? []), entry];
    if (entry.about === 'stopped') run.isStopAcknowledged = true;
    if (entry.action !== 'continued') return;
    madeProgress(run);
    run.abandoned = false;
    run.hasWaited = true;
  },
  nested(run, entry) {
    foldCall(run, entry);
    run.nestedTokens += entry.tokens;
  },
  inherited: (run) => (run.untrustedFrom = 0),
  requested: foldCall,
  voted: foldApproval,
  'turned-away': foldApproval,
  lapsed: foldApproval,
  reminded: foldApproval,
  escalated: foldApproval,
  'change-refused': () => undefined,
  disclosed: () => undefined,
  viewed: () => undefined,
  'took-shares': foldCall,
  intent: foldCall,
  extended: foldCall,
  'not-started': foldCall,
  'no-effect': foldCall,
  unknown: foldCall,
  outcome(run, entry) {
    if (writeOf(foldCall(run, entry))) {
      madeProgress(run);
      // A retry that waited for a pause is not needed once `reconcile` has answered.
      if (run.status === 'running') run.pausedTools = undefined;
      if (entry.outcome.ok) run.abandoned = run.isStopAcknowledged = false;
    }
    // What a call did can change what rules and limits say about the next one.
    changeCleared(run, (state) => ({ ...state, stale: true }));
  },
  answered(run, entry) {
    const { step } = foldCall(run, entry);
    if (entry.trust?.untrusted) run.untrustedFrom = Math.min(run.untrustedFrom, step);
    const { batch } = run;
    const results = batch.flatMap(({ state }) => (state.is === 'answered' ? state.answer : []));
    if (results.length < batch.length) return;
    run.messages.push({ role: 'tool', results });
    run.batchStart = run.calls.length;
  },
  status(run, entry) {
    if (entry.excused) {
      run.setbacks++;
      if (run.phase.background) run.recoveries = Math.max(0, run.recoveries - 1);
    }
    run.phase = entry;
    if (entry.status !== 'running') run.holdsConversation = false;
    if (entry.status !== 'running') markStop(run);
    // A decision holds only under the lease in which it was made.
    changeCleared(run, () => PROPOSED);
    if (entry.status === 'suspended') run.suspensions++;
    if (['suspended', 'unknown', 'pending', 'paused'].includes(entry.status)) run.hasWaited = true;
    if (run.pausedTools && entry.status !== 'paused' && entry.status !== 'unknown') endPause(run);
    if (entry.status === 'running') run.isStopAcknowledged = false;
    else if (
      entry.status === 'interrupted' ||
      entry.status === 'failed' ||
      entry.status === 'cancelled'
    )
      run.mayBeFlagged ||= run.effects.length > 0 || run.suspensions > 0;
    if (entry.status === 'unknown') run.announcedUnknown = run.unsettled?.index;
    if (entry.background) run.recoveries++;
    else if (entry.status === 'running') run.abandoned = false;
    if (entry.abandoned) run.abandoned = true;
  },
};

/** Whether this release knows what an entry means. */
export function isKnownEntry(entry: { readonly type: string }): entry is Entry {
  return Object.hasOwn(FOLDS, entry.type);
}

function markStop(run: RunState): void {
  const { start, requests, calls, denials } = run;
  // Selecting tools for the bridge or for MCP is no use of anything.
  const runs = start.message || calls.length > 0 ? 1 : 0;
  run.atStopBefore = run.atStop;
  run.atStop = { runs, requests: requests.length, calls: calls.length, denials };
}

function endPause(run: RunState): void {
  run.pausedTools = undefined;
  for (const call of run.batch) {
    if (call.state.is === 'waiting' && call.state.for)
      run.calls[call.index] = { ...call, state: PROPOSED };
  }
}

function madeProgress(run: RunState): void {
  run.recoveries = 0;
  run.setbacks = 0;
}

function foldCall(run: RunState, entry: Exclude<CallEntry, ApprovalEntry>): Call {
  return (run.calls[entry.call] = nextCall(run.call(entry.call), entry));
}

function foldApproval(run: RunState, entry: ApprovalEntry): void {
  const index = run.approval(entry.id)?.request.call ?? -1;
  const call = (run.calls[index] = nextCall(run.call(index), entry));
  if (call.state.is !== 'waiting') madeProgress(run);
}

function changeCleared(
  run: RunState,
  change: (state: Call['state'] & { is: 'cleared' }) => Call['state'],
): void {
  for (const call of run.batch) {
    if (call.state.is === 'cleared') run.calls[call.index] = { ...call, state: change(call.state) };
  }
}

import type { Effect } from '../shared/errors/toolgate-exception.js';
import type { ModelToolCall } from '../contracts/model-provider.js';
import { NO_USAGE } from '../contracts/usage.js';
import type { RunUsage } from '../declare/stream.js';
import type { RunStatus } from '../contracts/store-records.js';
import type {
  Entry,
  Intent,
  Outcome,
  Requested,
  Started,
  StatusChange,
  StoredResult,
  TranscriptMessage,
} from './entries.js';

/** Where an approval stands. */
export type ApprovalStatus = 'pending' | 'approved' | 'rejected' | 'expired' | 'cancelled';

export interface ApprovalState {
  readonly request: Requested;
  status: ApprovalStatus;
  closedAt?: number;
  readonly votes: Extract<Entry, { type: 'voted' }>[];
  /** People who tried to decide and may not. Each is recorded once. */
  readonly turnedAway: string[];
}

export interface CallState extends ModelToolCall {
  readonly index: number;
  /** The reply that made it, counting from 1. */
  readonly step: number;
  /** The latest one. */
  approval?: ApprovalState;
  /** The latest one. Only writes have them. */
  intent?: Intent;
  /** Attempts that were started and are not known to have changed nothing. */
  openAttempts: number[];
  /** The latest attempt that was recorded as doubtful. */
  doubted?: number;
  holdsShares?: boolean;
  outcome?: Outcome;
  /** The attempt that reported the outcome. Absent if it was settled. */
  outcomeOf?: number;
  /** What the model is told. */
  answer?: StoredResult;
}

export function isOver(status: RunStatus): boolean {
  return status === 'completed' || status === 'failed' || status === 'cancelled';
}

/** A write that was started, and of which nobody knows the outcome. */
export function inDoubt(call: CallState): boolean {
  return call.intent !== undefined && call.outcome === undefined;
}

export function expiryOf({ at, timeoutMs }: Requested): number | undefined {
  return timeoutMs === undefined ? undefined : at + timeoutMs;
}

/** Its time is up, though that may not be recorded yet. */
export function isOverdue({ status, request }: ApprovalState): boolean {
  return status === 'pending' && (expiryOf(request) ?? Infinity) <= Date.now();
}

/** A run, as the fold of its journal. `apply` is the only thing that changes it. */
export class RunState {
  /** The latest change of status. */
  phase: StatusChange = { type: 'status', status: 'running', at: 0 };
  /** This run's own exchange, without the conversation before it. */
  readonly messages: TranscriptMessage[] = [];
  conversation?: Extract<Entry, { type: 'joined' }>;
  exposed?: readonly string[];
  readonly calls: CallState[] = [];
  /** The calls of the latest reply, until each has its answer. */
  batch: CallState[] = [];
  readonly approvals = new Map<string, ApprovalState>();
  readonly requests: Extract<Entry, { type: 'spent' }>[] = [];
  steps = 0;
  repairs = 0;
  suspensions = 0;
  /** Text of paused replies, which the next reply continues. */
  pausedText = '';
  /** Times that recovery has taken the run since it last got anywhere. */
  recoveries = 0;
  abandoned = false;
  /** The write that the run last parked on. */
  parkedOn?: CallState;

  constructor(
    readonly id: string,
    readonly start: Started,
  ) {
    if (start.message) this.messages.push(start.message);
  }

  get status(): RunStatus {
    return this.phase.status;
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
      0,
    );
  }

  get pendingApprovals(): ApprovalState[] {
    return this.batch.flatMap(({ approval }) => (approval?.status === 'pending' ? approval : []));
  }

  /** Writes run one at a time and a doubt stops the run, so there is at most one. */
  get doubt(): CallState | undefined {
    return this.calls.find(inDoubt);
  }

  get effects(): Effect[] {
    return this.calls
      .filter(({ intent, outcome }) => intent && outcome?.ok !== false)
      .map((call) => ({
        toolName: call.intent!.tool.name,
        toolCallId: call.id,
        idempotencyKey: this.idempotencyKey(call),
        status: call.outcome ? 'done' : 'unknown',
      }));
  }

  idempotencyKey(call: CallState): string {
    return `${this.id}-${call.index}`;
  }

  apply(entry: Entry): void {
    if ('call' in entry) return this.applyToCall(this.calls[entry.call]!, entry);
    switch (entry.type) {
      case 'joined':
        this.conversation = entry;
        break;
      case 'exposed':
        this.exposed = entry.tools;
        break;
      case 'said':
        this.repairs++;
        this.messages.push({ role: 'user', text: entry.text });
        break;
      case 'spent':
        this.requests.push(entry);
        break;
      case 'replied': {
        const step = ++this.steps;
        const first = this.calls.length;
        this.recoveries = 0;
        this.pausedText = entry.paused ? this.pausedText + entry.message.text : '';
        this.messages.push(entry.message);
        this.batch = entry.message.calls.map((call, n) => ({
          id: call.id,
          name: call.name,
          arguments: call.arguments,
          index: first + n,
          step,
          openAttempts: [],
        }));
        this.calls.push(...this.batch);
        break;
      }
      case 'voted': {
        const approval = this.approvals.get(entry.id)!;
        approval.votes.push(entry);
        if (!entry.approves) this.close(approval, 'rejected', entry.at);
        else if (approval.votes.length >= approval.request.quorum)
          this.close(approval, 'approved', entry.at);
        break;
      }
      case 'turned-away':
        this.approvals.get(entry.id)!.turnedAway.push(entry.approverId);
        break;
      case 'lapsed':
        this.close(this.approvals.get(entry.id)!, entry.status, entry.at);
        break;
      case 'status':
        this.phase = entry;
        if (entry.status === 'suspended') this.suspensions++;
        if (entry.status === 'unknown') this.parkedOn = this.doubt;
        if (entry.background) this.recoveries++;
        else if (entry.status === 'running') this.abandoned = false;
        if (entry.abandoned) this.abandoned = true;
        break;
    }
  }

  private close(approval: ApprovalState, status: ApprovalStatus, at: number): void {
    approval.status = status;
    approval.closedAt = at;
    this.recoveries = 0;
  }

  private applyToCall(call: CallState, entry: Extract<Entry, { call: number }>): void {
    switch (entry.type) {
      case 'requested':
        call.approval = { request: entry, status: 'pending', votes: [], turnedAway: [] };
        this.approvals.set(entry.id, call.approval);
        break;
      case 'took-shares':
        call.holdsShares = true;
        break;
      case 'intent':
        call.intent = entry;
        call.openAttempts.push(entry.attempt);
        call.holdsShares = entry.shares.length > 0;
        break;
      case 'cleared':
        call.openAttempts = call.openAttempts.filter((attempt) => attempt !== entry.attempt);
        break;
      case 'doubted':
        call.doubted = entry.attempt;
        break;
      case 'outcome':
        call.outcome = entry.outcome;
        call.outcomeOf = entry.attempt;
        if (call.intent) this.recoveries = 0;
        break;
      case 'answered': {
        const { isError, permission, content = call.outcome!.content } = entry;
        call.answer = { callId: call.id, content, isError, permission };
        if (this.batch.every(({ answer }) => answer)) {
          this.messages.push({ role: 'tool', results: this.batch.map(({ answer }) => answer!) });
          this.batch = [];
        }
        break;
      }
    }
  }
}

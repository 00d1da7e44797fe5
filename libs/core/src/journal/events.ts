import { randomUUID } from 'node:crypto';
import type { EventRecord } from '../contracts/delivery-store.js';
import type {
  LifecycleDetail,
  LifecycleEvent,
  LifecycleEventType,
} from '../contracts/lifecycle-event.js';
import type { Commit, CommitRefusal, Store } from '../contracts/store.js';
import type { Keyring } from '../shared/crypto/keyring.js';
import type { ApprovalState } from '../state/approval-state.js';
import { describeApproval, isoTime } from '../state/describe.js';
import type { RunState } from '../state/run-state.js';
import type { UnsignedRecord } from './run-record.js';
import { storeCommit } from './store-commit.js';

/** Lets the process that made a change be the one that tells of it. */
const HEAD_START_MS = 500;

export type ApprovalEventType = LifecycleEventType & `approval.${string}`;

/** Something that has happened. It is made into an event only if someone will get that. */
export type News =
  | Exclude<LifecycleDetail, { readonly type: ApprovalEventType }>
  | { readonly type: ApprovalEventType; readonly approval: ApprovalState };

/** Those who are told of events. Nothing here throws. */
export interface Audience {
  /** Whether a listener or a subscriber of this process takes the type. */
  takes(type: LifecycleEventType): boolean;
  /** Whether any process is known to have a listener for it. */
  isHeard(type: LifecycleEventType): boolean;
  /** The store has a listener for one of these. */
  markHeard(types: readonly LifecycleEventType[]): void;
  /** For the log and the metrics. */
  record(news: News, runId: string): void;
  /** A promise resolves once this process's listeners have been called. */
  publish(
    events: readonly LifecycleEvent[],
    stored: readonly EventRecord[],
  ): Promise<unknown> | undefined;
}

interface EventContext {
  readonly keyring: Keyring;
  readonly store: Store;
  readonly audience: Audience;
}

/**
 * The events of one commit. Those that have no known listener are left out, on the condition that the
 * store has none either. So an application without listeners makes none, and no listener misses one.
 */
export class CommitEvents {
  private events: LifecycleEvent[] = [];
  private stored: EventRecord[] = [];

  constructor(
    private readonly news: readonly News[],
    private readonly commit: Commit,
    private readonly state: RunState,
    private readonly context: EventContext,
  ) {}

  /** Stores the commit, with the events that must not be lost. */
  store(): Promise<CommitRefusal | undefined> {
    const { audience } = this.context;
    const kept = this.news.filter((news) => isKept(news, this.state)).map(({ type }) => type);
    const unheard = kept.filter((type) => !audience.isHeard(type));
    if (unheard.length === 0) return this.send(kept);
    const heard = kept.filter((type) => !unheard.includes(type));
    return this.send(heard, unheard).then((refusal) => {
      if (refusal?.reason !== 'heard') return refusal;
      audience.markHeard(unheard);
      return this.send(kept);
    });
  }

  /** For when the commit has landed. */
  publish(): Promise<unknown> | undefined {
    const { audience } = this.context;
    for (const news of this.news) audience.record(news, this.commit.run.id);
    return audience.publish(this.events, this.stored);
  }

  private send(toStore: readonly LifecycleEventType[], unlessHeard?: readonly string[]) {
    const { commit, context } = this;
    const { keyring, store, audience } = context;
    this.events = this.news.flatMap((news, position) =>
      toStore.includes(news.type) || audience.takes(news.type)
        ? toEvent(this.detailOf(news), commit.run, commit.run.updatedAt, position)
        : [],
    );
    this.stored = this.events
      .filter(({ type }) => toStore.includes(type))
      .map((event) => ({
        id: event.eventId,
        type: event.type,
        sealed: keyring.seal(JSON.stringify(event), eventPlace(event.eventId)),
        dueAt: store.now() + HEAD_START_MS,
      }));
    if (this.stored.length > 0)
      return storeCommit(store, { ...commit, unlessHeard, addEvents: this.stored, durable: true });
    return storeCommit(store, unlessHeard ? { ...commit, unlessHeard } : commit);
  }

  private detailOf(news: News): LifecycleDetail {
    if (!('approval' in news)) return news;
    const approval = describeApproval(news.approval, this.state, this.commit.run.operation);
    return { type: news.type, approval };
  }
}

/** Tells this process of something that no commit holds. */
export function publishNow(
  detail: LifecycleDetail,
  run: UnsignedRecord,
  { audience, store }: EventContext,
): void {
  if (audience.takes(detail.type)) void audience.publish([toEvent(detail, run, store.now())], []);
}

const digits = (count: number, length: number) => count.toString(36).padStart(length, '0');

/** `position` is the event's place in the commit that made this version of the run. */
function toEvent(
  detail: LifecycleDetail,
  run: UnsignedRecord,
  at: number,
  position = 0,
): LifecycleEvent {
  // A store that is restored from a backup reaches the same version twice, with other events.
  const nonce = randomUUID().slice(0, 8);
  return {
    eventId: `${run.id}_${digits(run.version, 5)}${digits(position, 3)}${nonce}`,
    occurredAt: isoTime(at),
    workflowRunId: run.id,
    operationName: run.operation,
    principalId: run.principalId ?? undefined,
    tenantId: run.tenantId ?? undefined,
    ...detail,
  };
}

/** The success of a run that only read, and waited for nobody, is not worth a durable commit. */
function isKept(news: News, { hasWaited, calls }: RunState): boolean {
  if (news.type !== 'run.completed') return true;
  return news.effects.length > 0 || hasWaited || calls.some(({ approvals }) => approvals[0]);
}

export function openEvent(keyring: Keyring, eventId: string, sealed: Uint8Array): LifecycleEvent {
  return JSON.parse(keyring.open(sealed, eventPlace(eventId), `Event ${eventId}`));
}

function eventPlace(eventId: string): string {
  return `event ${eventId}`;
}

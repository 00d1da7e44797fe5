import type { DeliveryRecord } from '../contracts/delivery-store.js';
import type { EvidenceFact } from '../contracts/evidence-record.js';
import type { Share, StoredRun } from '../contracts/store-records.js';
import type { Commit, CommitRefusal } from '../contracts/store.js';
import { commitTo, digestInRun } from '../shared/crypto/commitment.js';
import type { Json } from '../shared/types.js';
import { canonical } from '../shared/values/canonical.js';
import { deadlinesOf } from '../state/approval-state.js';
import { JOURNAL_FORMAT, type Entry, type StatusChange } from '../state/entries.js';
import { hasEnded, RunState } from '../state/run-state.js';
import { calledIn, toolsCalledIn } from './called-tools.js';
import { CommitEvents, publishNow, type News } from './events.js';
import { chainFacts, type TimedFact } from './evidence-chain.js';
import { saveExchange } from './exchanges.js';
import type { JournalContext } from './journal-context.js';
import { PendingCommit } from './pending-commit.js';
import { project } from './projections.js';
import { signRunRecord, type UnsignedRecord } from './run-record.js';
import { storeCommit } from './store-commit.js';

/** While this part of a lease is left, a commit does not renew it, which would rewrite an index. */
const FRESH_LEASE = 0.8;

/** A step that counts only if the store grants what it asks for. */
export interface Proposal extends Pick<
  Commit,
  | 'reserveEffect'
  | 'takeShares'
  | 'addWrites'
  | 'leaseExpiredBy'
  | 'unlessPaused'
  | 'addPause'
  | 'removePauses'
> {
  readonly durable?: true;
  readonly entries?: readonly Entry[];
  readonly fact?: EvidenceFact;
}

/** Why only a run's row and evidence can be read: it was pruned, or a later release wrote to it. */
export type Unreadable = 'pruned' | 'newer-format';

/** What a journal record is sealed for: it opens only in its run, at its place, with its evidence. */
export function journalPlace(runId: string, version: number, evidence: string): string {
  return `journal ${runId} ${version}\n${evidence}`;
}

/**
 * One run's state, with the changes that are not committed yet. Entries change the state at once;
 * `commit` stores them with their evidence, all or nothing. After a stale commit the object is
 * ahead of a history that never happened, and must be dropped.
 */
export class RunJournal {
  private pending = new PendingCommit();
  private committing?: Promise<unknown>;
  /** The tools that the evidence added here says were called. */
  private called?: Set<string>;

  constructor(
    private readonly context: JournalContext,
    /** The row as last committed. Version 0 means that the run is not stored yet. */
    public record: UnsignedRecord & { readonly mac?: string },
    readonly state: RunState,
    readonly unreadable?: Unreadable,
    /** What it was loaded from. */
    private readonly loaded?: StoredRun,
  ) {
    if (record.version === 0) {
      this.pending.entries.push(state.start);
      this.pending.takesLease = true;
    }
  }

  get id(): string {
    return this.record.id;
  }

  /** The entries that are not known to be stored. */
  get unsaved(): PendingCommit['entries'] {
    return this.pending.entries;
  }

  /** The database's time, by which leases, deadlines and windows are measured. */
  now(): number {
    return this.context.store.now();
  }

  /** A keyed digest that is the same for equal text within this run only. */
  digest(text: string): string {
    return digestInRun(this.id, text, this.context.keyring);
  }

  /** The digest of one call's input, which can later be disclosed on its own. */
  inputDigest(call: number, input: Json): string {
    const committed = { workflowRunId: this.id, call, text: canonical(input) };
    return commitTo(committed, this.context.keyring).inputDigest;
  }

  append(entry: Entry): void {
    const { state, pending, record } = this;
    state.apply(entry);
    pending.entries.push(entry);
    project(entry, { state, pending, record, context: this.context });
  }

  /** Adds evidence. */
  note(fact: EvidenceFact): void {
    this.pending.facts.push({ at: this.now(), fact });
    const tool = calledIn(fact);
    if (tool !== undefined) (this.called ??= new Set()).add(tool);
  }

  /** Changes the status. `running` takes the lease. */
  moveTo(change: StatusChange, fact?: Partial<EvidenceFact>): void {
    this.pending.takesLease = change.status === 'running';
    this.append({ type: 'status', at: this.now(), ...change });
    this.note({ family: 'run', event: change.status, ...fact });
  }

  /** Takes shares whatever the limit says, for a write that is known to have happened. */
  retakeShares(holder: string, shares: readonly Share[]): void {
    this.pending.changes.takeShares = {
      holder,
      shares: shares.map((share) => ({ ...share, max: null })),
    };
  }

  /** Puts the run on the list of conflicts, until a person acknowledges it. */
  flagConflict(): void {
    this.pending.durable = true;
    this.pending.add('setFlags', { flag: 'conflict', raised: true });
  }

  /** Ends the attempts at a delivery, together with the evidence of that. */
  giveUpDelivery({ id, listener, attempts }: DeliveryRecord, error: string): void {
    this.pending.add('failDeliveries', { id, error });
    this.note({
      family: 'run',
      event: 'delivery-failed',
      deliveryId: id,
      listener,
      attempt: attempts,
    });
  }

  afterCommit(callback: () => void): void {
    this.pending.callbacks.push(callback);
  }

  /** Publishes an event once it is true in the store. */
  announce(news: News): void {
    this.pending.events.push(news);
  }

  /** Publishes an event that does not depend on a commit. */
  publish(news: News & { readonly type: 'tool.error' }): void {
    publishNow(news, this.record, this.context);
  }

  /**
   * Stores what is pending. Whatever is appended meanwhile waits for the next commit. A refused
   * proposal leaves everything as it was, ready for another try.
   */
  async commit(proposal: Proposal = {}): Promise<CommitRefusal | undefined> {
    while (this.committing) await this.committing.catch(() => undefined);
    const { entries = [], fact, ...conditions } = proposal;
    const sent = this.pending;
    if (entries.length === 0 && sent.isEmpty) return undefined;

    const commit = { ...this.toCommit(sent, entries, fact), ...conditions };
    const news =
      sent.events.length > 0 && new CommitEvents(sent.events, commit, this.state, this.context);
    const storing = news ? news.store() : storeCommit(this.context.store, commit);
    this.committing = storing;
    this.pending = new PendingCommit();
    let refusal: CommitRefusal | undefined;
    let landed = false;
    try {
      refusal = await storing;
      landed = !refusal;
    } finally {
      this.committing = undefined;
      if (!landed) this.pending = sent.followedBy(this.pending);
    }
    if (refusal) return refusal;

    this.record = commit.run;
    for (const entry of entries) this.state.apply(entry);
    this.context.committed(commit.run);
    const telling = news && news.publish();
    for (const callback of sent.callbacks) callback();
    if (telling) await telling;
    return undefined;
  }

  /**
   * For a run whose first commit never landed: what its model was paid and what was decided, so
   * that both are on record. Nothing that it would have done next is kept.
   */
  unstoredPart(): RunJournal {
    const { context, record, state, pending } = this;
    const part = new RunJournal(context, record, new RunState(record.id, state.start));
    for (const spent of state.requests) part.append(spent);
    for (const entry of pending.entries) if (entry.type === 'denied') part.append(entry);
    part.called = this.called;
    const isPast = ({ fact }: TimedFact) => fact.family !== 'run' && fact.family !== 'approval';
    part.pending.facts.push(...pending.facts.filter(isPast));
    return part;
  }

  private toCommit(
    pending: PendingCommit,
    proposed: readonly Entry[],
    fact: EvidenceFact | undefined,
  ): Commit {
    const { record, state } = this;
    const { keyring, policyVersion, settings } = this.context;
    const now = this.now();
    const facts = fact ? [...pending.facts, { at: now, fact }] : pending.facts;
    const { evidence, head } = chainFacts(record, policyVersion, facts);
    const { status } = state;
    const version = record.version + 1;
    const goesOn = status === 'running' && record.status === 'running' && !pending.takesLease;
    const keepsLease = goesOn && (record.wakeAt ?? 0) - now > FRESH_LEASE * settings.leaseMs;
    const run = {
      ...record,
      status,
      version,
      fence: pending.takesLease ? version : record.fence,
      wakeAt: keepsLease ? record.wakeAt : this.wakeAt(now),
      conversationKey: state.holdsConversation ? record.conversationKey : null,
      evidenceCount: record.evidenceCount + facts.length,
      evidenceHead: head,
      // An export by time relies on this never going back.
      updatedAt: Math.max(now, record.updatedAt),
      endedAt: hasEnded(state) ? (record.endedAt ?? now) : null,
    };
    const entries = JSON.stringify([...pending.entries, ...proposed]);
    return {
      run: signRunRecord(run, keyring),
      replaces: record.mac,
      keepsLease,
      unlessSetting: keyring.fence,
      evidence,
      sealed: keyring.seal(entries, journalPlace(run.id, version, evidence), JOURNAL_FORMAT),
      durable:
        pending.durable || proposed.some(({ type }) => type === 'intent' || type === 'extended'),
      listUnder: status !== record.status && status !== 'running' ? this.calledTools() : undefined,
      unlist: status !== record.status && record.status !== 'running',
      ...pending.changes,
      saveConversation:
        pending.exchange || run.conversationKey !== record.conversationKey
          ? saveExchange(keyring, state, record, pending.exchange === 'first')
          : undefined,
    };
  }

  private calledTools(): string[] {
    const { loaded, called = [] } = this;
    if (!loaded) return [...called];
    const evidence = loaded.journal.map((record) => record.evidence).join('');
    const earlier = toolsCalledIn({ evidence });
    return [...new Set([...earlier, ...called])];
  }

  /** When recovery should look at the run. */
  private wakeAt(now: number): number | null {
    const { phase } = this.state;
    if (phase.status === 'running') return now + this.context.settings.leaseMs;
    if (phase.status === 'cancelled' && this.state.unsettled?.state.write.intent.receipt)
      return now;
    if (phase.status !== 'suspended') return phase.wakeAt ?? null;
    const deadlines = this.state.pendingApprovals.flatMap(deadlinesOf);
    return deadlines.length > 0 ? Math.min(...deadlines) : null;
  }
}

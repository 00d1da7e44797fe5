import { linkHash, toLine } from './evidence-chain.js';
import type { EvidenceFact } from '../contracts/evidence-record.js';
import type { RunRecord, Share } from '../contracts/store-records.js';
import type { Commit, CommitRefusal } from '../contracts/store.js';
import type { Entry, StatusChange } from '../state/entries.js';
import type { JournalContext } from './journal-context.js';
import type { LifecycleDetail } from '../contracts/lifecycle-event.js';
import { Projections } from './projections.js';
import { signRunRecord } from './run-record.js';
import { expiryOf, isOver, type RunState } from '../state/run-state.js';

/** A step that counts only if the store grants what it asks for. */
export interface Proposal extends Pick<
  Commit,
  'reserveEffect' | 'takeShares' | 'leaseExpiredBy' | 'saveConversation'
> {
  readonly entry?: Entry;
  readonly fact?: EvidenceFact;
}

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
  private entries: Entry[] = [];
  private facts: { at: number; fact: EvidenceFact }[] = [];
  private callbacks: (() => void)[] = [];
  private projections: Projections;
  private takesLease = false;

  constructor(
    private readonly context: JournalContext,
    /** The row as last committed. Version 0 means that the run is not stored yet. */
    public record: Omit<RunRecord, 'mac'> & { readonly mac?: string },
    readonly state: RunState,
    /** Only the row and the evidence are left. */
    readonly pruned = false,
  ) {
    this.projections = new Projections(context);
    if (record.version === 0) {
      this.entries.push(state.start);
      this.takesLease = true;
    }
  }

  get id(): string {
    return this.record.id;
  }

  append(entry: Entry): void {
    this.state.apply(entry);
    this.entries.push(entry);
    this.projections.add(entry, this.state, this.record);
  }

  /** Adds evidence. */
  note(fact: EvidenceFact): void {
    this.facts.push({ at: Date.now(), fact });
  }

  /** Changes the status. `running` takes the lease. */
  moveTo(change: Omit<StatusChange, 'type' | 'at'>, fact?: Partial<EvidenceFact>): void {
    this.takesLease = change.status === 'running';
    this.append({ type: 'status', at: Date.now(), ...change });
    this.note({ family: 'run', event: change.status, ...fact });
  }

  /** Takes shares whatever the limit says, for a write that is known to have happened. */
  retakeShares(holder: string, shares: readonly Share[]): void {
    this.projections.changes.takeShares = {
      holder,
      shares: shares.map((share) => ({ ...share, max: null })),
    };
  }

  afterCommit(callback: () => void): void {
    this.callbacks.push(callback);
  }

  /** Publishes an event once it is true in the store. */
  announce(detail: LifecycleDetail): void {
    this.projections.events.push(detail);
  }

  /** Publishes an event that does not depend on a commit. */
  publish(detail: LifecycleDetail): void {
    const { id, operation, principalId, tenantId } = this.record;
    this.context.publish({
      ...detail,
      workflowRunId: id,
      operationName: operation,
      principalId: principalId ?? undefined,
      tenantId: tenantId ?? undefined,
    });
  }

  /** A refused proposal leaves everything as it was, ready for another commit. */
  async commit(proposal: Proposal = {}): Promise<CommitRefusal | undefined> {
    const { entry, fact, ...conditions } = proposal;
    if (!entry && this.entries.length === 0 && this.facts.length === 0) return undefined;

    const { keyring, store } = this.context;
    const now = Date.now();
    const facts = fact ? [...this.facts, { at: now, fact }] : this.facts;
    const { evidence, head } = this.chain(facts);
    const run = signRunRecord(this.nextRecord(now, facts.length, head), keyring);
    const entries = JSON.stringify(entry ? [...this.entries, entry] : this.entries);
    const refusal = await store.commit({
      run,
      replaces: this.record.mac,
      evidence,
      sealed: keyring.seal(entries, journalPlace(run.id, run.version, evidence)),
      durable: this.projections.durable || entry?.type === 'intent',
      ...this.projections.changes,
      ...conditions,
    });
    if (refusal) return refusal;

    const { projections, callbacks } = this;
    this.record = run;
    this.entries = [];
    this.facts = [];
    this.callbacks = [];
    this.projections = new Projections(this.context);
    this.takesLease = false;
    if (entry) this.state.apply(entry);
    this.context.committed(run);
    for (const event of projections.events) this.publish(event);
    for (const callback of callbacks) callback();
    return undefined;
  }

  private chain(facts: readonly { at: number; fact: EvidenceFact }[]) {
    const { id, operation, principalId, tenantId, evidenceCount, evidenceHead } = this.record;
    const { policyVersion } = this.context;
    const shared = JSON.stringify({
      operationName: operation,
      principalId,
      tenantId,
      policyVersion,
    }).slice(1, -1);
    let [evidence, head, sequence] = ['', evidenceHead, evidenceCount];
    let [lastAt, time] = [0, ''];
    for (const { at, fact } of facts) {
      if (at !== lastAt) time = new Date((lastAt = at)).toISOString();
      const own = JSON.stringify(fact).slice(1);
      const json = `{"workflowRunId":"${id}","sequence":${++sequence},"time":"${time}",${shared},${own}`;
      head = linkHash(head, json);
      evidence += toLine(json, head);
    }
    return { evidence, head };
  }

  private nextRecord(
    now: number,
    addedFacts: number,
    evidenceHead: string,
  ): Omit<RunRecord, 'mac'> {
    const { record, state } = this;
    const { status } = state;
    const version = record.version + 1;
    const ended = (isOver(status) || status === 'interrupted') && !state.doubt;
    return {
      ...record,
      status,
      version,
      fence: this.takesLease ? version : record.fence,
      wakeAt: this.wakeAt(now),
      conversationKey: isOver(status) ? null : record.conversationKey,
      evidenceCount: record.evidenceCount + addedFacts,
      evidenceHead,
      // Replicas' clocks differ, and an export by time relies on this never going back.
      updatedAt: Math.max(now, record.updatedAt),
      endedAt: ended ? (record.endedAt ?? now) : null,
    };
  }

  private wakeAt(now: number): number | null {
    const { phase, pendingApprovals } = this.state;
    if (phase.status === 'running') return now + this.context.settings.leaseMs;
    if (phase.status !== 'suspended') return phase.wakeAt ?? null;
    const expiries = pendingApprovals.flatMap(({ request }) => expiryOf(request) ?? []);
    return expiries.length > 0 ? Math.min(...expiries) : null;
  }
}

import type { CommitChanges } from '../contracts/store.js';
import type { Entry, Started } from '../state/entries.js';
import type { News } from './events.js';
import type { TimedFact } from './evidence-chain.js';

type Changes = { -readonly [Name in keyof CommitChanges]: CommitChanges[Name] };

/** The changes that are lists, each with the type of its items. */
type Lists = {
  [
    Name in keyof Changes as Changes[Name] & object extends readonly unknown[] ? Name : never
  ]-?: Changes[Name] extends readonly (infer Item)[] | undefined ? Item : never;
};

/** What has happened in a run since its last commit. */
export class PendingCommit {
  readonly entries: (Entry | Started)[] = [];
  readonly facts: TimedFact[] = [];
  /** To the tables that follow from the journal. */
  readonly changes: Changes = {};
  readonly events: News[] = [];
  readonly callbacks: (() => void)[] = [];
  /** Something here must survive a power cut. */
  durable = false;
  takesLease = false;
  /** The run's exchange has to be saved. It is made at the commit, so only once. */
  exchange?: 'first' | 'changed';

  get isEmpty(): boolean {
    return this.entries.length === 0 && this.facts.length === 0;
  }

  add<Name extends keyof Lists>(name: Name, item: Lists[Name]): void {
    this.extend(name, [item]);
  }

  /** Takes in what came later, after this failed to land. */
  followedBy(later: PendingCommit): this {
    this.entries.push(...later.entries);
    this.facts.push(...later.facts);
    this.events.push(...later.events);
    this.callbacks.push(...later.callbacks);
    this.durable ||= later.durable;
    this.exchange ??= later.exchange;
    this.takesLease ||= later.takesLease;
    for (const [name, change] of Object.entries(later.changes)) {
      if (Array.isArray(change)) this.extend(name as keyof Lists, change);
      else Object.assign(this.changes, { [name]: change });
    }
    return this;
  }

  private extend(name: keyof Lists, items: readonly unknown[]): void {
    Object.assign(this.changes, { [name]: [...(this.changes[name] ?? []), ...items] });
  }
}

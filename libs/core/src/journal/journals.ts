import { setTimeout as sleep } from 'node:timers/promises';
import type { EvidenceRecord } from '../contracts/evidence-record.js';
import { identityOf } from '../contracts/principal.js';
import { RunStateException } from '../shared/errors/run-exceptions.js';
import { StoreException } from '../shared/errors/store-exceptions.js';
import { recordedEffects } from '../state/recorded-effects.js';
import { checkedChain, EMPTY_HEAD } from './evidence-chain.js';
import type { RunRecord, StoredRun } from '../contracts/store-records.js';
import type { MaybePromise } from '../shared/types.js';
import { backoff } from '../shared/time.js';
import { formatOf } from '../shared/crypto/sealing.js';
import { fromRun } from '../state/describe.js';
import { fromFormat1, JOURNAL_FORMAT, type Entry, type Started } from '../state/entries.js';
import type { JournalContext } from './journal-context.js';
import { journalPlace, RunJournal, type Unreadable } from './run-journal.js';
import { isAuthentic, isRunId, newRunId, tampered } from './run-record.js';
import { isKnownEntry, RunState } from '../state/run-state.js';

const MAX_UPDATE_ATTEMPTS = 100;

/** Creates, loads and changes runs. Nothing read from the store is trusted until it is checked. */
export class Journals {
  constructor(private readonly context: JournalContext) {}

  ownerOf(principal: Parameters<typeof identityOf>[0]): string {
    return this.context.keyring.digest('owner', identityOf(principal));
  }

  /** Owns the records of what operators did to a tenant, so that erasing the tenant finds them. */
  ownerOfTenant(tenantId: string): string {
    return this.context.keyring.digest('tenant-owner', tenantId);
  }

  /** A run that is stored by its first commit. */
  create(
    operation: string,
    start: Started,
    keys: { requestKey: string | null; conversationKey: string | null },
  ): RunJournal {
    const now = this.context.store.now();
    const id = newRunId(now);
    const record = {
      id,
      operation,
      tenantId: start.principal?.tenantId ?? null,
      principalId: start.principal?.id ?? null,
      owner: this.ownerOf(start.principal),
      status: 'running' as const,
      version: 0,
      fence: 0,
      wakeAt: null,
      ...keys,
      evidenceCount: 0,
      evidenceHead: EMPTY_HEAD,
      createdAt: now,
      updatedAt: now,
      endedAt: null,
      // With every field present, copies of the record keep one shape, which V8 clones fast.
      mac: undefined,
    };
    return new RunJournal(this.context, record, new RunState(id, start));
  }

  /** A chain for evidence about a run. It is stored as a run that is over, and has no owner's data. */
  beside({ tenantId, principalId }: RunRecord, id: string): RunJournal {
    const keys = { requestKey: null, conversationKey: null };
    const { record, state } = this.create(
      'toolgate:views',
      { type: 'started', attributes: {} },
      keys,
    );
    const status = 'completed' as const;
    state.apply({ type: 'status', status, at: record.createdAt });
    const own = { id, tenantId, principalId, status, owner: id };
    return new RunJournal(this.context, { ...record, ...own }, state);
  }

  /** Loads a run in order to act on it. One that a later release has written to is refused. */
  async load(id: string): Promise<RunJournal> {
    const journal = this.open(await this.read(id));
    if (journal.unreadable === 'newer-format')
      throw fromRun(new RunStateException('newer-format'), journal.state);
    return journal;
  }

  async read(id: string): Promise<StoredRun> {
    const stored = isRunId(id) ? await this.context.store.loadRun(id) : undefined;
    if (!stored) throw new RunStateException('not-found');
    const { keyring } = this.context;
    // What another secret made is believed only if neither that one nor ours has just been revoked.
    const isOwn = stored.journal.every(({ sealed }) => !sealed || keyring.isOwn(sealed));
    if (!isOwn || !keyring.isOwnMac(stored.run.mac)) await keyring.refresh();
    return stored;
  }

  open(stored: StoredRun): RunJournal {
    const entries = this.entriesOf(stored);
    if (typeof entries === 'string') return this.withoutEntries(stored, entries);
    const state = new RunState(stored.run.id, entries.start);
    for (const entry of entries.rest) state.apply(entry);
    return new RunJournal(this.context, stored.run, state, undefined, stored);
  }

  /** Checks a run, and gives its entries in today's shape, or why they cannot be read. */
  entriesOf({ run, journal }: StoredRun): { start: Started; rest: Entry[] } | Unreadable {
    const { keyring } = this.context;
    if (!isAuthentic(run, keyring)) {
      const or = ', or signed with a revoked secret or a secret that this process does not have';
      throw tampered(run.id, `its row was edited${keyring.isOwnMac(run.mac) ? '' : or}`);
    }
    if (
      journal.length !== run.version ||
      journal.some(({ version }, index) => version !== index + 1)
    ) {
      throw tampered(run.id, 'its journal has lost or gained a record');
    }

    const entries: { readonly type: string }[] = [];
    for (const { version, evidence, sealed } of journal) {
      if (sealed === null) {
        if (run.endedAt === null) throw tampered(run.id, 'part of its journal was removed');
        return 'pruned';
      }
      const subject = `Record ${version} of run ${run.id}`;
      const text = keyring.open(sealed, journalPlace(run.id, version, evidence), subject);
      const format = formatOf(sealed);
      if (format > JOURNAL_FORMAT) return 'newer-format';
      const added = JSON.parse(text) as typeof entries;
      entries.push(...(format === 1 ? added.map(fromFormat1) : added));
    }

    const [start, ...rest] = entries;
    return rest.every(isKnownEntry) ? { start: start as Started, rest } : 'newer-format';
  }

  /** A run's evidence, checked against its row. */
  recordsOf({ run, journal }: StoredRun): EvidenceRecord[] {
    return checkedChain(run, journal.map(({ evidence }) => evidence).join(''));
  }

  /** As much of a run as its row and its evidence tell. */
  private withoutEntries(stored: StoredRun, why: Unreadable): RunJournal {
    const { run } = stored;
    const records = this.recordsOf(stored);
    const principal =
      run.principalId === null
        ? undefined
        : { id: run.principalId, tenantId: run.tenantId ?? undefined, permissions: [] };
    const start = { type: 'started', principal, attributes: {} } as const;
    const state = new RunState(run.id, start, recordedEffects(records));
    state.apply({ type: 'status', status: run.status, at: run.endedAt ?? run.updatedAt });
    return new RunJournal(this.context, run, state, why, stored);
  }

  /** Changes a run without holding its lease. `change` runs again if someone else got in first. */
  async update<T>(id: string, change: (journal: RunJournal) => MaybePromise<T>): Promise<T> {
    for (let attempt = 1; attempt <= MAX_UPDATE_ATTEMPTS; attempt++) {
      const journal = await this.load(id);
      const result = await change(journal);
      if (!(await journal.commit())) return result;
      if (attempt > 2) await sleep(backoff(attempt - 2, 2, 100));
    }
    throw new StoreException(`Run ${id} kept changing, so it could not be updated.`);
  }
}

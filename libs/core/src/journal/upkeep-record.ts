import type { EvidenceFact } from '../contracts/evidence-record.js';
import type { Principal } from '../contracts/principal.js';
import { StoreException } from '../shared/errors/store-exceptions.js';
import type { Journals } from './journals.js';
import { recordAction } from './operator-actions.js';
import type { RunJournal } from './run-journal.js';

/** The operation of the runs that record erasures, revocations and exports. */
const UPKEEP_OPERATION = 'toolgate:upkeep';

const STARTED = { erased: 'erasure-started', revoked: 'revocation-started' } as const;

/** Who says that something should be done, and why. */
export interface Actor {
  readonly by: Principal | undefined;
  readonly reason: string | undefined;
}

/**
 * Does work that belongs to no run, and records its start and its end as a run of their own. So
 * work that is cut short is evidence too, and none is done by a process whose commits are refused.
 */
export async function onRecord<T>(
  journals: Journals,
  about: Actor & {
    readonly tenantId: string | null;
    readonly subjectId?: string;
    readonly reasonCode?: string;
  },
  action: keyof typeof STARTED,
  work: () => Promise<T>,
): Promise<T> {
  const { by, reason, tenantId, subjectId, reasonCode } = about;
  // The record of a whole tenant's erasure is not the tenant's, or it would erase its own reason.
  const isTenants = tenantId !== null && subjectId !== undefined;
  const journal = begin(
    journals,
    tenantId,
    isTenants ? journals.ownerOfTenant(tenantId) : undefined,
  );
  const actor = recordAction(journal, { action, actorId: by?.id, reason });
  const fact = { family: 'control', subjectId, reasonCode, ...actor } as const;
  await commitWith(journal, { ...fact, event: STARTED[action] });

  const result = await work();
  await journals.update(journal.id, (latest) => latest.note({ ...fact, event: action }));
  return result;
}

/** Resolves once it is on disk that someone is given the evidence that this filter selects. */
export async function recordExport(
  journals: Journals,
  by: Principal,
  filter: NonNullable<EvidenceFact['filter']>,
): Promise<void> {
  const journal = begin(journals, filter.tenantId ?? by.tenantId ?? null);
  await commitWith(journal, { family: 'control', event: 'exported', actorId: by.id, filter });
}

function begin(journals: Journals, tenantId: string | null, owner?: string): RunJournal {
  const journal = journals.create(
    UPKEEP_OPERATION,
    { type: 'started', attributes: {} },
    { requestKey: null, conversationKey: null },
  );
  journal.record = { ...journal.record, tenantId, owner: owner ?? journal.record.owner };
  return journal;
}

async function commitWith(journal: RunJournal, fact: EvidenceFact): Promise<void> {
  journal.note(fact);
  journal.moveTo({ status: 'completed' });
  if (await journal.commit({ durable: true })) throw new StoreException('The store refused a run.');
}

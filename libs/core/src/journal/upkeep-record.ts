import type { Principal } from '../contracts/principal.js';
import { StoreException } from '../shared/errors/store-exceptions.js';
import type { Journals } from './journals.js';
import { recordAction } from './operator-actions.js';

/** The operation of the runs that record erasures and revocations. */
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
  about: Actor & { readonly tenantId: string | null; readonly subjectId?: string },
  action: keyof typeof STARTED,
  work: () => Promise<T>,
): Promise<T> {
  const { by, reason, tenantId, subjectId } = about;
  const journal = journals.create(
    UPKEEP_OPERATION,
    { type: 'started', attributes: {} },
    { requestKey: null, conversationKey: null },
  );
  // The record of a whole tenant's erasure is not the tenant's, or it would erase its own reason.
  const isTenants = tenantId !== null && subjectId !== undefined;
  const owner = isTenants ? journals.ownerOfTenant(tenantId) : journal.record.owner;
  journal.record = { ...journal.record, tenantId, owner };
  const actor = recordAction(journal, { action, actorId: by?.id, reason });
  const fact = { family: 'control', subjectId, ...actor } as const;
  journal.note({ ...fact, event: STARTED[action] });
  journal.moveTo({ status: 'completed' });
  if (await journal.commit({ durable: true })) throw new StoreException('The store refused a run.');

  const result = await work();
  await journals.update(journal.id, (latest) => latest.note({ ...fact, event: action }));
  return result;
}

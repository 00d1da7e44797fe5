import type { EvidenceFact } from '../contracts/evidence-record.js';
import type { Principal } from '../contracts/principal.js';
import { StoreException } from '../shared/errors/store-exceptions.js';
import type { Journals } from './journals.js';

/** The operation of the runs that record erasures and revocations. */
export const UPKEEP_OPERATION = 'toolgate:upkeep';

/**
 * Does work that belongs to no run, and records its start and its end as a run of their own. So
 * work that is cut short is evidence too, and none is done by a process whose commits are refused.
 */
export async function onRecord<T>(
  journals: Journals,
  about: { by: Principal | undefined; tenantId: string | null; subjectId?: string },
  [started, finished]: readonly [string, string],
  work: () => Promise<T>,
): Promise<T> {
  const { by, tenantId, subjectId } = about;
  const fact = (event: string): EvidenceFact => ({
    family: 'control',
    event,
    actorId: by?.id,
    subjectId,
  });
  const journal = journals.create(
    UPKEEP_OPERATION,
    { type: 'started', attributes: {} },
    { requestKey: null, conversationKey: null },
  );
  journal.record = { ...journal.record, tenantId };
  journal.note(fact(started));
  journal.moveTo({ status: 'completed' });
  if (await journal.commit({ durable: true })) throw new StoreException('The store refused a run.');

  const result = await work();
  await journals.update(journal.id, (latest) => latest.note(fact(finished)));
  return result;
}

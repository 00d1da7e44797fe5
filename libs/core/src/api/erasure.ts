import { toPrincipal, type PrincipalLike } from '../contracts/principal.js';
import { readOptionalReason } from '../journal/operator-actions.js';
import { onRecord, type Actor } from '../journal/upkeep-record.js';
import { UsageException } from '../shared/errors/usage-exception.js';
import { optionCheck } from '../shared/option-names.js';
import type { Services } from './services.js';

const PAGE = 500;

/** On whose word data is erased, or a secret revoked. */
export interface ActorOptions {
  /** Recorded in the evidence. Their permissions are not checked. */
  readonly by?: PrincipalLike;
  /** It is kept for `retentionMs`, and the evidence holds its digest. */
  readonly reason?: string;
}

/** What an erasure did. */
export interface Erasure {
  /** The number of runs whose transcript it dropped. */
  readonly erased: number;
  /** The ids of the runs that have not ended. Cancel or settle them, and erase again. */
  readonly unfinished: string[];
}

const checkOptions = optionCheck<ActorOptions>({ by: true, reason: true });

export function readActor(options: ActorOptions): Actor {
  const [unknown] = checkOptions(options);
  if (unknown) throw new UsageException(`${unknown.problem} ${unknown.remedy}`);
  const by = options.by === undefined ? undefined : toPrincipal(options.by, 'operator');
  return { by, reason: readOptionalReason(options.reason) };
}

function readOperator(options: ActorOptions, tenantId: string | undefined) {
  const actor = readActor(options);
  if ((actor.by?.tenantId ?? tenantId) !== tenantId)
    throw new UsageException('An operator who has a tenant can erase only within it.');
  return actor;
}

async function eraseOwners(services: Services, owners: readonly string[]): Promise<Erasure> {
  const { store, receipts, usageBackfill } = services;
  for (const owner of owners) await usageBackfill.count(owner);
  const erasure = await store.erase(...owners);
  for (const owner of owners) await receipts?.erase(owner);
  return erasure;
}

export function erasePrincipal(
  services: Services,
  principal: PrincipalLike,
  options: ActorOptions,
): Promise<Erasure> {
  const { journals } = services;
  const { id: subjectId, tenantId } = toPrincipal(principal);
  const about = { ...readOperator(options, tenantId), tenantId: tenantId ?? null, subjectId };
  const owner = journals.ownerOf({ id: subjectId, tenantId });
  return onRecord(journals, about, 'erased', () => eraseOwners(services, [owner]));
}

/** Everything that is erased has an owner, and every owner has a run. */
export function eraseTenant(
  services: Services,
  given: NonNullable<PrincipalLike['tenantId']>,
  options: ActorOptions,
): Promise<Erasure> {
  const { journals, store } = services;
  const { tenantId } = toPrincipal({ id: 'anyone', tenantId: given }, 'erasure');
  if (tenantId === undefined) throw new UsageException('Give the id of the tenant to erase.');
  return onRecord(
    journals,
    { ...readOperator(options, tenantId), tenantId },
    'erased',
    async () => {
      await store.erase(journals.ownerOfTenant(tenantId));
      const seen = new Set<string | null>([null]);
      const all = { erased: 0, unfinished: [] as string[] };
      for (let beforeId: string | undefined; ;) {
        const runs = await store.listRuns({ tenantId, beforeId, limit: PAGE });
        // Not the row's own `owner`, which this erasure's record shares with every anonymous run.
        const owners = runs.flatMap(({ principalId: id }) =>
          seen.size < seen.add(id).size && id !== null ? journals.ownerOf({ id, tenantId }) : [],
        );
        if (owners.length > 0) {
          const { erased, unfinished } = await eraseOwners(services, owners);
          all.erased += erased;
          all.unfinished = all.unfinished.concat(unfinished);
        }
        beforeId = runs[PAGE - 1]?.id;
        if (beforeId === undefined) return all;
      }
    },
  );
}

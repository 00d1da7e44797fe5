import { toPrincipal, type PrincipalLike } from '../contracts/principal.js';
import { readOptionalReason } from '../journal/operator-actions.js';
import { onRecord, type Actor } from '../journal/upkeep-record.js';
import { UsageException } from '../shared/errors/usage-exception.js';
import { optionCheck } from '../shared/option-names.js';
import type { Services } from './services.js';

/** Tells a process that has only the store that the application keeps receipts elsewhere. */
export const RECEIPTS_SETTING = 'receipts';

const PAGE = 500;
const NOT_ERASED = 'cannot erase those';

/** On whose word data is erased, or a secret revoked. */
export interface ActorOptions {
  /** Recorded in the evidence. Their permissions are not checked. */
  readonly by?: PrincipalLike;
  /** It is kept for `retentionMs`, and the evidence holds its digest. */
  readonly reason?: string;
  /**
   * Lets a process that lacks the `transactions` option go on, although it cannot reach the receipts.
   * The evidence says so.
   */
  readonly withoutReceipts?: boolean;
}

/** What an erasure did. */
export interface Erasure {
  /** The number of runs whose transcript it dropped. */
  readonly erased: number;
  /** The ids of the runs that have not ended. Cancel or settle them, and erase again. */
  readonly unfinished: string[];
}

const checkOptions = optionCheck<ActorOptions>({ by: true, reason: true, withoutReceipts: true });

export function readActor(options: ActorOptions): Actor {
  const [unknown] = checkOptions(options);
  if (unknown) throw new UsageException(`${unknown.problem} ${unknown.remedy}`);
  if (typeof (options.withoutReceipts ?? false) !== 'boolean')
    throw new UsageException('`withoutReceipts` must be true or false.');
  const by = options.by === undefined ? undefined : toPrincipal(options.by, 'operator');
  return { by, reason: readOptionalReason(options.reason) };
}

/** Throws if there are receipts that this process cannot reach, unless told to go on without them. */
export async function checkReceipts(
  { store, receipts }: Pick<Services, 'store' | 'receipts'>,
  { withoutReceipts }: ActorOptions,
  loss: string,
): Promise<{ reasonCode?: string }> {
  if (receipts || !(await store.readSettings()).has(RECEIPTS_SETTING)) return {};
  if (withoutReceipts) return { reasonCode: 'without-receipts' };
  throw new UsageException(
    'The application keeps the results of transactional tools in its own database. This process ' +
      `has no \`transactions\` option, so it ${loss}. Nothing was changed. Do this from a ` +
      'process that has the option, or pass `withoutReceipts: true`.',
  );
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

export async function erasePrincipal(
  services: Services,
  principal: PrincipalLike,
  options: ActorOptions,
): Promise<Erasure> {
  const { journals } = services;
  const { id: subjectId, tenantId } = toPrincipal(principal);
  const about = { ...readOperator(options, tenantId), tenantId: tenantId ?? null, subjectId };
  const owner = journals.ownerOf({ id: subjectId, tenantId });
  const left = await checkReceipts(services, options, NOT_ERASED);
  return onRecord(journals, { ...about, ...left }, 'erased', () => eraseOwners(services, [owner]));
}

/** Everything that is erased has an owner, and every owner has a run. */
export async function eraseTenant(
  services: Services,
  given: NonNullable<PrincipalLike['tenantId']>,
  options: ActorOptions,
): Promise<Erasure> {
  const { journals, store } = services;
  const { tenantId } = toPrincipal({ id: 'anyone', tenantId: given }, 'erasure');
  if (tenantId === undefined) throw new UsageException('Give the id of the tenant to erase.');
  const about = { ...readOperator(options, tenantId), tenantId };
  const left = await checkReceipts(services, options, NOT_ERASED);
  return onRecord(journals, { ...about, ...left }, 'erased', async () => {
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
  });
}

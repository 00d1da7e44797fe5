import { toPrincipal, type PrincipalLike } from '../../contracts/principal.js';
import type { RunRecord } from '../../contracts/store-records.js';
import { acknowledge, readReason } from '../../journal/operator-actions.js';
import { RunStateException } from '../../shared/errors/run-exceptions.js';
import { IntegrityException } from '../../shared/errors/store-exceptions.js';
import { InvalidRequestException, UsageException } from '../../shared/errors/usage-exception.js';
import { loggable } from '../../shared/logger.js';
import { readPageRequest, toPage, type Page, type PageRequest } from '../../shared/page.js';
import { within } from '../../shared/time.js';
import { isoTime } from '../../state/describe.js';
import { Deliveries } from '../deliveries.js';
import type { Runtime } from '../runtime.js';
import type { Services } from '../services.js';
import { ATTENTION_KINDS, type AttentionItem, type AttentionKind } from './items.js';
import { itemOf, itemsOf, openWithEvidence, overdueFrom } from './run-items.js';

/** How long a list waits for the runs of release 0.1 to be looked through. */
const CATCH_UP_MS = 2000;
/** Runs that are opened at once. */
const BATCH = 10;

/**
 * All that needs an operator: conflicts, unknown outcomes, runs that wrote and then stopped, runs
 * that no process takes, and undelivered events. It is a trusted, in-process API: it checks no
 * permission.
 *
 * @example
 * const { items } = await attention.list({ tenantId });
 */
export class Attention {
  /** @internal */
  constructor(private readonly runtime: Runtime) {}

  /**
   * One tenant's items; without a `tenantId`, those of runs that have no tenant. They come kind by
   * kind, the gravest first.
   */
  async list(
    query: { tenantId?: string; kind?: AttentionKind } & PageRequest = {},
  ): Promise<Page<AttentionItem>> {
    const { limit } = readPageRequest({ limit: query.limit });
    const { kinds, cursor } = readPosition(query);
    const services = await this.runtime.start();
    const catchingUp = services.earlierFlags.catchUp().catch((error: unknown) => {
      services.logger.warn(`Runs of release 0.1 may be missing from a list: ${loggable(error)}`);
    });
    await within(CATCH_UP_MS, catchingUp);

    const found: AttentionItem[] = [];
    for (const kind of kinds) {
      const from = kind === kinds[0] ? cursor : undefined;
      const items =
        kind === 'undelivered'
          ? this.undelivered(services, query.tenantId, from)
          : this.itemsOfKind(services, kind, query.tenantId, from);
      for await (const item of items) {
        if (found.push(item) > limit) return toPage(found, limit, ({ id }) => id);
      }
    }
    return { items: found };
  }

  /** The items of one run, other than its undelivered events. */
  async of(workflowRunId: string): Promise<AttentionItem[]> {
    const services = await this.runtime.start();
    return itemsOf(services, await openWithEvidence(services, workflowRunId));
  }

  /**
   * Takes a conflict or a stopped run off the list, once a person has dealt with it elsewhere. It
   * changes nothing else, and the item comes back if the run meets another conflict or stop.
   */
  async acknowledge(
    workflowRunId: string,
    options: { kind: 'conflict' | 'stopped'; by: PrincipalLike; reason: string },
  ): Promise<void> {
    const by = toPrincipal(options?.by, 'operator');
    const { kind } = options;
    if (kind !== 'conflict' && kind !== 'stopped')
      throw new UsageException("Only the kinds 'conflict' and 'stopped' can be acknowledged.");
    const reason = readReason(options.reason);
    const services = await this.runtime.start();
    await services.journals.update(workflowRunId, async (journal) => {
      if (journal.record.tenantId !== (by.tenantId ?? null))
        throw new RunStateException('not-found');
      const items = await this.of(workflowRunId);
      if (!items.some((item) => item.kind === kind))
        throw new RunStateException('not-flagged', workflowRunId);
      acknowledge(journal, kind, by, reason);
    });
  }

  private async *itemsOfKind(
    services: Services,
    kind: Exclude<AttentionKind, 'undelivered'>,
    tenantId: string | undefined,
    beforeId: string | undefined,
  ): AsyncIterable<AttentionItem> {
    const which = kind === 'held-up' ? { dueBy: overdueFrom(services) } : { flag: kind };
    const query = { tenantId: tenantId ?? null, limit: BATCH, ...which };
    for (;;) {
      const records = await services.store.listAttention({ ...query, beforeId });
      const items = await Promise.all(records.map((record) => itemFor(services, record, kind)));
      // A flag is not authenticated, so only the run itself says whose it is.
      for (const item of items) if (item && item.run.tenantId === tenantId) yield item;
      beforeId = records[BATCH - 1]?.id;
      if (beforeId === undefined) return;
    }
  }

  private async *undelivered(
    { store }: Services,
    tenantId: string | undefined,
    cursor: string | undefined,
  ): AsyncIterable<AttentionItem> {
    do {
      const page = await new Deliveries(this.runtime).list({ tenantId, cursor });
      for (const delivery of page.items) {
        const record = await store.findRun(delivery.workflowRunId);
        const item =
          record && itemOf(record, delivery.occurredAt, { kind: 'undelivered', delivery });
        if (item) yield { ...item, id: `undelivered.${delivery.deliveryId}` };
      }
      cursor = page.nextCursor;
    } while (cursor !== undefined);
  }
}

function readPosition({ kind, cursor }: { kind?: AttentionKind; cursor?: string }) {
  if (kind !== undefined && !ATTENTION_KINDS.includes(kind))
    throw new InvalidRequestException(
      'page',
      `\`kind\` must be one of ${ATTENTION_KINDS.join(', ')}.`,
    );
  const kinds = kind ? [kind] : ATTENTION_KINDS;
  if (cursor === undefined) return { kinds, cursor };
  const [from, position = ''] = String(cursor).split('.');
  const first = kinds.findIndex((each) => each === from);
  return { kinds: kinds.slice(first), ...readPageRequest({ cursor: first < 0 ? '' : position }) };
}

/** Nothing if the run has moved on since it was found. */
async function itemFor(services: Services, record: RunRecord, kind: AttentionKind) {
  try {
    const opened = await openWithEvidence(services, record.id);
    return (await itemsOf(services, opened)).find((item) => item.kind === kind);
  } catch (error) {
    if (!(error instanceof IntegrityException)) throw error;
    // One damaged run must hide neither itself nor the rest of the list.
    const item = itemOf(record, isoTime(record.updatedAt), {
      kind: 'held-up',
      reason: 'unreadable',
    });
    return { ...item, id: `${kind}.${record.id}` };
  }
}

import type { DeliveryRecord } from '../contracts/delivery-store.js';
import type { Delivery, LifecycleEventType } from '../contracts/lifecycle-event.js';
import { toPrincipal, type Principal, type PrincipalLike } from '../contracts/principal.js';
import { readReason, recordAction } from '../journal/operator-actions.js';
import { RunStateException } from '../shared/errors/run-exceptions.js';
import { UsageException } from '../shared/errors/usage-exception.js';
import { readPageRequest, toPage, type Page, type PageRequest } from '../shared/page.js';
import { isoTime } from '../state/describe.js';
import { UNHEARD_AFTER_MS } from './courier.js';
import type { Runtime } from './runtime.js';

function describe(record: DeliveryRecord): Delivery {
  return {
    deliveryId: record.id,
    eventId: record.eventId,
    type: record.type as LifecycleEventType,
    listener: record.listener,
    workflowRunId: record.runId,
    tenantId: record.tenantId ?? undefined,
    status: record.dueAt === null ? 'failed' : 'unheard',
    attempts: record.attempts,
    error: record.error ?? undefined,
    occurredAt: isoTime(record.createdAt),
  };
}

/**
 * The events that did not reach a listener. `retry` and `discard` keep `by` to their own tenant.
 * No permission is checked, so any route in front of this must.
 *
 * @example
 * const { items } = await deliveries.list({ tenantId });
 * for (const { deliveryId } of items) await deliveries.retry(deliveryId, { by: operator });
 */
export class Deliveries {
  /** @internal */
  constructor(private readonly runtime: Runtime) {}

  /** One tenant's, oldest run first; without a `tenantId`, those that have no tenant. */
  async list(query: { tenantId?: string } & PageRequest = {}): Promise<Page<Delivery>> {
    const { limit, cursor } = readPageRequest(query);
    const { store } = await this.runtime.start();
    const records = await store.deliveries.listUndelivered({
      tenantId: query.tenantId ?? null,
      unheardSince: store.now() - UNHEARD_AFTER_MS,
      afterId: cursor,
      limit: limit + 1,
    });
    return toPage(records.map(describe), limit, ({ deliveryId }) => deliveryId);
  }

  /** Gives a failed delivery all its attempts again. One that is still on its way is left as it is. */
  async retry(deliveryId: string, options: { by: PrincipalLike }): Promise<void> {
    const by = toPrincipal(options.by, 'operator');
    const delivery = await this.find(deliveryId, by);
    await this.resolve(delivery, by, 'delivery-retried');
    await this.runtime.publisher.deliver(delivery.listener, delivery.runId);
  }

  /** Drops a delivery for good. The reason is kept with the run's transcript. */
  async discard(deliveryId: string, options: { by: PrincipalLike; reason: string }): Promise<void> {
    const by = toPrincipal(options.by, 'operator');
    const reason = readReason(options.reason);
    await this.resolve(await this.find(deliveryId, by), by, 'delivery-discarded', reason);
  }

  /**
   * For a listener that the application no longer has: stops keeping events for it, and discards
   * those that wait, in every tenant. Gives their number.
   */
  async removeListener(
    name: string,
    options: { by: PrincipalLike; reason: string },
  ): Promise<number> {
    const by = toPrincipal(options.by, 'operator');
    const reason = readReason(options.reason);
    const { store } = await this.runtime.start();
    if ((await this.runtime.application()).listeners.some((each) => each.name === name))
      throw new UsageException(`This process has the listener "${name}". Remove its code first.`);
    await store.deliveries.removeListener(name);
    for (let count = 0; ;) {
      const left = await store.deliveries.findOf(name, 100);
      if (left.length === 0) return count;
      for (const delivery of left) await this.resolve(delivery, by, 'delivery-discarded', reason);
      count += left.length;
    }
  }

  private async find(id: string, by: Principal): Promise<DeliveryRecord> {
    const { store } = await this.runtime.start();
    const isId = typeof id === 'string' && /^[\w-]{1,64}$/.test(id);
    const delivery = isId ? await store.deliveries.find(id) : undefined;
    if (delivery?.tenantId !== (by.tenantId ?? null))
      throw new RunStateException('no-such-delivery');
    return delivery;
  }

  /** Commits the action with its evidence. Of two that race, the second finds nothing left to do. */
  private async resolve(
    { id, runId, listener }: DeliveryRecord,
    { id: actorId }: Principal,
    action: 'delivery-retried' | 'delivery-discarded',
    reason?: string,
  ): Promise<void> {
    const { store, journals } = await this.runtime.start();
    await journals.update(runId, async (journal) => {
      const current = await store.deliveries.find(id);
      if (!current || (action === 'delivery-retried' && current.dueAt !== null)) return;
      const actor = recordAction(journal, { action, deliveryId: id, actorId, reason });
      journal.note({ family: 'run', event: action, deliveryId: id, listener, ...actor });
    });
  }
}

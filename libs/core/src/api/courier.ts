import { hash } from 'node:crypto';
import { setImmediate } from 'node:timers';
import type { DeliveryRecord, ListenerRecord } from '../contracts/delivery-store.js';
import { outsideScope } from '../contracts/scope.js';
import type { Listener } from '../declare/listener.js';
import { openEvent } from '../journal/events.js';
import { isLeased } from '../journal/run-record.js';
import type { RunnerContext } from '../runner/runner-context.js';
import { StoreException } from '../shared/errors/store-exceptions.js';
import { loggable } from '../shared/logger.js';
import { TaskSet } from '../shared/task-set.js';
import { backoff, isThenable, within } from '../shared/time.js';
import { every } from './periodic.js';

/** How often a process tells the store that it has the listener. */
const HEARTBEAT_MS = 60_000;
/** After this long without a heartbeat, no process has it. */
export const UNHEARD_AFTER_MS = 10 * HEARTBEAT_MS;

const PAGE = 256;
/** How many runs of a backlog are delivered at once. */
const CONCURRENCY = 16;
/** A run that takes longer goes on by itself, so that a listener which hangs holds up no other. */
const TURN_MS = 250;

export type CourierContext = Pick<
  RunnerContext,
  'store' | 'journals' | 'keyring' | 'settings' | 'logger'
>;

/** How an attempt ended. A failure has only a name, since an error's message may hold content. */
type Ending = 'delivered' | 'handed-over' | { readonly error: string };

/** The work on the listener's queue in one run. */
interface Lane {
  /** An event was committed since the queue was last read. */
  hasMore: boolean;
  /** Present while the listener is at work: ends the attempt without it. */
  end?: (ending: Ending) => void;
  /** Each is called once the listener has been given all that it can take for now. */
  readonly waiters: (() => void)[];
}

/**
 * Takes stored events to one listener. In each run it works on the first of the listener's queue,
 * under a lease, so that the events of a run arrive in order whichever replicas deliver them.
 */
export class Courier {
  private readonly record: ListenerRecord;
  private readonly lanes = new Map<string, Lane>();
  private readonly tasks = new TaskSet();
  private jobs: (() => Promise<void>)[] = [];
  private state: 'open' | 'draining' | 'closed' = 'open';
  private storeFails = false;

  constructor(
    readonly listener: Listener,
    private readonly context: CourierContext,
  ) {
    const { name, types } = listener;
    this.record = { name, types, key: hash('sha256', name, 'hex').slice(0, 10) };
  }

  /** From here on, every process keeps its events for the listener. */
  register(): Promise<void> {
    const { store } = this.context;
    return store.deliveries.saveListener(this.record, store.now(), store.now() - UNHEARD_AFTER_MS);
  }

  start(): void {
    const { settings, logger } = this.context;
    const name = `Delivery to ${this.listener.name}`;
    this.jobs = [
      every(settings.delivery.intervalMs, { name, logger, run: () => this.sweep() }),
      every(HEARTBEAT_MS, { name, logger, run: () => this.register() }),
    ];
  }

  /** Starts on a run's queue. Resolves once the listener has been called, or cannot be for now. */
  deliver(runId: string): Promise<void> {
    return new Promise((resolve) => {
      const lane = this.lanes.get(runId);
      if (!lane) return void this.open(runId, [resolve]);
      lane.hasMore = true;
      if (lane.end) resolve();
      else lane.waiters.push(resolve);
    });
  }

  /** Takes no more of the backlog. What this process commits is still delivered. */
  async drain(): Promise<void> {
    if (this.state === 'open') this.state = 'draining';
    await Promise.all(this.jobs.map((stop) => stop()));
  }

  /** Waits up to `graceMs` for the listener, and then hands what it still has to other processes. */
  async close(graceMs: number): Promise<void> {
    await this.drain();
    if (graceMs > 0) await within(graceMs, this.tasks.idle());
    this.state = 'closed';
    for (const { end } of this.lanes.values()) end?.('handed-over');
    await this.tasks.idle();
  }

  /** Works through what is due: retries, and what other processes left. */
  private async sweep(): Promise<void> {
    const { store } = this.context;
    for (let isFull = true; isFull && this.state === 'open';) {
      const due = await store.deliveries.dueRuns(this.record, store.now(), PAGE);
      const queue = due.filter((runId) => !this.lanes.has(runId)).reverse();
      isFull = due.length === PAGE && queue.length > 0;
      const work = async () => {
        for (let id = queue.pop(); id && this.state === 'open'; id = queue.pop())
          if (!this.lanes.has(id)) await within(TURN_MS, this.open(id, []));
      };
      await Promise.all(Array.from({ length: Math.min(CONCURRENCY, queue.length) }, work));
      if (this.storeFails) return;
    }
  }

  /** Never rejects: what the store could not record becomes due again by itself. */
  private open(runId: string, waiters: Lane['waiters']): Promise<void> {
    const lane: Lane = { hasMore: true, waiters };
    this.lanes.set(runId, lane);
    const work = async () => {
      try {
        while (lane.hasMore && this.state !== 'closed') await this.deliverFirst(runId, lane);
        this.storeFails = false;
      } catch (error) {
        // An outage is logged once, not for every event.
        if (!this.storeFails) {
          const what = `Delivery to ${this.listener.name} failed and will be retried`;
          this.context.logger.error(`${what}: ${loggable(error)}`);
        }
        this.storeFails = true;
      }
      this.lanes.delete(runId);
      release(lane);
    };
    return this.tasks.track(outsideScope(work));
  }

  private async deliverFirst(runId: string, lane: Lane): Promise<void> {
    const { store, settings } = this.context;
    lane.hasMore = false;
    const [first, second] = await store.deliveries.next(this.record, runId);
    if (!first || (first.attempts > 0 && (first.dueAt ?? 0) > store.now())) return;
    const isSpent = first.attempts >= settings.delivery.maxAttempts;
    // Until the attempt says otherwise, it is one that its process did not live to end.
    const taken = {
      attempts: first.attempts + 1,
      dueAt: store.now() + settings.leaseMs,
      error: 'lost',
    };
    if (!isSpent && !(await store.deliveries.move(first, taken))) return;
    lane.hasMore ||= second !== undefined;
    if (isSpent) return this.recordFailure(first, first.error ?? taken.error);

    const held = { ...first, ...taken };
    const ending = this.state === 'closed' ? 'handed-over' : await this.attempt(held, lane);
    if (!lane.hasMore) release(lane);
    if (ending === 'delivered') await store.deliveries.remove(held.id);
    else if (ending !== 'handed-over') await this.recordFailure(held, ending.error);
    else await store.deliveries.move(held, { ...first, dueAt: store.now() });
  }

  /** Calls the listener, and keeps the lease in `held` for as long as it is at work. */
  private async attempt(
    held: DeliveryRecord & { dueAt: number; readonly sealed: Uint8Array },
    lane: Lane,
  ): Promise<Ending> {
    const { store, keyring, settings, logger } = this.context;
    const aborter = new AbortController();
    let heedsSignal = false;
    const context = {
      attempt: held.attempts,
      get signal() {
        heedsSignal = true;
        return aborter.signal;
      },
    };
    let result: unknown;
    try {
      const event = openEvent(keyring, held.eventId, held.sealed);
      result = this.listener.handle(event, context);
    } catch (error) {
      return { error: loggable(error) };
    }
    if (!isThenable(result)) return 'delivered';

    const stopRenewing = every(settings.leaseMs / 3, {
      name: `Delivery to ${this.listener.name}`,
      logger,
      async run() {
        const dueAt = store.now() + settings.leaseMs;
        if (await store.deliveries.move(held, { ...held, dueAt })) held.dueAt = dueAt;
      },
    });
    const timer = setTimeout(() => lane.end?.({ error: 'timeout' }), settings.delivery.timeoutMs);
    timer.unref();
    let own: Ending | undefined;
    const ended = Promise.resolve(result).then<Ending, Ending>(
      () => (own = 'delivered'),
      (error: unknown) => (own = { error: loggable(error) }),
    );
    const ending = await new Promise<Ending>((resolve) => {
      lane.end = resolve;
      void ended.then(resolve);
      // An async function that has nothing to wait for counts as one that returned.
      setImmediate(() => lane.end === resolve && release(lane));
    });
    lane.end = undefined;
    clearTimeout(timer);
    await stopRenewing();
    if (own) return own;
    aborter.abort();
    // One that heeds the signal may return because of it, with its work undone.
    void ended.then((late) => late === 'delivered' && !heedsSignal && this.acceptLate(held));
    return ending;
  }

  /** A listener that was only slow need not hear the event again. */
  private acceptLate({ id, runId }: DeliveryRecord): void {
    if (this.state === 'closed') return;
    const removing = this.context.store.deliveries.remove(id).then(() => this.deliver(runId));
    void this.tasks.track(removing.catch(() => undefined));
  }

  private async recordFailure(delivery: DeliveryRecord, error: string): Promise<void> {
    const { store, settings, logger } = this.context;
    const { maxAttempts, initialDelayMs, maxDelayMs } = settings.delivery;
    const { id, listener, type, attempts } = delivery;
    const what = `${listener} failed on ${type} (${error}). Delivery ${id}`;
    if (attempts < maxAttempts) {
      const dueAt = store.now() + backoff(attempts, initialDelayMs, maxDelayMs);
      const moved = await store.deliveries.move(delivery, { attempts, dueAt, error });
      if (moved && attempts === 1) logger.warn(`${what} will be retried.`);
    } else if (await this.giveUp(delivery, error)) {
      logger.error(`${what} is given up after attempt ${attempts}, and needs a person.`);
    }
  }

  /** Ends a delivery in a commit of its run, which holds the evidence. False if it has not. */
  private async giveUp(delivery: DeliveryRecord, error: string): Promise<boolean> {
    const { store, journals, settings } = this.context;
    const { id, runId, attempts } = delivery;
    const move = (dueAt: number | null) =>
      store.deliveries.move(delivery, { attempts, dueAt, error });
    try {
      return await journals.update(runId, async (journal) => {
        // A commit now would cost the run its work in progress, such as a model's reply.
        if (isLeased(journal.record, store.now())) {
          await move(store.now() + settings.delivery.intervalMs);
          return false;
        }
        const current = await store.deliveries.find(id);
        if (current?.attempts !== attempts || current.dueAt !== delivery.dueAt) return false;
        journal.giveUpDelivery(delivery, error);
        return true;
      });
    } catch (thrown) {
      if (thrown instanceof StoreException) throw thrown;
      // A run that does not open takes no evidence, and must not hold up its later events.
      return move(null);
    }
  }
}

function release({ waiters }: Lane): void {
  for (const resolve of waiters.splice(0)) resolve();
}

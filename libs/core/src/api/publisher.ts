import { Subject } from 'rxjs';
import type { EventRecord } from '../contracts/delivery-store.js';
import type { LifecycleEvent, LifecycleEventType } from '../contracts/lifecycle-event.js';
import { outsideScope } from '../contracts/scope.js';
import type { Listener } from '../declare/listener.js';
import type { Audience, News } from '../journal/events.js';
import { measureApproval } from '../runner/telemetry/metrics.js';
import { loggable, type ToolgateLogger } from '../shared/logger.js';
import { TaskSet } from '../shared/task-set.js';
import { isThenable, within } from '../shared/time.js';
import { Courier, type CourierContext } from './courier.js';

/** How long it is believed that another process listens. Its listener may be removed. */
const HEARD_FOR_MS = 60_000;
/** How long a run waits for a slow store to hand out its events. */
const PATIENCE_MS = 1000;

/** Takes lifecycle events to the application, the log and the metrics. None of them can fail a run. */
export class Publisher implements Audience {
  private readonly subject = new Subject<LifecycleEvent>();
  readonly events = this.subject.asObservable();

  private context?: CourierContext;
  private couriers: Courier[] = [];
  /** Calls of listeners with events that are not stored. */
  private readonly calls = new TaskSet();
  private readonly heardUntil = new Map<LifecycleEventType, number>();

  constructor(private readonly logger: ToolgateLogger) {}

  /** Makes this process's listeners known to the store. */
  async open(listeners: readonly Listener[], context: CourierContext): Promise<void> {
    this.context = context;
    this.couriers = listeners.map((listener) => new Courier(listener, context));
    for (const courier of this.couriers) await courier.register();
  }

  /** Starts to deliver the events that wait in the store. */
  start(): void {
    for (const courier of this.couriers) courier.start();
  }

  takes(type: LifecycleEventType): boolean {
    return this.subject.observed || this.hasListener(type);
  }

  isHeard(type: LifecycleEventType): boolean {
    return this.hasListener(type) || performance.now() < (this.heardUntil.get(type) ?? 0);
  }

  markHeard(types: readonly LifecycleEventType[]): void {
    for (const type of types) this.heardUntil.set(type, performance.now() + HEARD_FOR_MS);
  }

  record(news: News, runId: string): void {
    if (news.type === 'approval.decided') {
      const { request, status } = news.approval;
      measureApproval(request.tool.name, status, Date.now() - request.at);
    }
    const line = logLineOf(news);
    if (line) this.logger.warn(`Run ${runId}: ${line}`);
  }

  /**
   * Tells of what has happened. If events were stored for this process's listeners, the promise
   * resolves once those have been called, without waiting for what they return. It never rejects.
   */
  publish(
    events: readonly LifecycleEvent[],
    stored: readonly EventRecord[],
  ): Promise<unknown> | undefined {
    for (const event of events) {
      if (!stored.some(({ id }) => id === event.eventId)) this.tellOnce(event);
      if (this.subject.observed) outsideScope(() => this.subject.next(event));
    }
    const runId = events[0]?.workflowRunId;
    if (stored.length === 0 || !runId) return undefined;
    const deliveries = this.couriers
      .filter(({ listener }) => events.some(({ type }) => listener.types.includes(type)))
      .map((courier) => courier.deliver(runId));
    if (deliveries.length === 0) return undefined;
    return Promise.resolve(within(PATIENCE_MS, Promise.all(deliveries)));
  }

  /** Starts on a listener's queue in a run, if this process has the listener. */
  async deliver(name: string, runId: string): Promise<void> {
    await this.couriers.find(({ listener }) => listener.name === name)?.deliver(runId);
  }

  /** Calls the application's code, and logs what it throws. */
  tell(name: string, call: () => unknown): void {
    outsideScope(async () => call()).catch((error: unknown) =>
      this.logger.error(`${name} threw ${loggable(error)}.`),
    );
  }

  /** Leaves the backlog to other processes. */
  async drain(): Promise<void> {
    await Promise.all(this.couriers.map((courier) => courier.drain()));
  }

  /** Waits up to `graceMs` for listeners at work, and hands over the stored events of the rest. */
  async handOver(graceMs: number): Promise<void> {
    const closing = this.couriers.map((courier) => courier.close(graceMs));
    await Promise.all([...closing, graceMs > 0 && within(graceMs, this.calls.idle())]);
  }

  close(): void {
    this.subject.complete();
  }

  private hasListener(type: LifecycleEventType): boolean {
    return this.couriers.some(({ listener }) => listener.types.includes(type));
  }

  private tellOnce(event: LifecycleEvent): void {
    const timeoutMs = this.context?.settings.delivery.timeoutMs ?? 0;
    for (const { listener } of this.couriers) {
      if (!listener.types.includes(event.type)) continue;
      let signal: AbortSignal | undefined;
      const context = {
        attempt: 1,
        get signal() {
          return (signal ??= AbortSignal.timeout(timeoutMs));
        },
      };
      this.tell(listener.name, () => {
        const result = listener.handle(event, context);
        if (!isThenable(result)) return undefined;
        // Some thenables, such as a query builder, do their work at each `then`.
        const call = Promise.resolve(result);
        void this.calls.track(endOf(call, timeoutMs));
        return call;
      });
    }
  }
}

/** Resolves when a call ends or its time is up, and keeps no process alive. */
function endOf(call: Promise<unknown>, timeoutMs: number): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, timeoutMs).unref();
    const end = () => (clearTimeout(timer), resolve());
    call.then(end, end);
  });
}

function logLineOf(news: News): string | undefined {
  switch (news.type) {
    case 'outcome.unknown':
      return `the outcome of ${news.effect.toolName} is unknown, and the run waits until it is settled.`;
    case 'outcome.conflict':
      return `a late result contradicts how ${news.idempotencyKey} was settled.`;
    default:
      return undefined;
  }
}

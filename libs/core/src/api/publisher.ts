import { Subject } from 'rxjs';
import { outsideScope } from '../contracts/scope.js';
import type { LifecycleEvent } from '../contracts/lifecycle-event.js';
import type { SharedOptions } from '../registry/options.js';
import { loggable, type ToolgateLogger } from '../shared/logger.js';
import { measureApproval } from '../runner/telemetry/metrics.js';

/** Takes lifecycle events to the application, the log and the metrics. None of them can fail a run. */
export class Publisher {
  private readonly subject = new Subject<LifecycleEvent>();
  readonly events = this.subject.asObservable();

  constructor(
    private readonly options: Pick<SharedOptions, 'onEvent'>,
    private readonly logger: ToolgateLogger,
  ) {}

  publish(event: LifecycleEvent): void {
    if (event.type === 'approval.decided') {
      const { toolName, status, requestedAt } = event.approval;
      measureApproval(toolName, status, Date.now() - Date.parse(requestedAt));
    }
    const line = logLineOf(event);
    if (line) this.logger.warn(`Run ${event.workflowRunId}: ${line}`);
    if (this.options.onEvent) this.tell('onEvent', () => this.options.onEvent!(event));
    if (this.subject.observed) outsideScope(() => this.subject.next(event));
  }

  /** Calls a listener, and logs what it throws. */
  tell(name: string, call: () => unknown): void {
    outsideScope(async () => call()).catch((error: unknown) =>
      this.logger.error(`${name} threw ${loggable(error)}.`),
    );
  }

  close(): void {
    this.subject.complete();
  }
}

function logLineOf(event: LifecycleEvent): string | undefined {
  switch (event.type) {
    case 'outcome.unknown':
      return `the outcome of ${event.effect.toolName} is unknown, and the run waits until it is settled.`;
    case 'outcome.conflict':
      return `a late result contradicts how ${event.idempotencyKey} was settled.`;
    case 'tool.error':
      return `${event.toolName} failed with ${loggable(event.error)}; onEvent gets the error itself.`;
    default:
      return undefined;
  }
}

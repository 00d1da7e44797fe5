import { Subscription, type Observable } from 'rxjs';
import type { ChatObserver, Exchange, ExchangeCall, OperationEvent } from '#core';

/** Hears what an attempt does. */
export interface AttemptListener {
  adopt(attempt: Attempt): void;
  committed(attempt: Attempt, exchange: Exchange): void;
  text(text: string): void;
  retrying(): void;
  started(call: ExchangeCall): void;
  ended(attempt: Attempt): void;
}

/** One stretch of work on a run in this process: a stream of core's, from subscription to its end. */
export class Attempt implements ChatObserver {
  private readonly subscription = new Subscription();
  private listener?: AttemptListener;

  /**
   * `listenerOf` is asked once the run's id is known. `failedEarly` is told if the attempt ends
   * before that, with the error if there is one.
   */
  constructor(
    private readonly listenerOf: (runId: string) => AttemptListener,
    private readonly failedEarly?: (error?: unknown) => void,
  ) {}

  run(events: Observable<OperationEvent<unknown>>): void {
    if (this.subscription.closed) return;
    let error: unknown;
    const subscription = events.subscribe({
      next: (event) => {
        if (event.type === 'text') this.listener?.text(event.data.text);
        else if (event.type === 'failed') ({ error } = event);
      },
      error: (thrown: unknown) => this.end(thrown),
      complete: () => this.end(error),
    });
    this.subscription.add(subscription);
  }

  /** Aborts the model's request, and starts nothing further. */
  abandon(reason?: unknown): void {
    this.end(reason);
  }

  joined(runId: string): void {
    if (this.subscription.closed || this.listener) return;
    this.listener = this.listenerOf(runId);
    this.listener.adopt(this);
  }

  committed(exchange: Exchange): void {
    if (exchange.workflowRunId) this.joined(exchange.workflowRunId);
    this.listener?.committed(this, exchange);
  }

  retrying(): void {
    this.listener?.retrying();
  }

  started(call: ExchangeCall): void {
    this.listener?.started(call);
  }

  private end(error: unknown): void {
    if (this.subscription.closed) return;
    this.subscription.unsubscribe();
    if (this.listener) this.listener.ended(this);
    else this.failedEarly?.(error);
    this.listener = undefined;
  }
}

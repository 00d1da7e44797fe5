import { ToolResult } from '../../declare/tool-result.js';
import { StoreException } from '../../shared/errors/store-exceptions.js';
import type { Starting, StartPermits } from '../start-permits.js';

const NOT_STARTED = ToolResult.PermanentFailure('The call was not started, and had no effect.');

/** Why a tool was not called: the tools that are paused, or the error that kept that from being known. */
export type Obstacle = { readonly paused: readonly string[] } | { readonly error: unknown };

/** Stands between one attempt's intent and its tool, which is not called once it is paused. */
export class StartGate implements Starting {
  /** Make the gate just before the intent is sent. */
  readonly sentAt = performance.now();
  private isAsking = false;
  private stoppedBy?: Obstacle;

  constructor(
    private readonly permits: StartPermits,
    readonly tenantId: string | null,
    readonly tools: readonly string[],
  ) {}

  get isOpen(): boolean {
    return !this.stoppedBy && this.permits.allows(this);
  }

  /** Calls the tool if it may start, and otherwise gives a failure in its place. */
  pass(start: () => unknown): unknown {
    return this.isOpen ? start() : this.passLater(start);
  }

  /** Why the tool was not called, if it was not. An attempt that has ended cannot start any more. */
  obstacle(): Obstacle | undefined {
    if (this.isAsking)
      this.stoppedBy ??= { error: new StoreException('The store is too slow to start a write.') };
    return this.stoppedBy;
  }

  private async passLater(start: () => unknown): Promise<unknown> {
    this.isAsking = true;
    for (let renewals = 0; !this.stoppedBy && !this.isOpen; renewals++) {
      try {
        const paused = await this.permits.renew(this, renewals);
        if (paused.length > 0) this.stoppedBy ??= { paused };
      } catch (error) {
        this.stoppedBy ??= { error };
      }
    }
    this.isAsking = false;
    return this.stoppedBy ? NOT_STARTED : start();
  }
}

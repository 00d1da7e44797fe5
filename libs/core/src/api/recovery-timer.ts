import type { RecoveryDriver, RecoveryHost } from '../registry/options.js';
import { loggable } from '../shared/logger.js';
import { every } from './periodic.js';

const CONCURRENCY = 16;

/** Continues due runs from a timer in this process. Any number of replicas can do so at once. */
export class RecoveryTimer implements RecoveryDriver {
  private readonly active = new Set<string>();
  private stop?: () => Promise<void>;
  private workers = 0;
  private failing = false;
  private closed = false;

  constructor(private readonly intervalMs: number) {}

  start(host: RecoveryHost): void {
    this.stop = every(this.intervalMs, {
      name: 'Recovery',
      logger: host.logger,
      run: () => this.sweep(host),
    });
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.stop?.();
  }

  /** Hands one page of due runs to as many workers as are free; it does not wait for them. */
  private async sweep(host: RecoveryHost): Promise<void> {
    const free = CONCURRENCY - this.workers;
    if (free === 0) return;
    const queue = (await host.due(CONCURRENCY * 16)).map(({ id }) => id);
    for (let started = 0; started < free && queue.length > 0; started++)
      void this.work(host, queue);
  }

  private async work(host: RecoveryHost, queue: string[]): Promise<void> {
    this.workers++;
    for (let id = queue.shift(); id !== undefined && !this.closed; id = queue.shift()) {
      if (this.active.has(id)) continue;
      this.active.add(id);
      try {
        await host.recover(id);
        this.failing = false;
      } catch (error) {
        // An outage is logged once, not for every run at every sweep.
        if (!this.failing)
          host.logger.error(
            `Run ${id} could not be recovered, and will be retried: ${loggable(error)}`,
          );
        this.failing = true;
      }
      this.active.delete(id);
    }
    this.workers--;
  }
}

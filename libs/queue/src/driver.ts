import {
  every,
  loggable,
  UsageException,
  type RecoveryDriver,
  type RecoveryHost,
  type ToolgateLogger,
} from '#core';
import type { QueueSettings } from './options.js';
import { OperationQueues, type DueRun } from './queues.js';

const SWEEP_SIZE = 1000;
/** Anything later is left to a sweep: most approvals are decided long before they would expire. */
const MAX_DELAY_MS = 60_000;
const QUIET_MS = 60_000;

/** Queues a run when a commit makes it due, and sweeps the store for every run that this missed. */
export class BullmqDriver implements RecoveryDriver {
  private queues?: OperationQueues;
  private stopSweeping?: () => Promise<void>;
  private started = false;

  constructor(private readonly settings: QueueSettings) {}

  async start(host: RecoveryHost): Promise<void> {
    if (this.started) {
      throw new UsageException('This driver is in use. Call bullmqRecovery() for each Toolgate.');
    }
    this.started = true;
    const { logger } = host;
    const redisFailed = sparingly(logger, 'Redis failed, so recovery may be delayed');
    const runFailed = sparingly(logger, 'A run could not be recovered, and will be retried');
    const queues = (this.queues = await OperationQueues.open(this.settings, redisFailed));
    // A run that stays due is queued again, so no job fails and no error text reaches Redis.
    const recover = (id: string) => host.recover(id).catch(runFailed);

    this.stopSweeping = every(this.settings.sweepIntervalMs, {
      name: 'Recovery',
      logger,
      firstAfterMs: 0,
      async run() {
        if (!queues.accepting) return;
        for (const operation of host.operations()) queues.serve(operation, recover);
        for (const run of await host.due(SWEEP_SIZE)) queues.add(run);
      },
    });
  }

  notify({ wakeAt, ...run }: DueRun & { wakeAt: number }): void {
    const delay = Math.max(0, wakeAt - Date.now());
    if (delay <= MAX_DELAY_MS) this.queues?.add({ ...run, delay });
  }

  async close(): Promise<void> {
    await Promise.all([this.queues?.close(), this.stopSweeping?.()]);
  }
}

/** Logs a kind of failure at most once a minute, however many connections or runs meet it. */
function sparingly(logger: ToolgateLogger, what: string): (error: unknown) => void {
  let quietUntil = 0;
  return (error) => {
    if (performance.now() < quietUntil) return;
    quietUntil = performance.now() + QUIET_MS;
    logger.error(`${what}: ${codeOf(error) ?? loggable(error)}`);
  };
}

/** A socket's code, or the first word of a Redis reply, such as WRONGPASS. Neither holds a secret. */
function codeOf(error: unknown): string | undefined {
  const { code, name, message } = (error ?? {}) as Partial<NodeJS.ErrnoException>;
  return /^[A-Z_]{3,}\b/.exec(String(name === 'ReplyError' ? message : code))?.[0];
}

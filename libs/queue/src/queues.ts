import { Queue, RedisConnection, Worker, type ConnectionOptions, type IRedisClient } from 'bullmq';
import { misconfigured, type QueueSettings } from './options.js';

/** A Redis that accepts commands and never answers must not make memory grow. */
const MAX_UNANSWERED_JOBS = 10_000;
/** A job whose worker died before it took the run's lease waits for its lock to lapse, and for a check. */
const STALLS = { lockDuration: 10_000, stalledInterval: 5000 };

/** A run that is due, or will be after `delay`. */
export interface DueRun {
  readonly id: string;
  readonly operation: string;
  readonly version: number;
  readonly delay?: number;
}

interface JobData {
  readonly workflowRunId: string;
}

/** One queue per operation, so that only a process that has the operation takes its jobs. */
export class OperationQueues {
  private readonly queues = new Map<string, Queue<JobData>>();
  private readonly workers = new Map<string, Worker<JobData>>();
  private unanswered = 0;
  private closed = false;

  private constructor(
    private readonly settings: QueueSettings,
    private readonly connection: RedisConnection,
    private readonly client: IRedisClient,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Does not wait for Redis. Queues and workers share this connection; each worker adds one. */
  static async open(settings: QueueSettings, onError: (error: unknown) => void) {
    try {
      const source = sourceOf(settings.connection);
      const connection = new RedisConnection(source, {
        shared: source === settings.connection,
        skipWaitingForReady: true,
        skipVersionCheck: true,
      });
      connection.on('error', onError);
      const client = await connection.client;
      if (isLazy(client)) {
        // Workers copy these options, and one whose lazy connection failed would never try again.
        client.options.lazyConnect = false;
        client.connect().catch(() => undefined); // Its failures are events too, and it retries.
      }
      return new OperationQueues(settings, connection, client, onError);
    } catch (cause) {
      throw misconfigured(
        'BullMQ cannot use `connection`; see the cause.',
        'Run `npm install ioredis`. A client needs `maxRetriesPerRequest: null` and no `keyPrefix`.',
        cause,
      );
    }
  }

  /** Jobs are dropped while this is false. The next sweep finds their runs again. */
  get accepting(): boolean {
    return !this.closed && this.client.status === 'ready' && this.unanswered < MAX_UNANSWERED_JOBS;
  }

  /** Starts a worker for the operation, unless it has one. */
  serve(operation: string, work: (workflowRunId: string) => Promise<void>): void {
    if (this.closed || this.workers.has(operation)) return;
    const worker = new Worker<JobData>(
      queueName(operation),
      (job) => work(job.data.workflowRunId),
      {
        ...this.common,
        ...STALLS,
        concurrency: this.settings.concurrency,
        runRetryDelay: 1000,
      },
    );
    this.workers.set(operation, worker.on('error', this.onError));
    // Failures to connect are the worker's events too.
    this.keepClosed(worker).catch(() => undefined);
  }

  /** A worker that waits for Redis to return takes its own close for an outage, and reconnects. */
  private async keepClosed(worker: Worker<JobData>): Promise<void> {
    const client = await worker.getBackend().blockingClient;
    client?.on('connecting', () => this.closed && client.disconnect());
  }

  /** Adds a job without waiting for Redis. A version of a run has at most one due, and one delayed. */
  add({ id, operation, version, delay }: DueRun): void {
    if (!this.accepting) return;
    // Lifting a pause makes a run due early, at the same version. A delayed job must not hide that.
    const jobId = `${id}-v${version}${delay ? '-delayed' : ''}`;
    this.unanswered++;
    void this.queueOf(operation)
      .add('recover', { workflowRunId: id }, { jobId, delay })
      .catch(this.onError)
      .finally(() => this.unanswered--);
  }

  /** Waits neither for Redis nor for jobs: the runtime waits for runs, and the store has the rest. */
  async close(): Promise<void> {
    this.closed = true;
    await Promise.allSettled([
      ...[...this.workers.values()].map((worker) => worker.close(true)),
      ...[...this.queues.values()].map((queue) => queue.close()),
    ]);
    await this.connection.close(true);
  }

  private get common() {
    // The version check also warns, per connection, of eviction, which loses nothing here.
    return { connection: this.client, prefix: this.settings.prefix, skipVersionCheck: true };
  }

  private queueOf(operation: string): Queue<JobData> {
    let queue = this.queues.get(operation);
    if (!queue) {
      queue = new Queue<JobData>(queueName(operation), {
        ...this.common,
        // A job that was kept would hold its id, and the run could not be queued again.
        defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
      });
      this.queues.set(operation, queue.on('error', this.onError));
    }
    return queue;
  }
}

/** Whether it waits for a first command, as with `lazyConnect`. None is sent until it is ready. */
function isLazy(client: object): boolean {
  return 'status' in client && client.status === 'wait';
}

/** A lazy client is copied: if it were connected here, the application's own `connect()` would throw. */
function sourceOf(given: ConnectionOptions): ConnectionOptions {
  if (!('duplicate' in given)) return { retryStrategy, ...given };
  return isLazy(given) ? (given as IRedisClient).duplicate() : given;
}

/**
 * BullMQ refuses a colon in a name. The braces keep a queue's keys in one slot of a cluster, which
 * its scripts need. They are always there, since a cluster behind a proxy looks like one server.
 */
function queueName(operation: string): string {
  return `{${encodeURIComponent(operation)}}`;
}

/** BullMQ's own waits grow to 20 seconds, which would prolong every outage. */
function retryStrategy(attempt: number): number {
  return Math.min(attempt * 100, 2000);
}

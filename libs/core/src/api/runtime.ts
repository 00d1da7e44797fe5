import type { Observable } from 'rxjs';
import { outsideScope } from '../contracts/scope.js';
import { Keyring } from '../shared/crypto/keyring.js';
import { RunInterruptedException } from '../shared/errors/run-exceptions.js';
import { IntegrityException } from '../shared/errors/store-exceptions.js';
import { writeCheckpoints } from '../audit/checkpoints.js';
import { Journals } from '../journal/journals.js';
import type { LifecycleEvent } from '../contracts/lifecycle-event.js';
import { DIRECT_OPERATIONS } from '../declare/operation.js';
import { prune, type Engine } from '../runner/engine.js';
import { recover } from '../runner/follow.js';
import { Halt } from '../runner/halt.js';
import { toException } from '../runner/stop.js';
import { Application, type Declarations } from '../registry/application.js';
import type { RecoveryDriver, RecoveryHost, SharedOptions } from '../registry/options.js';
import type { RunRecord } from '../contracts/store-records.js';
import type { DefaultStorage, Store } from '../contracts/store.js';
import { loggable, type ToolgateLogger } from '../shared/logger.js';
import { every } from './periodic.js';
import { TaskSet } from '../shared/task-set.js';
import { within } from '../shared/time.js';
import { Publisher } from './publisher.js';
import { RecoveryTimer } from './recovery-timer.js';

const HOUR_MS = 3_600_000;
/** How long a shutdown waits for writes that are already past their deadline. */
const STRAGGLER_PATIENCE_MS = 5000;

/** What differs between Nest and standalone use. */
export interface RuntimeHost {
  /** Called once, at start-up or first use. */
  declarations(): Declarations;
  readonly defaultStorage: DefaultStorage;
  /** Used unless the options have one. */
  readonly logger: ToolgateLogger;
  /** The `principal` option is set. */
  readonly identifiesCallers: boolean;
}

/** The life of one Toolgate: start-up, work in flight, background jobs and shutdown. */
export class Runtime {
  readonly logger: ToolgateLogger;
  readonly events: Observable<LifecycleEvent>;

  private readonly publisher: Publisher;
  private readonly halts = new Set<Halt>();
  private readonly work = new TaskSet();
  private readonly jobs: (() => Promise<void>)[] = [];
  private readonly additions: ((application: Application) => unknown)[] = [];
  private loading?: Promise<Application>;
  private loaded?: Application;
  private starting?: Promise<Engine>;
  private draining?: Promise<void>;
  private closing?: Promise<void>;
  private engine?: Engine;
  private store?: Store;
  private driver?: RecoveryDriver;

  constructor(
    readonly options: SharedOptions,
    private readonly host: RuntimeHost,
  ) {
    this.logger = options.logger ?? host.logger;
    this.publisher = new Publisher(options, this.logger);
    this.events = this.publisher.events;
  }

  /** Checks the application, without opening the store. Only describing it needs no API key. */
  application(usesProviders = false): Promise<Application> {
    const host = {
      logger: this.logger,
      identifiesCallers: this.host.identifiesCallers,
      usesProviders,
    };
    return (this.loading ??= outsideScope(async () => {
      const application = await Application.load(this.options, this.host.declarations(), host);
      for (const add of this.additions) add(application);
      return (this.loaded = application);
    }));
  }

  /** Adds to the application: at once if it is loaded, and otherwise as part of start-up. */
  whenLoaded(add: (application: Application) => unknown): void {
    if (this.loaded) add(this.loaded);
    else this.additions.push(add);
  }

  /** Starts on the first call. A start that fails releases what it had opened. */
  start(): Promise<Engine> {
    return (this.starting ??= outsideScope(() => this.open()).catch(async (error: unknown) => {
      await this.release();
      throw error;
    }));
  }

  /** Runs work that a shutdown stops at its next safe point, and then waits for. */
  attend<T>(
    signals: readonly (AbortSignal | undefined)[],
    work: (engine: Engine, halt: Halt) => Promise<T>,
  ): Promise<T> {
    if (this.draining) return Promise.reject(new RunInterruptedException('shutdown'));
    const halt = new Halt();
    const abort = () => halt.trigger('aborted');
    const attended = async () => {
      this.halts.add(halt);
      for (const signal of signals) {
        if (signal?.aborted) abort();
        signal?.addEventListener('abort', abort);
      }
      try {
        return await work(this.engine ?? (await this.start()), halt);
      } finally {
        this.halts.delete(halt);
        for (const signal of signals) signal?.removeEventListener('abort', abort);
      }
    };
    return this.work.track(attended());
  }

  /** Continues a run that is ready, without waiting for recovery to come round. */
  continueInBackground(runId: string): void {
    outsideScope(() => this.recover(runId, false)).catch((error: unknown) =>
      this.logger.error(`Run ${runId} could not be continued yet: ${loggable(error)}`),
    );
  }

  /** Stops further steps and new runs, and waits for running tools. The store stays open. */
  drain(): Promise<void> {
    return (this.draining ??= (async () => {
      for (const halt of this.halts) halt.trigger('shutdown');
      await this.starting?.catch(() => undefined);
      await Promise.all([this.driver?.close(), ...this.jobs.map((stop) => stop())]);
      await this.work.idle();
      if (this.engine) await within(STRAGGLER_PATIENCE_MS, this.engine.stragglers.idle());
    })());
  }

  close(): Promise<void> {
    return (this.closing ??= (async () => {
      await this.drain();
      if (this.engine) {
        this.engine.stragglers.abandoned = true;
        await writeCheckpoints(this.engine).catch((error: unknown) =>
          this.logger.error(`The last checkpoint was not signed: ${loggable(error)}`),
        );
      }
      await this.release();
      this.publisher.close();
    })());
  }

  private async release(): Promise<void> {
    const { providers = {}, mcpServers = {} } = this.options;
    const held = [this.store, ...Object.values(providers), ...Object.values(mcpServers)];
    await Promise.allSettled(held.map(async (resource) => resource?.close?.()));
  }

  private async open(): Promise<Engine> {
    const { options, logger } = this;
    const { registry, policy } = await this.application(true);
    const { settings } = registry;
    const { store, secret } = await this.host.defaultStorage(options);
    this.store = store;
    await store.open();
    const keyring = await Keyring.open(store, [secret].flat());
    const journals = new Journals({
      store,
      keyring,
      settings,
      policyVersion: policy.guard.version,
      publish: (event) => this.publisher.publish(event),
      committed: (run) => this.notify(run),
    });
    const { identifiesCallers } = this.host;
    const stragglers = new TaskSet();
    const engine = {
      options,
      settings,
      registry,
      guard: policy.guard,
      store,
      keyring,
      journals,
      logger,
      identifiesCallers,
      stragglers,
      unrecorded: new Map(),
    };

    if (options.recovery !== false) {
      this.driver = options.recovery?.driver ?? new RecoveryTimer(settings.recovery.intervalMs);
      await this.driver.start(this.recoveryHost(engine));
    }
    const pruneEveryMs = Math.min(HOUR_MS, Math.max(settings.retentionMs, 1000));
    this.jobs.push(
      every(pruneEveryMs, {
        name: 'Pruning',
        logger,
        run: () => prune(engine),
        firstAfterMs: Math.min(pruneEveryMs, 60_000),
      }),
      every(settings.checkpointIntervalMs, {
        name: 'Signing a checkpoint',
        logger,
        run: () => writeCheckpoints(engine),
      }),
    );
    return (this.engine = engine);
  }

  private recoveryHost({ store, registry }: Engine): RecoveryHost {
    const operations = () => [
      ...registry.operations.keys(),
      ...(registry.tools.size > 0 ? DIRECT_OPERATIONS : []),
    ];
    return {
      operations,
      due: (limit) => store.dueRuns({ operations: operations(), now: Date.now(), limit }),
      recover: (runId) => this.recover(runId, true),
      logger: this.logger,
    };
  }

  private async recover(runId: string, onlyIfDue: boolean): Promise<void> {
    if (this.draining) return;
    await this.attend([], async (engine, halt) => {
      try {
        await recover(engine, runId, { halt }, onlyIfDue);
      } catch (error) {
        if (!(error instanceof IntegrityException)) throw toException(error);
        this.logger.error(`Recovery passes over a run: ${loggable(error)}`);
        // The secret that it needs may yet be deployed, so it is put off, not dropped.
        const record = await engine.store.findRun(runId);
        if (record) await engine.store.setWakeAt(record, Date.now() + HOUR_MS);
      }
    });
  }

  private notify({ id, operation, version, status, wakeAt }: RunRecord): void {
    if (status === 'running' || wakeAt === null) return;
    this.publisher.tell('The recovery driver', () =>
      this.driver?.notify?.({ id, operation, version, wakeAt }),
    );
  }
}

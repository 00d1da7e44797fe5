import type { Observable } from 'rxjs';
import { outsideScope } from '../contracts/scope.js';
import { Keyring } from '../shared/crypto/keyring.js';
import { revokedSecret } from '../shared/crypto/rings.js';
import { RunInterruptedException } from '../shared/errors/run-exceptions.js';
import { Signer } from '../audit/checkpoints.js';
import { Journals } from '../journal/journals.js';
import type { LifecycleEvent } from '../contracts/lifecycle-event.js';
import { LateChanges } from '../journal/late-changes.js';
import { Pacer } from '../runner/pacer.js';
import { Runner } from '../runner/runner.js';
import { StartPermits } from '../runner/start-permits.js';
import { StopSignal } from '../runner/stop-signal.js';
import { Receipts } from '../runner/transactions/receipts.js';
import { Application, type Declarations } from '../registry/application.js';
import type { RecoveryDriver, SharedOptions } from '../registry/options.js';
import { Renames } from '../registry/renames/renames.js';
import type { RunRecord } from '../contracts/store-records.js';
import type { DefaultStorage, Store } from '../contracts/store.js';
import { loggable, type ToolgateLogger } from '../shared/logger.js';
import { noteGrace } from './settle-grace.js';
import { UsageBackfill } from './usage-backfill.js';
import { listEarlierRuns } from './earlier-runs.js';
import { EarlierFlags } from './attention/earlier-flags.js';
import { UsageException } from '../shared/errors/usage-exception.js';
import { newToolgatesAreDormant } from './dormant.js';
import { RECEIPTS_SETTING } from './erasure.js';
import { every } from './periodic.js';
import { TaskSet } from '../shared/task-set.js';
import { within } from '../shared/time.js';
import { Publisher } from './publisher.js';
import { RecoveryTimer } from './recovery-timer.js';
import { Recovery } from './recovery.js';
import { prune, type Services } from './services.js';

const HOUR_MS = 3_600_000;
const COMPACT_USAGE_MS = 10_000;
const WATCH_KEYS_MS = 5000;
/** How long a shutdown waits for writes that are already past their deadline. */
const LATE_RESULT_PATIENCE_MS = 5000;
/** What listeners get for the events of runs that used up the grace. */
const LAST_EVENTS_MS = 1000;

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
  readonly publisher: Publisher;
  /** A command has loaded it, so it must not start. */
  readonly isDormant = newToolgatesAreDormant();

  private readonly stops = new Set<StopSignal>();
  private readonly work = new TaskSet();
  private readonly jobs: (() => Promise<void>)[] = [];
  private readonly additions: ((application: Application) => unknown)[] = [];
  private admitting?: NodeJS.Immediate;
  private loading?: Promise<Application>;
  private loaded?: Application;
  private starting?: Promise<Services>;
  private draining?: Promise<void>;
  private closing?: Promise<void>;
  private services?: Services;
  private store?: Store;
  private recovery?: Recovery;
  private driver?: RecoveryDriver;

  constructor(
    readonly options: SharedOptions,
    private readonly host: RuntimeHost,
  ) {
    this.logger = options.logger ?? host.logger;
    this.publisher = new Publisher(this.logger);
    this.events = this.publisher.events;
  }

  /** Checks the application, without opening the store. Only describing it needs no API key. */
  application(usesProviders = false): Promise<Application> {
    const host = { logger: this.logger, usesProviders };
    return (this.loading ??= outsideScope(async () => {
      const application = await Application.load(this.options, this.host.declarations(), host);
      for (const add of this.additions) add(application);
      return (this.loaded = application);
    }));
  }

  /** Adds to the application: at once if it is loaded, and otherwise as part of start-up. */
  whenLoaded(add: (application: Application) => unknown): void {
    if (!this.loaded) return void this.additions.push(add);
    add(this.loaded);
    // Put off, so that an operation that is declared next does not seem to have gone.
    clearImmediate(this.admitting);
    this.admitting = outsideScope(() =>
      setImmediate(() => {
        // A failure of the store is met again, and thrown, when the operation is called.
        if (this.starting)
          this.track([], ({ renames }) => renames.admitLate()).catch(() => undefined);
      }),
    );
  }

  /** Starts on the first call. A start that fails releases what it had opened. */
  start(): Promise<Services> {
    if (this.isRevoked) return Promise.reject(revokedSecret());
    return (this.starting ??= outsideScope(() => this.open()).catch(async (error: unknown) => {
      await this.release();
      throw error;
    }));
  }

  /** For work that must not go by a secret which was revoked a moment ago. */
  async withLatestKeys(): Promise<Services> {
    const services = await this.start();
    await services.keyring.refresh();
    return services;
  }

  get isRevoked(): boolean {
    return this.services?.keyring.isRevoked ?? false;
  }

  get isDraining(): boolean {
    return this.draining !== undefined;
  }

  /** Runs work that a shutdown waits for and, if it takes too long, stops at its next safe point. */
  track<T>(
    signals: readonly (AbortSignal | undefined)[],
    work: (services: Services, stop: StopSignal) => Promise<T>,
    /** It is part of work that is under way, which a shutdown lets finish. */
    isNested = false,
  ): Promise<T> {
    if (this.isRevoked) return Promise.reject(revokedSecret());
    if (this.draining && !isNested) return Promise.reject(new RunInterruptedException('shutdown'));
    const stop = new StopSignal();
    const abort = () => stop.trigger('aborted');
    const tracked = async () => {
      this.stops.add(stop);
      for (const signal of signals) {
        if (signal?.aborted) abort();
        signal?.addEventListener('abort', abort);
      }
      try {
        return await work(this.services ?? (await this.start()), stop);
      } finally {
        this.stops.delete(stop);
        for (const signal of signals) signal?.removeEventListener('abort', abort);
      }
    };
    return this.work.track(tracked());
  }

  /** Continues a run that is ready, without waiting for recovery to come round. */
  continueInBackground(runId: string): void {
    outsideScope(() => this.start().then(() => this.recovery?.continue(runId, false))).catch(
      (error: unknown) =>
        this.logger.error(`Run ${runId} could not be continued yet: ${loggable(error)}`),
    );
  }

  /**
   * Refuses new runs, and lets those under way go on for `shutdownGraceMs`. It then stops the rest,
   * which hands over any that has written, and waits for running tools and listeners. The store stays open.
   */
  drain(): Promise<void> {
    return (this.draining ??= (async () => {
      const services = await this.starting?.catch(() => undefined);
      const jobsEnded = Promise.all([this.driver?.close(), ...this.jobs.map((end) => end())]);
      const graceMs = services?.settings.shutdownGraceMs ?? 0;
      const graceEndsAt = performance.now() + graceMs;
      void this.publisher.drain();
      if (graceMs) await within(graceMs, Promise.all([jobsEnded, this.work.idle()]));
      for (const stop of this.stops) stop.trigger('shutdown');
      await Promise.all([jobsEnded, this.work.idle()]);
      if (this.services)
        await within(LATE_RESULT_PATIENCE_MS, this.services.lateChanges.tasks.idle());
      const leftMs = graceEndsAt - performance.now();
      await this.publisher.handOver(Math.max(leftMs, Math.min(graceMs, LAST_EVENTS_MS)));
    })());
  }

  close(): Promise<void> {
    return (this.closing ??= (async () => {
      await this.drain();
      if (this.services) {
        this.services.lateChanges.tasks.abandoned = true;
        // A short-lived process never reaches its timer. What fails here is left for the next one.
        await this.services.store.compactUsage().catch(() => undefined);
        await this.services.signer
          .catchUp()
          .catch((error: unknown) =>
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

  private async open(): Promise<Services> {
    if (this.isDormant)
      throw new UsageException(
        'The toolgate command does not start an application. Give it a module that only declares one.',
      );
    const { options, logger } = this;
    const { registry, policy, listeners } = await this.application(true);
    const { settings } = registry;
    const { store, secret } = await this.host.defaultStorage(options, logger);
    this.store = store;
    await store.open();
    const keyring = await Keyring.open(store, [secret].flat());
    if (options.transactions && !(await store.readSettings()).has(RECEIPTS_SETTING))
      await store.addSetting(RECEIPTS_SETTING, 'used');
    await noteGrace(store, settings.settleGraceMs);
    const renames = await Renames.open(store, registry, logger);
    const journals = new Journals({
      store,
      keyring,
      settings,
      policyVersion: policy.guard.version,
      audience: this.publisher,
      committed: (run) => this.notify(run),
    });
    const context = {
      settings,
      registry,
      guard: policy.guard,
      store,
      keyring,
      journals,
      receipts: options.transactions && (await Receipts.open(options.transactions, keyring)),
      classifyError: options.classifyError,
      pacer: new Pacer(),
      lateChanges: new LateChanges(journals, logger),
      permits: new StartPermits(store),
      logger,
      identifiesCallers: options.requirePrincipal ?? this.host.identifiesCallers,
      cache: options.cache,
      reloadPrincipal: options.reloadPrincipal?.bind(options),
    };
    await this.publisher.open(listeners, context);
    const signer = new Signer(context, options.evidence?.signingKey);
    const usageBackfill = new UsageBackfill(context, () => !this.draining);
    const earlierFlags = new EarlierFlags(context, () => !this.draining);
    const services = {
      ...context,
      usageBackfill,
      earlierFlags,
      renames,
      runner: new Runner(context),
      signer,
    };

    const recovery = (this.recovery = new Recovery(services, async (work) =>
      this.draining ? undefined : this.track([], (_, stop) => work(stop)),
    ));
    if (options.recovery !== false) {
      this.driver = options.recovery?.driver ?? new RecoveryTimer(settings.recovery.intervalMs);
      await this.driver.start(recovery);
      const run = () => recovery.reportStrays();
      this.jobs.push(every(settings.leaseMs, { name: 'Looking for stray runs', logger, run }));
      const flagging = { name: 'Flagging the runs of 0.1', run: () => earlierFlags.catchUp() };
      this.jobs.push(every(HOUR_MS, { ...flagging, logger, firstAfterMs: 10_000 }));
    }
    const pruneEveryMs = Math.min(HOUR_MS, Math.max(settings.retentionMs, 1000));
    this.jobs.push(
      every(pruneEveryMs, {
        name: 'Pruning',
        logger,
        run: () => prune(services),
        firstAfterMs: Math.min(pruneEveryMs, 60_000),
      }),
      every(WATCH_KEYS_MS, { name: 'Checking the secret', logger, run: () => this.watch(keyring) }),
      every(COMPACT_USAGE_MS, { name: 'Adding up usage', logger, run: () => store.compactUsage() }),
      listEarlierRuns(services),
      every(settings.checkpointIntervalMs, {
        name: 'Signing a checkpoint',
        logger,
        run: () => services.signer.catchUp(),
      }),
    );
    this.publisher.start();
    return (this.services = services);
  }

  /** A process whose secret is revoked can do no good, so its jobs stop too. */
  private async watch(keyring: Keyring): Promise<void> {
    await keyring.refresh().catch((error: unknown) => {
      // An outage is reported by whatever needs the store.
      if (!keyring.isRevoked) return;
      this.logger.error(`Toolgate has stopped. ${loggable(error)}`);
      this.drain().catch(() => undefined);
    });
  }

  private notify({ id, operation, version, status, wakeAt }: RunRecord): void {
    if (status === 'running' || wakeAt === null) return;
    this.publisher.tell('The recovery driver', () =>
      this.driver?.notify?.({ id, operation, version, wakeAt }),
    );
  }
}

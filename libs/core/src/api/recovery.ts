import { DIRECT_OPERATIONS } from '../declare/operation.js';
import type { RecoveryHost } from '../registry/options.js';
import { toException, type StopSignal } from '../runner/stop-signal.js';
import { IntegrityException } from '../shared/errors/store-exceptions.js';
import { loggable } from '../shared/logger.js';
import type { HeldUp } from '../state/held-up.js';
import type { Services } from './services.js';

const HOUR_MS = 3_600_000;
/** Runs that wait on a model hold no slot of the driver, so this bounds the memory that they take. */
const MAX_AT_MODELS = 1000;
const MAX_PASSED_OVER = 10_000;

const REMEDIES: Record<HeldUp['reason'], string> = {
  'unknown-operation': 'its operation. If that was renamed, give it formerNames',
  'unknown-tool': 'the tool of its next call. If that was renamed, give it formerNames',
  'newer-format': 'the release of Toolgate that last wrote to it',
};

/** Runs work in the background, where a shutdown can stop it and wait for it. */
type Background = (work: (stop: StopSignal) => Promise<void>) => Promise<void>;

/** What a recovery driver works with: the runs that are due, and the way to continue one. */
export class Recovery implements RecoveryHost {
  /**
   * Runs that this process cannot take, with the time to look at each again. They stay due in the
   * store: putting them off there would hide them from the process that can.
   */
  private readonly passedOver = new Map<string, { until: number; reason?: HeldUp['reason'] }>();
  private atModels = 0;

  constructor(
    private readonly services: Services,
    private readonly background: Background,
  ) {}

  get logger() {
    return this.services.logger;
  }

  readonly operations = (): string[] => {
    const { operations, tools } = this.services.registry;
    const names = [...operations.values()].flatMap(({ name, lineage }) => [
      name,
      ...lineage.otherNames,
    ]);
    return [...names, ...(tools.size > 0 ? DIRECT_OPERATIONS : [])];
  };

  readonly due = (limit: number) => {
    const { store } = this.services;
    const except = this.stillPassedOver();
    return store.dueRuns({ operations: this.operations(), except, now: store.now(), limit });
  };

  readonly recover = (runId: string): Promise<void> => this.continue(runId, true);

  /** Resolves once the run has stopped or asks its model, so that no write waits for another run's. */
  continue(runId: string, onlyIfDue: boolean): Promise<void> {
    return new Promise((resolve, reject) => {
      let isAtModel = false;
      const beforeModel = () => {
        if (!isAtModel && this.atModels >= MAX_AT_MODELS) return false;
        if (!isAtModel) this.atModels++;
        isAtModel = true;
        resolve();
        return true;
      };
      this.background((stop) => this.take(runId, { stop, beforeModel }, onlyIfDue))
        .then(resolve, reject)
        .finally(() => isAtModel && this.atModels--);
    });
  }

  /** Logs runs that have long been due, and whose operation this process does not have. */
  async reportStrays(): Promise<void> {
    const { store, settings } = this.services;
    const own = new Set(this.operations());
    const query = {
      except: this.stillPassedOver(),
      now: store.now() - settings.leaseMs,
      limit: 100,
    };
    for (const { id, operation } of await store.dueRuns(query)) {
      if (!own.has(operation))
        this.passOver(id, { reason: 'unknown-operation' }, HOUR_MS, operation);
    }
  }

  private async take(
    runId: string,
    waiter: { stop: StopSignal; beforeModel(): boolean },
    onlyIfDue: boolean,
  ): Promise<void> {
    const { runner, settings } = this.services;
    try {
      const obstacle = await runner.recover(runId, waiter, onlyIfDue);
      if (!obstacle) return void this.passedOver.delete(runId);
      const heldUp = obstacle === 'other-version' ? undefined : obstacle;
      this.passOver(runId, heldUp, settings.leaseMs / 3, heldUp?.toolName);
    } catch (error) {
      if (!(error instanceof IntegrityException)) throw toException(error);
      this.logger.error(`Recovery passes over a run: ${loggable(error)}`);
      // The secret that it needs may yet be deployed, so it stays due, where an operator sees it.
      this.passOver(runId, undefined, HOUR_MS);
    }
  }

  private passOver(id: string, heldUp: HeldUp | undefined, forMs: number, name?: string): void {
    const reason = heldUp?.reason;
    if (reason && this.passedOver.get(id)?.reason !== reason) {
      const named = name === undefined ? '' : ` (${JSON.stringify(name)})`;
      this.logger.warn(`Run ${id}${named} waits for a process that has ${REMEDIES[reason]}.`);
    }
    this.passedOver.delete(id);
    this.passedOver.set(id, { until: performance.now() + forMs, reason });
    const [oldest] = this.passedOver.keys();
    if (oldest && this.passedOver.size > MAX_PASSED_OVER) this.passedOver.delete(oldest);
  }

  private stillPassedOver(): string[] {
    const now = performance.now();
    return [...this.passedOver].flatMap(([id, { until }]) => (until > now ? id : []));
  }
}

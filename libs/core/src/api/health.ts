import { UsageException } from '../shared/errors/usage-exception.js';
import { loggable } from '../shared/logger.js';
import { optionCheck } from '../shared/option-names.js';
import { MAX_TIMER_MS, TIMED_OUT, within } from '../shared/time.js';
import type { Runtime } from './runtime.js';

/** Why a process should get no requests. */
export type HealthProblem =
  'starting' | 'start-failed' | 'store-failing' | 'store-slow' | 'secret-revoked' | 'shutting-down';

/** What `toolgate.health` gives. It has the shape of a result of `@nestjs/terminus`. */
export type Health = {
  readonly toolgate:
    { readonly status: 'up' } | { readonly status: 'down'; readonly reason: HealthProblem };
};

/** The options of `toolgate.health`. */
export interface HealthOptions {
  /** How long to wait for the store: 1,000. */
  readonly timeoutMs?: number;
}

const checkOptions = optionCheck<HealthOptions>({ timeoutMs: true });

/** Answers `toolgate.health`. */
export class HealthProbe {
  private probing?: Promise<HealthProblem | undefined>;
  private hasStarted = false;
  private wasFailing = false;

  constructor(private readonly runtime: Runtime) {}

  async check(options: HealthOptions): Promise<Health> {
    const [unknown] = checkOptions(options);
    if (unknown) throw new UsageException(`${unknown.problem} ${unknown.remedy}`);
    const { timeoutMs = 1000 } = options;
    if (!(typeof timeoutMs === 'number' && timeoutMs > 0 && timeoutMs <= MAX_TIMER_MS))
      throw new UsageException('`timeoutMs` must be a positive number of milliseconds.');
    const reason = await this.findProblem(timeoutMs);
    return { toolgate: reason ? { status: 'down', reason } : { status: 'up' } };
  }

  private async findProblem(timeoutMs: number): Promise<HealthProblem | undefined> {
    if (this.runtime.isRevoked) return 'secret-revoked';
    if (this.runtime.isDraining) return 'shutting-down';
    // Checks share one read, so that they cannot take all the connections of a store that hangs.
    this.probing ??= this.probe().finally(() => (this.probing = undefined));
    const found = await within(timeoutMs, this.probing);
    return found !== TIMED_OUT ? found : this.hasStarted ? 'store-slow' : 'starting';
  }

  private async probe(): Promise<HealthProblem | undefined> {
    const { runtime } = this;
    try {
      const { keyring } = await runtime.start();
      this.hasStarted = true;
      await keyring.refresh();
      this.wasFailing = false;
      return undefined;
    } catch (error) {
      // The answer may be public, so the cause goes to the log, once for each outage.
      if (!this.wasFailing) runtime.logger.error(`The health check failed: ${loggable(error)}`);
      this.wasFailing = true;
      if (runtime.isRevoked) return 'secret-revoked';
      return this.hasStarted ? 'store-failing' : 'start-failed';
    }
  }
}

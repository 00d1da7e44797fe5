import { toolsetOf } from '../../declare/toolset.js';
import { RunStateException } from '../../shared/errors/run-exceptions.js';
import { loggable } from '../../shared/logger.js';
import { TIMED_OUT, within } from '../../shared/time.js';
import { canonical } from '../../shared/values/canonical.js';
import type { AnswerCache } from '../../contracts/settings.js';
import type { CompiledOperation } from '../../declare/operation.js';
import type { RunJournal } from '../../journal/run-journal.js';
import type { RunnerContext } from '../runner-context.js';

const PATIENCE_MS = 1000;

/** A cached answer, and which of the operation's models gave it. */
export interface CachedAnswer {
  readonly text: string;
  readonly routeIndex: number;
}

/** What the cache holds. */
interface Pointer {
  readonly runId: string;
  readonly routeIndex: number;
}

/**
 * One run's place in the answer cache. A cache that fails or hangs is a miss, never an error. The
 * cache only names the run that has the answer, so erasing that run erases it from every cache.
 */
export class CacheSlot {
  private constructor(
    private readonly context: RunnerContext,
    private readonly cache: AnswerCache,
    private readonly key: string,
    private readonly runId: string,
  ) {}

  /** Nothing if the run must not be cached. */
  static of(
    context: RunnerContext,
    operation: CompiledOperation,
    journal: RunJournal,
  ): CacheSlot | undefined {
    const { cache, keyring, identifiesCallers } = context;
    const { principal, conversationId, message, attributes, system } = journal.state.start;
    const { cacheable, maxTokens, providerOptions } = operation.options;
    const isNobody = identifiesCallers && !principal;
    if (
      !cache ||
      !cacheable ||
      operation.tools.size > 0 ||
      conversationId !== undefined ||
      isNobody
    )
      return undefined;
    const models = operation.routes.map(({ provider, prices, ...route }) => route);
    const { prefix } = toolsetOf(operation, []);
    const request = [
      journal.record.owner,
      operation.name,
      prefix,
      models,
      maxTokens,
      providerOptions,
      message,
      attributes,
      system,
    ];
    const key = `toolgate:${keyring.digest('cached-run', canonical(request))}`;
    return new CacheSlot(context, cache, key, journal.id);
  }

  read(): Promise<CachedAnswer | undefined> {
    const { keyring, journals } = this.context;
    return this.tolerate(async () => {
      const sealed = await this.cache.get(this.key);
      if (typeof sealed !== 'string') return undefined;
      const { runId, routeIndex } = JSON.parse(
        keyring.open(Buffer.from(sealed, 'base64'), this.key, 'A cached answer'),
      ) as Pointer;
      // The run may not be stored yet, and has no answer once it is pruned or erased.
      const stored = await journals.read(runId).catch((error: unknown) => {
        if (!(error instanceof RunStateException)) throw error;
      });
      const text = stored && journals.open(stored).state.phase.answer;
      return text === undefined ? undefined : { text, routeIndex };
    });
  }

  async write(routeIndex: number): Promise<void> {
    const { keyring, settings } = this.context;
    const pointer: Pointer = { runId: this.runId, routeIndex };
    const sealed = keyring.seal(JSON.stringify(pointer), this.key).toString('base64');
    await this.tolerate(async () => this.cache.set(this.key, sealed, settings.cacheTtlMs));
  }

  private async tolerate<T>(work: () => Promise<T>): Promise<T | undefined> {
    const { logger } = this.context;
    try {
      const result = await within(PATIENCE_MS, work());
      if (result !== TIMED_OUT) return result;
      logger.warn('The answer cache is too slow, and was passed over.');
    } catch (error) {
      logger.warn(`The answer cache failed, and was passed over: ${loggable(error)}`);
    }
    return undefined;
  }
}
